//! `state`: memory that every call in the process shares.

use std::time::Duration;

use super::Function;
use crate::engines::{Answer, Effect, Reach};
use crate::value::Value;

pub(super) fn functions() -> Vec<Function> {
    vec![
        Function::declare("state.get", Effect::Reads, Reach::Process)
            .summary("The key's value, if it has one.")
            .returns("any")
            .body(["key"], |caller, (key,): (String,)| {
                Ok(caller.services().state.get(&key).into())
            }),
        Function::declare("state.set", Effect::Remembers, Reach::Process)
            .summary("Keeps a value for every call in this process, for some seconds or for good.")
            .body(
                ["key", "value", "seconds"],
                |caller, (key, value, lifetime): (String, Value, Option<Duration>)| {
                    caller.services().state.set(&key, value, lifetime)?;
                    Ok(Answer::Nothing)
                },
            ),
        Function::declare("state.incr", Effect::Remembers, Reach::Process)
            .summary("Adds `by`, or 1, atomically. A key that has an expiry keeps it.")
            .takes("by", "number?")
            .returns("number")
            .body(
                ["key", "by", "seconds"],
                |caller, (key, by, lifetime): (String, Option<Value>, Option<Duration>)| {
                    let by = by.unwrap_or(Value::Int(1));
                    let sum = caller.services().state.increment(&key, &by, lifetime)?;
                    Ok(sum.into())
                },
            ),
    ]
}
