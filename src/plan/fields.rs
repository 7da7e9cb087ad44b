//! Reads the maps that people write, collecting every problem instead of stopping at the first.

use std::path::{Path, PathBuf};
use std::time::Duration;

use parking_lot::Mutex;
use strum::VariantArray;

use crate::error::{Error, ErrorKind, Result};
use crate::formats::{
    duration_from_seconds, explain_capital_m, parse_duration, read_name, read_names,
};
use crate::value::{Map, Value};

/// A suggestion measures every candidate, so a file that is wrong throughout gets only this many.
const MAX_SUGGESTIONS: usize = 100;

static NO_FIELDS: Map = Map::new();

pub(super) fn refuse(message: impl Into<String>) -> Error {
    ErrorKind::BadRequest.because(message)
}

/// `a`, `b`, `c`
pub(super) fn listed<S: AsRef<str>>(names: impl IntoIterator<Item = S>) -> String {
    let quoted = names.into_iter().map(|name| format!("`{}`", name.as_ref()));
    quoted.collect::<Vec<_>>().join(", ")
}

#[derive(Default)]
pub(super) struct Problems(Mutex<Vec<Error>>);

impl Problems {
    pub fn add(&self, place: &str, error: Error) {
        self.0.lock().push(error.context(place));
    }

    /// The value, or else nothing and a problem.
    pub fn check<T>(&self, place: &str, outcome: Result<T>) -> Option<T> {
        outcome.map_err(|error| self.add(place, error)).ok()
    }

    /// Adds a problem with a name, and the candidate that it may be a misspelling of.
    pub fn add_unknown<S: AsRef<str>>(
        &self,
        place: &str,
        error: Error,
        name: &str,
        candidates: impl IntoIterator<Item = S>,
    ) {
        match self.count() < MAX_SUGGESTIONS {
            true => self.add(place, error.suggest(name, candidates)),
            false => self.add(place, error),
        }
    }

    pub fn count(&self) -> usize {
        self.0.lock().len()
    }

    /// One `bad_request` that tells of them all, if there are any.
    pub fn finish(&self) -> Result<()> {
        let describe = |error: &Error| {
            let mut line = format!("\n- {}", error.message());
            if let (Some(slug), Some(number)) = (error.slug(), error.line()) {
                line += &format!(" ({slug}.md:{number})");
            }
            if let Some(hint) = error.hint() {
                line += &format!("\n  hint: {hint}");
            }
            line
        };
        match self.0.lock().as_slice() {
            [] => Ok(()),
            [only] => Err(only.clone().with_kind(ErrorKind::BadRequest)),
            all => {
                let lines: String = all.iter().map(describe).collect();
                Err(refuse(format!("{} problems:{lines}", all.len())))
            }
        }
    }
}

/// A map, and its place for messages. A null field is absent, and so is one that was refused.
pub(super) struct Fields<'a> {
    pub map: &'a Map,
    pub place: String,
    pub problems: &'a Problems,
}

impl<'a> Fields<'a> {
    pub fn of(value: &'a Value, place: impl Into<String>, problems: &'a Problems) -> Self {
        let place = place.into();
        if !matches!(value, Value::Map(_) | Value::Null) {
            let message = format!("expected a map, not {}", value.describe());
            problems.add(&place, refuse(message));
        }
        Self {
            map: value.as_map().unwrap_or(&NO_FIELDS),
            place,
            problems,
        }
    }

    /// Refuses every other key.
    pub fn only(self, keys: &[&str]) -> Self {
        for key in self.map.keys().filter(|key| !keys.contains(key)) {
            let error = unknown_key(key).with_hint(format!("the keys are {}", listed(keys)));
            self.problems.add_unknown(&self.place, error, key, keys);
        }
        self
    }

    /// For maps that may hold anything else: refuses only a misspelling of a key that isn't there.
    pub fn mainly(self, keys: &[&str]) -> Self {
        let absent = || keys.iter().filter(|key| !self.map.contains_key(key));
        for key in self.map.keys().filter(|key| !keys.contains(key)) {
            if let Some(meant) = absent().find(|known| is_misspelling(key, known)) {
                self.add(unknown_key(key).with_hint(format!("did you mean `{meant}`?")));
            }
        }
        self
    }

    pub fn add(&self, error: Error) {
        self.problems.add(&self.place, error);
    }

    pub fn check<T>(&self, outcome: Result<T>) -> Option<T> {
        self.problems.check(&self.place, outcome)
    }

    pub fn get(&self, key: &str) -> Option<&'a Value> {
        self.map.get(key).filter(|value| **value != Value::Null)
    }

    pub fn require(&self, key: &str) -> &Self {
        if self.get(key).is_none() {
            self.add(refuse(format!("`{key}` is missing")));
        }
        self
    }

    /// The map under a key, which is empty if there is none.
    pub fn inner(&self, key: &str) -> Self {
        let value = self.get(key).unwrap_or(&Value::Null);
        Self::of(value, format!("{}, `{key}`", self.place), self.problems)
    }

    /// The message never shows the value, which may be a secret.
    fn typed<T>(
        &self,
        key: &str,
        expected: &str,
        read: impl FnOnce(&'a Value) -> Option<T>,
    ) -> Option<T> {
        let found = read(self.get(key)?);
        if found.is_none() {
            self.add(refuse(format!("`{key}` must be {expected}")));
        }
        found
    }

    pub fn flag(&self, key: &str) -> Option<bool> {
        self.typed(key, "true or false", Value::as_bool)
    }

    pub fn name(&self, key: &str) -> Option<String> {
        self.check(read_name(key, self.get(key)?))
    }

    /// A name, where a program may write an empty string for none.
    pub fn name_or_blank(&self, key: &str) -> Option<String> {
        self.get(key).filter(|value| value.as_str() != Some(""))?;
        self.name(key)
    }

    /// A list of names, or one alone.
    pub fn names(&self, key: &str) -> Vec<String> {
        let read = |value| self.check(read_names(key, value));
        self.get(key).and_then(read).unwrap_or_default()
    }

    pub fn list(&self, key: &str) -> &'a [Value] {
        self.typed(key, "a list", Value::as_list)
            .unwrap_or_default()
    }

    pub fn count(&self, key: &str, most: usize) -> Option<usize> {
        let expected = format!("a whole number from 1 to {most}");
        self.typed(key, &expected, |value| {
            let number = value.to_text().parse().ok()?;
            (1..=most).contains(&number).then_some(number)
        })
    }

    pub fn duration(&self, key: &str) -> Option<Duration> {
        let cause = explain_capital_m(&self.get(key)?.to_text());
        let expected = format!("a duration such as 300ms, 30s or 5m{cause}");
        self.typed(key, &expected, |value| {
            let seconds = value.as_float().and_then(duration_from_seconds);
            seconds.or_else(|| parse_duration(value.as_str()?).ok())
        })
    }

    /// A relative path starts at `folder`, and `~/` at the user's home.
    pub fn path(&self, key: &str, folder: &Path) -> Option<PathBuf> {
        let written = self.name(key)?;
        Some(match (written.strip_prefix("~/"), std::env::home_dir()) {
            (Some(rest), Some(home)) => home.join(rest),
            _ => folder.join(written),
        })
    }

    /// The choice of that name, in any letter case.
    pub fn choice<T: VariantArray + Copy + Into<&'static str>>(
        &self,
        key: &str,
        what: &str,
    ) -> Option<T> {
        let name = self.name(key)?;
        let names = || T::VARIANTS.iter().map(|choice| T::into(*choice));
        let found = names().position(|known| known.eq_ignore_ascii_case(&name));
        if found.is_none() {
            let error = refuse(format!("there is no {what} `{name}`"))
                .with_hint(format!("choose from {}", listed(names())));
            self.add(error.suggest(&name, names()));
        }
        found.map(|at| T::VARIANTS[at])
    }
}

fn unknown_key(key: &str) -> Error {
    refuse(format!("unknown key `{key}`"))
}

/// Answers no when in doubt: a plural, or a short word with one letter changed, may be meant.
fn is_misspelling(key: &str, known: &str) -> bool {
    let letters = |word: &str| word.to_lowercase().replace(['_', '-', ' '], "");
    let (key, known) = (letters(key), letters(known));
    if key.len().abs_diff(known.len()) > 2 || key.strip_suffix('s') == Some(&known) {
        return false;
    }
    let distance = strsim::osa_distance(&key, &known);
    let is_swap = || distance == 1 && strsim::levenshtein(&key, &known) == 2;
    match known.len() {
        0..=2 => distance == 0,
        3..=4 => distance == 0 || is_swap(),
        5..=9 => distance <= 1,
        _ => distance <= 2,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slip_is_a_misspelling_and_another_word_is_not() {
        for (key, known, expected) in [
            ("adress", "address", true),
            ("prot", "port", true),
            ("Port", "port", true),
            ("known-host", "known_hosts", true),
            ("target", "targets", true),
            ("ports", "port", false),
            ("sort", "port", false),
            ("addresses", "address", false),
            ("uri", "url", false),
            ("ac", "ca", false),
        ] {
            assert_eq!(is_misspelling(key, known), expected, "{key}");
        }
    }
}
