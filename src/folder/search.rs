//! Finds the nodes that hold some words, without keeping their text or reading most of them again.

use std::time::Instant;

use super::index::check_deadline;
use super::{Folder, Store, Summary};
use crate::error::Result;
use crate::formats::decode_text;
use crate::node::{Node, lower_case};

/// Text in the one form in which words are compared. Its lines are those of the original.
pub(crate) fn fold(text: &str) -> String {
    match text.is_ascii() {
        true => text.to_ascii_lowercase(),
        false => lower_case(text).replace('ς', "σ").replace('ß', "ss"),
    }
}

/// A Bloom filter of the trigrams of a folded text, an eighth of its size. If a word's bits aren't
/// all set, the text lacks that word.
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

/// What a search looks for.
pub(crate) struct Wanted<'a> {
    /// In the form that [`fold`] gives.
    pub words: &'a [String],
    pub fits: Option<&'a dyn Fn(&Summary) -> bool>,
    /// How many of the matches are to be read. The others are only counted.
    pub limit: usize,
    pub deadline: Instant,
}

impl Wanted<'_> {
    fn is_in(&self, text: &str) -> bool {
        let folded = fold(text);
        self.words.iter().all(|word| folded.contains(word.as_str()))
    }
}

impl Store {
    /// Shows `found` the first readable nodes that have all the words and fit, by slug. Gives how
    /// many there are in all.
    pub fn search(&self, wanted: &Wanted<'_>, mut found: impl FnMut(&Node)) -> Result<usize> {
        match self {
            Self::Folder(folder) => folder.search(wanted, found),
            Self::Bundle(bundle) => {
                let matches: Vec<_> = (bundle.nodes.values())
                    .filter(|node| wanted.fits.is_none_or(|fits| fits(&Summary::of(node))))
                    .filter(|node| wanted.is_in(node.text()))
                    .collect();
                matches.iter().take(wanted.limit).for_each(|it| found(it));
                Ok(matches.len())
            }
        }
    }
}

impl Folder {
    fn search(&self, wanted: &Wanted<'_>, mut found: impl FnMut(&Node)) -> Result<usize> {
        let (has_words, mut total) = (!wanted.words.is_empty(), 0);
        for entry in &self.snapshot().entries {
            check_deadline(Some(wanted.deadline))?;
            let may_hold = || {
                let signature = self.signature(entry);
                signature.is_some_and(|it| wanted.words.iter().all(|word| it.may_hold(word)))
            };
            let fits =
                || (self.summary(entry)).is_some_and(|it| wanted.fits.is_none_or(|fits| fits(&it)));
            let is_candidate = match has_words {
                true => may_hold() && (wanted.fits.is_none() || fits()),
                false => fits(),
            };
            let is_shown = total < wanted.limit;
            if !is_candidate {
                continue;
            }
            // Past the limit, a file is read only if the index can't tell whether it matches.
            if has_words || is_shown {
                let has_all = |bytes: &Vec<u8>| {
                    !has_words || decode_text(bytes).is_ok_and(|text| wanted.is_in(&text))
                };
                let Some(bytes) = self.bytes(entry).ok().filter(has_all) else {
                    continue;
                };
                if is_shown && let Ok(node) = self.parse(&entry.slug, &bytes) {
                    found(&node);
                }
            }
            total += 1;
        }
        Ok(total)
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
