//! Bloom filters of a file's words and labels, by which a search rules it out without reading it.

use super::Summary;
use crate::value::Value;
use crate::value::digest::{combined, digest_of};

/// A filter of the trigrams of a folded text, an eighth of its size. If a word's bits aren't all
/// set, the text lacks that word.
pub(super) struct Signature(Box<[u64]>);

impl Signature {
    const MAX_BLOCKS: usize = 2048;

    pub fn of(text: &str) -> Self {
        let blocks = (text.len() / 64).clamp(4, Self::MAX_BLOCKS);
        let mut bits = vec![0; blocks];
        for (block, bit) in places(text, blocks) {
            bits[block] |= bit;
        }
        Self(bits.into())
    }

    pub fn may_hold(&self, word: &str) -> bool {
        places(word, self.0.len()).all(|(block, bit)| self.0[block] & bit != 0)
    }
}

fn places(text: &str, blocks: usize) -> impl Iterator<Item = (usize, u64)> {
    text.as_bytes().windows(3).map(move |run| {
        let hash = u32::from_le_bytes([run[0], run[1], run[2], 0]).wrapping_mul(0x9E37_79B1);
        let place = (u64::from(hash) * 64 * blocks as u64) >> 32;
        (place as usize / 64, 1 << (place % 64))
    })
}

/// A filter of tags and of metadata's values: those that a node has, or those that a search needs.
#[derive(Clone, Copy, Default)]
pub(crate) struct Labels([u64; 2]);

impl Labels {
    pub(super) fn of(node: &Summary) -> Self {
        let mut labels = Self::default();
        node.folded_tags().for_each(|tag| labels.add_tag(&tag));
        for (key, value) in node.written().unwrap_or_default().iter() {
            labels.add_all(key, value);
        }
        labels
    }

    fn add_all(&mut self, key: &str, value: &Value) {
        match value {
            Value::List(items) => items.iter().for_each(|it| self.add_all(key, it)),
            Value::Map(map) => map.iter().for_each(|(_, it)| self.add_all(key, it)),
            scalar => self.add_value(key, &scalar.to_text()),
        }
    }

    /// A nested tag counts as its outermost one, which finds it too.
    pub fn add_tag(&mut self, tag: &str) {
        self.add("#", tag.split('/').next().unwrap_or_default());
    }

    /// A nested key counts as its outermost one. Text that may be a whole list or map is left out.
    pub fn add_value(&mut self, key: &str, text: &str) {
        if !text.starts_with(['[', '{']) {
            self.add(key.split('.').next().unwrap_or_default(), text);
        }
    }

    fn add(&mut self, key: &str, text: &str) {
        let hash = combined([digest_of(key), digest_of(text)]);
        for byte in &hash.to_be_bytes()[..3] {
            self.0[usize::from(byte / 128)] |= 1 << (byte % 64);
        }
    }

    pub(super) fn may_hold(self, wanted: Self) -> bool {
        (self.0.into_iter().zip(wanted.0)).all(|(own, wanted)| own & wanted == wanted)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::value::generate;

    proptest! {
        #![proptest_config(generate::config(256))]

        #[test]
        fn a_signature_admits_every_part_of_its_text(before in ".{0,400}", word in ".{0,9}") {
            prop_assert!(Signature::of(&[&*before, &word, "."].concat()).may_hold(&word));
        }
    }

    #[test]
    fn a_signature_rules_other_words_out() {
        assert!(!Signature::of("water the beans").may_hold("potatoes"));
    }
}
