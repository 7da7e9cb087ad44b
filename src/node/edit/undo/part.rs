//! What markdown and data have in common: both are trees of named fields and ordered items.

use crate::value::Value;

/// A block of markdown or a value, with all that it holds.
pub(super) trait Part: Sized {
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
}

/// FNV-1a. Digests are stored, so the standard library's hasher, which may change, won't do.
pub(super) fn digest_of(bytes: impl AsRef<[u8]>) -> u64 {
    let step = |hash: u64, byte: &u8| (hash ^ u64::from(*byte)).wrapping_mul(0x0100_0000_01b3);
    bytes.as_ref().iter().fold(0xcbf2_9ce4_8422_2325, step)
}

/// One digest for several, in which their order counts.
pub(super) fn combined(digests: impl IntoIterator<Item = u64>) -> u64 {
    digests.into_iter().fold(1, |hash: u64, digest| {
        (hash.rotate_left(23) ^ digest).wrapping_mul(0x9e37_79b9_7f4a_7c15)
    })
}

impl Part for Value {
    fn digest(&self) -> u64 {
        match self {
            Self::Null => 0,
            Self::Bool(flag) => combined([1, u64::from(*flag)]),
            Self::Int(number) => combined([2, number.cast_unsigned()]),
            Self::Float(number) => combined([3, number.to_bits()]),
            Self::String(text) | Self::Datetime(text) => digest_of(text),
            Self::List(items) => combined(items.iter().map(Part::digest)),
            // The order of a map's keys doesn't count.
            Self::Map(map) => (map.iter())
                .map(|(key, value)| combined([digest_of(key), value.digest()]))
                .fold(4, u64::wrapping_add),
        }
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
}
