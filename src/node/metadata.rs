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

/// What a key does. Code that handles keys in groups goes by this, so a new key needs only its line
/// below.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Role {
    /// It makes a server run the node, so the index looks for it in every file.
    Trigger,
    /// It says how the node runs, and means nothing in a node without code.
    Tuning,
    /// It names another node to call, so a poke of it always needs `--allow-code`.
    Callback,
    /// It says who may run the node, or with what.
    Access,
    /// It tells a page or a plan what to do with the node.
    Directive,
    /// It only describes the node.
    Label,
}

impl Role {
    /// Whether a wrong value or a misspelt key would change how a node runs, so that `check` must
    /// report it. Other tools' front matter has keys like the rest.
    pub fn is_checked(self, has_code: bool) -> bool {
        match self {
            Self::Trigger | Self::Access => true,
            Self::Tuning | Self::Callback => has_code,
            Self::Directive | Self::Label => false,
        }
    }
}

/// Makes the struct and the list of keys from one line for each key. A line that ends in `list` is
/// of a key to which an append adds an item, even while it has one value alone.
macro_rules! metadata {
    ($($role:ident $key:literal => $field:ident: $type:ty = $read:expr $(, $list:ident)?;)*) => {
        /// A node's metadata. A wrong value fails only those who read its key.
        #[derive(Debug)]
        pub(crate) struct Metadata {
            /// All of it, keys without a meaning included.
            pub written: Map,
            $(pub $field: $type,)*
        }

        impl Metadata {
            pub const KEYS: &[(&str, Role)] = &[$(($key, Role::$role)),*];

            pub(super) fn takes_list(key: &str) -> bool {
                match key {
                    $($key => stringify!($($list)?) == "list",)*
                    _ => false,
                }
            }

            pub(crate) fn read(written: Map) -> Self {
                Self {
                    $($field: $read($key, written.get($key)),)*
                    written,
                }
                .with_misspelt_side_effects()
            }

            /// What is wrong with the values of the keys that say when, how or for whom it runs.
            pub fn faults(&self) -> Vec<Error> {
                let faults = [$(self.$field.fault().filter(|_| Role::$role.is_checked(true))),*];
                faults.into_iter().flatten().collect()
            }
        }
    };
}

metadata! {
    Trigger "every" => every: Checked<Duration> = checked(read_interval);
    Trigger "cron" => cron: Checked<Vec<String>> = checked(read_patterns), list;
    Trigger "subscribe" => subscribe: Checked<Vec<Subscription>> = checked(Subscription::read), list;
    Tuning "timezone" => timezone: Checked<String> = checked(read_name);
    Tuning "catch_up" => catch_up: Checked<bool> = checked(read_switch);
    Tuning "concurrency" => concurrency: Checked<u32> = checked(read_count);
    Tuning "retry" => retry: Checked<Retry> = checked(Retry::read);
    Tuning "keep" => keep: Checked<Keep> = checked(Keep::read);
    Callback "alert" => alert: Checked<Alert> = checked(Alert::read);
    Trigger "route" => route: Checked<Vec<Pattern>> = checked(Pattern::read_all), list;
    Access "side_effects" => side_effects: bool = switch;
    Access "params" => params: Checked<Declarations> = checked(Declarations::read);
    Access "webhook" => webhook: bool = switch;
    Access "public" => public: bool = switch;
    Access "agent" => agent: Checked<bool> = checked(read_switch);
    Access "call_page" => call_page: bool = switch;
    Directive "refresh" => refresh: Checked<Duration> = checked(read_interval);
    Label "description" => description: Option<String> = text;
    Label "type" => kind: Option<String> = text;
    Label "platform" => platform: Checked<String> = checked(read_name);
    Label "category" => category: Checked<String> = checked(read_name);
    Label "tags" => tags: Checked<Vec<String>> = checked(read_names), list;
    Directive "uses" => uses: Checked<Vec<String>> = checked(read_names), list;
    Directive "chart" => chart: Value = unread;
    Directive "execution" => execution: Value = unread;
}

impl Metadata {
    /// Whether a key differs from a known one only in its case, its punctuation, a plural's `s`,
    /// and one typo for every five letters.
    pub fn is_near_miss(key: &str, known: &str, max_typos: usize) -> bool {
        let letters_of = |key: &str| {
            let letters: String = key.chars().filter(|c| c.is_alphanumeric()).collect();
            letters.to_lowercase().trim_end_matches('s').to_owned()
        };
        let (key, known) = (letters_of(key), letters_of(known));
        let typos = max_typos.min(known.len() / 5);
        key.len().abs_diff(known.len()) <= typos && strsim::osa_distance(&key, &known) <= typos
    }

    /// A typo in `side_effects` counts too, or a mere peek would run the node.
    fn with_misspelt_side_effects(mut self) -> Self {
        const KEY: &str = "side_effects";
        let guards = |(key, value)| Self::is_near_miss(key, KEY, 2) && switch(key, Some(value));
        self.side_effects |= !self.written.contains_key(KEY) && self.written.iter().any(guards);
        self
    }

    /// Whether a key is mere data in a node without code, so that a poke may change it.
    pub(super) fn is_data(key: &str) -> bool {
        match Self::KEYS.iter().find(|(known, _)| *known == key) {
            Some((_, role)) => matches!(role, Role::Tuning | Role::Label),
            None => !Self::is_near_miss(key, "side_effects", 2),
        }
    }

    /// Whether it has no keys but labels and those without a meaning.
    pub fn only_describes(&self) -> bool {
        let acts =
            |(key, role): &(&str, Role)| *role != Role::Label && self.written.contains_key(key);
        !Self::KEYS.iter().any(acts)
    }

    /// Whether a text is worth parsing for a key that starts its node.
    pub fn may_start(text: &str) -> bool {
        let is_named = |(key, role): &(&str, Role)| *role == Role::Trigger && text.contains(key);
        Self::KEYS.iter().any(is_named) || text.contains("silent")
    }

    pub fn starts(&self) -> bool {
        let is_set = |key| self.written.contains_key(key);
        (Self::KEYS.iter()).any(|(key, role)| *role == Role::Trigger && is_set(key))
            // A silence starts the notifier.
            || (self.alert.written.as_ref()).is_some_and(|it| it.get("silent").is_some())
    }
}

/// The type of a key's value.
trait Field {
    fn fault(&self) -> Option<Error> {
        None
    }
}

impl Field for bool {}
impl Field for Option<String> {}
impl Field for Value {}

impl<T> Field for Checked<T> {
    fn fault(&self) -> Option<Error> {
        Some(self.get().err()?.with_kind(ErrorKind::BadNode))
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

/// Keeps a block as it is written, for the module that uses it to read.
fn unread(_key: &str, written: Option<&Value>) -> Value {
    written.cloned().unwrap_or_default()
}

fn read_interval(key: &str, value: &Value) -> Result<Duration> {
    let fault = match parse_duration(&value.to_text()) {
        Ok(Duration::ZERO) => format!("`{key}` must be more than zero"),
        Ok(interval) => return Ok(interval),
        Err(why) => format!("`{key}`: {why}"),
    };
    Err(ErrorKind::BadNode.because(fault))
}
