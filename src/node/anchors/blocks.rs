//! Blocks that end in an id such as `^k3x9`, by which a link names them.

use std::ops::Range;

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

use crate::formats::lines::line_end;
use crate::node::extensions::is_block_id;

pub(crate) struct MarkedBlock {
    /// That of its element on a page.
    pub id: String,
    /// Where the id is written.
    pub mark: Range<usize>,
    /// The list item that holds the id, or else the outermost block.
    pub span: Range<usize>,
}

pub(super) fn block_id(name: &str) -> String {
    format!("k-{}", name.to_ascii_lowercase())
}

/// In the order of their ids. An id that is a paragraph by itself names the block before it.
pub(crate) fn marked_blocks(markdown: &str) -> Vec<MarkedBlock> {
    let mut marks = possible_marks(markdown).peekable();
    let mut found = Vec::new();
    if marks.peek().is_none() {
        return found;
    }
    let (mut previous, mut outermost, mut items) = (0..0, 0..0, Vec::new());
    let mut is_in_code = false;
    let options = Options::ENABLE_TABLES | Options::ENABLE_FOOTNOTES;
    let mut events = Parser::new_ext(markdown, options)
        .into_offset_iter()
        .peekable();
    while let Some((event, span)) = events.next() {
        if matches!(event, Event::Start(_)) && span.start >= outermost.end {
            previous = std::mem::replace(&mut outermost, span.clone());
        }
        match event {
            Event::Start(Tag::Item) => items.push(span),
            Event::End(TagEnd::Item) => drop(items.pop()),
            Event::Start(Tag::CodeBlock(_)) => is_in_code = true,
            Event::End(TagEnd::CodeBlock) => is_in_code = false,
            Event::Text(_) if !is_in_code => {
                while marks.next_if(|mark| mark.end < span.end).is_some() {}
                let ends_block =
                    matches!(events.peek(), Some((Event::End(_) | Event::Start(_), _)));
                if let Some(mark) = marks.next_if(|mark| ends_block && mark.end == span.end) {
                    let is_alone = mark.start == outermost.start;
                    let around = if is_alone { &previous } else { &outermost };
                    found.push(MarkedBlock {
                        id: block_id(&markdown[mark.start + 1..mark.end]),
                        span: items.last().unwrap_or(around).clone(),
                        mark,
                    });
                }
            }
            _ => {}
        }
    }
    found
}

/// The words that end a line and look like an id.
fn possible_marks(markdown: &str) -> impl Iterator<Item = Range<usize>> {
    let mut done = 0;
    std::iter::from_fn(move || {
        loop {
            let caret = done + memchr::memchr(b'^', &markdown.as_bytes()[done..])?;
            done = line_end(markdown, caret);
            let end = caret + markdown[caret..done].trim_end().len();
            let start = markdown[..end]
                .rfind([' ', '\t', '\n'])
                .map_or(0, |at| at + 1);
            if is_block_id(&markdown[start..end]) {
                return Some(start..end);
            }
        }
    })
}
