//! `regex`: regular expressions that never backtrack.

mod compile;

use std::sync::Arc;

use regex::{Captures, Regex};

use super::{Arguments, Functions, Return};
use crate::error::{ErrorKind, Result};
use crate::value::{Map, Value};

pub(super) const FUNCTIONS: Functions = &[
    ("match", first),
    ("find_all", find_all),
    ("replace", replace),
    ("split", split),
];

/// A search can't be interrupted, and at worst takes each of the pattern's steps for each byte of
/// the text. This keeps that to a second or two.
const MAX_WORK: usize = 200 << 20;
/// Above this much text, even a quick search can outlast a time slice.
const LONG_TEXT: usize = 16 * 1024;

/// The text and the pattern.
fn prepare<'a>(arguments: &Arguments<'_, 'a>) -> Result<(&'a str, Arc<Regex>)> {
    let (text, pattern) = (arguments.text(1)?, arguments.text(2)?);
    let compiled = compile::cached(arguments, pattern)?;
    if compiled.steps.saturating_mul(text.len()) > MAX_WORK {
        let bytes = text.len();
        return Err(ErrorKind::Limit
            .because(format!(
                "the pattern is too large for a text of {bytes} bytes"
            ))
            .with_hint("use a simpler pattern, or search the text line by line"));
    }
    if text.len() > LONG_TEXT {
        arguments.stack.watch().move_other_tasks();
    }
    Ok((text, compiled.regex))
}

/// A group that took no part is null.
fn describe(arguments: &Arguments, regex: &Regex, found: &Captures<'_>) -> Result<Value> {
    arguments.afford(2 * found.iter().flatten().map(|it| it.len()).sum::<usize>())?;
    let group = |number| Value::from(found.get(number).map(|it| it.as_str()));
    let names = regex.capture_names().enumerate();
    Ok(Value::from(map! {
        "text" => group(0),
        "groups" => (1..found.len()).map(group).collect::<Value>(),
        "named" => names.filter_map(|(at, name)| Some((name?, group(at)))).collect::<Map>(),
    }))
}

fn first(arguments: &mut Arguments) -> Result<Return> {
    let (text, regex) = prepare(arguments)?;
    Ok(Return::Value(match regex.captures(text) {
        Some(found) => describe(arguments, &regex, &found)?,
        None => Value::Null,
    }))
}

fn find_all(arguments: &mut Arguments) -> Result<Return> {
    let (text, regex) = prepare(arguments)?;
    let matches = regex.captures_iter(text);
    collect(
        arguments,
        matches.map(|it| describe(arguments, &regex, &it)),
    )
}

fn split(arguments: &mut Arguments) -> Result<Return> {
    let (text, regex) = prepare(arguments)?;
    collect(arguments, regex.split(text).map(|part| Ok(part.into())))
}

/// Keeps the deadline and the memory limit between one search and the next.
fn collect(arguments: &Arguments, values: impl Iterator<Item = Result<Value>>) -> Result<Return> {
    let watch = arguments.stack.watch();
    let (mut list, mut reservation) = (Vec::new(), watch.reserve());
    for value in values {
        let value = value?;
        watch.checkpoint()?;
        reservation.grow(value.footprint())?;
        list.push(value);
    }
    Ok(Return::value(list))
}

fn replace(arguments: &mut Arguments) -> Result<Return> {
    let (text, regex) = prepare(arguments)?;
    let with = arguments.text(3)?;
    if let Some(name) = missing_group(with, &regex) {
        let why = format!(
            "there is no group `{name}`: write `${{1}}` before a letter, and `$$` for a dollar"
        );
        return Err(arguments.bad(3, &why));
    }
    let references = with.matches('$').count();
    let (mut out, mut done) = (String::new(), 0);
    for found in regex.captures_iter(text) {
        let Some(whole) = found.get(0) else { continue };
        arguments.stack.watch().checkpoint()?;
        let most = references.saturating_mul(whole.len());
        arguments.afford(most.saturating_add(out.len() + with.len()))?;
        out.push_str(&text[done..whole.start()]);
        found.expand(with, &mut out);
        done = whole.end();
    }
    Ok(Return::Bytes((out + &text[done..]).into()))
}

/// The first group that a replacement names and the pattern lacks. `expand` would put nothing there.
fn missing_group<'a>(with: &'a str, regex: &Regex) -> Option<&'a str> {
    let references = with.split("$$").flat_map(|part| part.split('$').skip(1));
    let mut names = references.filter_map(|rest| match rest.strip_prefix('{') {
        Some(braced) => braced.split_once('}').map(|(name, _)| name),
        None => (rest
            .split(|it: char| !it.is_ascii_alphanumeric() && it != '_')
            .next())
        .filter(|name| !name.is_empty()),
    });
    names.find(|name| match name.parse::<usize>() {
        Ok(number) => number >= regex.captures_len(),
        Err(_) => !regex.capture_names().any(|own| own == Some(*name)),
    })
}
