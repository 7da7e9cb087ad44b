//! What note-taking programs add to CommonMark: `%% comments %%`, `[[link|alias]]` in a table's
//! cell, block ids, and property lines.
//!
//! The parser knows none of these. It is given a copy of the text in which they are masked, byte
//! for byte, so that its spans hold for the original.

use std::borrow::Cow;
use std::ops::Range;

use pulldown_cmark::{Event, Options, Parser, Tag};

use super::Node;
use super::blocks::Blocks;
use crate::formats::lines::{line_end, line_start};
use crate::formats::splice::{self, Splice};
use crate::node::blocking;

pub(super) const COMMENT_MARK: &str = "%%";

/// Where a document differs from CommonMark. Both lists are in order, and hold nothing in code.
#[derive(Debug, Clone, Default)]
pub(super) struct Masks {
    /// Each with its marks.
    pub comments: Vec<Range<usize>>,
    /// The bars inside `[[links]]` that would otherwise end a table's cell.
    link_bars: Vec<usize>,
}

impl Masks {
    pub fn of(text: &str, body: Range<usize>) -> Self {
        let markdown = &text[body.clone()];
        let marks = memchr::memmem::find_iter(markdown.as_bytes(), COMMENT_MARK);
        let mut marks: Vec<_> = marks.filter(|at| !is_escaped(markdown, *at)).collect();
        let mut link_bars = link_bars_in_rows(markdown);
        if marks.len() < 2 && link_bars.is_empty() {
            return Self::default();
        }
        let (mut code_blocks, mut literal) = (Vec::new(), Vec::new());
        for (event, span) in Parser::new_ext(markdown, Options::ENABLE_TABLES).into_offset_iter() {
            match event {
                Event::Start(Tag::CodeBlock(_)) => code_blocks.push(span),
                Event::Code(_) => literal.push(span),
                Event::InlineHtml(_) | Event::Start(Tag::HtmlBlock) => {
                    literal.extend(html_comments(markdown, span));
                }
                _ => {}
            }
        }
        marks.retain(|at| !covers(&code_blocks, *at) && !covers(&literal, *at));
        let comments = pair_up(markdown, &marks);
        link_bars.retain(|at| !covers(&code_blocks, *at) && !covers(&comments, *at));
        let placed = |span: Range<usize>| body.start + span.start..body.start + span.end;
        Self {
            comments: comments.into_iter().map(placed).collect(),
            link_bars: link_bars.into_iter().map(|at| body.start + at).collect(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.comments.is_empty() && self.link_bars.is_empty()
    }

    /// A span of the text, for the parser. A comment becomes an HTML processing instruction on one
    /// line, which CommonMark treats just as it does an HTML comment.
    pub fn apply<'t>(&self, text: &'t str, span: Range<usize>) -> Cow<'t, str> {
        let hide = |comment: &Range<usize>| {
            let filler = "x".repeat(comment.len() - 2 * COMMENT_MARK.len());
            Splice::replace(comment.clone(), format!("<?{filler}?>"))
        };
        let before = |end: usize| self.link_bars.partition_point(|at| *at < end);
        let bars = self.link_bars[before(span.start)..before(span.end)].iter();
        let splices: Vec<_> = (self.comments_within(span.clone()).map(hide))
            .chain(bars.map(|at| Splice::replace(*at..at + 1, "/")))
            .collect();
        match splices.is_empty() {
            true => text[span].into(),
            false => splice::apply(text, span, &splice::in_order(splices)).into(),
        }
    }

    pub fn comments_within(&self, span: Range<usize>) -> impl Iterator<Item = &Range<usize>> {
        let first = self.comments.partition_point(|it| it.start < span.start);
        (self.comments[first..].iter()).take_while(move |it| it.end <= span.end)
    }
}

impl Node {
    /// The tables and lists in a span of the document.
    pub(super) fn blocks(&self, span: Range<usize>) -> Blocks {
        blocking::in_place(span.len(), || Blocks::masked(&self.text, span, &self.masks))
    }

    /// The HTML comments and `%%` comments of the body.
    pub(super) fn comments(&self) -> &[Range<usize>] {
        self.comments.get_or_init(|| self.find_comments())
    }

    fn find_comments(&self) -> Vec<Range<usize>> {
        let (body, mut comments) = (self.body(), self.masks.comments.clone());
        if !self.text[body.clone()].contains("<!--") {
            return comments;
        }
        let markdown = self.masks.apply(&self.text, body.clone());
        for (event, html) in Parser::new(&markdown).into_offset_iter() {
            if matches!(event, Event::InlineHtml(_) | Event::Start(Tag::HtmlBlock)) {
                let found = html_comments(&markdown, html).into_iter();
                comments.extend(found.map(|it| body.start + it.start..body.start + it.end));
            }
        }
        comments.sort_by_key(|comment| comment.start);
        comments
    }

    /// Where the words of a list item's paragraph end. What follows is a block id, property lines
    /// or a comment of several lines, all of which stay when the item is reworded.
    pub(super) fn end_of_words(&self, paragraph: &Range<usize>) -> usize {
        let mut comments = self.masks.comments_within(paragraph.clone());
        let long_comment = comments.find(|it| self.text[(*it).clone()].contains('\n'));
        let end = long_comment.map_or(paragraph.end, |comment| comment.start);
        let written = &self.text[paragraph.start..end];
        let mut breaks = written.match_indices('\n').map(|(at, _)| at);
        let property = breaks.find(|at| is_property(&written[at + 1..line_end(written, at + 1)]));
        let words = written[..property.unwrap_or(written.len())].trim_ascii_end();
        paragraph.start + without_block_id(words).len()
    }
}

/// Splices, in order, after which a CommonMark parser reads the tables as `rows` does.
pub(crate) fn table_repairs(markdown: &str) -> Vec<Splice> {
    let link_bars = link_bars_in_rows(markdown);
    let mut carets = memchr::memchr_iter(b'^', markdown.as_bytes());
    let is_id_line = |at: usize| {
        markdown[..at]
            .trim_end_matches([' ', '\t', '>'])
            .ends_with('\n')
            && is_block_id(markdown[at..line_end(markdown, at)].trim_end())
    };
    if link_bars.is_empty() && !carets.any(is_id_line) {
        return Vec::new();
    }
    let masks = Masks {
        comments: Vec::new(),
        link_bars,
    };
    let mut splices = Vec::new();
    for table in Blocks::masked(markdown, 0..markdown.len(), &masks).tables {
        let before = |end: usize| masks.link_bars.partition_point(|at| *at < end);
        let bars = masks.link_bars[before(table.head.start)..before(table.end())].iter();
        splices.extend(bars.map(|at| Splice::insert(*at, "\\")));
        let line_of = |id: Range<usize>| line_start(markdown, id.start) - 1..id.end;
        splices.extend(table.block_id.map(|id| Splice::replace(line_of(id), "")));
    }
    splice::in_order(splices)
}

/// Whether this is an id such as `^k3x9`, by which a link can name a block.
pub(super) fn is_block_id(word: &str) -> bool {
    let is_part = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'-';
    (word.strip_prefix('^')).is_some_and(|id| !id.is_empty() && id.bytes().all(is_part))
}

pub(super) fn without_block_id(words: &str) -> &str {
    match words.rsplit_once([' ', '\t', '\n']) {
        Some((before, last)) if is_block_id(last) => before.trim_ascii_end(),
        _ => words,
    }
}

/// Whether a line is `due:: friday` or `[due:: friday]`, as Logseq and Dataview write properties.
fn is_property(line: &str) -> bool {
    let line = line.trim_start_matches([' ', '\t', '>']);
    let is_in_key = |c: char| c.is_alphanumeric() || " -_.*".contains(c);
    let halves = line.trim_start_matches(['[', '(']).split_once("::");
    is_block_id(line.trim_end())
        || halves.is_some_and(|(key, value)| {
            !key.is_empty()
                && key.chars().all(is_in_key)
                && value.chars().next().is_none_or(char::is_whitespace)
        })
}

/// The unescaped bars inside the `[[links]]` of one line.
pub(super) fn link_bars(line: &str) -> Vec<usize> {
    let mut bars = Vec::new();
    if !line.contains("[[") {
        return bars;
    }
    for (opening, _) in line.match_indices("[[") {
        let start = opening + "[[".len();
        let end = start + line[start..].find(['[', ']']).unwrap_or(0);
        if line[end..].starts_with("]]") {
            let inside = line[start..end].match_indices('|');
            bars.extend(inside.map(|(at, _)| start + at));
        }
    }
    bars.retain(|at| !is_escaped(line, *at));
    bars
}

/// The bars inside `[[links]]`, in each line that has another bar too and so may be a table's row.
fn link_bars_in_rows(markdown: &str) -> Vec<usize> {
    let (mut found, mut done) = (Vec::new(), 0);
    let opening = memchr::memmem::Finder::new("[[");
    while let Some(link) = opening.find(&markdown.as_bytes()[done..]) {
        let start = line_start(markdown, done + link);
        done = line_end(markdown, done + link);
        let line = &markdown[start..done];
        let count = memchr::memchr_iter(b'|', line.as_bytes()).count();
        let bars = if count > 1 {
            link_bars(line)
        } else {
            Vec::new()
        };
        if count > bars.len() {
            found.extend(bars.into_iter().map(|at| start + at));
        }
    }
    found
}

/// Each mark pairs with the next. If one must be left over, it is the first that stands inside a
/// line with no partner in its paragraph: pairing that one would turn all later comments inside out.
fn pair_up(markdown: &str, mut marks: &[usize]) -> Vec<Range<usize>> {
    let mut comments = Vec::new();
    while let [opening, closing, later @ ..] = marks {
        let starts_line = || {
            markdown[line_start(markdown, *opening)..*opening]
                .trim()
                .is_empty()
        };
        let mut lines = markdown[*opening..closing + 1].lines();
        if marks.len() % 2 == 1 && lines.any(|it| it.trim().is_empty()) && !starts_line() {
            marks = &marks[1..];
        } else {
            comments.push(*opening..closing + COMMENT_MARK.len());
            marks = later;
        }
    }
    comments
}

/// The comments in a span of HTML. One that is never closed reaches to its end.
fn html_comments(text: &str, html: Range<usize>) -> Vec<Range<usize>> {
    const CLOSING: &str = "-->";
    let (mut comments, mut at) = (Vec::new(), html.start);
    while let Some(start) = text[at..html.end].find("<!--").map(|found| at + found) {
        let length = text[start..html.end].find(CLOSING);
        at = length.map_or(html.end, |length| start + length + CLOSING.len());
        comments.push(start..at);
    }
    comments
}

fn is_escaped(text: &str, at: usize) -> bool {
    text[..at].ends_with('\\')
}

/// Whether one of these spans, which are in order, holds the offset.
pub(super) fn covers(spans: &[Range<usize>], at: usize) -> bool {
    let first = spans.partition_point(|span| span.end <= at);
    spans.get(first).is_some_and(|span| span.contains(&at))
}
