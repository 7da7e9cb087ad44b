//! The functions of `db`, as both languages call them.

use super::data::{Caller, DataFile};
use super::series::{Point, Query};
use super::sql::Script;
use crate::error::Result;
use crate::formats::NamedArguments;
use crate::value::Value;

impl DataFile {
    /// Runs a function such as `db.get`.
    pub async fn call(&self, mut given: NamedArguments<'_>, caller: Caller<'_>) -> Result<Value> {
        let (nothing, deadline) = (|()| Value::Null, caller.deadline);
        match given.function {
            "db.get" => self.get(given.key("key")?, deadline).await,
            "db.set" => {
                let (key, value) = (given.key("key")?, given.take("value"));
                let setting = self.set(key, &value, given.seconds("seconds")?, caller);
                setting.await.map(nothing)
            }
            "db.incr" => {
                let (key, lifetime) = (given.key("key")?, given.seconds("seconds")?);
                let by = given.take_or("by", 1.into());
                self.increment(key, by, lifetime, caller).await
            }
            "db.keys" if given.is_given("prefix") => {
                self.keys(given.text("prefix")?, deadline).await
            }
            "db.keys" => self.keys(String::new(), deadline).await,
            "db.record" => {
                let (name, number) = (given.key("name")?, given.number("number")?);
                let point = Point::new(name, number, given.map("options")?, caller)?;
                self.record(point, caller).await.map(nothing)
            }
            "db.series" => {
                let query = Query::new(given.map("options")?, caller)?;
                match given.by_name.get("name") {
                    Some(Value::List(_)) => {
                        let names = given.texts("name")?;
                        self.several_series(names, query, deadline).await
                    }
                    _ => self.series(given.key("name")?, query, deadline).await,
                }
            }
            "db.sql" => {
                let script = Script::new(given.key("text")?, given.take("params"))?;
                self.sql(script, caller).await
            }
            "db.migrate" => {
                let (name, steps) = (given.key("name")?, given.texts("steps")?);
                self.migrate(name, steps, caller).await.map(nothing)
            }
            _ => Err(given.no_such_function()),
        }
    }
}
