//! Turns datetimes and dates, at any depth, into ISO 8601 strings.

use crate::value::Value;

/// Inlined, so that most values, which hold no others, cost no call.
#[inline(always)]
pub(crate) fn normalize(value: &mut Value) {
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
