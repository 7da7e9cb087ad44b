//! Markdown as HTML in which nothing runs, or loads from elsewhere: raw HTML is text.

mod annotations;
mod links;
mod repairs;
mod rows;

use std::collections::VecDeque;
use std::ops::Range;

use pulldown_cmark::{
    CodeBlockKind, CowStr, Event, HeadingLevel, LinkType, OffsetIter, Options, Parser, Tag, TagEnd,
};

use super::audience::Audience;
use super::html::Text;
use crate::rights::Rights;
use crate::runtime::{Annotation, Page, Runtime};
use links::Links;

const EXTENSIONS: Options = Options::ENABLE_TABLES
    .union(Options::ENABLE_FOOTNOTES)
    .union(Options::ENABLE_STRIKETHROUGH)
    .union(Options::ENABLE_TASKLISTS)
    .union(Options::ENABLE_WIKILINKS);

/// Sections that may mean something to the runtime.
const WORKINGS: [&str; 7] = [
    "config", "fetch", "template", "north", "south", "east", "west",
];

/// `slug` is the node that the page is of.
pub(super) fn to_html(
    page: &Page,
    slug: &str,
    audience: Audience,
    rights: &Rights,
    runtime: &Runtime,
) -> String {
    let (markdown, annotations) = repairs::apply(page.text(), page.annotations());
    Converter::new(&markdown, &annotations, slug, audience, rights, runtime).into_html()
}

/// The parser's events, made harmless.
struct Converter<'a> {
    markdown: &'a str,
    parser: OffsetIter<'a>,
    ready: VecDeque<Event<'a>>,
    /// Those that are still to come.
    annotations: &'a [(usize, Annotation)],
    /// The node whose text is being read, and those that include it.
    from: &'a str,
    includers: Vec<&'a str>,
    /// Inside a result that is a string.
    keeps_line_breaks: bool,
    audience: Audience,
    rights: &'a Rights,
    runtime: &'a Runtime,
    links: Links<'a>,
    /// How many links and images are open, and at which of those depths an `<a>` is.
    link_depth: usize,
    anchor_depth: Option<usize>,
}

impl<'a> Iterator for Converter<'a> {
    type Item = Event<'a>;

    fn next(&mut self) -> Option<Event<'a>> {
        while self.ready.is_empty() {
            let (event, span) = self.parser.next()?;
            self.add(event, span);
        }
        self.ready.pop_front()
    }
}

impl<'a> Converter<'a> {
    fn new(
        markdown: &'a str,
        annotations: &'a [(usize, Annotation)],
        from: &'a str,
        audience: Audience,
        rights: &'a Rights,
        runtime: &'a Runtime,
    ) -> Self {
        Self {
            markdown,
            parser: Parser::new_ext(markdown, EXTENSIONS).into_offset_iter(),
            ready: VecDeque::new(),
            annotations,
            from,
            includers: Vec::new(),
            keeps_line_breaks: false,
            audience,
            rights,
            runtime,
            links: Links::new(audience, rights, runtime),
            link_depth: 0,
            anchor_depth: None,
        }
    }

    fn into_html(self) -> String {
        let mut html = String::with_capacity(2 * self.markdown.len());
        pulldown_cmark::html::push_html(&mut html, self);
        // A column's alignment is written as an inline style, which the page's policy refuses.
        html.replace(r#"<td style="text-align: "#, r#"<td class=""#)
            .replace(r#"<th style="text-align: "#, r#"<th class=""#)
    }

    fn add(&mut self, event: Event<'a>, span: Range<usize>) {
        let converted = match self.read_notes(&event, &span) {
            Some(html) => Some(markup(html)),
            None => self.convert(event),
        };
        self.ready.extend(converted);
    }

    fn convert(&mut self, event: Event<'a>) -> Option<Event<'a>> {
        Some(match event {
            Event::Start(Tag::Heading { level, .. }) => self.heading(level),
            Event::SoftBreak if self.keeps_line_breaks => Event::HardBreak,
            Event::InlineHtml(html) if &*html == "<br>" => Event::HardBreak,
            Event::InlineHtml(html) | Event::Html(html) => Event::Text(html),
            Event::Start(Tag::HtmlBlock) => Event::Start(Tag::CodeBlock(CodeBlockKind::Indented)),
            Event::End(TagEnd::HtmlBlock) => Event::End(TagEnd::CodeBlock),
            Event::FootnoteReference(label) => Event::FootnoteReference(footnote_id(&label)),
            Event::Start(Tag::FootnoteDefinition(label)) => {
                Event::Start(Tag::FootnoteDefinition(footnote_id(&label)))
            }
            Event::Start(Tag::Image {
                link_type,
                dest_url,
                ..
            }) => {
                let Some(source) = self.links.image(self.from, link_type, &dest_url) else {
                    return self.open_link(link_type, &dest_url);
                };
                let words = self.words_of_image();
                markup(format!(r#"<img src="{source}" alt="{}">"#, Text(&words)))
            }
            Event::Start(Tag::Link {
                link_type,
                dest_url,
                ..
            }) => self.open_link(link_type, &dest_url)?,
            Event::End(TagEnd::Link | TagEnd::Image) => {
                let closed = self.anchor_depth.take_if(|depth| *depth == self.link_depth);
                self.link_depth = self.link_depth.saturating_sub(1);
                closed.map(|_| markup("</a>"))?
            }
            other => other,
        })
    }

    fn open_link(&mut self, kind: LinkType, url: &str) -> Option<Event<'a>> {
        self.link_depth += 1;
        if self.anchor_depth.is_some() {
            return None;
        }
        let opening = self.links.open(self.from, kind, url)?;
        self.anchor_depth = Some(self.link_depth);
        Some(markup(opening))
    }

    /// A heading's id comes from its text, so its opening is filled in last. Gives its closing.
    fn heading(&mut self, level: HeadingLevel) -> Event<'a> {
        let (start, from) = (self.ready.len(), self.from);
        let mut words = String::new();
        while let Some((event, span)) = self.parser.next()
            && !matches!(event, Event::End(TagEnd::Heading(_)))
        {
            words += text_of(&event);
            self.add(event, span);
        }
        let name = anchor(&words);
        let is_working = WORKINGS.contains(&name.as_str())
            && (self.runtime.store().node(from)).is_ok_and(|node| node.has_working_section(&name));
        let class = if is_working {
            r#" class="working""#
        } else {
            ""
        };
        let opening = format!(r#"<{level} id="s-{name}"{class}>"#);
        self.ready.insert(start, markup(opening));
        markup(format!("</{level}>\n"))
    }

    /// Reads to the end of the image, which may hold others.
    fn words_of_image(&mut self) -> String {
        let (mut words, mut depth) = (String::new(), 1);
        while depth > 0
            && let Some((event, _)) = self.parser.next()
        {
            match event {
                Event::Start(Tag::Image { .. }) => depth += 1,
                Event::End(TagEnd::Image) => depth -= 1,
                _ => words += text_of(&event),
            }
        }
        words
    }
}

/// It must not take the id of any other part of the page.
fn footnote_id<'a>(label: &str) -> CowStr<'a> {
    format!("n-{}", label.to_lowercase()).into()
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
            let html = Converter::new(&pieces.concat(), &[], "a/b", Audience::Owner, &Rights::ALL, &runtime).into_html();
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
