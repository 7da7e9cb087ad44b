//! The functions of `db`, as both languages call them.

use std::time::{Duration, Instant};

use super::Database;
use super::series::{Point, Query};
use super::sql::Script;
use crate::error::{Error, ErrorKind, Result};
use crate::formats::duration_from_seconds;
use crate::value::{Map, Value};

/// A function's name, and its arguments by name.
struct Given<'a> {
    function: &'a str,
    arguments: Map,
}

impl Database {
    /// Runs a function such as `db.get`.
    pub async fn call(&self, function: &str, arguments: Map, deadline: Instant) -> Result<Value> {
        let mut given = Given {
            function,
            arguments,
        };
        let nothing = |()| Value::Null;
        match function {
            "db.get" => self.get(given.name("key")?, deadline).await,
            "db.set" => {
                let (key, value) = (given.name("key")?, given.take("value"));
                let setting = self.set(key, &value, given.lifetime()?, deadline);
                setting.await.map(nothing)
            }
            "db.incr" => {
                let (key, lifetime) = (given.name("key")?, given.lifetime()?);
                let by = given.take_or("by", 1.into());
                self.increment(key, by, lifetime, deadline).await
            }
            "db.keys" => match given.take_or("prefix", "".into()) {
                Value::String(prefix) => self.keys(prefix, deadline).await,
                other => Err(given.wrong("prefix", "a string", &other)),
            },
            "db.record" => {
                let (name, number) = (given.name("name")?, given.number()?);
                let point = Point::new(name, number, given.options()?)?;
                self.record(point, deadline).await.map(nothing)
            }
            "db.series" => {
                let query = Query::new(given.options()?)?;
                match given.arguments.get("name") {
                    Some(Value::List(_)) => {
                        let names = given.texts("name")?;
                        self.several_series(names, query, deadline).await
                    }
                    _ => self.series(given.name("name")?, query, deadline).await,
                }
            }
            "db.sql" => {
                let script = Script::new(given.name("text")?, given.take("params"))?;
                self.sql(script, deadline).await
            }
            "db.migrate" => {
                let (name, steps) = (given.name("name")?, given.texts("steps")?);
                self.migrate(name, steps, deadline).await.map(nothing)
            }
            _ => Err(ErrorKind::FenceError.because(format!("no function `{function}`"))),
        }
    }
}

impl Given<'_> {
    fn take(&mut self, name: &str) -> Value {
        self.arguments.remove(name).unwrap_or_default()
    }

    fn take_or(&mut self, name: &str, default: Value) -> Value {
        match self.take(name) {
            Value::Null => default,
            value => value,
        }
    }

    /// A number stands for its digits, as it does for `state`.
    fn name(&mut self, name: &str) -> Result<String> {
        match self.take(name) {
            Value::String(text) | Value::Datetime(text) => Ok(text),
            number @ (Value::Int(_) | Value::Float(_)) => Ok(number.to_string()),
            other => Err(self.wrong(name, "a string", &other)),
        }
    }

    fn texts(&mut self, name: &str) -> Result<Vec<String>> {
        let value = self.take(name);
        let wrong = |found| self.wrong(name, "a list of strings", found);
        let items = value.as_list().ok_or_else(|| wrong(&value))?;
        let text = |item| {
            Value::as_str(item)
                .map(String::from)
                .ok_or_else(|| wrong(item))
        };
        items.iter().map(text).collect()
    }

    fn number(&mut self) -> Result<Value> {
        match self.take("number") {
            number @ (Value::Int(_) | Value::Float(_)) => Ok(number),
            other => Err(self.wrong("number", "a number", &other)),
        }
    }

    fn lifetime(&mut self) -> Result<Option<Duration>> {
        match self.take("seconds") {
            Value::Null => Ok(None),
            seconds => match seconds.as_float().and_then(duration_from_seconds) {
                None => Err(self.wrong("seconds", "0 or more", &seconds)),
                lifetime => Ok(lifetime),
            },
        }
    }

    fn options(&mut self) -> Result<Map> {
        match self.take("options") {
            Value::Map(options) => Ok(options),
            Value::Null => Ok(Map::new()),
            Value::List(items) if items.is_empty() => Ok(Map::new()),
            other => Err(self.wrong("options", "a map", &other)),
        }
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
