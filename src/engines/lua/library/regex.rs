//! `regex`: regular expressions that never backtrack.

use regex_lite::{Captures, Regex, RegexBuilder};

use super::{Arguments, Functions, Reply};
use crate::error::{ErrorKind, Result};
use crate::value::{Map, Value};

pub(super) const FUNCTIONS: Functions = &[
    ("match", first),
    ("find_all", find_all),
    ("replace", replace),
    ("split", split),
];

/// A search can't be interrupted, and takes at worst the compiled pattern's size times the text's
/// length, both in bytes. This keeps that to about a second.
const MOST_WORK: u64 = 1 << 33;
/// Above this much text, even a quick search can outlast a time slice.
const LONG_TEXT: usize = 16 * 1024;
const LARGEST_COMPILED: u64 = 128 * 1024;
const LONGEST_PATTERN: usize = 16 * 1024;
/// Each state of a search holds the place of each group.
const MOST_GROUPS: usize = 50;

/// The text and the pattern.
fn prepare<'a>(arguments: &Arguments<'_, 'a>) -> Result<(&'a str, Regex)> {
    let (text, pattern) = (arguments.text(1)?, arguments.text(2)?);
    let too_large = || {
        let message = format!(
            "the pattern is too large for a text of {} bytes",
            text.len()
        );
        let hint = "use a simpler pattern, or search the text line by line";
        ErrorKind::Limit.because(message).with_hint(hint)
    };
    if pattern.len() > LONGEST_PATTERN {
        return Err(too_large());
    }
    let largest = LARGEST_COMPILED.min(MOST_WORK / text.len().max(1) as u64);
    let regex = match RegexBuilder::new(pattern)
        .size_limit(largest as usize)
        .build()
    {
        Ok(regex) if regex.captures_len() <= 1 + MOST_GROUPS => regex,
        Ok(_) => return Err(arguments.bad(2, &format!("more than {MOST_GROUPS} groups"))),
        Err(why) if why.to_string().contains("size limit") => return Err(too_large()),
        Err(why) => return Err(arguments.bad(2, &why.to_string())),
    };
    if text.len() > LONG_TEXT {
        arguments.stack.watch().make_way();
    }
    Ok((text, regex))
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

fn first(arguments: &mut Arguments) -> Result<Reply> {
    let (text, regex) = prepare(arguments)?;
    Ok(Reply::Value(match regex.captures(text) {
        Some(found) => describe(arguments, &regex, &found)?,
        None => Value::Null,
    }))
}

fn find_all(arguments: &mut Arguments) -> Result<Reply> {
    let (text, regex) = prepare(arguments)?;
    let matches = regex.captures_iter(text);
    collect(
        arguments,
        matches.map(|it| describe(arguments, &regex, &it)),
    )
}

fn split(arguments: &mut Arguments) -> Result<Reply> {
    let (text, regex) = prepare(arguments)?;
    collect(arguments, regex.split(text).map(|part| Ok(part.into())))
}

/// Keeps the deadline and the memory limit between one search and the next.
fn collect(arguments: &Arguments, values: impl Iterator<Item = Result<Value>>) -> Result<Reply> {
    let watch = arguments.stack.watch();
    let (mut list, mut loan) = (Vec::new(), watch.loan());
    for value in values {
        let value = value?;
        watch.pace()?;
        loan.grow(value.footprint())?;
        list.push(value);
    }
    Ok(Reply::value(list))
}

fn replace(arguments: &mut Arguments) -> Result<Reply> {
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
        arguments.stack.watch().pace()?;
        let most = references.saturating_mul(whole.len());
        arguments.afford(most.saturating_add(out.len() + with.len()))?;
        out.push_str(&text[done..whole.start()]);
        found.expand(with, &mut out);
        done = whole.end();
    }
    Ok(Reply::Bytes((out + &text[done..]).into()))
}

/// The first that a replacement names and the pattern lacks, which would be replaced by nothing.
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
