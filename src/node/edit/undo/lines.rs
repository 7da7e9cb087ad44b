//! The lines that a poke changed, by which its file gets back the very bytes that it had.

use std::collections::HashMap;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::formats::diff;
use crate::formats::lines::{count_lines, line_start, next_line};
use crate::formats::splice::{Splice, common_ends};

/// A longer line counts as several, so that changing a part of it doesn't store the whole.
const MAX_LINE_LENGTH: usize = 2000;

/// The bytes that are stored of a line that is only context.
const MAX_CONTEXT_LENGTH: usize = 240;

/// How many lines on either side of the differences are compared, which is more than a diff shows.
const MARGIN: usize = 8;

/// A run of changed lines. Offsets count in a text that has one line end more than the node's.
#[derive(Serialize, Deserialize)]
pub(super) struct Hunk {
    /// Where `written` started, just after the poke.
    pub offset: usize,
    pub old: String,
    pub written: String,
    /// Only in a record of version 0.2.0: the nearest lines above and below that aren't blank.
    #[serde(default, skip_serializing)]
    sides: [Vec<String>; 2],
}

/// Pieces that make up two versions of a text: their lines, with their ends. A long line is split
/// at its commas and full stops, from just before the first difference to just after the last.
///
/// The lines far before the differences are one piece, and so are those far after. Empty pieces
/// follow the first, so that the others keep their line numbers.
pub(super) fn lines_of<'t>(old: &'t str, new: &'t str) -> [Vec<&'t str>; 2] {
    let (head, tail) = common_ends(old, new);
    [old, new].map(|text| {
        let near = head.saturating_sub(MAX_CONTEXT_LENGTH)..text.len() - tail + MAX_CONTEXT_LENGTH;
        let (mut start, mut rest) = (line_start(text, head), text.len() - tail);
        for _ in 0..MARGIN {
            start = line_start(text, start.saturating_sub(1));
            rest = next_line(text, rest);
        }
        let mut lines = Vec::from_iter((start > 0).then(|| &text[..start]));
        lines.resize(count_lines(&text.as_bytes()[..start]), "");
        for line in text[start..rest].split_inclusive('\n') {
            let end = start + line.len();
            if line.len() > MAX_LINE_LENGTH {
                for at in start.max(near.start)..near.end.min(end - 1) {
                    if matches!(text.as_bytes()[at], b',' | b'.') {
                        lines.push(&text[start..=at]);
                        start = at + 1;
                    }
                }
            }
            lines.push(&text[start..end]);
            start = end;
        }
        lines.extend((rest < text.len()).then(|| &text[rest..]));
        lines
    })
}

pub(super) fn clipped(line: &str) -> &str {
    &line[..line.floor_char_boundary(MAX_CONTEXT_LENGTH)]
}

/// Each span of `old` that differs, with the span of `new` in its place.
fn differences(old: &str, new: &str) -> Vec<(Range<usize>, Range<usize>)> {
    let [old, new] = lines_of(old, new);
    let length = |lines: &[&str]| lines.iter().map(|line| line.len()).sum::<usize>();
    let (mut found, mut was, mut is) = (Vec::new(), 0..0, 0..0);
    for (is_same, from, to) in diff::runs(&old, &new) {
        was = was.end..was.end + length(&old[from]);
        is = is.end..is.end + length(&new[to]);
        found.extend((!is_same).then(|| (was.clone(), is.clone())));
    }
    found
}

pub(super) fn hunks(old: &str, new: &str) -> Vec<Hunk> {
    let hunk = |(was, is): (Range<usize>, Range<usize>)| Hunk {
        offset: is.start,
        old: old[was].to_owned(),
        written: new[is].to_owned(),
        sides: Default::default(),
    };
    differences(old, new).into_iter().map(hunk).collect()
}

/// An undo writes old values afresh. These splices of `undone` give them the lines that they had,
/// with their comments and spelling, wherever it replaced just what the poke wrote in `data`.
pub(super) fn old_spellings(
    hunks: &[Hunk],
    now: &str,
    undone: &str,
    data: &[Range<usize>],
) -> Vec<Splice> {
    let mut by_written = HashMap::<_, Vec<_>>::new();
    for hunk in hunks.iter().rev() {
        by_written
            .entry(&*hunk.written)
            .or_default()
            .push(&hunk.old);
    }
    let spelling = |(was, is): (Range<usize>, Range<usize>)| {
        let old = by_written.get_mut(&now[was.clone()])?.pop()?;
        (data.iter().any(|span| span.contains(&was.start))).then(|| Splice::replace(is, old))
    };
    (differences(now, undone).into_iter().filter_map(spelling)).collect()
}

impl Hunk {
    /// For a record of version 0.2.0, which has no tree of changes: the one place where the written
    /// lines still stand under the lines that were above them. Lines that were only removed need
    /// those below too.
    pub fn revert_by_context(&self, text: &str) -> Option<Splice> {
        fn has_context<'t>(lines: impl Iterator<Item = &'t str>, context: &[String]) -> bool {
            let mut lines = lines.filter(|line| !line.trim().is_empty()).map(clipped);
            // An empty one marks the edge of the file, where a title may have been added.
            let mut wanted = context.iter().filter(|line| !line.is_empty());
            wanted.all(|line| lines.next() == Some(line.as_str()))
        }
        let [above, below] = &self.sides;
        let fits = |start: &usize| {
            let (before, after) = text.split_at(*start);
            after.starts_with(&self.written)
                && has_context(before.split_inclusive('\n').rev(), above)
                && (!self.written.is_empty() || has_context(after.split_inclusive('\n'), below))
        };
        let line_starts = text.match_indices('\n').map(|(at, _)| at + 1);
        let places: Vec<_> = [0].into_iter().chain(line_starts).filter(fits).collect();
        // Places with only blank lines between them are one.
        let (first, last) = (*places.first()?, *places.last()?);
        let start = match self.old.starts_with('\n') {
            true => first,
            false => last,
        };
        (text[first..last].trim().is_empty())
            .then(|| Splice::replace(start..start + self.written.len(), &self.old))
    }
}
