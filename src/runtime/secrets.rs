//! Keeps secrets out of what is shown.

use std::collections::BTreeSet;
use std::ops::Bound;

use crate::formats::json;
use crate::formats::percent;
use crate::system::Permissions;
use crate::value::Value;

const MASK: &str = "***";

/// A shorter line of a longer secret, such as the `=` that ends a key, tells nothing.
const MIN_LINE_LENGTH: usize = 8;

/// A shorter value, such as a port or the name of a room, would mask ordinary words and numbers.
const MIN_VARIABLE_LENGTH: usize = 8;

/// A value this long is masked too, if its name says that it is a secret.
const MIN_NAMED_LENGTH: usize = 4;

/// How the names of secrets end, once their letter case and separators are set aside.
const SECRET_ENDINGS: [&str; 9] = [
    "password",
    "passwd",
    "passphrase",
    "secret",
    "token",
    "apikey",
    "accesskey",
    "secretkey",
    "privatekey",
];
/// These count only as a whole last word, since `bypass` and `spin` end so too.
const SECRET_WORDS: [&str; 2] = ["pass", "pin"];

/// The texts to hide.
#[derive(Debug, Clone, Default)]
pub(crate) struct Secrets {
    everywhere: Spellings,
    /// Those, and the allowed variables, which code may mean to put into its result.
    in_messages: Spellings,
}

impl Secrets {
    pub fn add(&mut self, secret: &str) {
        self.everywhere.add(secret);
        self.in_messages.add(secret);
    }

    /// Adds the values of the variables that fences may read. They are masked in all but results.
    pub fn add_variables(&mut self, permissions: &Permissions) {
        for name in &permissions.variables {
            if let Ok(Some(value)) = permissions.variable(name)
                && (value.trim().chars().count() >= MIN_VARIABLE_LENGTH
                    || is_named_secret(name, &value))
            {
                self.in_messages.add(&value);
            }
        }
    }

    pub fn include(&mut self, others: &Self) {
        self.everywhere.include(&others.everywhere);
        self.in_messages.include(&others.in_messages);
    }

    /// Whether [`Self::mask_value`] has nothing to mask.
    pub fn is_empty(&self) -> bool {
        self.everywhere.spellings.is_empty()
    }

    /// Masks an error's message or a line of the logs.
    pub fn mask(&self, text: &str) -> String {
        self.in_messages.mask(text)
    }

    pub fn mask_value(&self, value: Value) -> Value {
        self.everywhere.mask_value(value)
    }

    /// Masks a run's parameters, given as JSON. `None` if they are no JSON.
    pub fn mask_parameters(&self, text: String) -> Option<String> {
        let hidden = &self.in_messages;
        // Every MQTT message comes this way, so a text that plainly holds no secret isn't parsed.
        // One that was escaped twice isn't among the spellings, but has a pair of backslashes.
        if hidden.spellings.is_empty() || !text.contains(r"\\") && hidden.mask(&text) == text {
            return Some(text);
        }
        let value = json::parse(text.as_bytes(), usize::MAX).ok()?;
        Some(hidden.mask_value(value).to_string())
    }
}

/// Masks each value, at any depth, whose key says that it is a secret, such as `smtp.password`.
pub(super) fn mask_named_secrets(value: Value) -> Value {
    match value {
        Value::List(items) => items.into_iter().map(mask_named_secrets).collect(),
        Value::Map(map) => {
            let masked = map.into_entries().map(|(key, item)| {
                let is_text = matches!(item, Value::String(_) | Value::Int(_));
                match is_text && is_named_secret(key.as_ref(), &item.to_text()) {
                    true => (key, Value::from(MASK)),
                    false => (key, mask_named_secrets(item)),
                }
            });
            Value::Map(masked.collect())
        }
        other => other,
    }
}

fn is_named_secret(name: &str, value: &str) -> bool {
    let name = name.to_ascii_lowercase();
    let words = || name.split(['_', '-', '.', ' ']);
    let joined = String::from_iter(words());
    let says_so = SECRET_ENDINGS.iter().any(|it| joined.ends_with(it))
        || (words().next_back()).is_some_and(|last| SECRET_WORDS.contains(&last));
    says_so && value.trim().chars().count() >= MIN_NAMED_LENGTH
}

/// Secrets in the spellings that they are likely to be shown in. Masking costs about the same for a
/// thousand as for one.
#[derive(Debug, Clone, Default)]
struct Spellings {
    spellings: BTreeSet<Vec<u8>>,
    /// A bit for each byte that one of them starts with.
    first_bytes: [u64; 4],
}

impl Spellings {
    fn add(&mut self, secret: &str) {
        let secret = secret.trim();
        let quoted = Value::from(secret).to_string();
        let encoded = percent::encode(secret);
        let lines = secret
            .lines()
            .map(str::trim)
            .filter(|line| line.len() >= MIN_LINE_LENGTH);
        for spelling in [secret, &quoted[1..quoted.len() - 1], &encoded]
            .into_iter()
            .chain(lines)
        {
            if let Some(&first) = spelling.as_bytes().first() {
                self.first_bytes[usize::from(first / 64)] |= 1 << (first % 64);
                self.spellings.insert(spelling.into());
            }
        }
    }

    fn include(&mut self, others: &Self) {
        self.spellings.extend(others.spellings.iter().cloned());
        (self.first_bytes.iter_mut().zip(others.first_bytes)).for_each(|(own, more)| *own |= more);
    }

    /// Secrets that overlap become one mask, so that neither leaves a part of the other showing.
    fn mask(&self, text: &str) -> String {
        let mut masked = String::with_capacity(text.len());
        let mut done = 0;
        for (at, first) in text.bytes().enumerate() {
            if self.first_bytes[usize::from(first / 64)] & (1 << (first % 64)) != 0
                && let Some(length) = self.longest_at_start(&text.as_bytes()[at..])
            {
                if at >= done {
                    masked.extend([&text[done..at], MASK]);
                }
                done = done.max(at + length);
            }
        }
        masked + &text[done..]
    }

    /// Masks strings and keys, and a number that is a whole secret.
    fn mask_value(&self, value: Value) -> Value {
        match value {
            Value::String(text) | Value::Datetime(text) => self.mask(&text).into(),
            Value::Int(number) if self.spellings.contains(number.to_string().as_bytes()) => {
                MASK.into()
            }
            Value::Float(number) if self.spellings.contains(number.to_string().as_bytes()) => {
                MASK.into()
            }
            Value::List(items) => items
                .into_iter()
                .map(|item| self.mask_value(item))
                .collect(),
            Value::Map(map) => {
                let entries = map.into_entries();
                let masked =
                    entries.map(|(key, item)| (self.mask(key.as_ref()), self.mask_value(item)));
                Value::Map(masked.collect())
            }
            other => other,
        }
    }

    /// Whatever the text starts with sorts no later than the text, and starts whatever lies between.
    fn longest_at_start(&self, mut text: &[u8]) -> Option<usize> {
        loop {
            let earlier = (Bound::Unbounded, Bound::Included(text));
            let nearest = self.spellings.range::<[u8], _>(earlier).next_back()?;
            let shared = nearest.iter().zip(text).take_while(|(a, b)| a == b).count();
            if shared == nearest.len() {
                return Some(shared);
            }
            text = &text[..shared];
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() })]

        #[test]
        fn exactly_what_no_secret_covers_is_left(hidden in vec("[abé]{1,4}", 0..6), text in "[abcé]{0,24}") {
            let mut secrets = Secrets::default();
            hidden.iter().for_each(|secret| secrets.add(secret));
            let is_covered = |at: usize| {
                let mut starts = (0..=at).filter_map(|start| Some((start, text.get(start..)?)));
                starts.any(|(start, rest)| hidden.iter().any(|it| rest.starts_with(it) && start + it.len() > at))
            };
            let left: String = text.char_indices().filter(|it| !is_covered(it.0)).map(|it| it.1).collect();
            prop_assert_eq!(secrets.mask(&text).replace(MASK, ""), left);
        }
    }
}
