//! `str`: Python's string methods. What is searched for is plain text, never a pattern.

mod case;
mod characters;
mod splitting;

use self::characters::{
    first_length, last_length, leading_space, offset_from_end, offset_from_start, trailing_space,
    trim_end, trim_start,
};
use self::splitting::occurrences;
use super::list::List;
use super::{Arguments, Functions, Return};
use crate::engines::lua::vm::{Kind, Scalar, Watch};
use crate::error::Result;

pub(super) const FUNCTIONS: Functions = &[
    ("split", splitting::split),
    ("splitlines", splitting::splitlines),
    ("partition", partition),
    ("join", splitting::join),
    ("slice", slice),
    ("strip", |arguments| strip(arguments, Ends::Both)),
    ("lstrip", |arguments| strip(arguments, Ends::Start)),
    ("rstrip", |arguments| strip(arguments, Ends::End)),
    ("removeprefix", removeprefix),
    ("removesuffix", removesuffix),
    ("startswith", |it| has_any(it, <[u8]>::starts_with)),
    ("endswith", |it| has_any(it, <[u8]>::ends_with)),
    ("contains", contains),
    ("count", splitting::count),
    ("isdigit", isdigit),
    ("len", len),
    ("replace", splitting::replace),
    ("ljust", |arguments| justify(arguments, Ends::End)),
    ("rjust", |arguments| justify(arguments, Ends::Start)),
    ("upper", |arguments| convert(arguments, case::upper)),
    ("lower", |arguments| convert(arguments, case::lower)),
    ("capitalize", |arguments| {
        convert(arguments, case::capitalize)
    }),
    ("title", |arguments| convert(arguments, case::title)),
];

#[derive(Clone, Copy, PartialEq)]
enum Ends {
    Start,
    End,
    Both,
}

/// Returns a part of the first argument. The whole of it needs no new string.
#[inline(always)]
fn give_part(arguments: &mut Arguments, text: &[u8], part: &[u8]) -> Result<Return> {
    match part.len() == text.len() {
        true => arguments.stack.push_copy(1),
        false => arguments.stack.push_bytes(part),
    };
    Ok(Return::Pushed)
}

fn partition(arguments: &mut Arguments) -> Result<Return> {
    let (text, separator) = (arguments.string(1)?, arguments.string(2)?);
    let parts = match occurrences(text, separator).next() {
        Some(start) => [&text[..start], separator, &text[start + separator.len()..]],
        None => [text, b"", b""],
    };
    for part in parts {
        arguments.stack.push_bytes(part);
    }
    Ok(Return::Pushed)
}

fn slice(arguments: &mut Arguments) -> Result<Return> {
    let text = arguments.string(1)?;
    let start = match arguments.optional(2, Arguments::integer)?.unwrap_or(1) {
        first @ ..0 => offset_from_end(text, first.unsigned_abs()),
        first => offset_from_start(text, first.unsigned_abs().saturating_sub(1)),
    };
    let end = match arguments.optional(3, Arguments::integer)?.unwrap_or(-1) {
        last @ ..0 => offset_from_end(text, last.unsigned_abs() - 1),
        last => offset_from_start(text, last.unsigned_abs()),
    };
    give_part(arguments, text, text.get(start..end).unwrap_or_default())
}

fn strip(arguments: &mut Arguments, ends: Ends) -> Result<Return> {
    let text = arguments.string(1)?;
    let part = match arguments.optional(2, Arguments::string)? {
        None => trim(text, ends, leading_space, trailing_space),
        Some(listed) => trim_listed(arguments.stack.watch(), text, ends, listed),
    };
    give_part(arguments, text, part)
}

#[inline(never)]
fn trim_listed<'t>(watch: &Watch, text: &'t [u8], ends: Ends, listed: &[u8]) -> &'t [u8] {
    let if_listed = |character: &[u8]| {
        let is_listed = occurrences(listed, character).next().is_some();
        character.len() * usize::from(is_listed && watch.checkpoint().is_ok())
    };
    trim(
        text,
        ends,
        |text| if_listed(&text[..first_length(text)]),
        |text| if_listed(&text[text.len() - last_length(text)..]),
    )
}

#[inline(always)]
fn trim(
    mut text: &[u8],
    ends: Ends,
    leading: impl Fn(&[u8]) -> usize,
    trailing: impl Fn(&[u8]) -> usize,
) -> &[u8] {
    if ends != Ends::End {
        text = trim_start(text, leading);
    }
    if ends != Ends::Start {
        text = trim_end(text, trailing);
    }
    text
}

fn removeprefix(arguments: &mut Arguments) -> Result<Return> {
    let (text, prefix) = (arguments.string(1)?, arguments.string(2)?);
    give_part(arguments, text, text.strip_prefix(prefix).unwrap_or(text))
}

fn removesuffix(arguments: &mut Arguments) -> Result<Return> {
    let (text, suffix) = (arguments.string(1)?, arguments.string(2)?);
    give_part(arguments, text, text.strip_suffix(suffix).unwrap_or(text))
}

/// Tests the text against one part, or against each of a list of them.
#[inline]
fn has_any(arguments: &mut Arguments, has: impl Fn(&[u8], &[u8]) -> bool) -> Result<Return> {
    let text = arguments.string(1)?;
    if arguments.stack.kind(2) != Kind::Table {
        let is_there = has(text, arguments.string(2)?);
        return Ok(arguments.give_boolean(is_there));
    }
    let parts = List::of(arguments.stack, 2)?.up_to_gap(arguments.stack);
    for position in parts.positions() {
        arguments.stack.watch().checkpoint()?;
        let part = arguments.stack.push_item(parts.at, position);
        match arguments.stack.scalar(part) {
            Scalar::Text(part) if has(text, part) => return Ok(arguments.give_boolean(true)),
            Scalar::Text(_) => arguments.stack.pop(),
            _ => {
                let found = arguments.stack.kind(part).name();
                return Err(arguments.bad(2, &format!("string expected, got {found}")));
            }
        }
    }
    Ok(arguments.give_boolean(false))
}

fn contains(arguments: &mut Arguments) -> Result<Return> {
    let found = occurrences(arguments.string(1)?, arguments.string(2)?).next();
    Ok(arguments.give_boolean(found.is_some()))
}

fn isdigit(arguments: &mut Arguments) -> Result<Return> {
    let text = arguments.string(1)?;
    Ok(arguments.give_boolean(!text.is_empty() && text.iter().all(u8::is_ascii_digit)))
}

fn len(arguments: &mut Arguments) -> Result<Return> {
    let length = characters::count(arguments.string(1)?);
    arguments.stack.push_integer(length as i64);
    Ok(Return::Pushed)
}

/// Fills the text to a width, at one of its ends.
fn justify(arguments: &mut Arguments, end: Ends) -> Result<Return> {
    let (text, width) = (arguments.string(1)?, arguments.integer(2)?);
    let fill = arguments.optional(3, Arguments::string)?.unwrap_or(b" ");
    let width = usize::try_from(width.max(0)).unwrap_or(usize::MAX);
    let missing = width.saturating_sub(characters::count(text));
    if missing == 0 || fill.is_empty() {
        return give_part(arguments, text, text);
    }
    let size = (fill.len().saturating_mul(missing)).saturating_add(text.len());
    arguments.afford(size)?;
    let mut out = Vec::with_capacity(size);
    if end == Ends::End {
        out.extend_from_slice(text);
    }
    match fill {
        [byte] => out.resize(out.len() + missing, *byte),
        _ => (0..missing).for_each(|_| out.extend_from_slice(fill)),
    }
    if end == Ends::Start {
        out.extend_from_slice(text);
    }
    arguments.stack.push_bytes(out);
    Ok(Return::Pushed)
}

fn convert(arguments: &mut Arguments, append: fn(&mut String, &str)) -> Result<Return> {
    let text = arguments.text(1)?;
    arguments.afford(text.len())?;
    let mut out = String::with_capacity(text.len());
    append(&mut out, text);
    arguments.stack.push_bytes(out);
    Ok(Return::Pushed)
}
