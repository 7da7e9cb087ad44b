//! Finds an item again in a list that others have edited, or says that it can't be told apart.
//!
//! An item is known by its key: the fields that name it, such as a task's text or a host's `name`.
//! Items with the same key are its *twins*. It is taken for one of several twins, or found with no
//! key at all, only if what stands around it has stayed too. An item that a poke changed must also
//! have kept its [`Likeness`].

use std::cell::OnceCell;
use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use super::likeness::{Likeness, Order};
use super::traces::traces_of;
use super::tree::Tree;
use crate::value::digest::combined;

/// Fields that name an item by convention. Sections, fences and tables have a `name` too.
const NAMING_FIELDS: [&str; 2] = ["id", "name"];

/// An item's values in some of its fields. With no fields, it stands for the whole item.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct ItemKey {
    fields: Vec<String>,
    pub digest: u64,
    /// How many items had this key just after the poke.
    pub twins: usize,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Identity {
    pub key: ItemKey,
    /// Absent if the key alone proves which item it is.
    position: Option<Position>,
    /// Absent for an item that only marks where removed ones stood.
    pub likeness: Option<Likeness>,
    /// The key's values, by which the item is known in the traces of later pokes.
    #[serde(default)]
    pub traces: Vec<u64>,
}

#[derive(Serialize, Deserialize)]
struct Position {
    nth_twin: usize,
    index: usize,
    list_length: usize,
    /// A digest of all other items up to the last twin.
    earlier: u64,
    /// The digests of the items on either side.
    neighbours: [Option<u64>; 2],
}

/// A list whose items are described, or looked for, by their keys.
pub(super) struct Siblings<'a, P> {
    items: &'a [P],
    /// For each set of fields that has been asked for, the digest of those in each item with the
    /// item's index, sorted.
    by_key: HashMap<Vec<String>, Vec<(u64, usize)>>,
    /// For each count of leading items, the sum of their digests, in which their indexes count.
    prefix_sums: OnceCell<Vec<u64>>,
    order: OnceCell<Order>,
}

fn digest_of_fields(item: &impl Tree, fields: &[String]) -> u64 {
    match fields {
        [] => item.digest(),
        _ => combined((fields.iter()).map(|name| item.field(name).map_or(0, Tree::digest))),
    }
}

impl<'a, P: Tree> Siblings<'a, P> {
    pub fn new(items: &'a [P]) -> Self {
        Self {
            items,
            by_key: HashMap::new(),
            prefix_sums: OnceCell::new(),
            order: OnceCell::new(),
        }
    }

    /// The items that have a key, in order.
    fn twins(&mut self, fields: &[String], digest: u64) -> &[(u64, usize)] {
        let all = self.by_key.entry(fields.to_vec()).or_insert_with(|| {
            let digests = self.items.iter().map(|item| digest_of_fields(item, fields));
            let mut all: Vec<_> = digests.zip(0..).collect();
            all.sort_unstable();
            all
        });
        &all[all.partition_point(|it| it.0 < digest)..all.partition_point(|it| it.0 <= digest)]
    }

    fn key_in(&mut self, item: &P, fields: Vec<String>) -> ItemKey {
        let digest = digest_of_fields(item, &fields);
        ItemKey {
            twins: self.twins(&fields, digest).len(),
            fields,
            digest,
        }
    }

    /// The key of an item, which this list may have lost. `picked_by` has the fields that the
    /// poke's selectors named. What the poke changed of the item can't be part of its key.
    pub fn key(
        &mut self,
        item: &P,
        picked_by: &[&str],
        is_changed: impl Fn(&str) -> bool,
    ) -> ItemKey {
        let is_usable = |(name, field): &(&str, &P)| field.is_scalar() && !is_changed(name);
        let usable: Vec<_> = item.fields().filter(is_usable).collect();
        let is_listed = self
            .items
            .as_ptr_range()
            .contains(&std::ptr::from_ref(item));
        for name in picked_by.iter().chain(&NAMING_FIELDS) {
            let names_it = |it: &(&str, &P)| it.0 == *name && (it.1.is_words() || it.0 == "id");
            if usable.iter().any(names_it) {
                let key = self.key_in(item, vec![(*name).to_owned()]);
                if key.twins == usize::from(is_listed) {
                    return key;
                }
            }
        }
        // Beside words, numbers and flags are taken for values that change, unless they come first.
        let has_words = usable.iter().any(|(_, field)| field.is_words());
        let first = item.fields().next().map(|(name, _)| name);
        let is_renamed = !has_words && item.fields().any(|(_, field)| field.is_words());
        let naming = usable.iter().filter(|(name, field)| {
            !is_renamed && (!has_words || field.is_words() || Some(*name) == first)
        });
        self.key_in(item, naming.map(|(name, _)| (*name).to_owned()).collect())
    }

    /// `is_new` says that the poke added the item, rather than changed it.
    pub fn identify(&mut self, index: usize, key: ItemKey, is_new: bool) -> Identity {
        let is_name = !key.fields.is_empty() || is_new && self.items[index].is_words();
        let position = (!is_name || key.twins > 1).then(|| self.position(index, &key));
        Identity {
            key,
            position,
            likeness: None,
            traces: Vec::new(),
        }
    }

    /// Adds what it takes to be sure of an item, before an undo changes or removes it.
    pub fn with_proof(
        &self,
        identity: Identity,
        index: usize,
        is_changed: impl Fn(&str) -> bool,
    ) -> Identity {
        let has_position = identity.position.is_some();
        Identity {
            likeness: Some(Likeness::of(self.items, index, has_position, is_changed)),
            traces: traces_of(&self.items[index], &identity.key.fields),
            ..identity
        }
    }

    fn position(&mut self, index: usize, key: &ItemKey) -> Position {
        let twins = self.twins(&key.fields, key.digest);
        let nth_twin = twins.partition_point(|twin| twin.1 < index);
        let last_twin = twins.last().map_or(index, |twin| twin.1);
        let sums = self.prefix_sums.get_or_init(|| {
            let digests = (self.items.iter().zip(0..)).map(|(it, at)| combined([it.digest(), at]));
            let sums = digests.scan(0_u64, |sum, digest| {
                *sum = sum.wrapping_add(digest);
                Some(*sum)
            });
            [0].into_iter().chain(sums).collect()
        });
        let own = sums[index + 1].wrapping_sub(sums[index]);
        let neighbour = |at| self.items.get(at).map(P::digest);
        Position {
            nth_twin,
            index,
            list_length: self.items.len(),
            earlier: sums[last_twin + 1].wrapping_sub(own),
            neighbours: [index.wrapping_sub(1), index + 1].map(neighbour),
        }
    }

    /// The index that the item has now.
    pub fn find(&mut self, identity: &Identity) -> Option<usize> {
        let index = self.find_by_key(identity)?;
        let order = || self.order.get_or_init(|| Order::of(self.items));
        let fits = |likeness: &Likeness| likeness.fits(&self.items[index], index, order());
        identity.likeness.as_ref().is_none_or(fits).then_some(index)
    }

    fn find_by_key(&mut self, Identity { key, position, .. }: &Identity) -> Option<usize> {
        let twins = self.twins(&key.fields, key.digest);
        let nth_twin = position.as_ref().map_or(0, |then| then.nth_twin);
        let (_, index) = *twins.get(nth_twin).filter(|_| twins.len() == key.twins)?;
        let Some(then) = position else {
            return Some(index);
        };
        let now = self.position(index, key);
        let is_in_its_slot = (index, now.list_length) == (then.index, then.list_length);
        let has_stayed = index == then.index && now.earlier == then.earlier
            || key.twins == 1 && (is_in_its_slot || now.neighbours == then.neighbours);
        has_stayed.then_some(index)
    }

    /// Whether the list has gained an item with this key since the poke.
    pub fn has_gained(&mut self, key: &ItemKey) -> bool {
        self.twins(&key.fields, key.digest).len() > key.twins
    }
}
