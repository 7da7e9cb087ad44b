//! Writes many changes of one document in one pass.

use std::collections::{BTreeMap, HashMap};

use super::{Action, Patcher, Slot};
use crate::formats::Step;
use crate::formats::yaml::outline::Shape;
use crate::value::{Map, Value};

/// Which parts of a value were changed. Comparing the old value with the new one would not tell
/// which of two equal items was removed, and so whose comment goes with it.
pub(crate) enum Revision {
    Set,
    /// It was set to a number, which is to be written in these digits.
    Spell(String),
    /// A number was added to it.
    Increment,
    /// Its key was deleted. If the key is there again, it is a new one.
    Deleted,
    /// The keys of a map whose values changed. Those that came or went need not be among them.
    Keys(HashMap<String, Revision>),
    Items {
        /// The index that each item of the list had before, unless it is new.
        origins: Vec<Option<usize>>,
        /// The items that changed, by that index.
        revised: HashMap<usize, Revision>,
    },
}

impl Revision {
    pub fn none() -> Self {
        Self::Keys(HashMap::new())
    }

    /// Adds an action, which has been done to `value` at the end of `steps`.
    pub fn record(&mut self, value: &Value, steps: &[Step], action: Action<'_>) {
        if let (Value::List(items), Self::Keys(_)) = (value, &*self) {
            let length = match (steps, action) {
                ([], Action::Insert(_)) => items.len() - 1,
                ([], Action::Remove(_)) => items.len() + 1,
                _ => items.len(),
            };
            let (origins, revised) = ((0..length).map(Some).collect(), HashMap::new());
            *self = Self::Items { origins, revised };
        }
        let [step, rest @ ..] = steps else {
            match (&mut *self, action) {
                (Self::Items { origins, .. }, Action::Insert(index)) => origins.insert(index, None),
                (Self::Items { origins, .. }, Action::Remove(Step::Index(index))) => {
                    origins.remove(*index);
                }
                (Self::Keys(keys), Action::Remove(Step::Key(key))) => {
                    keys.insert(key.clone(), Self::Deleted);
                }
                (Self::Deleted, _) => {}
                (_, Action::Spell(digits)) => *self = Self::Spell(digits.to_owned()),
                (Self::Keys(_) | Self::Increment, Action::Increment) => *self = Self::Increment,
                _ => *self = Self::Set,
            }
            return;
        };
        // What is new, or was set whole, is written whole.
        let inner = match (self, step) {
            (Self::Keys(keys), Step::Key(key)) => {
                Some(keys.entry(key.clone()).or_insert_with(Self::none))
            }
            (Self::Items { origins, revised }, Step::Index(index)) => {
                origins[*index].map(|origin| revised.entry(origin).or_insert_with(Self::none))
            }
            _ => None,
        };
        if let Some((inner, value)) = inner.zip(step.enter(value)) {
            inner.record(value, rest, action);
        }
    }
}

fn is_kept(key: &str, entries: &Map, revised: &HashMap<String, Revision>) -> bool {
    entries.contains_key(key) && !matches!(revised.get(key), Some(Revision::Deleted))
}

impl Patcher<'_> {
    pub(super) fn revise(&mut self, slot: Slot<'_>, old: &Value, new: &Value, revision: &Revision) {
        let children = slot.written.children();
        match (revision, &slot.written.shape, old, new) {
            // It has changed with its anchor.
            (_, Shape::Alias(anchor), ..) if self.changed_anchors.contains(anchor) => {}
            (Revision::Spell(digits), ..) => self.spell(slot, old, new, digits),
            (Revision::Increment, ..) => self.write_sum(slot, old, new),
            (Revision::Keys(revised), Shape::Map(_), _, Value::Map(entries))
                if (children.iter()).any(|it| {
                    it.key
                        .as_ref()
                        .is_none_or(|key| is_kept(key, entries, revised))
                }) =>
            {
                self.revise_keys(slot, old, entries, new, revised);
            }
            (
                Revision::Items { origins, revised },
                Shape::List(_),
                Value::List(before),
                Value::List(after),
            ) if origins.iter().any(Option::is_some) => {
                let mut stays = vec![false; children.len()];
                let mut added = Vec::new();
                for (origin, item) in origins.iter().zip(after) {
                    let Some(index) = *origin else {
                        added.push(item.clone());
                        continue;
                    };
                    stays[index] = true;
                    self.insert_items(slot, index, &std::mem::take(&mut added), new);
                    if let Some(revision) = revised.get(&index) {
                        let slot = children[index].slot(self.container(slot.written));
                        self.revise(slot, &before[index], item, revision);
                    }
                }
                self.remove_children(slot.written, |index| !stays[index]);
                self.insert_items(slot, children.len(), &added, new);
            }
            (Revision::Keys(_), Shape::Alias(_), ..) => self.override_inside(slot, old, new),
            _ => self.update(slot, old, new),
        }
        self.changed_anchors.extend(slot.written.anchor);
    }

    /// A new key is written before the one that follows it in `entries`.
    fn revise_keys(
        &mut self,
        slot: Slot<'_>,
        old: &Value,
        entries: &Map,
        new: &Value,
        revised: &HashMap<String, Revision>,
    ) {
        let (children, container) = (slot.written.children(), self.container(slot.written));
        let mut own_keys = HashMap::new();
        let mut merge_has_changed = false;
        for (index, child) in children.iter().enumerate() {
            let Some(key) = &child.key else {
                merge_has_changed |= self.has_stale_alias(&child.value);
                continue;
            };
            if !is_kept(key, entries, revised) {
                continue;
            }
            own_keys.insert(key.as_str(), index);
            if let (Some(revision), Some(before), Some(after)) =
                (revised.get(key), old.get(key), entries.get(key))
            {
                self.revise(child.slot(container), before, after, revision);
            }
        }
        let (mut added, mut pending) = (BTreeMap::new(), Vec::new());
        for (key, value) in entries.iter() {
            match (own_keys.get(key), old.get(key)) {
                (Some(_), _) if pending.is_empty() => {}
                (Some(index), _) => drop(added.insert(*index, std::mem::take(&mut pending))),
                (None, Some(merged))
                    if is_kept(key, entries, revised) && (merged == value || merge_has_changed) => {
                }
                (None, _) => pending.push((key, value)),
            }
        }
        added.insert(children.len(), pending);
        let is_gone = |key: &String| !is_kept(key, entries, revised);
        self.remove_children(slot.written, |at| {
            children[at].key.as_ref().is_some_and(is_gone)
        });
        for (index, entries) in added {
            self.insert_entries(slot, index, entries.into_iter(), new);
        }
    }
}
