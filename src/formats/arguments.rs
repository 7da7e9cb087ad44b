//! The arguments of a library function that both languages have, by name.

use std::time::Duration;

use super::duration_from_seconds;
use crate::error::{Error, ErrorKind, Result};
use crate::value::{Map, Value};

/// Each argument can be taken once. One that wasn't given is null.
pub(crate) struct NamedArguments<'a> {
    pub function: &'a str,
    pub by_name: Map,
}

impl NamedArguments<'_> {
    pub fn is_given(&self, name: &str) -> bool {
        self.by_name.get(name).is_some_and(|it| *it != Value::Null)
    }

    pub fn take(&mut self, name: &str) -> Value {
        self.by_name.remove(name).unwrap_or_default()
    }

    pub fn take_or(&mut self, name: &str, default: Value) -> Value {
        match self.take(name) {
            Value::Null => default,
            value => value,
        }
    }

    pub fn text(&mut self, name: &str) -> Result<String> {
        match self.take(name) {
            Value::String(text) => Ok(text),
            other => Err(self.wrong(name, "a string", &other)),
        }
    }

    /// Text, for which a number stands as its digits, as it does in Lua.
    pub fn key(&mut self, name: &str) -> Result<String> {
        match self.take(name) {
            Value::String(text) | Value::Datetime(text) => Ok(text),
            number @ (Value::Int(_) | Value::Float(_)) => Ok(number.to_string()),
            other => Err(self.wrong(name, "a string", &other)),
        }
    }

    pub fn texts(&mut self, name: &str) -> Result<Vec<String>> {
        let value = self.take(name);
        let wrong = |found: &Value| self.wrong(name, "a list of strings", found);
        let items = value.as_list().ok_or_else(|| wrong(&value))?;
        let text = |item: &Value| item.as_str().map(String::from).ok_or_else(|| wrong(item));
        items.iter().map(text).collect()
    }

    pub fn number(&mut self, name: &str) -> Result<Value> {
        match self.take(name) {
            number @ (Value::Int(_) | Value::Float(_)) => Ok(number),
            other => Err(self.wrong(name, "a number", &other)),
        }
    }

    pub fn seconds(&mut self, name: &str) -> Result<Option<Duration>> {
        match self.take(name) {
            Value::Null => Ok(None),
            seconds => match seconds.as_float().and_then(duration_from_seconds) {
                None => Err(self.wrong(name, "0 or more", &seconds)),
                duration => Ok(duration),
            },
        }
    }

    /// Lua's `{}` comes as an empty list.
    pub fn map(&mut self, name: &str) -> Result<Map> {
        match self.take(name) {
            Value::Map(map) => Ok(map),
            Value::Null => Ok(Map::new()),
            Value::List(items) if items.is_empty() => Ok(Map::new()),
            other => Err(self.wrong(name, "a map", &other)),
        }
    }

    pub fn no_such_function(&self) -> Error {
        ErrorKind::FenceError.because(format!("no function `{}`", self.function))
    }

    fn wrong(&self, name: &str, expected: &str, found: &Value) -> Error {
        let found = match found {
            Value::Int(_) | Value::Float(_) => found.to_text(),
            _ => found.describe().into(),
        };
        let function = self.function;
        ErrorKind::FenceError.because(format!(
            "`{function}` needs {expected} for `{name}`, not {found}"
        ))
    }
}
