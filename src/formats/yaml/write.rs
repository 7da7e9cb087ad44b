//! Values as YAML that reads back the same, here and in older parsers.

use super::scalar;
use crate::value::Value;

/// YAML takes a longer key only after a `?`.
const MAX_SIMPLE_KEY_LENGTH: usize = 1000;

/// A document in block style, ending with a line break.
pub(crate) fn to_string(value: &Value) -> String {
    match is_block(value) {
        true => block(value, 0) + "\n",
        false => flow(value, false) + "\n",
    }
}

/// Whether block style gives the value lines of its own.
pub(super) fn is_block(value: &Value) -> bool {
    match value {
        Value::List(items) => !items.is_empty(),
        Value::Map(map) => !map.is_empty(),
        _ => false,
    }
}

/// A value whose first character will stand in column `indent`, with no final line break.
pub(super) fn block(value: &Value, indent: usize) -> String {
    let lines: Vec<_> = match value {
        Value::List(items) if is_block(value) => items.iter().map(|it| item(it, indent)).collect(),
        Value::Map(map) if is_block(value) => {
            map.iter().map(|(key, it)| entry(key, it, indent)).collect()
        }
        Value::String(text) if text.contains('\n') => {
            return literal(text, indent).unwrap_or_else(|| double_quoted(text));
        }
        _ => return flow(value, false),
    };
    lines.join(&new_line(indent))
}

/// `- value`, with the dash in column `indent`.
pub(super) fn item(value: &Value, indent: usize) -> String {
    format!("- {}", block(value, indent + 2))
}

/// `key: value`, with the key in column `indent`.
pub(super) fn entry(name: &str, value: &Value, indent: usize) -> String {
    let mut name = key(name, false);
    if name.starts_with("? ") {
        name += &new_line(indent);
    }
    let gap = if is_block(value) {
        new_line(indent + 2)
    } else {
        " ".to_owned()
    };
    format!("{name}:{gap}{}", block(value, indent + 2))
}

pub(super) fn new_line(indent: usize) -> String {
    format!("\n{}", " ".repeat(indent))
}

/// A value on one line. `in_flow` says whether it will stand between brackets.
pub(super) fn flow(value: &Value, in_flow: bool) -> String {
    match value {
        Value::String(text) | Value::Datetime(text) => string(text, in_flow),
        _ => bracketed(value, |name| key(name, true), |item| flow(item, true)),
    }
}

/// A list or a map between its brackets, and any other value as JSON.
fn bracketed(value: &Value, key: fn(&str) -> String, item: fn(&Value) -> String) -> String {
    let entry = |(name, value)| format!("{}: {}", key(name), item(value));
    match value {
        Value::List(items) => format!("[{}]", Vec::from_iter(items.iter().map(item)).join(", ")),
        Value::Map(map) => format!("{{{}}}", Vec::from_iter(map.iter().map(entry)).join(", ")),
        _ => value.to_string(),
    }
}

pub(super) fn key(name: &str, in_flow: bool) -> String {
    match string(name, in_flow) {
        long if long.len() > MAX_SIMPLE_KEY_LENGTH => format!("? {long}"),
        short => short,
    }
}

fn string(text: &str, in_flow: bool) -> String {
    if can_be_plain(text, in_flow) {
        text.to_owned()
    } else {
        double_quoted(text)
    }
}

fn can_be_plain(text: &str, in_flow: bool) -> bool {
    let is_boolean_elsewhere = ["yes", "no", "on", "off"]
        .iter()
        .any(|word| word.eq_ignore_ascii_case(text));
    let is_number_elsewhere = text
        .bytes()
        .all(|b| b.is_ascii_digit() || b"_:+".contains(&b));
    matches!(scalar::resolve(text), Ok(None))
        && !is_boolean_elsewhere
        && !is_number_elsewhere
        && text.trim() == text
        && text.chars().all(is_printable)
        && !text.starts_with(|c| "-?:,[]{}#&*!|>'\"%@`~=<".contains(c))
        && !text.starts_with("...")
        && !text.ends_with(':')
        && !text.contains(": ")
        && !text.contains(" #")
        && !(in_flow && text.contains([',', '[', ']', '{', '}', '?']))
}

fn is_printable(c: char) -> bool {
    !c.is_control()
        && !matches!(
            c,
            '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}'
        )
}

pub(super) fn single_quoted(text: &str) -> Option<String> {
    text.chars()
        .all(is_printable)
        .then(|| format!("'{}'", text.replace('\'', "''")))
}

/// Also valid JSON.
pub(super) fn double_quoted(text: &str) -> String {
    let mut quoted = String::with_capacity(text.len() + 2);
    quoted.push('"');
    for c in text.chars() {
        match c {
            '"' | '\\' => quoted.extend(['\\', c]),
            '\n' => quoted.push_str("\\n"),
            '\r' => quoted.push_str("\\r"),
            '\t' => quoted.push_str("\\t"),
            _ if is_printable(c) => quoted.push(c),
            _ => quoted.push_str(&format!("\\u{:04x}", u32::from(c))),
        }
    }
    quoted + "\""
}

/// A `|` scalar with its lines in column `indent`, unless the text needs more than its simple form.
pub(super) fn literal(text: &str, indent: usize) -> Option<String> {
    let lines = text.strip_suffix('\n').unwrap_or(text);
    let is_simple = lines.starts_with(|c: char| !c.is_whitespace())
        && lines.ends_with(|c: char| !c.is_whitespace())
        && lines
            .chars()
            .all(|c| is_printable(c) || matches!(c, '\n' | '\t'));
    if !is_simple {
        return None;
    }
    let mut written = if text.ends_with('\n') { "|" } else { "|-" }.to_owned();
    for line in lines.split('\n') {
        written += &new_line(if line.is_empty() { 0 } else { indent });
        written += line;
    }
    Some(written)
}

/// JSON on one line, spaced as people write it.
pub(super) fn json(value: &Value) -> String {
    match value {
        Value::String(text) => double_quoted(text),
        _ => bracketed(value, double_quoted, json),
    }
}
