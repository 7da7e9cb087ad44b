//! Records what a poke changed, and takes that back while keeping every other change.
//!
//! A file that is still as the poke left it gets its old lines back. In any other, each change is
//! looked for at its own place: in its section, under its keys, in its item.

mod blocks;
mod delta;
mod identity;
mod likeness;
mod lines;
mod markdown;
mod traces;
mod tree;
mod values;

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use crate::error::{Error, ErrorKind, Result};
use crate::formats::diff::Diff;
use crate::formats::encoding::{Encoding, LineEnds};
use crate::formats::splice::{self, Splice};
use crate::formats::{Step, descend};
use crate::node::{FenceKind, Node, Path, Place};
use crate::value::Value;
use crate::value::digest::digest_of;
use blocks::Block;
use delta::{Comparison, Delta, same_ends};
use lines::{Hunk, clipped, lines_of};
use markdown::{Documents, Reverter};

/// What it takes to undo one poke. It is stored as JSON, so its fields must stay.
#[derive(Serialize, Deserialize)]
pub(crate) struct Patch {
    hunks: Vec<Hunk>,
    old_line_ends: LineEnds,
    /// Absent in a record of version 0.2.0.
    change: Option<Delta>,
    /// What an undo must add to the document's [`Block::census`].
    #[serde(default)]
    census: u64,
    /// What the poke deleted and changed, for undos of earlier ones. The history's SQL
    /// reads this field by its name.
    #[serde(default)]
    traces: Vec<u64>,
}

/// With one line end more, so that every line has one.
fn ended(node: &Node) -> String {
    format!("{}\n", node.text)
}

impl Patch {
    /// `paths` are those of the pokes that made `new`.
    pub fn between(old: &Node, new: &Node, paths: &[Path]) -> Self {
        let (mut was, mut is) = (Block::document(old), Block::document(new));
        // Only the sections from the first changed one to the last are read.
        let (head, tail) = same_ends(&was.children, &is.children);
        for (document, node) in [(&mut was, old), (&mut is, new)] {
            let end = document.children.len() - tail;
            (document.children[head..end].iter_mut()).for_each(|it| it.read_section(node));
        }
        let selectors = paths
            .iter()
            .flat_map(Path::steps)
            .filter_map(|step| match step {
                Step::Match(selector) => Some(selector.key.as_str()),
                _ => None,
            });
        let mut picked_by: Vec<_> = selectors.collect();
        picked_by.sort_unstable();
        picked_by.dedup();
        let documents = Documents {
            old,
            new,
            picked_by: &picked_by,
            is_rewrite: (paths.iter()).any(|it| it.is_content() || old.is_whole_document(it)),
        };
        let mut change = documents.compare(&was, &is, 0);
        if let Delta::Replaced { written, .. } = &mut change {
            *written = digest_of(&new.text);
        }
        Self {
            traces: change.traces(),
            hunks: lines::hunks(&ended(old), &ended(new)),
            old_line_ends: old.encoding.line_ends(),
            change: Some(change),
            census: was.census().wrapping_sub(is.census()),
        }
    }

    /// Takes in the traces of later pokes. Fails if one of them deleted an item that this one
    /// changed, whatever stands there now.
    pub fn follow(&mut self, later: &HashSet<u64>) -> Result<()> {
        (self.change.as_mut()).map_or(Ok(()), |change| change.follow(later).ok_or_else(stale))
    }
}

impl Node {
    /// How this node differs from an older one, as a diff for a person.
    pub(crate) fn diff_from(&self, old: &Self) -> String {
        let [old_lines, new_lines] = lines_of(&old.text, &self.text);
        Diff::new(&old_lines, &new_lines).unified(&format!("{}.md", self.slug), clipped)
    }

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
        Ok(self.with_ended_splices(&text, &splices.ok_or_else(stale)?, encoding))
    }

    /// This node, which has changed since, without what the poke did. `paths` are the poke's, as
    /// the history lists them.
    pub(crate) fn without(&self, patch: &Patch, paths: &str) -> Result<Self> {
        let node = match &patch.change {
            Some(change) => self.without_change(change, patch),
            None => self.without_lines(&patch.hunks, paths),
        };
        let is_sound = |node: &Self| {
            node.text != self.text
                && self.check_still_works(node).is_ok()
                && node.faults() <= self.faults()
        };
        node.filter(is_sound).ok_or_else(stale)
    }

    fn without_change(&self, change: &Delta, patch: &Patch) -> Option<Self> {
        let document = Block::read(self);
        let mut reverter = Reverter::new(self);
        reverter.revert(&document, change)?;
        let node = self.spliced(reverter.splices);
        let undone = Block::read(&node);
        if undone.census() != document.census().wrapping_add(patch.census) {
            return None;
        }
        let spellings = lines::old_spellings(&patch.hunks, &self.text, &node.text, &reverter.data);
        let respelt = (!spellings.is_empty()).then(|| node.spliced(spellings));
        let says_the_same = |it: &Self| {
            it.has_data_of(&node) && Block::read(it).digest_of_prose() == undone.digest_of_prose()
        };
        Some(respelt.filter(says_the_same).unwrap_or(node))
    }

    /// Lines that look alike can stand anywhere, so the values at the poke's own paths must be the
    /// ones that change.
    fn without_lines(&self, hunks: &[Hunk], paths: &str) -> Option<Self> {
        let text = ended(self);
        let splices = hunks.iter().map(|hunk| hunk.revert_by_context(&text));
        let splices: Vec<_> = splices.collect::<Option<_>>()?;
        if (splices.windows(2)).any(|pair| pair[0].span.end > pair[1].span.start) {
            return None;
        }
        let replacements = splices.iter().map(|it| (it.span.clone(), it.text.as_str()));
        let encoding = self.encoding.after(&text, replacements);
        let node = self.with_ended_splices(&text, &splices, encoding);
        let changes = |path: Path| node.stored_at(&path) != self.stored_at(&path);
        (paths
            .split(", ")
            .all(|path| Path::parse(path).is_ok_and(changes)))
        .then_some(node)
    }

    fn stored_at(&self, path: &Path) -> Option<Value> {
        let (whole, rest): (Value, _) = match self.locate(path).ok()? {
            Place::Markdown(span) | Place::ConfigText(span) => (self.text[span].into(), Vec::new()),
            Place::Meta(rest) => (self.metadata().ok()?.written.clone().into(), rest),
            Place::Config(rest) => (self.stored_config().ok()?.value.clone().into(), rest),
            Place::Listing(listing, rest) => (listing.value(true), rest[1..].to_vec()),
            Place::Fence { fence, rest, .. } if !rest.is_empty() => {
                (self.data(fence).ok()?.value.clone(), rest)
            }
            Place::Fence { fence, .. } => (fence.body.as_str().into(), Vec::new()),
            _ => (self.text.as_str().into(), Vec::new()),
        };
        descend(&whole, &rest).ok().cloned()
    }

    fn data_values(&self) -> impl Iterator<Item = Option<&Value>> {
        let is_data = |kind: &FenceKind| *kind == FenceKind::Data || kind.is_request();
        let fences = self.fences.iter().filter(move |it| is_data(&it.kind));
        fences.map(|fence| Some(self.data(fence).ok()?.value))
    }

    fn has_data_of(&self, other: &Self) -> bool {
        self.data_values().eq(other.data_values())
            && self.front_matter_value().ok() == other.front_matter_value().ok()
    }

    /// How many of its data fences and its metadata can't be read.
    fn faults(&self) -> usize {
        self.data_values().filter(Option::is_none).count() + usize::from(self.metadata().is_err())
    }

    fn with_ended_splices(&self, ended: &str, splices: &[Splice], encoding: Encoding) -> Self {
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
