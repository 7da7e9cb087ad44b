//! The metadata keys that have a meaning, each read into its type.

use std::sync::Once;
use std::time::Duration;

use super::route::Pattern;
use super::running::{Alert, Keep, Retry, read_count, read_patterns, read_switch};
use super::schema::Declarations;
use super::topics::Subscription;
use crate::error::{Error, ErrorKind, Result};
use crate::formats::{parse_duration, read_boolean, read_name, read_names};
use crate::value::{Map, Value};

/// What is at stake in a key.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Role {
    /// A server looks through its whole folder for it, to run the node unasked.
    Starts,
    /// It says how a node that runs does so, and means nothing on any other.
    Tunes,
    /// It says who may run the node, or with what.
    Guards,
    /// Other tools' front matter has such keys too, so `check` takes no near miss for a slip.
    Describes,
}

/// Makes the struct and the list of keys from one line for each key.
macro_rules! metadata {
    ($($role:ident $key:literal => $field:ident: $type:ty = $read:expr;)*) => {
        /// A node's metadata. A wrong value fails only those who read its key.
        #[derive(Debug)]
        pub(crate) struct Metadata {
            /// All of it, keys without a meaning included.
            pub written: Map,
            $(pub $field: $type,)*
        }

        impl Metadata {
            pub const KEYS: &[(&str, Role)] = &[$(($key, Role::$role)),*];

            pub(super) fn read(written: Map) -> Self {
                Self {
                    $($field: $read($key, written.get($key)),)*
                    written,
                }
                .guarded()
            }
        }
    };
}

metadata! {
    Starts "every" => every: Checked<Duration> = checked(read_interval);
    Starts "cron" => cron: Checked<Vec<String>> = checked(read_patterns);
    Starts "subscribe" => subscribe: Checked<Vec<Subscription>> = checked(Subscription::read);
    Tunes "timezone" => timezone: Checked<String> = checked(read_name);
    Tunes "catch_up" => catch_up: Checked<bool> = checked(read_switch);
    Tunes "concurrency" => concurrency: Checked<u32> = checked(read_count);
    Tunes "retry" => retry: Checked<Retry> = checked(Retry::read);
    Tunes "keep" => keep: Checked<Keep> = checked(Keep::read);
    Tunes "alert" => alert: Checked<Alert> = checked(Alert::read);
    Starts "route" => route: Checked<Vec<Pattern>> = checked(read_routes);
    Guards "side_effects" => side_effects: bool = switch;
    Guards "params" => params: Checked<Declarations> = checked(Declarations::read);
    Guards "webhook" => webhook: bool = switch;
    Guards "public" => public: bool = switch;
    Guards "agent" => agent: Checked<bool> = checked(read_switch);
    Guards "call_page" => call_page: bool = switch;
    Describes "refresh" => refresh: Checked<Duration> = checked(read_interval);
    Describes "description" => description: Option<String> = text;
    Describes "type" => kind: Option<String> = text;
    Describes "platform" => platform: Checked<String> = checked(read_name);
    Describes "category" => category: Checked<String> = checked(read_name);
    Describes "tags" => tags: Checked<Vec<String>> = checked(read_names);
    Describes "uses" => uses: Checked<Vec<String>> = checked(read_names);
    Describes "chart" => chart: Value = unread;
    Describes "execution" => execution: Value = unread;
}

impl Metadata {
    /// Whether a key differs from a known one only in its case, its punctuation, a plural's `s`,
    /// and a slip for every five letters.
    pub fn is_near_miss(key: &str, known: &str, most_slips: usize) -> bool {
        let outline = |key: &str| {
            let letters: String = key.chars().filter(|c| c.is_alphanumeric()).collect();
            letters.to_lowercase().trim_end_matches('s').to_owned()
        };
        let (key, known) = (outline(key), outline(known));
        let slips = most_slips.min(known.len() / 5);
        key.len().abs_diff(known.len()) <= slips && strsim::osa_distance(&key, &known) <= slips
    }

    /// A slip in the one key that only forbids must not leave a node open.
    fn guarded(mut self) -> Self {
        const KEY: &str = "side_effects";
        let guards = |(key, value)| Self::is_near_miss(key, KEY, 2) && switch(key, Some(value));
        self.side_effects |= !self.written.contains_key(KEY) && self.written.iter().any(guards);
        self
    }

    /// Whether a key grants and starts nothing. One that is given a meaning does, until it is named
    /// here.
    pub(super) fn is_data(key: &str) -> bool {
        const HARMLESS: [&str; 5] = ["category", "description", "platform", "tags", "type"];
        // Of the keys that tune, this one starts another node.
        let has_meaning = key == "alert"
            || Self::KEYS
                .iter()
                .any(|(known, role)| *known == key && *role != Role::Tunes)
            || Self::is_near_miss(key, "side_effects", 2);
        !has_meaning || HARMLESS.contains(&key)
    }

    /// Whether a text is worth parsing for a key that starts its node.
    pub fn may_start(text: &str) -> bool {
        let is_named = |(key, role): &(&str, Role)| *role == Role::Starts && text.contains(key);
        Self::KEYS.iter().any(is_named)
    }

    pub fn starts(&self) -> bool {
        let is_set = |key| self.written.contains_key(key);
        (Self::KEYS.iter()).any(|(key, role)| *role == Role::Starts && is_set(key))
    }
}

/// A key whose value can be wrong.
#[derive(Debug)]
pub(crate) struct Checked<T> {
    pub written: Option<Value>,
    value: Result<Option<T>>,
    warning: Once,
}

impl<T> Checked<T> {
    /// `None` if the key is absent or null.
    pub fn get(&self) -> Result<Option<&T>> {
        (self.value.as_ref().map(Option::as_ref)).map_err(Error::clone)
    }

    /// For a key whose fault must fail no call. That is logged once for each version of the node.
    pub fn or_warn(&self, slug: &str) -> Option<&T> {
        self.get().unwrap_or_else(|error| {
            let error = error.in_node(slug).to_string();
            (self.warning).call_once(|| tracing::warn!(error, "a metadata key is ignored"));
            None
        })
    }
}

fn checked<T>(read: fn(&str, &Value) -> Result<T>) -> impl Fn(&str, Option<&Value>) -> Checked<T> {
    move |key, written| {
        let given = written.filter(|value| **value != Value::Null);
        Checked {
            written: written.cloned(),
            value: given.map(|value| read(key, value)).transpose(),
            warning: Once::new(),
        }
    }
}

/// People write `yes` and `on`, which YAML 1.2 reads as text.
fn switch(_key: &str, written: Option<&Value>) -> bool {
    written.is_some_and(|value| read_boolean(&value.to_text()) == Some(true))
}

fn text(_key: &str, written: Option<&Value>) -> Option<String> {
    written.map(|value| value.to_text().into_owned())
}

/// For a block that its one user reads.
fn unread(_key: &str, written: Option<&Value>) -> Value {
    written.cloned().unwrap_or_default()
}

fn read_routes(key: &str, value: &Value) -> Result<Vec<Pattern>> {
    Pattern::read_all(key, value)
}

fn read_interval(key: &str, value: &Value) -> Result<Duration> {
    let fault = match parse_duration(&value.to_text()) {
        Ok(Duration::ZERO) => format!("`{key}` must be more than zero"),
        Ok(interval) => return Ok(interval),
        Err(why) => format!("`{key}`: {why}"),
    };
    Err(ErrorKind::BadNode.because(fault))
}
