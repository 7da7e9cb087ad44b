//! The entries of a map, which leave Lua in the order of their keys.

use super::text::Text;
use crate::engines::lua::vm::stack::layout::{Item, TValue};
use crate::value::Value;

/// Up to this many entries are sorted by insertion.
const FEW: usize = 12;

#[derive(Clone, Copy)]
pub(super) struct Entry<'k, 'v> {
    pub key: Text<'k>,
    pub value: &'v TValue,
    pub hidden: bool,
    /// The key's first byte, which tells most keys apart without a call of `memcmp`.
    initial: u8,
}

impl<'k, 'v> Entry<'k, 'v> {
    #[inline(always)]
    pub fn new(key: Text<'k>, value: &'v TValue, hidden: bool) -> Self {
        Self {
            key,
            value,
            hidden,
            initial: key.text.bytes().next().unwrap_or(0),
        }
    }

    #[inline(always)]
    pub fn has_key_of(&self, other: &Self) -> bool {
        self.initial == other.initial && self.key.text == other.key.text
    }

    #[inline(always)]
    fn precedes(&self, other: &Self) -> bool {
        if self.initial != other.initial {
            return self.initial < other.initial;
        }
        self.rank() < other.rank()
    }

    fn rank(&self) -> (&'k str, bool) {
        (self.key.text, self.hidden)
    }
}

/// By key, a visible entry before a hidden one.
#[inline(always)]
pub(super) fn sort(entries: &mut [Entry]) {
    if entries.len() > FEW {
        return entries.sort_unstable_by_key(Entry::rank);
    }
    for mut at in 1..entries.len() {
        while at > 0 && entries[at].precedes(&entries[at - 1]) {
            (entries[at - 1], entries[at]) = (entries[at], entries[at - 1]);
            at -= 1;
        }
    }
}

/// An entry whose key is not a string, and so has been converted to one.
pub(super) struct ConvertedEntry<'v> {
    key: String,
    value: &'v TValue,
    hidden: bool,
}

impl<'v> ConvertedEntry<'v> {
    /// If the key can't be converted, the error says what it is.
    pub fn new(key: Item, value: &'v TValue, hidden: bool) -> Result<Self, &'static str> {
        let key = match key {
            Item::Integer(number) => number.to_string(),
            Item::Boolean(flag) => flag.to_string(),
            Item::Float(number) if number.is_finite() => Value::Float(number).to_string(),
            Item::Float(_) => return Err("infinity"),
            Item::Null => "null".to_owned(),
            Item::Text(_) => return Err("text that is not UTF-8"),
            Item::Table(_) => return Err("a table"),
            Item::Token(_) => return Err("a userdata"),
            Item::Other(what) => return Err(what),
        };
        Ok(Self { key, value, hidden })
    }

    pub fn entry(&self) -> Entry<'_, 'v> {
        let (text, is_plain) = (self.key.as_str(), true);
        Entry::new(Text { text, is_plain }, self.value, self.hidden)
    }
}
