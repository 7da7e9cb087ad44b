//! Markdown as HTML in which nothing runs or loads: raw HTML is text, and an image is a link.

use std::cell::OnceCell;
use std::collections::VecDeque;

use percent_encoding::percent_decode_str;
use pulldown_cmark::{
    Alignment, CodeBlockKind, CowStr, Event, HeadingLevel, LinkType, Options, Parser, Tag, TagEnd,
};

use super::html::{Text, view_path};
use crate::node::{LinkTargets, relative_to, stem_of};
use crate::runtime::Runtime;

const EXTENSIONS: Options = Options::ENABLE_TABLES
    .union(Options::ENABLE_STRIKETHROUGH)
    .union(Options::ENABLE_TASKLISTS)
    .union(Options::ENABLE_WIKILINKS);

const SCHEMES: [&str; 3] = ["http", "https", "mailto"];

/// Sections that mean something to the runtime, and nothing to the public.
const WORKINGS: [&str; 7] = [
    "config", "fetch", "template", "north", "south", "east", "west",
];

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Reader {
    Owner,
    /// Gets links only to other public pages.
    Public,
}

/// `slug` is the node that relative links start from.
pub(super) fn to_html(markdown: &str, slug: &str, reader: Reader, runtime: &Runtime) -> String {
    let converter = Converter {
        parser: Parser::new_ext(markdown, EXTENSIONS),
        ready: VecDeque::new(),
        slug,
        reader,
        runtime,
        targets: OnceCell::new(),
        link_depth: 0,
        anchor_depth: None,
    };
    let mut html = String::with_capacity(2 * markdown.len());
    pulldown_cmark::html::push_html(&mut html, converter);
    html
}

/// The parser's events, made harmless.
struct Converter<'a> {
    parser: Parser<'a>,
    ready: VecDeque<Event<'a>>,
    slug: &'a str,
    reader: Reader,
    runtime: &'a Runtime,
    targets: OnceCell<LinkTargets>,
    /// How many links and images are open, and at which of those depths an `<a>` is.
    link_depth: usize,
    anchor_depth: Option<usize>,
}

impl<'a> Iterator for Converter<'a> {
    type Item = Event<'a>;

    fn next(&mut self) -> Option<Event<'a>> {
        while self.ready.is_empty() {
            match self.parser.next()? {
                Event::Start(Tag::Heading { level, .. }) => self.add_heading(level),
                event => self.add(event),
            }
        }
        self.ready.pop_front()
    }
}

impl<'a> Converter<'a> {
    fn add(&mut self, event: Event<'a>) {
        let converted = self.convert(event);
        self.ready.extend(converted);
    }

    /// A heading is read whole, because its id comes from its text.
    fn add_heading(&mut self, level: HeadingLevel) {
        let is_inside = |event: &Event<'_>| !matches!(event, Event::End(TagEnd::Heading(_)));
        let inner: Vec<_> = self.parser.by_ref().take_while(is_inside).collect();
        let name = anchor(&inner.iter().map(text_of).collect::<String>());
        let is_working = WORKINGS.contains(&name.as_str()) && level != HeadingLevel::H1;
        if is_working && self.reader == Reader::Public {
            return;
        }
        let class = if is_working {
            r#" class="working""#
        } else {
            ""
        };
        self.ready
            .push_back(markup(format!(r#"<{level} id="s-{name}"{class}>"#)));
        inner.into_iter().for_each(|event| self.add(event));
        self.ready.push_back(markup(format!("</{level}>\n")));
    }

    fn convert(&mut self, event: Event<'a>) -> Option<Event<'a>> {
        Some(match event {
            Event::InlineHtml(html) if &*html == "<br>" => Event::HardBreak,
            Event::InlineHtml(html) | Event::Html(html) => Event::Text(html),
            Event::Start(Tag::HtmlBlock) => Event::Start(Tag::CodeBlock(CodeBlockKind::Indented)),
            Event::End(TagEnd::HtmlBlock) => Event::End(TagEnd::CodeBlock),
            // Alignment would be written as inline styles, which the page's policy refuses.
            Event::Start(Tag::Table(columns)) => {
                Event::Start(Tag::Table(vec![Alignment::None; columns.len()]))
            }
            Event::Start(
                Tag::Link {
                    link_type,
                    dest_url,
                    ..
                }
                | Tag::Image {
                    link_type,
                    dest_url,
                    ..
                },
            ) => {
                self.link_depth += 1;
                if self.anchor_depth.is_some() {
                    return None;
                }
                let opening = self.open_link(link_type, &dest_url)?;
                self.anchor_depth = Some(self.link_depth);
                markup(opening)
            }
            Event::End(TagEnd::Link | TagEnd::Image) => {
                let closed = self.anchor_depth.take_if(|depth| *depth == self.link_depth);
                self.link_depth = self.link_depth.saturating_sub(1);
                closed.map(|_| markup("</a>"))?
            }
            other => other,
        })
    }

    /// `None` for a link that is to stay text.
    fn open_link(&self, kind: LinkType, url: &str) -> Option<String> {
        let (path, section) = url.split_once('#').unwrap_or((url, ""));
        let scheme = url
            .split_once(':')
            .map(|(scheme, _)| scheme)
            .filter(|it| !it.contains(['/', '?', '#']));
        let decode = |text| percent_decode_str(text).decode_utf8_lossy();
        let target = match (kind, scheme) {
            // In a table, the bar before a link's text is written `\|`.
            (LinkType::WikiLink { .. }, _) => {
                let link = path.trim_end_matches('\\').trim();
                return self.open_node(self.meant_by(stem_of(link).unwrap_or(link)), section);
            }
            (LinkType::Email, _) => format!("mailto:{url}"),
            (_, Some(scheme)) => {
                let is_known = SCHEMES.iter().any(|it| it.eq_ignore_ascii_case(scheme));
                is_known.then(|| url.to_owned())?
            }
            _ if path.is_empty() => return self.open_node("", &decode(section)),
            _ => match stem_of(path).filter(|_| !path.starts_with("//")) {
                Some(stem) => {
                    return self
                        .open_node(&relative_to(self.slug, &decode(stem))?, &decode(section));
                }
                None => url.to_owned(),
            },
        };
        Some(format!(r#"<a href="{}">"#, Text(&target)))
    }

    /// The folder is looked through only for a link that is no slug.
    fn meant_by<'s>(&'s self, link: &'s str) -> &'s str {
        if link.is_empty() || self.runtime.has_node(link) {
            return link;
        }
        let targets = (self.targets).get_or_init(|| LinkTargets::new(self.runtime.slugs()));
        targets.resolve(self.slug, link).unwrap_or(link)
    }

    /// An empty slug means this page.
    fn open_node(&self, slug: &str, section: &str) -> Option<String> {
        let place = match anchor(section) {
            name if name.is_empty() => name,
            name => format!("#s-{name}"),
        };
        if slug.is_empty() {
            return Some(format!(r#"<a href="{place}">"#));
        }
        let exists = self.runtime.has_node(slug);
        let is_public = || {
            self.runtime
                .node(slug)
                .is_ok_and(|node| node.metadata().is_ok_and(|it| it.public))
        };
        let class = if exists { "" } else { r#" class="missing""# };
        (self.reader == Reader::Owner || (exists && is_public()))
            .then(|| format!(r#"<a href="{}{place}"{class}>"#, view_path(slug)))
    }
}

/// A heading as an address spells it, which needs no escaping.
fn anchor(heading: &str) -> String {
    let lowered = heading.to_lowercase();
    let words = lowered.split(|letter: char| !letter.is_alphanumeric() && letter != '_');
    words
        .filter(|word| !word.is_empty())
        .collect::<Vec<_>>()
        .join("-")
}

fn text_of<'a>(event: &'a Event<'_>) -> &'a str {
    match event {
        Event::Text(text) | Event::Code(text) => text,
        _ => "",
    }
}

fn markup<'a>(html: impl Into<CowStr<'a>>) -> Event<'a> {
    Event::InlineHtml(html.into())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::runtime::Options;
    use crate::value::generate;

    const TAGS: &str = "a blockquote br code del em h1 h2 h3 h4 h5 h6 hr li ol p pre strong ul";
    const PIECES: &[&str] = &[
        "[",
        "]",
        "](",
        ")",
        "[[",
        "]]",
        "![",
        "<",
        ">",
        "\"",
        "`",
        "```",
        "\n",
        "\n\n",
        "# ",
        "#",
        "|",
        " ",
        "x",
        ".md",
        "../",
        "<script>",
        "<img src=x>",
        "<!--",
        "javascript:",
        "JavaScript&#58;",
        "&#9;",
        "data:",
        "[x](",
        "[x]: ",
        "[x]",
    ];

    proptest! {
        #![proptest_config(generate::config(2048))]

        #[test]
        fn no_text_becomes_a_tag_or_a_link_that_runs(
            pieces in prop::collection::vec(prop::sample::select(PIECES), 0..12),
        ) {
            let runtime = Runtime::new(Options::new("no-such-folder"));
            let html = to_html(&pieces.concat(), "a/b", Reader::Owner, &runtime);
            for tag in html.split('<').skip(1) {
                let name = tag.trim_start_matches('/').split([' ', '>']).next().unwrap();
                prop_assert!(TAGS.split(' ').any(|known| known == name), "{}", html);
                if let Some(url) = tag.strip_prefix("a href=\"") {
                    let start = url.split(['/', '?', '#', '"']).next().unwrap();
                    prop_assert!(!start.contains(':'), "{}", html);
                }
            }
        }
    }
}
