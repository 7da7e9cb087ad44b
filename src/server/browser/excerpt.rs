//! The texts that a page takes from the record of a run or a poke.

use crate::value::{Map, Value};

/// The bytes that are shown of logs, data or a diff, which are sent again whenever they change.
const MAX_TEXT_LENGTH: usize = 16 * 1024;

/// Empty for a field that is absent or null.
pub(super) fn text_of(entry: &Map, key: &str) -> String {
    let value = entry.get(key).filter(|value| **value != Value::Null);
    value.map(Value::to_text).unwrap_or_default().into_owned()
}

/// A field that says what started something, with the name of the key if there was one.
pub(super) fn with_caller(entry: &Map, key: &str) -> String {
    match entry.get("caller").and_then(Value::as_str) {
        Some(caller) => format!("{} · {caller}", text_of(entry, key)),
        None => text_of(entry, key),
    }
}

pub(super) fn start_of(text: &str) -> String {
    match text.floor_char_boundary(MAX_TEXT_LENGTH) {
        end if end < text.len() => format!("{}…", &text[..end]),
        _ => text.to_owned(),
    }
}

pub(super) fn end_of(text: &str) -> String {
    match text.ceil_char_boundary(text.len().saturating_sub(MAX_TEXT_LENGTH)) {
        0 => text.to_owned(),
        start => format!("…{}", &text[start..]),
    }
}
