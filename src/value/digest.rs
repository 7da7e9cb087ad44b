//! Hashes of values. They are stored in the history of pokes, so they must never change, which
//! rules out the standard library's hasher. They are no defence against a chosen collision.

use super::Value;

/// FNV-1a.
pub(crate) fn digest_of(bytes: impl AsRef<[u8]>) -> u64 {
    let step = |hash: u64, byte: &u8| (hash ^ u64::from(*byte)).wrapping_mul(0x0100_0000_01b3);
    bytes.as_ref().iter().fold(0xcbf2_9ce4_8422_2325, step)
}

/// One digest for several, in which their order counts.
pub(crate) fn combined(digests: impl IntoIterator<Item = u64>) -> u64 {
    let step = |hash: u64, digest: u64| {
        let product = (hash ^ digest).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        product ^ (product >> 29)
    };
    digests.into_iter().fold(0x243f_6a88_85a3_08d3, step)
}

impl Value {
    /// Equal values have equal digests, whatever the order of their keys.
    pub(crate) fn digest(&self) -> u64 {
        let (tag, content) = match self {
            Self::Null => (0, 0),
            Self::Bool(flag) => (1, u64::from(*flag)),
            Self::Int(number) => (2, number.cast_unsigned()),
            // Adding zero makes 0.0 of -0.0.
            Self::Float(number) => (3, (number + 0.0).to_bits()),
            Self::String(text) | Self::Datetime(text) => (4, digest_of(text)),
            Self::List(items) => (5, combined(items.iter().map(Self::digest))),
            Self::Map(map) => {
                let entries = (map.iter()).map(|(key, it)| combined([digest_of(key), it.digest()]));
                (6, entries.fold(0, u64::wrapping_add))
            }
        };
        combined([tag, content])
    }
}
