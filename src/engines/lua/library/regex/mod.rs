//! `regex`: regular expressions that never backtrack.

mod compile;

use std::sync::Arc;

use regex::{Captures, Match, Regex};

use super::{Arguments, Functions, Return, dict};
use crate::engines::lua::vm::{Index, ListBuilder, NULL, Slot, Stack};
use crate::error::{ErrorKind, Result};
use crate::value::Value;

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

/// Builds the tables that describe matches.
struct Describer<'r> {
    regex: &'r Regex,
    /// Where the three keys are on the stack, so that a list of matches makes them only once.
    keys: [Index; 3],
    names: usize,
}

impl<'r> Describer<'r> {
    fn new(stack: &mut Stack, regex: &'r Regex) -> Self {
        Self {
            regex,
            keys: ["text", "groups", "named"].map(|key| stack.push_bytes(key)),
            names: regex.capture_names().flatten().count(),
        }
    }

    /// A group that took no part is null.
    fn push(&self, stack: &mut Stack, found: &Captures) -> Result<()> {
        let [text_key, groups_key, named_key] = self.keys;
        let description = stack.push_table(0, self.keys.len());
        stack.push_copy(text_key);
        stack.push_bytes(&found[0]);
        stack.set_entry(description);

        stack.push_copy(groups_key);
        let groups = stack.push_table(found.len() - 1, 0);
        for number in 1..found.len() {
            stack.watch().check()?;
            match found.get(number) {
                Some(group) => stack.push_bytes(group.as_str()),
                None => stack.push_token(NULL),
            };
            stack.set_item(groups, number as i64);
        }

        stack.push_copy(named_key);
        let named = stack.push_table(0, self.names);
        let names = (0..).zip(self.regex.capture_names());
        let names = names.filter_map(|(number, name)| Some((number, name?)));
        for (number, name) in names.take(self.names) {
            stack.set_field(named, name, |stack| stack.push_item(groups, number));
        }
        dict::mark_as_map(stack, named)?;
        stack.set_entry(description);
        stack.set_entry(description);
        stack.push_slot(Slot::MapMetatable);
        stack.set_metatable(description);
        Ok(())
    }
}

fn first(arguments: &mut Arguments) -> Result<Return> {
    let (text, regex) = prepare(arguments)?;
    let Some(found) = regex.captures(text) else {
        return Ok(Return::Value(Value::Null));
    };
    Describer::new(arguments.stack, &regex).push(arguments.stack, &found)?;
    Ok(arguments.give_top())
}

fn find_all(arguments: &mut Arguments) -> Result<Return> {
    let (text, regex) = prepare(arguments)?;
    let stack = &mut *arguments.stack;
    let describer = Describer::new(stack, &regex);
    let mut matches = ListBuilder::new(stack);
    for found in regex.captures_iter(text) {
        describer.push(stack, &found)?;
        matches.add(stack)?;
    }
    matches.finish(stack);
    Ok(arguments.give_top())
}

fn split(arguments: &mut Arguments) -> Result<Return> {
    let (text, regex) = prepare(arguments)?;
    let stack = &mut *arguments.stack;
    let mut parts = ListBuilder::new(stack);
    for part in regex.split(text) {
        stack.push_bytes(part);
        parts.add(stack)?;
    }
    parts.finish(stack);
    Ok(Return::Pushed)
}

fn replace(arguments: &mut Arguments) -> Result<Return> {
    let (text, regex) = prepare(arguments)?;
    let with = arguments.text(3)?;
    let references = with.matches('$').count();
    let (mut out, mut done) = (String::with_capacity(text.len()), 0);
    let mut advance_to = |out: &mut String, found: Match| -> Result<()> {
        arguments.stack.watch().checkpoint()?;
        let most = references.saturating_mul(found.len());
        arguments.afford(most.saturating_add(out.len() + with.len()))?;
        out.push_str(&text[done..found.start()]);
        done = found.end();
        Ok(())
    };
    if references == 0 {
        // Finding a match's groups takes several times as long as finding the match.
        for found in regex.find_iter(text) {
            advance_to(&mut out, found)?;
            out.push_str(with);
        }
    } else if let Some(name) = missing_group(with, &regex) {
        let why = format!(
            "there is no group `{name}`: write `${{1}}` before a letter, and `$$` for a dollar"
        );
        return Err(arguments.bad(3, &why));
    } else {
        for found in regex.captures_iter(text) {
            advance_to(&mut out, found.get_match())?;
            found.expand(with, &mut out);
        }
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
