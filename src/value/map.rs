//! A map that keeps the order of its keys and is cheap while it is small.

use std::collections::HashMap;
use std::fmt;

use compact_str::CompactString;

use super::Value;

/// A map's key. A short key needs no allocation.
pub(crate) type Key = CompactString;

/// Up to this many keys, comparing each is faster than hashing one.
pub(super) const LINEAR_SEARCH_LIMIT: usize = 16;

/// Values by name, in the order of their insertion. Order doesn't count in equality.
#[derive(Clone, Default)]
pub struct Map {
    entries: Vec<(Key, Value)>,
    #[expect(
        clippy::box_collection,
        reason = "unboxed, it would triple the size of every value"
    )]
    positions: Option<Box<HashMap<Key, usize>>>,
}

impl Map {
    /// An empty map.
    pub const fn new() -> Self {
        Self {
            entries: Vec::new(),
            positions: None,
        }
    }

    #[inline(always)]
    pub(crate) fn with_capacity(room: usize) -> Self {
        Self {
            entries: Vec::with_capacity(room),
            positions: None,
        }
    }

    /// How many keys there are.
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    /// Whether there are no keys.
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// The value of a key.
    #[inline]
    pub fn get(&self, key: &str) -> Option<&Value> {
        self.position(key).map(|at| &self.entries[at].1)
    }

    /// The value of a key, to change it.
    pub fn get_mut(&mut self, key: &str) -> Option<&mut Value> {
        self.position(key).map(|at| &mut self.entries[at].1)
    }

    /// Whether the key is there.
    pub fn contains_key(&self, key: &str) -> bool {
        self.position(key).is_some()
    }

    /// Sets a key, which keeps its place if it was there, and returns its old value.
    pub fn insert(&mut self, key: impl AsRef<str>, value: impl Into<Value>) -> Option<Value> {
        let (key, value) = (key.as_ref(), value.into());
        match self.get_mut(key) {
            Some(old) => Some(std::mem::replace(old, value)),
            None => {
                self.push_new(key, value);
                None
            }
        }
    }

    /// As [`Self::insert`], without copying the key.
    pub(crate) fn set(&mut self, key: Key, value: Value) {
        if let Some(at) = self.position(&key) {
            self.entries[at].1 = value;
            return;
        }
        self.entries.push((key, value));
        if self.entries.len() > LINEAR_SEARCH_LIMIT {
            self.index_last();
        }
    }

    /// Adds a key that the caller knows to be absent.
    pub(crate) fn push_new(&mut self, key: &str, value: Value) {
        *self.push_null(key) = value;
    }

    /// Adds an absent key, and returns its null value for the caller to fill in place. That is
    /// faster than building the value elsewhere and moving it here.
    #[inline]
    pub(crate) fn push_null(&mut self, key: &str) -> &mut Value {
        let last = self.entries.len();
        self.entries.push((Key::new(key), Value::Null));
        if last >= LINEAR_SEARCH_LIMIT {
            self.index_last();
        }
        &mut self.entries[last].1
    }

    /// Takes a key out, in time proportional to the map's size.
    pub fn remove(&mut self, key: &str) -> Option<Value> {
        let at = self.position(key)?;
        let (_, value) = self.entries.remove(at);
        match &mut self.positions {
            Some(positions) if self.entries.len() > LINEAR_SEARCH_LIMIT => {
                positions.remove(key);
                (positions.values_mut()).for_each(|other| *other -= usize::from(*other > at));
            }
            _ => self.positions = None,
        }
        Some(value)
    }

    /// The keys and their values, in order.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&str, &Value)> {
        self.entries
            .iter()
            .map(|(key, value)| (key.as_str(), value))
    }

    /// The keys, in order.
    pub fn keys(&self) -> impl ExactSizeIterator<Item = &str> {
        self.iter().map(|(key, _)| key)
    }

    /// The values, to change them.
    pub fn values_mut(&mut self) -> impl ExactSizeIterator<Item = &mut Value> {
        self.entries.iter_mut().map(|(_, value)| value)
    }

    pub(crate) fn iter_mut(&mut self) -> impl Iterator<Item = (&str, &mut Value)> {
        (self.entries.iter_mut()).map(|(key, value)| (key.as_str(), value))
    }

    /// A map with the same keys, which saves looking for each among the others.
    pub(crate) fn with_null_values(&self) -> Self {
        let entries = self
            .entries
            .iter()
            .map(|(key, _)| (key.clone(), Value::Null));
        Self {
            entries: entries.collect(),
            positions: self.positions.clone(),
        }
    }

    /// Takes the map apart, in order.
    pub fn into_entries(self) -> impl ExactSizeIterator<Item = (impl AsRef<str>, Value)> {
        self.entries.into_iter()
    }

    pub(crate) fn into_pairs(self) -> Vec<(Key, Value)> {
        self.entries
    }

    #[inline(always)]
    pub(crate) fn position(&self, key: &str) -> Option<usize> {
        if let Some(positions) = &self.positions {
            return positions.get(key).copied();
        }
        for (at, (name, _)) in self.entries.iter().enumerate() {
            if is_same_key(name.as_bytes(), key.as_bytes()) {
                return Some(at);
            }
        }
        None
    }

    fn index_last(&mut self) {
        let last = self.entries.len() - 1;
        match &mut self.positions {
            Some(positions) => drop(positions.insert(self.entries[last].0.clone(), last)),
            None => self.reindex(),
        }
    }

    fn reindex(&mut self) {
        let keys = self.entries.iter().map(|(key, _)| key.clone());
        self.positions =
            (self.len() > LINEAR_SEARCH_LIMIT).then(|| Box::new(keys.zip(0..).collect()));
    }
}

/// As `==`, without a call of `memcmp` for the lengths that most keys have.
#[inline(always)]
pub(crate) fn is_same_key(one: &[u8], other: &[u8]) -> bool {
    if one.len() != other.len() {
        return false;
    }
    match one.len() {
        2..4 => has_same_ends::<2>(one, other),
        4..=8 => has_same_ends::<4>(one, other),
        _ => one == other,
    }
}

#[inline(always)]
fn has_same_ends<const N: usize>(one: &[u8], other: &[u8]) -> bool {
    one.first_chunk::<N>() == other.first_chunk() && one.last_chunk::<N>() == other.last_chunk()
}

impl PartialEq for Map {
    fn eq(&self, other: &Self) -> bool {
        self.len() == other.len()
            && self
                .iter()
                .all(|(key, value)| other.get(key) == Some(value))
    }
}

impl fmt::Debug for Map {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_map().entries(self.iter()).finish()
    }
}

impl<K: AsRef<str>, V: Into<Value>> Extend<(K, V)> for Map {
    fn extend<I: IntoIterator<Item = (K, V)>>(&mut self, entries: I) {
        for (key, value) in entries {
            self.insert(key, value);
        }
    }
}

impl<K: AsRef<str>, V: Into<Value>> FromIterator<(K, V)> for Map {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(entries: I) -> Self {
        let entries = entries.into_iter();
        let mut map = Self::with_capacity(entries.size_hint().0);
        map.extend(entries);
        map
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_that_differ_in_one_byte_are_told_apart() {
        for length in 1..12 {
            let map = Map::from_iter([("a".repeat(length), 1)]);
            assert!(map.contains_key(&"a".repeat(length)));
            for at in 0..length {
                let other = "a".repeat(at) + "b" + &"a".repeat(length - at - 1);
                assert!(!map.contains_key(&other), "{other}");
            }
        }
    }

    #[test]
    fn a_large_map_finds_its_keys_after_a_removal() {
        let mut map: Map = (0..40).map(|n| (format!("k{n}"), n)).collect();
        assert_eq!(map.remove("k3"), Some(Value::Int(3)));
        assert_eq!(map.insert("k39", 0), Some(Value::Int(39)));
        assert_eq!(map.get("k4"), Some(&Value::Int(4)));
        assert_eq!((map.len(), map.keys().last()), (39, Some("k39")));
    }
}
