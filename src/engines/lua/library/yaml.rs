//! The Rust part of `yaml`; `lua-stdlib/yaml.lua` describes it.

use super::{Arguments, Functions, Return};
use crate::error::{ErrorKind, Result};
use crate::formats::{without_bom, yaml};
use crate::limits::describe_size;
use crate::value::Value;

pub(super) const FUNCTIONS: Functions = &[("encode", encode), ("decode", decode)];

fn encode(arguments: &mut Arguments) -> Result<Return> {
    let value = arguments.value(1, "value")?;
    arguments.afford(indentation(&value, 0))?;
    Ok(Return::value(yaml::to_string(&value)))
}

fn decode(arguments: &mut Arguments) -> Result<Return> {
    let (text, limits) = (arguments.text(1)?, &arguments.services().limits);
    // The parser can't be interrupted, so it gets no more than a node could hold.
    if text.len() > limits.file_size {
        let limit = describe_size(limits.file_size);
        return Err(ErrorKind::Limit.because(format!("the YAML is over {limit}")));
    }
    yaml::parse(without_bom(text), limits)
        .map(Return::Value)
        .map_err(|error| {
            let kind = match error.kind() {
                ErrorKind::Limit => ErrorKind::Limit,
                _ => ErrorKind::FenceError,
            };
            // The error's own line is one of the text, not of the node.
            let place = error.line().map(|line| format!(", at its line {line}"));
            kind.because(format!("{}{}", error.message(), place.unwrap_or_default()))
        })
}

/// The most spaces that block style adds, which for a deep value far outweigh the value.
fn indentation(value: &Value, depth: usize) -> usize {
    let inner = |item| indentation(item, depth + 1);
    match value {
        Value::List(items) => 2 * depth + items.iter().map(inner).sum::<usize>(),
        Value::Map(map) => 2 * depth + map.iter().map(|(_, item)| inner(item)).sum::<usize>(),
        Value::String(text) => 2 * depth * (1 + text.matches('\n').count()),
        _ => 2 * depth,
    }
}
