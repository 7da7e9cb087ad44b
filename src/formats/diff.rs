//! What differs between two lists of lines, and that as a unified diff.

use std::hash::Hash;
use std::ops::Range;
use std::time::{Duration, Instant};

use similar::udiff::UnifiedHunkHeader;
use similar::{Algorithm, DiffOp, DiffTag, capture_diff_slices_deadline, group_diff_ops};

/// After this long, what is left is taken to differ as a whole.
const TIME_LIMIT: Duration = Duration::from_millis(300);

const CONTEXT_LINES: usize = 3;

/// A run of old items and the run of new ones in its place, with whether they are the same.
pub(crate) type Run = (bool, Range<usize>, Range<usize>);

pub(crate) struct Diff<'a> {
    old: &'a [&'a str],
    new: &'a [&'a str],
    operations: Vec<DiffOp>,
}

fn operations<T: Eq + Hash>(old: &[T], new: &[T]) -> Vec<DiffOp> {
    capture_diff_slices_deadline(
        Algorithm::Myers,
        old,
        new,
        Some(Instant::now() + TIME_LIMIT),
    )
}

/// Runs that make up both lists, in order.
pub(crate) fn runs<T: Eq + Hash>(old: &[T], new: &[T]) -> Vec<Run> {
    let mut ends = (0, 0);
    let run = |operation: &DiffOp| {
        let (tag, old, new) = operation.as_tag_tuple();
        let starts = ends;
        ends = (starts.0 + old.len(), starts.1 + new.len());
        (tag == DiffTag::Equal, starts.0..ends.0, starts.1..ends.1)
    };
    operations(old, new).iter().map(run).collect()
}

impl<'a> Diff<'a> {
    pub fn new(old: &'a [&'a str], new: &'a [&'a str]) -> Self {
        let operations = operations(old, new);
        Self {
            old,
            new,
            operations,
        }
    }

    /// Empty if nothing differs. `context` gives what is shown of a line that stays.
    pub fn unified(&self, file: &str, context: fn(&str) -> &str) -> String {
        let mut text = String::new();
        for hunk in group_diff_ops(self.operations.clone(), CONTEXT_LINES) {
            if text.is_empty() {
                text = format!("--- a/{file}\n+++ b/{file}\n");
            }
            text += &format!("{}\n", UnifiedHunkHeader::new(&hunk));
            for (tag, old, new) in hunk.iter().map(DiffOp::as_tag_tuple) {
                let mut write = |sign: &str, line: &str| {
                    let ending = if line.ends_with('\n') { "" } else { "\n" };
                    text.extend([sign, line, ending]);
                };
                if tag == DiffTag::Equal {
                    self.old[old].iter().for_each(|it| write(" ", context(it)));
                } else {
                    self.old[old].iter().for_each(|line| write("-", line));
                    self.new[new].iter().for_each(|line| write("+", line));
                }
            }
        }
        text
    }
}

/// The diff of two texts, as `patch` reads it.
pub(crate) fn unified(file: &str, old: &str, new: &str) -> String {
    let texts = [old, new].map(|text| {
        let last = text.rfind('\n').map_or(0, |end| end + 1);
        let unended = format!("{}\n\\ No newline at end of file", &text[last..]);
        (&text[..last], (last < text.len()).then_some(unended))
    });
    let [old, new] = texts.each_ref().map(|(ended, unended)| {
        let lines = ended.split_inclusive('\n').chain(unended.as_deref());
        lines.collect::<Vec<_>>()
    });
    Diff::new(&old, &new).unified(file, |line| line)
}
