//! Tells an item from a look-alike that has taken its name, as when January's row for Ada was
//! deleted and February's added.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use super::tree::Tree;
use crate::value::digest::combined;

/// How many items on each side of an item are remembered.
const NEIGHBOURS_KEPT: usize = 8;

/// What a poke left untouched of an item, and where the item stood.
#[derive(Serialize, Deserialize)]
pub(super) struct Likeness {
    words: Fields,
    /// Numbers, flags and collections, which may change while the item keeps its index.
    others: Fields,
    index: usize,
    /// The labels of the items before and after it. An item that is known by one value alone can't
    /// be told from a new one elsewhere in the list, so it must not have passed any of them.
    sides: [Vec<u64>; 2],
}

/// Names, each with the digest of its value.
type Fields = Vec<(String, u64)>;

fn has_fields(item: &impl Tree, fields: &Fields) -> bool {
    (fields.iter()).all(|(name, digest)| item.field(name).map(Tree::digest) == Some(*digest))
}

/// A digest of an item's words, or of all of it if it has none.
fn label(item: &impl Tree) -> u64 {
    let words = item.fields().filter(|(_, field)| field.is_words());
    let mut digests = words.map(|(_, field)| field.digest()).peekable();
    match digests.peek() {
        Some(_) => combined(digests),
        None => item.digest(),
    }
}

/// The first and the last index at which each label stands in a list.
pub(super) struct Order(HashMap<u64, (usize, usize)>);

impl Order {
    pub fn of(items: &[impl Tree]) -> Self {
        let mut ends = HashMap::new();
        for (index, item) in items.iter().enumerate() {
            ends.entry(label(item)).or_insert((index, index)).1 = index;
        }
        Self(ends)
    }
}

impl Likeness {
    /// `has_position` says that the items around it are checked already.
    pub fn of<P: Tree>(
        items: &[P],
        index: usize,
        has_position: bool,
        is_changed: impl Fn(&str) -> bool,
    ) -> Self {
        let item = &items[index];
        let untouched = item.fields().filter(|(name, _)| !is_changed(name));
        let (words, others): (Vec<_>, Vec<_>) = untouched.partition(|(_, it)| it.is_words());
        let figures = (others.iter()).filter(|(_, it)| it.is_scalar() && !it.is_flag());
        let reach = match words.len() + figures.count() {
            0 | 1 if !has_position => NEIGHBOURS_KEPT,
            _ => 0,
        };
        let digested = |(name, field): &(&str, &P)| ((*name).to_owned(), field.digest());
        let before = items[..index].iter().rev().take(reach);
        let after = items[index + 1..].iter().take(reach);
        Self {
            words: words.iter().map(digested).collect(),
            others: others.iter().map(digested).collect(),
            index,
            sides: [before.map(label).collect(), after.map(label).collect()],
        }
    }

    /// Lets the words that a later poke is known to have changed differ, as numbers may.
    pub fn allow_changes(&mut self, was_poked: impl Fn(&str) -> bool) {
        let words = std::mem::take(&mut self.words).into_iter();
        let (poked, kept): (Fields, Fields) = words.partition(|(name, _)| was_poked(name));
        self.words = kept;
        self.others.extend(poked);
    }

    /// Whether this item, which stands at `index` now, is the same one.
    pub fn fits(&self, item: &impl Tree, index: usize, order: &Order) -> bool {
        let [mut before, mut after] = (self.sides.each_ref())
            .map(|labels| labels.iter().filter_map(|label| order.0.get(label)));
        has_fields(item, &self.words)
            && (index == self.index || has_fields(item, &self.others))
            && before.all(|(first, _)| *first <= index)
            && after.all(|(_, last)| *last >= index)
    }
}
