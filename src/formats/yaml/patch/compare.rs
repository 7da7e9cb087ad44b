//! Sets a list or map by changing only the parts that differ, so that its comments stay.

use std::collections::HashSet;

use super::{Patcher, Slot};
use crate::formats::splice::difference;
use crate::formats::yaml::outline::{Shape, Written};
use crate::formats::yaml::write;
use crate::value::{Map, Value};

impl Patcher<'_> {
    /// Makes the written value, which means `old`, mean `new`.
    pub(super) fn update(&mut self, slot: Slot<'_>, old: &Value, new: &Value) {
        if old == new && !self.has_stale_alias(slot.written) {
            return;
        }
        match (&slot.written.shape, old, new) {
            (Shape::Map(_), Value::Map(_), Value::Map(entries)) => {
                self.update_map(slot, old, entries, new)
            }
            (Shape::List(_), Value::List(before), Value::List(after)) if !after.is_empty() => {
                self.update_list(slot, before, after, new);
            }
            _ => self.replace(slot, old, new),
        }
        self.changed_anchors.extend(slot.written.anchor);
    }

    /// Changes something inside a value. If that is an alias of a map, it becomes a merge of it,
    /// and so goes on following its anchor.
    pub(super) fn override_inside(&mut self, slot: Slot<'_>, old: &Value, new: &Value) {
        match (&slot.written.shape, old, new) {
            (Shape::Alias(_), Value::Map(before), Value::Map(after)) if old != new => {
                let changed = after
                    .iter()
                    .filter(|(key, value)| before.get(key) != Some(value));
                let overrides: Map = changed.map(|(key, value)| (key, value.clone())).collect();
                let span = slot.written.span.clone();
                let overrides = write::flow(&overrides.into(), true);
                let merge = format!("{{<<: {}, {}", &self.text[span.clone()], &overrides[1..]);
                self.splice(span, merge);
            }
            _ => self.update(slot, old, new),
        }
    }

    fn update_map(&mut self, slot: Slot<'_>, old: &Value, entries: &Map, new: &Value) {
        let children = slot.written.children();
        let is_dropped = |key: &String| !entries.contains_key(key);
        let is_gone = |at: usize| children[at].key.as_ref().is_some_and(is_dropped);
        let mut old_keys = old.as_map().into_iter().flat_map(Map::keys);
        let loses_keys = old_keys.any(|key| !entries.contains_key(key));
        // A merged key can't be taken out, and a merge of a changed anchor brings in other values.
        let must_drop_merge = children
            .iter()
            .any(|child| child.key.is_none() && (loses_keys || self.has_stale_alias(&child.value)));
        if must_drop_merge || loses_keys && (0..children.len()).all(is_gone) {
            return self.replace(slot, old, new);
        }
        self.remove_children(slot.written, is_gone);
        self.set_keys(slot, old, entries, new);
    }

    /// Sets these keys of a map and leaves the others alone. `new` is the whole map afterwards.
    pub(super) fn set_keys(&mut self, slot: Slot<'_>, old: &Value, entries: &Map, new: &Value) {
        let container = self.container(slot.written);
        let mut own_keys = HashSet::new();
        let mut has_stale_merge = false;
        for child in slot.written.children() {
            let Some(key) = &child.key else {
                has_stale_merge |= self.has_stale_alias(&child.value);
                continue;
            };
            own_keys.insert(key.as_str());
            if let Some((before, after)) = old.get(key).zip(entries.get(key)) {
                self.update(child.slot(container), before, after);
            }
        }
        let is_added = |(key, value): &(&str, &Value)| {
            !own_keys.contains(key) && (has_stale_merge || old.get(key) != Some(value))
        };
        let end = slot.written.children().len();
        self.insert_entries(slot, end, entries.iter().filter(is_added), new);
    }

    fn update_list(&mut self, slot: Slot<'_>, before: &[Value], after: &[Value], new: &Value) {
        let (removed, added) = difference(before, after);
        let split = removed.start;
        let container = self.container(slot.written);
        self.remove_children(slot.written, |at| removed.contains(&at));
        for (at, (child, old_item)) in slot.written.children().iter().zip(before).enumerate() {
            if at < split {
                self.update(child.slot(container), old_item, &after[at]);
            } else if at >= removed.end {
                let new_item = &after[added.end + at - removed.end];
                self.update(child.slot(container), old_item, new_item);
            }
        }
        self.insert_items(slot, split, &after[added], new);
    }

    pub(super) fn has_stale_alias(&self, written: &Written) -> bool {
        let mut children = written.children().iter();
        !self.changed_anchors.is_empty()
            && (matches!(&written.shape, Shape::Alias(anchor) if self.changed_anchors.contains(anchor))
                || children.any(|child| self.has_stale_alias(&child.value)))
    }

    pub(super) fn forget_anchors(&mut self, written: &Written) {
        self.changed_anchors.extend(written.anchor);
        for child in written.children() {
            self.forget_anchors(&child.value);
        }
    }
}
