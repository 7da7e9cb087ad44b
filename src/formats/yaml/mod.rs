//! YAML 1.2, and the JSON that it includes, to and from values.

mod comments;
mod focus;
mod load;
mod outline;
mod patch;
mod scalar;
mod spans;
mod write;

use granit_parser::{Parser, StrInput};

pub(crate) use comments::key_comments;
pub(crate) use patch::{Action, Change, Patched, Revision, WindowPatch, patch, propose};
pub(crate) use spans::Spans;
pub(crate) use write::to_string;

use super::json;
use crate::error::{Error, ErrorKind, Result};
use crate::limits::{Bounds, Limits};
use crate::value::Value;

/// Parses one document. Too deep a value, or aliases that expand too far, are `limit`; any other
/// fault is `bad_node`. An empty document is null.
pub(crate) fn parse(text: &str, limits: &Limits) -> Result<Value> {
    read(text, false, limits.into(), 1)
}

/// Parses YAML, or strict JSON, that starts on `first_line` of a file.
pub(crate) fn read(text: &str, is_json: bool, bounds: Bounds, first_line: usize) -> Result<Value> {
    if text.trim_ascii().is_empty() {
        return Ok(Value::Null);
    }
    // The JSON parser is faster, and takes some JSON that YAML doesn't, such as very long keys.
    if is_json || text.trim_ascii_start().starts_with(['{', '[', '"']) {
        match json::parse(text.as_bytes(), bounds.nesting) {
            Ok(value) if count_keys(&value) == count_colons(text) => return Ok(value),
            Err(error) if is_json => return Err(place_json_error(error, text, first_line)),
            // The YAML parser names a duplicate key and its line.
            _ => {}
        }
    }
    load::load(text, bounds, first_line)
}

/// What to tell someone who meant to write a map, and got this value.
pub(crate) fn hint_for_map(value: &Value) -> &'static str {
    match value.as_str() {
        Some(text) if text.contains(":\u{a0}") => {
            "a no-break space (U+00A0) follows a colon: replace it with a plain space"
        }
        _ => "write each entry as `key: value`, with a space after the colon",
    }
}

fn events(text: &str, with_comments: bool) -> Parser<'_, StrInput<'_>> {
    let options = granit_parser::options! { emit_comments: with_comments };
    Parser::new_from_str_with_options(text, options)
}

fn count_keys(value: &Value) -> usize {
    match value {
        Value::List(items) => items.iter().map(count_keys).sum(),
        Value::Map(map) => map.iter().map(|(_, value)| 1 + count_keys(value)).sum(),
        _ => 0,
    }
}

/// How many keys valid JSON spells out, repeats included.
fn count_colons(json: &str) -> usize {
    let (mut colons, mut in_string) = (0, false);
    let mut bytes = json.bytes();
    while let Some(byte) = bytes.next() {
        match byte {
            b'"' => in_string = !in_string,
            b'\\' => drop(bytes.next()),
            b':' if !in_string => colons += 1,
            _ => {}
        }
    }
    colons
}

/// Moves the line out of the message, where it counts from the fence, into the error's place.
fn place_json_error(error: Error, text: &str, first_line: usize) -> Error {
    if error.kind() == ErrorKind::Limit {
        return error;
    }
    let message = error.message();
    let (cause, place) = message.rsplit_once(" at line ").unwrap_or((message, ""));
    let line = place.split(' ').next().and_then(|line| line.parse().ok());
    let error = match super::jsonc::first_comment_line(text) {
        Some(comment) if Some(comment) == line => ErrorKind::BadNode
            .because("not valid JSON: it can't hold a comment")
            .with_hint("make the fence's type `jsonc`, or remove the comment"),
        _ => ErrorKind::BadNode.because(cause),
    };
    error.on_line(first_line + line.unwrap_or(1_usize) - 1)
}
