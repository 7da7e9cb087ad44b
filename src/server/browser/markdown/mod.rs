//! Markdown as HTML in which nothing runs, or loads from elsewhere: raw HTML is text.

mod annotations;
mod callouts;
mod embeds;
mod footnotes;
mod headings;
mod links;
mod repairs;
mod rows;
mod text;

use std::cell::OnceCell;
use std::collections::{HashSet, VecDeque};
use std::iter::Peekable;
use std::ops::Range;

use pulldown_cmark::{
    Alignment, CodeBlockKind, CowStr, Event, OffsetIter, Options, Parser, Tag, TagEnd,
};

use super::audience::Audience;
use crate::node::HeadingIds;
use crate::rights::Rights;
use crate::runtime::{Annotation, Page, Runtime};
use embeds::Allowance;
use links::{Destination, Links};
use repairs::Repaired;

const EXTENSIONS: Options = Options::ENABLE_TABLES
    .union(Options::ENABLE_FOOTNOTES)
    .union(Options::ENABLE_STRIKETHROUGH)
    .union(Options::ENABLE_TASKLISTS)
    .union(Options::ENABLE_WIKILINKS);

/// Whose page is converted, and for whom.
#[derive(Clone, Copy)]
pub(super) struct Conversion<'a> {
    slug: &'a str,
    audience: Audience,
    rights: &'a Rights,
    runtime: &'a Runtime,
    /// The words of the search that led here, as they are compared.
    marked: &'a [String],
    /// Which of another page's embeds this is, if it is one.
    embed: Option<usize>,
}

impl<'a> Conversion<'a> {
    pub fn new(
        slug: &'a str,
        audience: Audience,
        rights: &'a Rights,
        runtime: &'a Runtime,
    ) -> Self {
        Self {
            slug,
            audience,
            rights,
            runtime,
            marked: &[],
            embed: None,
        }
    }

    pub fn marking(self, marked: &'a [String]) -> Self {
        Self { marked, ..self }
    }

    /// It blocks, since links are looked up in the folder.
    pub fn to_html(self, page: &Page) -> String {
        let repaired = repairs::apply(page.text(), page.annotations());
        Converter::new(&repaired, self).into_html()
    }
}

/// Whether converting a page takes about as long as handing it to another thread would.
pub(super) fn is_quick(page: &Page, runtime: &Runtime) -> bool {
    const SHORT: usize = 16 * 1024;
    let is_figure = |(_, it): &(usize, Annotation)| matches!(it, Annotation::Figure(_));
    page.text().len() <= SHORT
        && !page.text().contains("![[")
        && !page.annotations().iter().any(is_figure)
        && runtime.store().has_links_at_hand()
}

/// The parser's events, made harmless.
struct Converter<'a> {
    markdown: &'a str,
    parser: Peekable<OffsetIter<'a>>,
    ready: VecDeque<Event<'a>>,

    conversion: Conversion<'a>,
    links: Links<'a>,
    /// `None` inside an embed, where further ones are links.
    embeds: Option<Allowance>,

    all_annotations: &'a [(usize, Annotation)],
    /// The annotations, and the blocks with an id, that are still to come.
    annotations: &'a [(usize, Annotation)],
    blocks: &'a [(usize, String)],
    /// The node whose text is being read, and those that include it.
    from: &'a str,
    includers: Vec<&'a str>,

    /// How many quotes, list items and footnotes are open, and the HTML that ends each quote.
    depth: usize,
    quote_closings: Vec<&'static str>,
    /// How many links are open, and at which of those depths an `<a>` is.
    link_depth: usize,
    anchor_depth: Option<usize>,
    is_in_paragraph: bool,
    /// A heading, or the title of a callout.
    is_in_title: bool,
    is_in_code: bool,
    /// Inside a result that is a string.
    keeps_line_breaks: bool,

    section_ids: HeadingIds,
    /// Of the headings that are included, or stand in a quote or a list.
    other_ids: HeadingIds,
    footnote_labels: OnceCell<footnotes::Labels<'a>>,
    shown_footnotes: HashSet<String>,
    has_hit: bool,
    has_aligned_column: bool,
}

impl<'a> Iterator for Converter<'a> {
    type Item = Event<'a>;

    fn next(&mut self) -> Option<Event<'a>> {
        while self.ready.is_empty() {
            let (event, span) = self.pull()?;
            if self.leaves_alone(&event, span.start) {
                return Some(event);
            }
            self.add(event, span);
        }
        self.ready.pop_front()
    }
}

impl<'a> Converter<'a> {
    fn new(page: &'a Repaired<'a>, conversion: Conversion<'a>) -> Self {
        let Conversion {
            slug,
            rights,
            runtime,
            embed,
            ..
        } = conversion;
        let parser = Parser::new_ext(&page.markdown, EXTENSIONS);
        Self {
            markdown: &page.markdown,
            parser: parser.into_offset_iter().peekable(),
            ready: VecDeque::new(),
            conversion,
            links: Links::new(embed.is_some(), rights, runtime),
            embeds: embed.is_none().then(|| Allowance::new(runtime)),
            all_annotations: &page.annotations,
            annotations: &page.annotations,
            blocks: if embed.is_none() { &page.blocks } else { &[] },
            from: slug,
            includers: Vec::new(),
            depth: 0,
            quote_closings: Vec::new(),
            link_depth: 0,
            anchor_depth: None,
            is_in_paragraph: false,
            is_in_title: false,
            is_in_code: false,
            keeps_line_breaks: false,
            section_ids: HeadingIds::default(),
            other_ids: HeadingIds::default(),
            footnote_labels: OnceCell::new(),
            shown_footnotes: HashSet::new(),
            has_hit: false,
            has_aligned_column: false,
        }
    }

    fn into_html(mut self) -> String {
        let mut html = String::with_capacity(3 * self.markdown.len());
        pulldown_cmark::html::push_html(&mut html, &mut self);
        if !self.has_aligned_column {
            return html;
        }
        // A column's alignment is written as an inline style, which the page's policy refuses.
        html.replace(r#"<td style="text-align: "#, r#"<td class=""#)
            .replace(r#"<th style="text-align: "#, r#"<th class=""#)
    }

    fn emit(&mut self, event: Event<'a>) {
        self.ready.push_back(event);
    }

    /// Adds HTML, in which any text has been escaped.
    fn write(&mut self, html: impl Into<CowStr<'a>>) {
        self.emit(Event::InlineHtml(html.into()));
    }

    /// Whether [`Self::add`] would only pass an event on, as it does most of a page's.
    fn leaves_alone(&self, event: &Event<'_>, start: usize) -> bool {
        use TagEnd::{Emphasis, List, Strong, TableCell, TableHead, TableRow};
        let is_plain = |tag| {
            matches!(
                tag,
                TableHead | TableRow | TableCell | List(_) | Strong | Emphasis
            )
        };
        let nothing_is_due = || {
            self.annotations.first().is_none_or(|(at, _)| *at > start)
                && self.blocks.first().is_none_or(|(at, _)| *at > start)
        };
        match event {
            Event::End(tag) => is_plain(*tag),
            Event::Start(tag) => is_plain(tag.to_end()) && nothing_is_due(),
            Event::Text(words) => {
                self.conversion.marked.is_empty() && !text::may_link(words) && nothing_is_due()
            }
            _ => false,
        }
    }

    fn add(&mut self, event: Event<'a>, span: Range<usize>) {
        if let Some(html) = self.read_notes(&event, &span) {
            return self.write(html);
        }
        match event {
            Event::Start(tag) => self.start(tag, span),
            Event::End(tag) => self.end(tag),
            Event::Text(text) => self.text(text, span.start),
            Event::Code(code) => {
                self.write("<code>");
                self.words(code);
                self.write("</code>");
            }
            Event::SoftBreak if self.keeps_line_breaks => self.emit(Event::HardBreak),
            Event::InlineHtml(html) | Event::Html(html) => match is_break(&html) {
                true if !self.is_in_code => self.emit(Event::HardBreak),
                _ => self.words(html),
            },
            Event::FootnoteReference(label) => self.footnote_reference(&label),
            other => self.emit(other),
        }
    }

    fn start(&mut self, tag: Tag<'a>, span: Range<usize>) {
        // A list holds nothing but items, so an item's anchor goes inside it.
        if matches!(tag, Tag::Item) {
            self.depth += 1;
            self.emit(Event::Start(tag));
            return self.anchor_blocks(span.start);
        }
        self.anchor_blocks(span.start);
        match tag {
            Tag::Heading { level, .. } => self.heading(level),
            Tag::BlockQuote(_) => {
                self.depth += 1;
                self.open_quote(span);
            }
            Tag::FootnoteDefinition(label) => self.open_footnote(&label),
            Tag::Image {
                link_type,
                dest_url,
                ..
            } => self.image(link_type, &dest_url),
            Tag::Link {
                link_type,
                dest_url,
                ..
            } => {
                let destination = self.links.resolve(self.from, link_type, &dest_url);
                self.open_link(&destination);
                if matches!(self.parser.peek(), Some((Event::End(_), _))) {
                    self.words(dest_url);
                }
            }
            Tag::HtmlBlock => match self.markdown[span.clone()].lines().next() {
                Some(first) if is_break(first) => self.start(Tag::Paragraph, span),
                _ => self.start(Tag::CodeBlock(CodeBlockKind::Indented), span),
            },
            tag => {
                match &tag {
                    Tag::Paragraph => self.is_in_paragraph = true,
                    Tag::CodeBlock(_) => self.is_in_code = true,
                    Tag::Table(columns) => {
                        self.has_aligned_column |= columns.iter().any(|it| *it != Alignment::None);
                        self.write(r#"<div class="scroller">"#);
                    }
                    _ => {}
                }
                self.emit(Event::Start(tag));
            }
        }
    }

    fn end(&mut self, tag: TagEnd) {
        match tag {
            TagEnd::Link => return self.close_link(),
            TagEnd::HtmlBlock if self.is_in_code => return self.end(TagEnd::CodeBlock),
            TagEnd::HtmlBlock => return self.end(TagEnd::Paragraph),
            TagEnd::BlockQuote(_) => {
                self.depth -= 1;
                let closing = self.quote_closings.pop().unwrap_or_default();
                return self.write(closing);
            }
            TagEnd::Table => {
                self.emit(Event::End(tag));
                return self.write("</div>");
            }
            TagEnd::Item | TagEnd::FootnoteDefinition => self.depth -= 1,
            TagEnd::Paragraph => self.is_in_paragraph = false,
            TagEnd::CodeBlock => self.is_in_code = false,
            _ => {}
        }
        self.emit(Event::End(tag));
    }

    /// Writes the anchors of the blocks with an id that start here.
    fn anchor_blocks(&mut self, offset: usize) {
        while let [(start, id), later @ ..] = self.blocks
            && *start <= offset
        {
            self.blocks = later;
            self.write(format!(r#"<span id="{id}"></span>"#));
        }
    }

    /// A link inside another is only its text.
    fn open_link(&mut self, destination: &Destination) {
        self.link_depth += 1;
        if self.anchor_depth.is_none()
            && let Some(opening) = destination.opening_tag()
        {
            self.anchor_depth = Some(self.link_depth);
            self.write(opening);
        }
    }

    fn close_link(&mut self) {
        if self.anchor_depth == Some(self.link_depth) {
            self.anchor_depth = None;
            self.write("</a>");
        }
        self.link_depth = self.link_depth.saturating_sub(1);
    }
}

/// Whether this is `<br>`, `<br/>` or `<br />`.
fn is_break(html: &str) -> bool {
    let inside = (html.trim().strip_prefix('<')).and_then(|it| it.strip_suffix('>'));
    inside.is_some_and(|it| it.trim_end_matches(['/', ' ']).eq_ignore_ascii_case("br"))
}

fn text_of<'a>(event: &'a Event<'_>) -> &'a str {
    match event {
        Event::Text(text) | Event::Code(text) => text,
        _ => "",
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::runtime::Options;
    use crate::value::generate;

    const TAGS: &str = "a blockquote br code del details em h1 h2 h3 h4 h5 h6 hr li ol p pre span \
                        strong summary ul";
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
        "> [!x]",
        "- ",
        " ^x",
        "{#",
        "}",
        "://",
    ];

    proptest! {
        #![proptest_config(generate::config(2048))]

        #[test]
        fn no_text_becomes_a_tag_or_a_link_that_runs(
            pieces in prop::collection::vec(prop::sample::select(PIECES), 0..12),
        ) {
            let runtime = Runtime::new(Options::new("no-such-folder"));
            let (markdown, rights) = (pieces.concat(), Rights::ALL);
            let conversion = Conversion::new("a/b", Audience::Owner, &rights, &runtime);
            let html = Converter::new(&repairs::apply(&markdown, &[]), conversion).into_html();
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
