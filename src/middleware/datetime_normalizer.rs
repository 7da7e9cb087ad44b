//! Turns datetimes and dates, at any depth, into ISO 8601 strings.

use super::{Invocation, Middleware};
use crate::error::Result;
use crate::value::Value;

pub(super) struct DatetimeNormalizer;

impl Middleware for DatetimeNormalizer {
    fn name(&self) -> &str {
        "DatetimeNormalizer"
    }

    fn pattern(&self) -> &str {
        "*"
    }

    fn transform(&self, mut data: Value, _: &Invocation<'_>) -> Result<Value> {
        normalize(&mut data);
        Ok(data)
    }
}

/// Inlined, so that most values, which hold no others, cost no call.
#[inline(always)]
fn normalize(value: &mut Value) {
    match value {
        Value::Datetime(text) => *value = Value::String(std::mem::take(text)),
        Value::List(items) => normalize_all(items.iter_mut()),
        Value::Map(map) => normalize_all(map.values_mut()),
        _ => {}
    }
}

fn normalize_all<'a>(values: impl Iterator<Item = &'a mut Value>) {
    for value in values {
        normalize(value);
    }
}
