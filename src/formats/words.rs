//! Booleans and names, as people type them.

use crate::error::{ErrorKind, Result};
use crate::value::Value;

/// Reads `true`, `yes`, `on` or `1`, or one of their opposites, in any letter case.
pub(crate) fn read_boolean(text: &str) -> Option<bool> {
    match text.trim().to_ascii_lowercase().as_str() {
        "true" | "yes" | "on" | "1" => Some(true),
        "false" | "no" | "off" | "0" => Some(false),
        _ => None,
    }
}

/// Reads the value of `key`. The error never shows that value, which may be a secret.
pub(crate) fn read_name(key: &str, value: &Value) -> Result<String> {
    let refusal = || ErrorKind::BadRequest.because(format!("`{key}` must be one line of text"));
    as_name(value).ok_or_else(refusal)
}

/// Reads a list of names, or one alone. The error never shows the value.
pub(crate) fn read_names(key: &str, value: &Value) -> Result<Vec<String>> {
    let names: Option<_> = one_or_many(value).iter().map(as_name).collect();
    names.ok_or_else(|| ErrorKind::BadRequest.because(format!("`{key}` must be a list of names")))
}

pub(crate) fn one_or_many(value: &Value) -> &[Value] {
    value.as_list().unwrap_or(std::slice::from_ref(value))
}

/// YAML reads a name of digits as a number.
fn as_name(value: &Value) -> Option<String> {
    let name = match value {
        Value::Int(number) => number.to_string(),
        other => other.as_str()?.to_owned(),
    };
    (!name.is_empty() && !name.contains(char::is_control)).then_some(name)
}
