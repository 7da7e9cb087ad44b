//! `state`: memory that every call in the process shares.

use super::{Arguments, Functions, Reply};
use crate::error::Result;
use crate::value::Value;

pub(super) const FUNCTIONS: Functions = &[("get", get), ("set", set), ("incr", increment)];

fn get(arguments: &mut Arguments) -> Result<Reply> {
    Ok(Reply::Value(
        arguments.services().state.get(arguments.text(1)?),
    ))
}

fn set(arguments: &mut Arguments) -> Result<Reply> {
    let (key, value) = (arguments.text(1)?, arguments.value(2, "value")?);
    let lifetime = arguments.is_given(3).then(|| arguments.seconds(3));
    (arguments.services().state).set(key, value, lifetime.transpose()?)?;
    Ok(Reply::Pushed)
}

fn increment(arguments: &mut Arguments) -> Result<Reply> {
    let key = arguments.text(1)?;
    let by = match arguments.value(2, "by")? {
        Value::Null => Value::Int(1),
        by => by,
    };
    let lifetime = arguments.is_given(3).then(|| arguments.seconds(3));
    (arguments
        .services()
        .state
        .increment(key, &by, lifetime.transpose()?))
    .map(Reply::Value)
}
