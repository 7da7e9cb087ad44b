//! Sections, and the names by which they and labelled fences are found.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use super::listing::Contents;
use super::spelling::{lower_case, spelling};
use crate::formats::lines::{line_end, line_start};

use compact_str::CompactString;
use unicode_width::UnicodeWidthChar;

#[derive(Debug, Clone)]
pub(super) struct Section {
    pub name: CompactString,
    /// The heading without its markup.
    pub words: CompactString,
    /// The heading's level, from 1; 0 for the section that holds the whole body.
    pub level: usize,
    /// How many sections hold this one.
    pub depth: usize,
    /// The heading's whole lines.
    pub heading: Range<usize>,
    /// Where the first subsection starts, or else the section ends.
    pub text_end: usize,
    pub end: usize,
    /// The fences before the first subsection, as indexes of the node's.
    pub fences: Range<usize>,
    pub contents: OnceLock<Arc<Contents>>,
    /// Of its heading and its own text, by which a poke's record tells what the poke left alone.
    pub digest: OnceLock<u64>,
}

/// Something that a name in an address can mean.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Named {
    Section(usize),
    Fence(usize),
}

impl Named {
    pub fn section(self) -> Option<usize> {
        match self {
            Self::Section(index) => Some(index),
            Self::Fence(_) => None,
        }
    }
}

#[derive(Debug, Clone)]
pub(super) struct Name {
    pub name: CompactString,
    pub spelling: CompactString,
    /// A heading's id, or its words without that id. It gives way to a whole heading or a label.
    pub is_alias: bool,
    pub offset: usize,
    /// A label is as deep as a subsection in its place would be.
    pub depth: usize,
    pub named: Named,
}

/// A heading as addresses spell it: `My Tasks:` is `my-tasks`. One with no word keeps its signs.
pub(super) fn normalise(heading: &str) -> Cow<'_, str> {
    if heading.bytes().all(|byte| byte.is_ascii_lowercase()) {
        return heading.into();
    }
    let mut name = String::with_capacity(heading.len());
    let (mut after_gap, mut after_letter) = (false, false);
    for c in lower_case(heading).chars() {
        let is_letter = c.is_alphabetic() || after_letter && is_mark(c);
        let is_gap = !is_letter && !c.is_numeric() && c != '_';
        if !is_gap {
            if after_gap && !name.is_empty() {
                name.push('-');
            }
            name.push(c);
        }
        (after_gap, after_letter) = (is_gap, is_letter);
    }
    match name.is_empty() {
        true => spelling(heading).into(),
        false => name.into(),
    }
}

/// An accent, a tone mark or a virama: what takes no room, but for invisible punctuation.
fn is_mark(c: char) -> bool {
    c.width() == Some(0)
        && !matches!(c, '\u{ad}' | '\u{2000}'..='\u{206f}' | '\u{fe00}'..='\u{feff}')
}

/// Narrows a span of whole lines to leave out the blank ones around, and the last line end.
/// If all are blank, what is left is the empty span at the start.
pub(super) fn trim_blank_lines(text: &str, span: Range<usize>) -> Range<usize> {
    let lines = &text[span.clone()];
    let is_ink = |byte: u8| !matches!(byte, b' ' | b'\t' | b'\n');
    let first = lines.bytes().position(is_ink);
    let Some((first, last)) = first.zip(lines.bytes().rposition(is_ink)) else {
        return span.start..span.start;
    };
    span.start + line_start(lines, first)..span.start + line_end(lines, last)
}
