//! What markdown and data have in common: both are trees of named fields and ordered items.

use crate::value::Value;

/// A block of markdown or a value, with all that it holds.
pub(super) trait Tree: Sized {
    /// A hash of what it says, whatever its padding or quotes.
    fn digest(&self) -> u64;

    fn is_same(&self, other: &Self) -> bool;

    /// Whether the two can be compared field by field and item by item.
    fn is_like(&self, other: &Self) -> bool;

    fn fields(&self) -> impl Iterator<Item = (&str, &Self)>;

    fn field(&self, name: &str) -> Option<&Self>;

    fn children(&self) -> &[Self];

    /// Whether it is words, which can name a thing, rather than a number, a flag or a collection.
    fn is_words(&self) -> bool;

    fn is_scalar(&self) -> bool;

    /// Whether it is a boolean or a task's mark, which tells few items apart.
    fn is_flag(&self) -> bool;
}

impl Tree for Value {
    fn digest(&self) -> u64 {
        Value::digest(self)
    }

    fn is_same(&self, other: &Self) -> bool {
        self == other
    }

    fn is_like(&self, other: &Self) -> bool {
        matches!(
            (self, other),
            (Self::Map(_), Self::Map(_)) | (Self::List(_), Self::List(_))
        )
    }

    fn fields(&self) -> impl Iterator<Item = (&str, &Self)> {
        self.as_map().into_iter().flat_map(|map| map.iter())
    }

    fn field(&self, name: &str) -> Option<&Self> {
        self.get(name)
    }

    fn children(&self) -> &[Self] {
        self.as_list().unwrap_or_default()
    }

    fn is_words(&self) -> bool {
        self.as_str().is_some_and(|text| !text.is_empty())
    }

    fn is_scalar(&self) -> bool {
        !matches!(self, Self::List(_) | Self::Map(_))
    }

    fn is_flag(&self) -> bool {
        matches!(self, Self::Bool(_))
    }
}
