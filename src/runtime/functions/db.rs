//! `db`: keys, series and SQL in the data folder.

use std::time::Duration;

use super::arguments::{FromArgument, Mismatch, Number};
use super::entry::answer;
use super::{Caller, Function};
use crate::database::{DataFile, Point, Query, Script};
use crate::engines::{Argument, Effect, Reach};
use crate::error::Result;
use crate::runtime::viewer::write_refusal;
use crate::trace::Span;
use crate::value::{Map, Value};

pub(super) fn functions() -> Vec<Function> {
    vec![
        Function::declare("db.get", Effect::Reads, Reach::Database)
            .summary("The key's value, if it has one.")
            .returns("any")
            .shortcut(|caller, arguments| match arguments {
                [Argument::Value(Value::String(key))] => file(caller).get_at_once(key),
                _ => None,
            })
            .async_body(["key"], |caller, (key,)| {
                answer(file(caller).get(key, caller.scope.deadline))
            }),
        Function::declare("db.set", Effect::Writes, Reach::Database)
            .summary("Keeps a value on disk, for some seconds or for good. A null removes the key.")
            .async_body(
                ["key", "value", "seconds"],
                |caller, (key, value, lifetime)| answer(set(caller, key, value, lifetime)),
            ),
        Function::declare("db.incr", Effect::Writes, Reach::Database)
            .summary("Adds `by`, or 1, atomically. A key that has an expiry keeps it.")
            .takes("by", "number?")
            .returns("number")
            .async_body(
                ["key", "by", "seconds"],
                |caller, (key, by, lifetime): (_, Option<Value>, _)| {
                    let by = by.unwrap_or(Value::Int(1));
                    answer(file(caller).increment(key, by, lifetime, caller.database))
                },
            ),
        Function::declare("db.keys", Effect::Reads, Reach::Database)
            .summary("The keys that start so, sorted.")
            .returns("string[]")
            .async_body(["prefix"], |caller, (prefix,): (Option<String>,)| {
                answer(file(caller).keys(prefix.unwrap_or_default(), caller.scope.deadline))
            }),
        Function::declare("db.record", Effect::Writes, Reach::Database)
            .summary("Adds a point to a series.")
            .takes("options", "{ time?: Time, keep?: string, zone?: string }?")
            .shortcut(record_at_once)
            .async_body(
                ["name", "number", "options"],
                |caller, (name, number, options)| answer(record(caller, name, number, options)),
            ),
        Function::declare("db.series", Effect::Reads, Reach::Database)
            .summary(
                "Points of `time` and `value`, oldest first. Several names give a key for each.",
            )
            .takes("options", "SeriesOptions?")
            .returns("table[]")
            .async_body(["name", "options"], |caller, (names, options)| {
                answer(series(caller, names, options))
            }),
        Function::declare("db.sql", Effect::MayWrite, Reach::Database)
            .summary(
                "Runs statements as one transaction, and gives the last one's rows, or `changed`.",
            )
            .takes("params", "table?")
            .returns("table")
            .shortcut(sql_at_once)
            .async_body(["text", "params"], |caller, (text, params)| {
                answer(sql(caller, text, params))
            }),
        Function::declare("db.migrate", Effect::MayWrite, Reach::Database)
            .summary("Applies the steps that it hasn't yet applied under this name.")
            .async_body(["name", "steps"], |caller, (name, steps)| {
                answer(migrate(caller, name, steps))
            }),
    ]
}

fn file<'a>(caller: &Caller<'a>) -> &'a DataFile {
    &caller.services().database.data
}

async fn set(
    caller: &Caller<'_>,
    key: String,
    value: Value,
    lifetime: Option<Duration>,
) -> Result<Value> {
    (file(caller).set(key, &value, lifetime, caller.database)).await?;
    Ok(Value::Null)
}

fn record_at_once(caller: &Caller<'_>, arguments: &[Argument]) -> Option<Value> {
    use Argument::Value as Given;
    let [Given(Value::String(name)), Given(number), Given(options)] = arguments else {
        return None;
    };
    let Number(number) = Number::from_value(number.clone()).ok()?;
    let options = Map::from_value(options.clone()).ok()?;
    let point = Point::new(name.clone(), number, options, caller.database).ok()?;
    file(caller).record_at_once(&point, caller.database)?;
    Some(Value::Null)
}

async fn record(caller: &Caller<'_>, name: String, number: Number, options: Map) -> Result<Value> {
    let point = Point::new(name, number.0, options, caller.database)?;
    file(caller).record(point, caller.database).await?;
    Ok(Value::Null)
}

enum Names {
    One(String),
    Several(Vec<String>),
}

impl FromArgument for Names {
    const LUA_TYPE: &'static str = "string|string[]";

    fn from_value(value: Value) -> Result<Self, Mismatch> {
        match value {
            Value::List(_) => Vec::from_value(value).map(Self::Several),
            _ => String::from_value(value).map(Self::One),
        }
    }
}

async fn series(caller: &Caller<'_>, names: Names, options: Map) -> Result<Value> {
    let (query, deadline) = (Query::new(options, caller.database)?, caller.scope.deadline);
    let (rows, share) = match names {
        Names::One(name) => file(caller).series(name, query, deadline).await?,
        Names::Several(names) => file(caller).several_series(names, query, deadline).await?,
    };
    let mut kept = caller.series_memory.lock();
    if share.bytes() > kept.bytes() {
        *kept = share;
    }
    Ok(rows)
}

fn sql_at_once(caller: &Caller<'_>, arguments: &[Argument]) -> Option<Value> {
    /// Copying more would cost more than the shortcut saves.
    const MAX_PARAMS_SIZE: usize = 16 * 1024;
    use Argument::Value as Given;
    let ([Given(Value::String(text)), Given(params)], None) = (arguments, caller.scope.trace)
    else {
        return None;
    };
    let write = || {
        let may = !caller.scope.forbids_writes() && params.footprint() <= MAX_PARAMS_SIZE;
        may.then(|| file(caller).write_at_once(text, params, caller.database))?
    };
    (file(caller).query_at_once(text, params, caller.scope.deadline)).or_else(write)
}

async fn sql(caller: &Caller<'_>, text: String, params: Value) -> Result<Value> {
    let _span = Span::of_sql(caller.scope.trace, &text);
    let script = Script::new(text, params)?;
    check_script(caller, "db.sql", &script)?;
    caller.services().sql(script, caller.database).await
}

async fn migrate(caller: &Caller<'_>, name: String, steps: Vec<String>) -> Result<Value> {
    let check = |step: &Script| check_script(caller, "db.migrate", step);
    (file(caller).migrate(name, steps, check, caller.database)).await?;
    Ok(Value::Null)
}

/// A view may make tables, since a page couldn't otherwise be the first to read them.
fn check_script(caller: &Caller<'_>, function: &str, script: &Script) -> Result<()> {
    match caller.scope.forbids_writes() && script.changes_data() {
        true => Err(write_refusal(function)),
        false => Ok(()),
    }
}
