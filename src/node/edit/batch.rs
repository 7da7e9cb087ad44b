//! Makes many edits of one node with few parses of it.
//!
//! Edits of values, rows, items and plain prose are gathered, and then written and verified once.
//! So is a run of edits that make sections, or that delete them. Any other edit, and any that
//! fails, is made alone, so the outcome and the errors are those of making each in turn.

use std::borrow::Cow;
use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, HashMap};
use std::ops::Range;
use std::time::Instant;

use super::data::{Storage, ValueSource};
use super::listing::PendingListing;
use super::prose::Prose;
use super::{Edit, Target};
use crate::error::Error;
use crate::formats::Step;
use crate::formats::splice::Splice;
use crate::formats::yaml::{Action, Revision};
use crate::node::Node;
use crate::node::address::Root;
use crate::node::listing::Kind;
use crate::value::Value;

/// The sum of each edit that was an increment.
pub(super) type Sums = Vec<Option<Value>>;

/// The node after a run of edits that were made with one parse.
pub(super) type Together = Result<(Node, Sums), TryFewer>;

/// A run of edits can't be made together. This many of its first ones may be.
pub(super) struct TryFewer(pub usize);

impl TryFewer {
    /// For when it isn't known which edit is at fault.
    pub fn half_of(edits: &[&Edit]) -> Self {
        Self(edits.len() / 2)
    }
}

impl Node {
    /// The node after all these edits. `guard` may refuse a new version, given the old. An error
    /// comes with the index of its edit.
    pub(crate) fn edit_all(
        &self,
        edits: &[&Edit],
        guard: impl Fn(&Self, &Self) -> Result<(), Error>,
        deadline: Instant,
    ) -> Result<(Self, Sums), (usize, Error)> {
        let (mut node, mut sums) = (Cow::Borrowed(self), Sums::new());
        let mut group_size = edits.len();
        while let rest @ [first, ..] = &edits[sums.len()..] {
            if Instant::now() >= deadline {
                return Err((sums.len(), Error::timed_out()));
            }
            let group = &rest[..group_size.clamp(1, rest.len())];
            let (new, new_sums) = if group.len() == 1 {
                let edited = node.edit(first);
                let edited = edited.and_then(|new| guard(&new.node, &node).map(|()| new));
                let edited = edited.map_err(|error| (sums.len(), error))?;
                (edited.node, vec![edited.sum])
            } else {
                match node.edit_together(group, &guard, deadline) {
                    Ok(edited) => edited,
                    Err(TryFewer(fewer)) => {
                        group_size = fewer;
                        continue;
                    }
                }
            };
            node = Cow::Owned(new);
            sums.extend(new_sums);
            group_size = 2 * group.len();
        }
        Ok((node.into_owned(), sums))
    }

    fn edit_together(
        &self,
        edits: &[&Edit],
        guard: impl Fn(&Self, &Self) -> Result<(), Error>,
        deadline: Instant,
    ) -> Together {
        let (new, sums) = match self.target(edits[0]) {
            Ok(Target::Missing(parent, _)) => self.make_sections(parent, edits, deadline),
            Ok(Target::Whole(_)) => self.delete_sections(edits),
            _ => self.edit_contents(edits, deadline),
        }?;
        match self.check_still_works(&new).is_ok() && guard(&new, self).is_ok() {
            true => Ok((new, sums)),
            false => Err(TryFewer::half_of(edits)),
        }
    }

    fn edit_contents(&self, edits: &[&Edit], deadline: Instant) -> Together {
        let mut pending = PendingEdits {
            node: self,
            values: HashMap::new(),
            listings: HashMap::new(),
            opened: HashMap::new(),
            excerpts: HashMap::new(),
            claimed: BTreeMap::new(),
        };
        let mut sums = Sums::new();
        for edit in edits {
            let sum = (Instant::now() < deadline).then(|| pending.add(edit));
            sums.push(sum.flatten().ok_or(TryFewer(sums.len()))?);
        }
        Ok((pending.finish().ok_or(TryFewer::half_of(edits))?, sums))
    }
}

/// Edits that are made, but not yet written. Its methods give `None` for what it can't take, after
/// which it is of no more use.
struct PendingEdits<'a> {
    node: &'a Node,
    values: HashMap<Storage, (Value, Revision)>,
    /// By the steps that name them.
    listings: HashMap<&'a [Step], PendingListing<'a>>,
    /// The kind of each section's listing, while it has only one. A second may join it.
    opened: HashMap<usize, Kind>,
    /// Sections of prose by their index, each parsed alone with the heading that follows it.
    excerpts: HashMap<usize, Node>,
    /// The end of each span that a listing or an excerpt covers, by its start.
    claimed: BTreeMap<usize, usize>,
}

impl<'a> PendingEdits<'a> {
    /// Gives an increment's sum.
    fn add(&mut self, edit: &'a Edit) -> Option<Option<Value>> {
        let (node, steps) = (self.node, edit.path.steps());
        // Finding a listing reads its whole section, so one that is open is not looked for again.
        for length in (1..=steps.len()).filter(|_| edit.path.root == Root::Document) {
            if let Some(listing) = self.listings.get_mut(&steps[..length]) {
                return listing.add(&steps[length..], edit);
            }
        }
        match node.target(edit).ok()? {
            Target::Value(source, steps) => self.add_to_value(source, steps, edit),
            Target::Listing(listing, rest) => {
                let section = &node.sections[listing.section];
                let span = section.heading.start..section.text_end;
                match self.opened.remove(&listing.section) {
                    Some(other) => listing.is_apart_from(other).then_some(())?,
                    None => {
                        self.claim(span)?;
                        self.opened.insert(listing.section, listing.kind);
                    }
                }
                let name = self.listings.entry(&steps[..steps.len() - rest.len()]);
                name.or_insert(PendingListing::new(*listing)?)
                    .add(rest, edit)
            }
            Target::Prose(prose) if !edit.deletes_one() => {
                self.add_to_prose(prose, edit).map(|()| None)
            }
            _ => None,
        }
    }

    fn claim(&mut self, span: Range<usize>) -> Option<()> {
        let previous = self.claimed.range(..span.end).next_back();
        let is_free = previous.is_none_or(|(_, end)| *end <= span.start);
        self.claimed.insert(span.start, span.end);
        is_free.then_some(())
    }

    fn add_to_value(
        &mut self,
        source: ValueSource,
        steps: &[Step],
        edit: &Edit,
    ) -> Option<Option<Value>> {
        let node = self.node;
        let storage = match source {
            ValueSource::Fence(index) if Some(index) != node.metadata_fence => {
                Storage::Fence(index)
            }
            ValueSource::Config => Storage::Fence(node.fence_on(node.config_fence().ok()??.line)),
            ValueSource::FrontMatter if node.metadata_fence.is_none() => Storage::FrontMatter,
            _ => return None,
        };
        let (old, mut revision) = match self.values.remove(&storage) {
            Some(drafted) => drafted,
            None => (node.stored(storage).ok()?.into_owned(), Revision::none()),
        };
        // Whether a fence has such a key decides where a later path leads.
        let has_deciding_key = |value: &Value| match steps.first() {
            Some(Step::Key(key)) if storage != Storage::FrontMatter => {
                let decides =
                    ["text", "rows", "tasks", "items", "metadata"].contains(&key.as_str());
                (decides || node.has_section(key)) && value.get(key).is_some()
            }
            _ => false,
        };
        let had_key = has_deciding_key(&old);
        let escapes = !edit.raw && storage != Storage::FrontMatter;
        let outcome = edit
            .outcome(old, steps, escapes, node.bounds.nesting)
            .ok()?;
        let is_toml = storage == Storage::FrontMatter && node.front_matter.as_ref()?.is_toml;
        let fits = match outcome.action() {
            Action::Spell(_) | Action::Increment if is_toml => false,
            Action::Set if steps.is_empty() => false,
            _ => has_deciding_key(&outcome.root) == had_key,
        };
        revision.record(&outcome.root, &outcome.steps, outcome.action());
        self.values.insert(storage, (outcome.root, revision));
        fits.then_some(outcome.sum)
    }

    /// Only prose without fences or comments, whose meaning depends on the rest of the node.
    fn add_to_prose(&mut self, prose: Prose, edit: &Edit) -> Option<()> {
        let (index, prose) = match prose {
            Prose::Section(index @ 1..) => (index, Prose::Section(1)),
            Prose::Text(index @ 1..) => (index, Prose::Text(1)),
            _ => return None,
        };
        let (node, span) = (self.node, self.node.excerpt_span(index));
        if !self.excerpts.contains_key(&index) {
            self.claim(span.start..node.sections[index].end)?;
        }
        let old = match self.excerpts.entry(index) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(vacant) => {
                let (text, encoding) = (node.text[span].to_owned(), Default::default());
                vacant.insert(Node::from_text(
                    &node.slug,
                    text,
                    encoding,
                    node.bounds,
                    node.dialects,
                ))
            }
        };
        let is_plain = |it: &Node| it.fences.is_empty() && !it.text.contains("%%");
        let new = is_plain(old).then(|| old.edit_prose(prose, edit).ok())??;
        (is_plain(&new) && new.has_headings_of(old)).then(|| *old = new)
    }

    fn finish(self) -> Option<Node> {
        let (old, mut splices) = (self.node, Vec::new());
        for (storage, (value, revision)) in &self.values {
            splices.extend(old.revised(*storage, value, revision).ok()?);
        }
        let mut listings: Vec<_> = self.listings.into_values().collect();
        for listing in &mut listings {
            splices.extend(listing.splices()?);
        }
        for (index, excerpt) in &self.excerpts {
            splices.push(Splice::between(
                &old.text,
                old.excerpt_span(*index),
                &excerpt.text,
            ));
        }
        let start = splices.iter().map(|it| it.span.start).min().unwrap_or(0);
        let end = splices.iter().map(|it| it.span.end).max().unwrap_or(0);
        let new = old.rewritten(start..end, splices).ok()?;
        let has_value = |(storage, (value, _)): (&Storage, &(Value, _))| {
            new.stored(*storage).is_ok_and(|stored| *stored == *value)
        };
        let is_as_drafted = new.has_headings_of(old)
            && new.fences.len() == old.fences.len()
            && self.values.iter().all(has_value)
            && listings.iter().all(|listing| listing.is_in(&new));
        is_as_drafted.then_some(new)
    }
}

impl Node {
    /// A section with its subsections, and the next heading, on which the spacing of its end depends.
    fn excerpt_span(&self, index: usize) -> Range<usize> {
        let section = &self.sections[index];
        let next = (self.sections[index..].iter()).find(|it| it.heading.start >= section.end);
        section.heading.start..next.map_or(section.end, |next| next.heading.end)
    }

    fn has_headings_of(&self, other: &Self) -> bool {
        let [ours, theirs] =
            [self, other].map(|it| it.sections.iter().map(|it| (it.level, &it.words)));
        ours.eq(theirs)
    }
}
