//! Remembers what a poke changed, and takes that back while keeping every other change.

mod hunk;
mod lines;
mod merge;
mod text;

use std::ops::Range;
use std::time::Instant;

use serde::{Deserialize, Serialize};

use crate::error::{Error, ErrorKind, Result};
use crate::formats::diff::Diff;
use crate::formats::encoding::{Encoding, LineEnds};
use crate::formats::splice::{self, Splice};
use crate::node::{FenceKind, Node};
use hunk::Hunk;
use lines::{clipped, lines_of, subject};
use text::Text;

/// A longer run of changed lines stays one hunk: it was rewritten, not edited.
const LONGEST_EDITED_RUN: usize = 40;

/// The changed lines of one poke, and a few around them. It is stored, so its fields must stay.
#[derive(Serialize, Deserialize)]
pub(crate) struct Patch {
    hunks: Vec<Hunk>,
    old_line_ends: LineEnds,
}

/// With one line end more, so that every line has one.
fn ended(node: &Node) -> String {
    format!("{}\n", node.text)
}

impl Patch {
    /// Also gives the change as a diff, for a person.
    pub fn between(old: &Node, new: &Node) -> (Self, String) {
        let texts = [ended(old), ended(new)];
        let [old_lines, new_lines] = texts.each_ref().map(|text| lines_of(text));
        let (diff, text) = (Diff::new(&old_lines, &new_lines), Text::new(&new_lines));
        let changed = diff.runs().into_iter().filter(|run| !run.0);
        let hunks = changed
            .flat_map(|(_, was, is)| edits_in(&old_lines, was, &new_lines, is))
            .map(|(was, is)| Hunk::new(old_lines[was].concat(), is, &text));
        let patch = Self {
            hunks: hunks.collect(),
            old_line_ends: old.encoding.line_ends(),
        };
        let [old_lines, new_lines] = [&old.text, &new.text].map(|text| lines_of(text));
        let shown = Diff::new(&old_lines, &new_lines);
        (patch, shown.unified(&format!("{}.md", new.slug), clipped))
    }
}

/// Splits a run of changed lines, so that one that kept its subject is a hunk of its own.
fn edits_in(
    old: &[&str],
    was: Range<usize>,
    new: &[&str],
    is: Range<usize>,
) -> Vec<(Range<usize>, Range<usize>)> {
    if was.len().max(is.len()) > LONGEST_EDITED_RUN {
        return vec![(was, is)];
    }
    let subjects = [&old[was.clone()], &new[is.clone()]]
        .map(|lines| lines.iter().map(|it| subject(it)).collect::<Vec<_>>());
    let mut edits = Vec::new();
    for (is_same, from, to) in Diff::new(&subjects[0], &subjects[1]).runs() {
        let from = was.start + from.start..was.start + from.end;
        let to = is.start + to.start..is.start + to.end;
        if is_same {
            let pairs = from.zip(to).filter(|(from, to)| old[*from] != new[*to]);
            edits.extend(pairs.map(|(from, to)| (from..from + 1, to..to + 1)));
        } else {
            edits.push((from, to));
        }
    }
    edits
}

impl Node {
    /// The very bytes from before the poke. This node must be the one that it made.
    pub(crate) fn before(&self, patch: &Patch) -> Result<Self> {
        let text = ended(self);
        let splice = |hunk: &Hunk| {
            let span = hunk.offset..hunk.offset + hunk.written.len();
            let stands = text.get(span.clone()) == Some(&hunk.written);
            stands.then(|| Splice::replace(span, &hunk.old))
        };
        let splices: Option<Vec<_>> = patch.hunks.iter().map(splice).collect();
        let encoding = self.encoding.with_line_ends(&patch.old_line_ends);
        Ok(self.with_splices(&text, &splices.ok_or_else(stale)?, encoding))
    }

    /// This node, which has changed since, without what the poke did.
    pub(crate) fn without(&self, patch: &Patch, deadline: Instant) -> Result<Self> {
        let whole = ended(self);
        let lines = lines_of(&whole);
        let text = Text::new(&lines);
        let mut splices = Vec::new();
        for hunk in &patch.hunks {
            if Instant::now() >= deadline {
                return Err(Error::timed_out());
            }
            match (hunk.revert(&text), hunk.is_cosmetic()) {
                (Some(splice), is_cosmetic) => splices.push((splice, is_cosmetic)),
                (None, true) => {}
                (None, false) => return Err(stale()),
            }
        }
        splices.sort_by_cached_key(|(splice, _)| (splice.span.start, splice.span.end));
        // A comma that came with one item of JSON may now be needed by another.
        let attempt = |with_cosmetic: bool| {
            let wanted = splices.iter().filter(|it| with_cosmetic || !it.1);
            self.if_still_sound(&whole, wanted.map(|it| it.0.clone()).collect())
        };
        attempt(true).or_else(|| attempt(false)).ok_or_else(stale)
    }

    fn if_still_sound(&self, text: &str, splices: Vec<Splice>) -> Option<Self> {
        if (splices.windows(2)).any(|pair| pair[0].span.end > pair[1].span.start) {
            return None;
        }
        let replacements = splices.iter().map(|it| (it.span.clone(), it.text.as_str()));
        let node = self.with_splices(text, &splices, self.encoding.after(text, replacements));
        let is_sound = self.check_still_works(&node).is_ok() && node.faults() <= self.faults();
        is_sound.then_some(node)
    }

    /// How many of its data fences and its metadata can't be read.
    fn faults(&self) -> usize {
        let data = self.fences.iter().filter(|it| it.kind == FenceKind::Data);
        data.filter(|it| self.data(it).is_err()).count() + usize::from(self.metadata().is_err())
    }

    fn with_splices(&self, ended: &str, splices: &[Splice], encoding: Encoding) -> Self {
        let mut text = splice::apply(ended, 0..ended.len(), splices);
        if text.ends_with('\n') {
            text.pop();
        }
        Self::from_text(&self.slug, text, encoding, self.bounds, self.dialects)
    }
}

fn stale() -> Error {
    ErrorKind::Stale
        .because("what that poke wrote has been changed since, so it can't be taken back")
        .with_hint("undo the later poke first; `moonfence history` shows the old text")
}
