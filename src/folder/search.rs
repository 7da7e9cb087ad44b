//! Finds the nodes that hold some words, without keeping their text or reading most of them again.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use super::entry::Entry;
use super::filters::{Labels, Signature};
use super::index::check_deadline;
use super::parallel::map_chunks;
use super::{Folder, Store, Summary};
use crate::error::Result;
use crate::formats::decode_text;
use crate::node::{Node, lower_case};

/// Text in the one form in which words are compared. Its lines are those of the original.
pub(crate) fn fold(text: &str) -> String {
    let (mut folded, mut rest) = (String::with_capacity(text.len()), text);
    // Unicode's rules are slow, so they get only the runs that need them. An accent may belong to
    // the ASCII letter before it.
    loop {
        let ascii = encoding_rs::Encoding::ascii_valid_up_to(rest.as_bytes());
        if ascii == rest.len() {
            break;
        }
        let length = rest.bytes().skip(ascii).take_while(|it| !it.is_ascii());
        let run = ascii.saturating_sub(1)..ascii + length.count();
        folded.push_str(&rest[..run.start]);
        for letter in lower_case(&rest[run.clone()]).chars() {
            match letter {
                'ς' => folded.push('σ'),
                'ß' => folded.push_str("ss"),
                _ => folded.push(letter),
            }
        }
        rest = &rest[run.end..];
    }
    folded.push_str(rest);
    folded.make_ascii_lowercase();
    folded
}

/// What a search looks for.
pub(crate) struct Wanted<'a> {
    /// In the form that [`fold`] gives.
    pub words: &'a [String],
    pub fits: Option<&'a (dyn Fn(&Summary) -> bool + Sync)>,
    /// What every node that fits has.
    pub labels: Labels,
    /// How many of the matches are to be described. The others are only counted.
    pub limit: usize,
    pub deadline: Instant,
}

impl Wanted<'_> {
    fn is_in(&self, folded: &str) -> bool {
        self.words.iter().all(|word| folded.contains(word.as_str()))
    }

    /// By what the index knows of the file already.
    fn rules_out(&self, entry: &Entry) -> bool {
        let lacks_word = |word: &String| {
            (entry.signature.get()).is_some_and(|signature| !signature.may_hold(word))
        };
        (entry.labels.get()).is_some_and(|labels| !labels.may_hold(self.labels))
            || self.words.iter().any(lacks_word)
    }
}

pub(crate) struct Found<T> {
    /// The first matches by slug, up to the limit.
    pub matches: Vec<T>,
    /// How many nodes match, whatever the limit.
    pub total: usize,
}

impl Store {
    /// Finds the readable nodes that have all the words and fit.
    pub fn search<T: Send>(
        &self,
        wanted: &Wanted<'_>,
        describe: impl Fn(&Node) -> T + Sync,
    ) -> Result<Found<T>> {
        match self {
            Self::Folder(folder) => folder.search(wanted, &describe),
            Self::Bundle(bundle) => {
                let all: Vec<_> = (bundle.nodes.values())
                    .filter(|node| wanted.fits.is_none_or(|fits| fits(&Summary::of(node))))
                    .filter(|node| wanted.is_in(&fold(node.text())))
                    .collect();
                let first = all.iter().take(wanted.limit);
                Ok(Found {
                    matches: first.map(|node| describe(node)).collect(),
                    total: all.len(),
                })
            }
        }
    }
}

impl Folder {
    fn search<T: Send>(
        &self,
        wanted: &Wanted<'_>,
        describe: &(impl Fn(&Node) -> T + Sync),
    ) -> Result<Found<T>> {
        // A signature takes longer than a search of the text, and a command searches only once.
        let signs = !wanted.words.is_empty() && self.has_searched.swap(true, Relaxed);
        let snapshot = self.snapshot();
        let entries = snapshot.entries.iter().map(|entry| &**entry);
        let candidates: Vec<_> = entries.filter(|it| !wanted.rules_out(it)).collect();
        let (mut matches, mut total) = (Vec::new(), 0);
        for found in map_chunks(&candidates, |chunk| {
            self.search_among(chunk, wanted, signs, describe)
        }) {
            let found = found?;
            matches.extend(found.matches);
            total += found.total;
        }
        matches.truncate(wanted.limit);
        Ok(Found { matches, total })
    }

    /// With `signs`, each file that is read gets a signature for later searches.
    fn search_among<T>(
        &self,
        entries: &[&Entry],
        wanted: &Wanted<'_>,
        signs: bool,
        describe: &impl Fn(&Node) -> T,
    ) -> Result<Found<T>> {
        let (mut matches, mut total) = (Vec::new(), 0);
        let has_words = !wanted.words.is_empty();
        for entry in entries {
            check_deadline(Some(wanted.deadline))?;
            let mut bytes = None;
            if has_words {
                let Ok(read) = self.bytes(entry) else {
                    continue;
                };
                let folded = decode_text(&read).map_or(String::new(), |text| fold(&text));
                if signs {
                    entry.signature.get_or_init(|| Signature::of(&folded));
                }
                if !wanted.is_in(&folded) {
                    continue;
                }
                bytes = Some(read);
            }
            if wanted.fits.is_some() || !has_words {
                let Some(summary) = self.summary(entry) else {
                    continue;
                };
                entry.labels.get_or_init(|| Labels::of(&summary));
                if wanted.fits.is_some_and(|fits| !fits(&summary)) {
                    continue;
                }
            }
            if total < wanted.limit {
                let bytes = bytes.map_or_else(|| self.bytes(entry), Ok);
                let Ok(node) = bytes.and_then(|bytes| self.parse(&entry.slug, &bytes)) else {
                    continue;
                };
                matches.push(describe(&node));
            }
            total += 1;
        }
        Ok(Found { matches, total })
    }
}
