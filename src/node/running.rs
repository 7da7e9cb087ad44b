//! The values of the metadata keys that say how a node runs.

use std::time::Duration;

use serde::Deserialize;

use super::{Node, check_slug, is_conflict_copy};
use crate::error::{Error, ErrorKind, Result};
use crate::formats::{
    explain_capital_m, one_or_many, parse_duration, read_boolean, read_name, read_options,
};
use crate::value::Value;

#[derive(Debug)]
pub(crate) struct Retry {
    /// How many in all, the first attempt included.
    pub attempts: u32,
    /// The first pause. Each later one is twice as long.
    pub backoff: Duration,
}

/// Which of a node's finished runs stay.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Keep {
    Newest(u32),
    For(Duration),
    Failures,
}

#[derive(Debug, Clone)]
pub(crate) struct Alert {
    /// The notifier, as `slug` or `slug:section`.
    pub call: Option<String>,
    pub after: u32,
    pub recover_after: u32,
    /// How long the node may go without a success.
    pub silent: Option<Duration>,
}

impl Node {
    /// Whether it has a runnable `fetch`, or a broken one. Other files' front matter starts nothing.
    pub(crate) fn is_meant_to_run(&self) -> bool {
        let is_absent = |error: Error| error.kind() == ErrorKind::NotFound;
        self.has_section("fetch") && !self.entry("fetch").is_err_and(is_absent)
    }

    /// Its `alert.silent`.
    #[inline]
    pub(crate) fn max_silence(&self) -> Option<Duration> {
        let alert = &self.metadata().ok()?.alert;
        alert
            .written
            .as_ref()
            .and_then(|_| alert.get().ok()??.silent)
    }

    /// Whether its metadata may give it a schedule, a subscription or a route. With a colon in its
    /// slug, the call would go to a section of another node.
    pub(crate) fn may_be_triggered(&self) -> bool {
        self.is_meant_to_run() && !is_conflict_copy(&self.slug) && !self.slug.contains(':')
    }
}

impl Retry {
    pub(super) fn read(key: &str, value: &Value) -> Result<Self> {
        #[derive(Deserialize)]
        struct Fields {
            attempts: Option<Value>,
            backoff: Option<Value>,
        }
        let example = "a map such as {attempts: 3, backoff: 10s}";
        let Fields { attempts, backoff } = read_fields(key, value, example)?;
        let read_pause = |pause: &Value| {
            parse_duration(&pause.to_text())
                .map_err(|_| wrong_duration("retry.backoff", "a duration", pause))
        };
        Ok(Self {
            attempts: attempts.map_or(Ok(3), |it| read_count("retry.attempts", &it))?,
            backoff: backoff
                .as_ref()
                .map_or(Ok(Duration::from_secs(10)), read_pause)?,
        })
    }
}

impl Keep {
    pub const USUAL: Self = Self::Newest(200);

    /// A bare number is a count, never seconds.
    pub(super) fn read(key: &str, value: &Value) -> Result<Self> {
        let text = value.to_text();
        match (text.parse(), parse_duration(&text)) {
            (Ok(0), _) => Ok(Self::Failures),
            (Ok(count), _) => Ok(Self::Newest(count)),
            (_, Ok(age)) if text.ends_with(char::is_alphabetic) => Ok(Self::For(age)),
            _ => Err(wrong_duration(
                key,
                "a number of runs, or an age such as 30d",
                value,
            )),
        }
    }
}

impl Default for Alert {
    fn default() -> Self {
        Self {
            call: None,
            after: 1,
            recover_after: 1,
            silent: None,
        }
    }
}

impl Alert {
    pub(super) fn read(key: &str, value: &Value) -> Result<Self> {
        #[derive(Default, Deserialize)]
        struct Fields {
            call: Option<Value>,
            after: Option<Value>,
            recover_after: Option<Value>,
            silent: Option<Value>,
        }
        let example = "a slug, or a map such as {call: notify, after: 3}";
        let Fields {
            call,
            after,
            recover_after,
            silent,
        } = match value {
            Value::String(_) => Fields {
                call: Some(value.clone()),
                ..Fields::default()
            },
            _ => read_fields(key, value, example)?,
        };
        let read_target = |call: &Value| {
            let is_target = |it: &String| it.starts_with(':') || check_slug(it).is_ok();
            let target = read_name(key, call).ok().filter(is_target);
            target.ok_or_else(|| wrong(key, example, value))
        };
        let read_silence = |length: &Value| {
            let parsed = parse_duration(&length.to_text())
                .ok()
                .filter(|it| !it.is_zero());
            parsed.ok_or_else(|| wrong_duration("alert.silent", "a duration such as 10m", length))
        };
        Ok(Self {
            silent: silent.as_ref().map(read_silence).transpose()?,
            call: call.as_ref().map(read_target).transpose()?,
            after: after.map_or(Ok(1), |it| read_count("alert.after", &it))?,
            recover_after: recover_after
                .map_or(Ok(1), |it| read_count("alert.recover_after", &it))?,
        })
    }
}

/// Reads a key's map into a struct. `expected` says what the key takes, for a value that is no map.
pub(super) fn read_fields<'v, T: Deserialize<'v>>(
    key: &str,
    value: &'v Value,
    expected: &str,
) -> Result<T> {
    let map = value.as_map().ok_or_else(|| wrong(key, expected, value))?;
    read_options(&format!("`{key}`"), map).map_err(|error| error.with_kind(ErrorKind::BadNode))
}

pub(super) fn read_patterns(key: &str, value: &Value) -> Result<Vec<String>> {
    let pattern = |item: &Value| item.as_str().map(str::to_owned);
    let patterns: Option<_> = one_or_many(value).iter().map(pattern).collect();
    patterns.ok_or_else(|| wrong(key, "five fields, or a list of such", value))
}

pub(super) fn read_switch(key: &str, value: &Value) -> Result<bool> {
    read_boolean(&value.to_text()).ok_or_else(|| wrong(key, "true or false", value))
}

pub(super) fn read_count(key: &str, value: &Value) -> Result<u32> {
    let count = value.to_text().parse().ok().filter(|count| *count > 0);
    count.ok_or_else(|| wrong(key, "a whole number above 0", value))
}

fn wrong_duration(key: &str, expected: &str, found: &Value) -> Error {
    let (error, cause) = (
        wrong(key, expected, found),
        explain_capital_m(&found.to_text()),
    );
    error.restated(format!("{}{cause}", error.message()))
}

pub(super) fn wrong(key: &str, expected: &str, found: &Value) -> Error {
    ErrorKind::BadNode.because(format!("`{key}` must be {expected}, not {found}"))
}
