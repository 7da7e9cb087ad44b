//! The way to a part of a value.

use std::borrow::Cow;
use std::fmt;

use crate::error::{Error, ErrorKind, Result};
use crate::value::Value;

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) enum Step {
    Key(String),
    Index(usize),
    Match(Box<Selector>),
}

/// `[key=value]` or `[key~=part]`: the one map in a list that fits.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) struct Selector {
    pub key: String,
    pub text: String,
    /// Whether a part of the value will do, in any letter case.
    pub is_part: bool,
}

impl Selector {
    fn positions<'a>(&'a self, items: &'a [Value]) -> impl Iterator<Item = usize> + 'a {
        let part = self.text.to_lowercase();
        let fits = move |value: &Value| match self.is_part {
            true => value.to_text().to_lowercase().contains(&part),
            false => value.to_text() == *self.text,
        };
        (0..items.len()).filter(move |at| items[*at].get(&self.key).is_some_and(&fits))
    }

    fn position(&self, value: &Value) -> Result<usize> {
        let Some(items) = value.as_list() else {
            let message = format!("{} has no item {self}", value.describe());
            return Err(ErrorKind::NotFound.because(message));
        };
        let mut positions = self.positions(items);
        match (positions.next(), positions.next()) {
            (Some(only), None) => Ok(only),
            (Some(one), Some(other)) => Err(self.fits_both(one, other)),
            (None, _) => Err(self.fits_none(items.first())),
        }
    }

    pub(crate) fn fits_both(&self, one: usize, other: usize) -> Error {
        ErrorKind::Ambiguous
            .because(format!("{self} fits both item [{one}] and item [{other}]"))
            .with_hint("pick it by another key, or by its index")
    }

    /// The list's first item shows which keys there are.
    pub(crate) fn fits_none(&self, first: Option<&Value>) -> Error {
        let error = ErrorKind::NotFound.because(format!("there is no item {self}"));
        match first.and_then(Value::as_map) {
            Some(map) if !map.contains_key(&self.key) => error.suggest(&self.key, map.keys()),
            _ => error,
        }
    }
}

impl fmt::Display for Selector {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let written = |text: &str| match !text.is_empty() && text.chars().all(char::is_alphanumeric)
        {
            true => text.to_owned(),
            false => Value::from(text).to_string(),
        };
        let sign = if self.is_part { "~=" } else { "=" };
        write!(out, "[{}{sign}{}]", written(&self.key), written(&self.text))
    }
}

/// The steps with an index in place of each selector.
pub(crate) fn settle<'s>(value: &Value, steps: &'s [Step]) -> Result<Cow<'s, [Step]>> {
    let mut settled = Cow::from(steps);
    for (at, step) in steps.iter().enumerate() {
        if let Step::Match(selector) = step {
            let index = selector.position(descend(value, &settled[..at])?)?;
            settled.to_mut()[at] = Step::Index(index);
        }
    }
    Ok(settled)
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
            Self::Match(selector) => value.as_list()?.get(selector.position(value).ok()?),
        }
    }

    pub(crate) fn missing_from(&self, value: &Value) -> Error {
        let absent = |message: String| ErrorKind::NotFound.because(message);
        match (self, value) {
            (Self::Match(selector), _) => (selector.position(value).err())
                .unwrap_or_else(|| absent(format!("there is no item {selector}"))),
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
