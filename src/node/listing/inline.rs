//! The text of a cell or an item, between how it is written and how it reads.

use std::ops::Range;

use pulldown_cmark::{Event, Options, Parser, Tag};

use super::Kind;
use crate::node::Node;
use crate::node::interpolation::{Mark, escape};

/// Text that is pasted from a web page or a spreadsheet comes with no-break spaces.
pub(in crate::node) const PADDING: [char; 6] = [' ', '\t', '\n', '\u{a0}', '\u{2007}', '\u{202f}'];

pub(in crate::node) fn trimmed(text: &str, span: Range<usize>) -> Range<usize> {
    let from_start = text[span.clone()].trim_start_matches(PADDING);
    let start = span.end - from_start.len();
    start..start + from_start.trim_end_matches(PADDING).len()
}

/// Where a backslash keeps a line from opening a block, if it would open one. Backslashes that are
/// there already don't count, so that one can always be added and taken away again.
pub(in crate::node) fn block_opening(line: &str) -> Option<usize> {
    let (digits, rest) = line.split_at(line.bytes().take_while(u8::is_ascii_digit).count());
    let rest = rest.trim_start_matches('\\');
    if !rest.starts_with(|c: char| c.is_ascii_punctuation()) {
        return None;
    }
    let bare = [digits, rest].concat();
    // With the item's own marker, two dashes make a rule.
    let is_rule = bare.chars().all(|c| "-* \t".contains(c));
    let is_paragraph = Parser::new(&bare).next() == Some(Event::Start(Tag::Paragraph));
    (is_rule || !is_paragraph).then_some(digits.len())
}

impl Node {
    pub(in crate::node) fn read_inline(
        &self,
        span: Range<usize>,
        kind: Kind,
        is_raw: bool,
    ) -> String {
        let plain = |written: &str| match kind {
            Kind::Rows => written.replace("\\|", "|"),
            _ => unwrapped(written),
        };
        let mut text = String::new();
        if is_raw || !self.text[span.clone()].contains('{') {
            text = plain(&self.text[span]);
        } else {
            let (mut literal, mut done) = (String::new(), span.start);
            for (place, mark) in self.prose_marks(span.clone()) {
                literal += &self.text[done..place.start.max(done)];
                done = match mark {
                    Mark::Escape { .. } => place.start + 1,
                    Mark::Address(_) => {
                        text += &escape(&plain(&std::mem::take(&mut literal)));
                        text += &self.text[place.clone()];
                        place.end
                    }
                    _ => place.start,
                };
            }
            text += &escape(&plain(&(literal + &self.text[done..span.end])));
        }
        if kind == Kind::Items
            && let Some(at) = block_opening(&text).filter(|at| text[*at..].starts_with('\\'))
        {
            text.remove(at);
        }
        text
    }

    /// One line that reads back as this text, but for `<br>` in place of its line breaks.
    pub(in crate::node) fn write_inline(&self, text: &str, kind: Kind, is_raw: bool) -> String {
        let text = text.replace("\r\n", "\n").replace('\r', "\n");
        let mut line = text.trim_matches(PADDING).replace('\n', "<br>");
        match kind {
            Kind::Rows => line = line.replace('|', "\\|"),
            Kind::Items => {
                line = match block_opening(&line) {
                    Some(at) => [&line[..at], "\\", &line[at..]].concat(),
                    None => line,
                }
            }
            Kind::Tasks => {}
        }
        if is_raw || !line.contains('{') {
            line
        } else {
            self.escaped_line(&line)
        }
    }
}

/// What a reader sees of some inline markdown: `Mill` for `**Mill**` or `[Mill](url)`.
pub(in crate::node) fn plain_words(markdown: &str) -> String {
    // After a word, the text opens no block.
    const LEAD: &str = "x ";
    let (line, mut words) = ([LEAD, markdown].concat(), String::new());
    for event in Parser::new_ext(
        &line,
        Options::ENABLE_STRIKETHROUGH | Options::ENABLE_WIKILINKS,
    ) {
        if let Event::Text(text) | Event::Code(text) = event {
            words += &text;
        }
    }
    let words = words.strip_prefix(LEAD).unwrap_or_default();
    words.trim_matches(PADDING).replace(PADDING, " ")
}

/// A paragraph's lines, joined by spaces in place of their margins.
fn unwrapped(written: &str) -> String {
    let mut lines = written.split('\n');
    let mut text = lines.next().unwrap_or_default().to_owned();
    for line in lines {
        text.truncate(text.trim_end_matches(PADDING).len());
        text.extend([" ", line.trim_start_matches([' ', '\t', '>'])]);
    }
    text
}
