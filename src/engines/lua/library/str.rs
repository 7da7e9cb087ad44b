//! The Rust part of `str`: letter case, which Lua knows only for ASCII.

use super::{Arguments, Functions, Return};
use crate::error::Result;

pub(super) const FUNCTIONS: Functions = &[
    ("upper", |arguments| convert(arguments, str::to_uppercase)),
    ("lower", |arguments| convert(arguments, str::to_lowercase)),
    ("capitalize", |arguments| convert(arguments, capitalize)),
    ("title", |arguments| convert(arguments, title)),
];

fn convert(arguments: &mut Arguments, change: fn(&str) -> String) -> Result<Return> {
    let text = arguments.text(1)?;
    arguments.afford(text.len())?;
    Ok(Return::value(change(text)))
}

fn capitalize(text: &str) -> String {
    let (first, rest) = text.split_at(text.ceil_char_boundary(1));
    first.to_uppercase() + &rest.to_lowercase()
}

fn title(text: &str) -> String {
    let words = text.split_inclusive(|character: char| !character.is_alphabetic());
    words.map(capitalize).collect()
}
