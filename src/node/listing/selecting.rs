//! Finds the row or item that `[3]` or `[key=value]` means.

use std::borrow::Cow;
use std::sync::Arc;

use super::{Kind, Listing, inline};
use crate::error::{ErrorKind, Result};
use crate::formats::{Selector, Step, settle};
use crate::value::digest::{combined, digest_of};
use crate::value::{Map, Value};

/// All that decides which text a selector is compared with.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) struct Reading {
    kind: Kind,
    is_raw: bool,
    hides_comments: bool,
    /// Whether it is the words that a reader sees, rather than their markdown.
    is_as_seen: bool,
}

/// The hash of each field's key and text, with the index of its record, sorted.
#[derive(Debug)]
pub(super) struct RecordIndex(Vec<(u64, usize)>);

impl RecordIndex {
    fn of(records: impl Iterator<Item = Value>) -> Self {
        let mut fields = Vec::new();
        for (at, record) in records.enumerate() {
            let entries = record.as_map().into_iter().flat_map(Map::iter);
            fields.extend(entries.map(|(key, value)| (hash(key, &value.to_text()), at)));
        }
        fields.sort_unstable();
        fields.dedup();
        Self(fields)
    }

    /// The records that may fit. Two texts can have one hash.
    fn candidates(&self, selector: &Selector) -> impl Iterator<Item = usize> {
        let wanted = hash(&selector.key, &selector.text);
        let from = &self.0[self.0.partition_point(|(hash, _)| *hash < wanted)..];
        let equal = from.iter().take_while(move |(hash, _)| *hash == wanted);
        equal.map(|(_, at)| *at)
    }

    pub fn footprint(&self) -> usize {
        size_of_val(&self.0[..])
    }
}

fn hash(key: &str, text: &str) -> u64 {
    combined([digest_of(key), digest_of(text)])
}

impl Listing<'_> {
    /// A value and the steps inside it, which lead where these steps lead in the whole listing.
    /// The value is a single record if the first step names one, so that no other is read.
    pub fn narrowed<'s>(
        &self,
        steps: &'s [Step],
        is_raw: bool,
    ) -> Result<(Value, Cow<'s, [Step]>)> {
        if let Some(at) = self.position(steps, is_raw)? {
            return Ok((self.record(at, is_raw), steps[1..].into()));
        }
        let all = self.value(is_raw);
        let steps = Self::pick(&all, steps)?;
        Ok((all, steps))
    }

    /// The record that the first step names; `None` if it takes a look at all records to tell.
    pub(in crate::node) fn position(&self, steps: &[Step], is_raw: bool) -> Result<Option<usize>> {
        let selector = match steps.first() {
            Some(Step::Index(at)) if *at < self.len() => return Ok(Some(*at)),
            Some(Step::Match(selector)) if !selector.is_part && self.exists() => selector,
            _ => return Ok(None),
        };
        for is_as_seen in [false, true] {
            let reading = Reading {
                kind: self.kind,
                is_raw,
                hides_comments: !self.hidden.is_empty(),
                is_as_seen,
            };
            let index = self.index(reading);
            let fits = |at: &usize| {
                let record = self.record_as(*at, reading);
                (record.get(&selector.key)).is_some_and(|it| it.to_text() == *selector.text)
            };
            let mut fitting = index.candidates(selector).filter(fits);
            match (fitting.next(), fitting.next()) {
                (Some(only), None) => return Ok(Some(only)),
                (Some(one), Some(other)) => return Err(selector.fits_both(one, other)),
                (None, _) => {}
            }
        }
        let first = (self.len() > 0).then(|| as_seen(&self.record(0, is_raw)));
        Err(selector.fits_none(first.as_ref()))
    }

    fn record_as(&self, at: usize, reading: Reading) -> Value {
        let record = self.record(at, reading.is_raw);
        match reading.is_as_seen {
            true => as_seen(&record),
            false => record,
        }
    }

    fn index(&self, reading: Reading) -> Arc<RecordIndex> {
        let indexes = &self.node.contents(self.section).indexes;
        let known = |all: &[(Reading, Arc<RecordIndex>)]| {
            let found = all.iter().find(|(other, _)| *other == reading);
            found.map(|(_, index)| index.clone())
        };
        if let Some(index) = known(&indexes.lock()) {
            return index;
        }
        // It is built outside the lock, so that readers of the other indexes don't wait.
        let records = (0..self.len()).map(|at| self.record_as(at, reading));
        let index = Arc::new(self.in_place(|| RecordIndex::of(records)));
        let mut all = indexes.lock();
        if known(&all).is_none() {
            all.push((reading, index.clone()));
        }
        index
    }

    /// The steps with an index in place of a leading `[key=value]`. If no record of `value` has that
    /// markdown, it is compared with what a reader sees of each.
    pub(in crate::node) fn pick<'s>(value: &Value, steps: &'s [Step]) -> Result<Cow<'s, [Step]>> {
        let [selector @ Step::Match(_), rest @ ..] = steps else {
            return Ok(steps.into());
        };
        let selector = std::slice::from_ref(selector);
        let index = match (settle(value, selector), value.as_list()) {
            (Err(error), Some(records)) if error.kind() == ErrorKind::NotFound => {
                settle(&records.iter().map(as_seen).collect(), selector)?
            }
            (found, _) => found?,
        };
        Ok([&*index, rest].concat().into())
    }
}

/// A record with plain words for values, each under its key's markdown and its key's plain words.
fn as_seen(record: &Value) -> Value {
    let mut seen = Map::new();
    for (key, value) in record.as_map().into_iter().flat_map(Map::iter) {
        let words = inline::plain_words(&value.to_text());
        let plain_key = inline::plain_words(key);
        if record.get(&plain_key).is_none() {
            seen.insert(plain_key, words.as_str());
        }
        seen.insert(key, words);
    }
    seen.into()
}
