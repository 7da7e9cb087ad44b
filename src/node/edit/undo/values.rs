//! Compares values, and takes a change of one back.

use std::collections::HashMap;
use std::ops::Range;

use super::delta::{Comparison, Delta, Excerpt, Removal};
use super::identity::{Identity, Siblings};
use super::tree::Tree;
use crate::formats::json;
use crate::formats::yaml::Revision;
use crate::limits::MAX_NESTING;
use crate::value::{Map, Value};

pub(super) struct Values<'a> {
    pub picked_by: &'a [&'a str],
}

impl Comparison<Value> for Values<'_> {
    fn picked_by(&self) -> &[&str] {
        self.picked_by
    }

    fn text_of(&self, old: &Value) -> String {
        old.to_string()
    }

    fn excerpt(&self, old: &Value, items: Range<usize>) -> Excerpt {
        Excerpt {
            text: Value::List(old.children()[items].to_vec()).to_string(),
            ..Excerpt::default()
        }
    }
}

fn parse(old: &str) -> Option<Value> {
    json::parse(old.as_bytes(), MAX_NESTING).ok()
}

/// Takes the change back in `value`, and says what that touched; `None` if it is stale.
pub(super) fn revert(value: &mut Value, change: &Delta) -> Option<Revision> {
    match (change, &mut *value) {
        (Delta::Replaced { old, written }, now) if now.digest() == *written => {
            *now = parse(old)?;
            Some(Revision::Set)
        }
        (Delta::Inside { fields, .. }, Value::Map(map)) if !fields.is_empty() => {
            revert_keys(map, fields)
        }
        (
            Delta::Inside {
                fields,
                items,
                removals,
            },
            Value::List(list),
        ) if fields.is_empty() => revert_items(list, items, removals),
        _ => None,
    }
}

fn revert_keys(map: &mut Map, changes: &[(String, Delta)]) -> Option<Revision> {
    let mut revised = HashMap::new();
    let mut restored = HashMap::<Option<String>, (&String, Value)>::new();
    for (key, change) in changes {
        match change {
            Delta::Added { written } => drop(map.remove(key).filter(|it| it.digest() == *written)?),
            Delta::RemovedKey { .. } if map.contains_key(key) => return None,
            Delta::RemovedKey { old, after } => {
                restored.insert(after.clone(), (key, parse(old)?));
            }
            _ => drop(revised.insert(key.clone(), revert(map.get_mut(key)?, change)?)),
        }
    }
    // Each restored key follows the one that it followed before, or else goes last.
    let mut restore_after = |map: &mut Map, mut previous: Option<String>| {
        while let Some((key, value)) = restored.remove(&previous) {
            map.insert(key, value);
            previous = Some(key.clone());
        }
    };
    let kept = std::mem::take(map);
    restore_after(map, None);
    for (key, value) in kept.into_entries() {
        map.insert(&key, value);
        restore_after(map, Some(key.as_ref().to_owned()));
    }
    map.extend(restored.into_values());
    Some(Revision::Keys(revised))
}

fn revert_items(
    list: &mut Vec<Value>,
    changes: &[(Identity, Delta)],
    removals: &[Removal],
) -> Option<Revision> {
    let mut siblings = Siblings::new(list);
    let mut changed = HashMap::new();
    for (identity, change) in changes {
        if changed.insert(siblings.find(identity)?, change).is_some() {
            return None;
        }
    }
    let mut restored = HashMap::<_, Vec<Value>>::new();
    for removal in removals {
        let items = restored.entry(removal.place(&mut siblings, list.len())?);
        (items.or_default()).extend_from_slice(parse(&removal.old.text)?.as_list()?);
    }
    let (mut origins, mut revised) = (Vec::new(), HashMap::new());
    let kept = std::mem::take(list).into_iter().map(Some).chain([None]);
    for (index, item) in kept.enumerate() {
        list.extend(restored.remove(&index).unwrap_or_default());
        origins.resize(list.len(), None);
        let Some(mut item) = item else { break };
        match changed.get(&index) {
            Some(Delta::Added { written }) if item.digest() == *written => continue,
            Some(change) => drop(revised.insert(index, revert(&mut item, change)?)),
            None => {}
        }
        list.push(item);
        origins.push(Some(index));
    }
    Some(Revision::Items { origins, revised })
}
