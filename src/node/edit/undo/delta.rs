//! What a poke changed, as a tree that follows the document: sections, blocks, keys and items.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::identity::{Identity, ItemKey, Siblings};
use super::traces::all_traces_of;
use super::tree::Tree;
use crate::formats::diff;

/// Below this depth a part counts as replaced whole, which keeps the stored record readable.
const MAX_DEPTH: usize = 20;

/// With more changed items than this, a list counts as replaced whole.
const MAX_CHANGED_ITEMS: usize = 2000;

#[derive(Serialize, Deserialize)]
pub(super) enum Delta {
    /// `old` is markdown or JSON, and `written` the digest of what took its place.
    Replaced {
        old: String,
        written: u64,
    },
    Added {
        written: u64,
    },
    /// A key of a map, with its value as JSON and the key that stood before it.
    RemovedKey {
        old: String,
        after: Option<String>,
    },
    Inside {
        fields: Vec<(String, Delta)>,
        items: Vec<(Identity, Delta)>,
        removals: Vec<Removal>,
    },
}

/// Items that stood together, and were removed.
#[derive(Serialize, Deserialize)]
pub(super) struct Removal {
    keys: Vec<ItemKey>,
    index: usize,
    neighbours: [Option<Identity>; 2],
    pub old: Excerpt,
    /// Stored once for the whole patch, where they can be read without the rest.
    #[serde(skip)]
    pub traces: Vec<u64>,
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Excerpt {
    /// Markdown, or a JSON list.
    pub text: String,
    /// The line ends before and after markdown.
    pub gaps: [String; 2],
    /// The headings of the table that held rows.
    pub columns: Vec<String>,
}

/// The parts of comparing that differ between markdown and data.
pub(super) trait Comparison<P: Tree>: Sized {
    /// The fields by which the poke's paths picked items.
    fn picked_by(&self) -> &[&str];

    fn text_of(&self, old: &P) -> String;

    fn excerpt(&self, old: &P, items: Range<usize>) -> Excerpt;

    /// Compares two parts that are alike; `None` if the new one counts as a replacement.
    fn inside(&self, old: &P, new: &P, depth: usize) -> Option<Delta> {
        compare_contents(self, old, new, depth)
    }

    /// The two must differ.
    fn compare(&self, old: &P, new: &P, depth: usize) -> Delta {
        let may_enter = depth < MAX_DEPTH && old.is_like(new);
        let inside = may_enter.then(|| self.inside(old, new, depth + 1));
        inside.flatten().unwrap_or_else(|| Delta::Replaced {
            old: self.text_of(old),
            written: new.digest(),
        })
    }
}

pub(super) fn compare_contents<P: Tree>(
    comparison: &impl Comparison<P>,
    old: &P,
    new: &P,
    depth: usize,
) -> Option<Delta> {
    let (old_items, new_items) = (old.children(), new.children());
    let runs = changed_runs(old_items, new_items);
    if runs
        .iter()
        .map(|(was, is)| was.len().max(is.len()))
        .sum::<usize>()
        > MAX_CHANGED_ITEMS
    {
        return None;
    }
    let picked_by = comparison.picked_by();
    let mut siblings = Siblings::new(new_items);
    let (mut items, mut removals) = (Vec::new(), Vec::new());
    for (was, is) in runs {
        if let ([before], [after]) = (&old_items[was.clone()], &new_items[is.clone()])
            && (before.is_like(after) || before.is_scalar() && after.is_scalar())
        {
            let is_changed = |name: &str| {
                let both = before.field(name).zip(after.field(name));
                both.is_none_or(|(before, after)| !before.is_same(after))
            };
            let key = siblings.key(after, picked_by, is_changed);
            let change = comparison.compare(before, after, depth);
            let identity = siblings.identify(is.start, key, false);
            items.push((siblings.with_proof(identity, is.start, is_changed), change));
            continue;
        }
        let identify = |siblings: &mut Siblings<'_, P>, index: usize| {
            let key = siblings.key(new_items.get(index)?, picked_by, |_| false);
            Some(siblings.identify(index, key, true))
        };
        for index in is.clone() {
            let written = new_items[index].digest();
            let identity = identify(&mut siblings, index)?;
            let identity = siblings.with_proof(identity, index, |_| false);
            items.push((identity, Delta::Added { written }));
        }
        if !was.is_empty() {
            let neighbours =
                [is.start.wrapping_sub(1), is.end].map(|index| identify(&mut siblings, index));
            let gone = old_items[was.clone()].iter();
            removals.push(Removal {
                traces: gone.clone().flat_map(all_traces_of).collect(),
                keys: (gone.map(|item| siblings.key(item, picked_by, |_| false))).collect(),
                index: is.start,
                neighbours,
                old: comparison.excerpt(old, was),
            });
        }
    }
    Some(Delta::Inside {
        fields: changed_fields(comparison, old, new, depth),
        items,
        removals,
    })
}

fn changed_fields<P: Tree>(
    comparison: &impl Comparison<P>,
    old: &P,
    new: &P,
    depth: usize,
) -> Vec<(String, Delta)> {
    let mut changes = Vec::new();
    let mut previous = None;
    for (name, before) in old.fields() {
        let after = previous.replace(name);
        let change = match new.field(name) {
            Some(field) if field.is_same(before) => continue,
            Some(field) => comparison.compare(before, field, depth),
            None => Delta::RemovedKey {
                old: comparison.text_of(before),
                after: after.map(str::to_owned),
            },
        };
        changes.push((name.to_owned(), change));
    }
    for (name, field) in new.fields().filter(|(name, _)| old.field(name).is_none()) {
        let written = field.digest();
        changes.push((name.to_owned(), Delta::Added { written }));
    }
    changes
}

/// How many items two lists share at their start, and how many more at their end.
pub(super) fn same_ends<P: Tree>(old: &[P], new: &[P]) -> (usize, usize) {
    let is_same = |(one, other): &(&P, &P)| one.is_same(other);
    let head = old.iter().zip(new).take_while(is_same).count();
    let from_the_end = old[head..].iter().rev().zip(new[head..].iter().rev());
    (head, from_the_end.take_while(is_same).count())
}

/// Runs of old items, each with the new items in their place. An item that was edited is a run of
/// its own: it is paired with the one that has its first field, or else with the one in its slot.
fn changed_runs<P: Tree>(old: &[P], new: &[P]) -> Vec<(Range<usize>, Range<usize>)> {
    let first_field = |item: &P| item.fields().next().map_or(0, |(_, field)| field.digest());
    let runs_by = |digest: &dyn Fn(&P) -> u64, was: Range<usize>, is: Range<usize>| {
        let before: Vec<_> = old[was.clone()].iter().map(digest).collect();
        let after: Vec<_> = new[is.clone()].iter().map(digest).collect();
        diff::runs(&before, &after)
            .into_iter()
            .map(move |(is_same, from, to)| {
                let from = was.start + from.start..was.start + from.end;
                (is_same, from, is.start + to.start..is.start + to.end)
            })
    };
    let mut runs = Vec::new();
    let (head, tail) = same_ends(old, new);
    let differing =
        runs_by(&P::digest, head..old.len() - tail, head..new.len() - tail).filter(|run| !run.0);
    for (_, was, is) in differing.flat_map(|(_, was, is)| runs_by(&first_field, was, is)) {
        if was.len() == is.len() {
            let pairs = was
                .zip(is)
                .filter(|(from, to)| !old[*from].is_same(&new[*to]));
            runs.extend(pairs.map(|(from, to)| (from..from + 1, to..to + 1)));
        } else {
            runs.push((was, is));
        }
    }
    runs
}

impl Delta {
    /// Whether it added or removed an item whose key another item has too.
    pub fn moves_a_twin(&self) -> bool {
        let Self::Inside {
            fields,
            items,
            removals,
        } = self
        else {
            return false;
        };
        let moves = |(identity, delta): &(Identity, Self)| match delta {
            Self::Added { .. } => identity.key.twins > 1,
            _ => delta.moves_a_twin(),
        };
        fields.iter().any(|(_, delta)| delta.moves_a_twin())
            || items.iter().any(moves)
            || (removals.iter().flat_map(|it| &it.keys)).any(|key| key.twins > 0)
    }
}

impl Removal {
    /// The index before which the items go back; `None` if one with their key has been added.
    pub fn place<P: Tree>(&self, siblings: &mut Siblings<'_, P>, length: usize) -> Option<usize> {
        if self.keys.iter().any(|key| siblings.has_gained(key)) {
            return None;
        }
        let [previous, next] = (self.neighbours.each_ref()).map(|it| siblings.find(it.as_ref()?));
        let after_previous = previous.map(|index| index + 1);
        Some(after_previous.or(next).unwrap_or(self.index.min(length)))
    }
}
