//! The way to a part of a value.

use crate::error::{Error, ErrorKind, Result};
use crate::value::Value;

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) enum Step {
    Key(String),
    Index(usize),
}

/// The value at the end of these steps.
pub(crate) fn descend<'v>(value: &'v Value, steps: &[Step]) -> Result<&'v Value> {
    steps.iter().try_fold(value, |value, step| {
        step.enter(value).ok_or_else(|| step.missing_from(value))
    })
}

impl Step {
    pub(crate) fn enter<'v>(&self, value: &'v Value) -> Option<&'v Value> {
        match self {
            Self::Key(key) => value.get(key),
            Self::Index(index) => value.as_list()?.get(*index),
        }
    }

    pub(crate) fn missing_from(&self, value: &Value) -> Error {
        let absent = |message: String| ErrorKind::NotFound.because(message);
        match (self, value) {
            (Self::Key(key), Value::Map(map)) => {
                absent(format!("there is no key `{key}`")).suggest(key, map.keys())
            }
            (Self::Key(key), Value::List(_)) => absent(format!("a list has no key `{key}`"))
                .with_hint("an item of a list is written `[0]`"),
            (Self::Key(key), _) => absent(format!("{} has no key `{key}`", value.describe())),
            (Self::Index(index), Value::List(items)) => absent(format!(
                "there is no item [{index}] in a list of {}",
                items.len()
            )),
            (Self::Index(index), _) => {
                absent(format!("{} has no item [{index}]", value.describe()))
            }
        }
    }
}
