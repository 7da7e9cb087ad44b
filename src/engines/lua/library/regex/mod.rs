//! `regex`: regular expressions that never backtrack.

mod compile;
mod describe;
mod search;

use std::sync::Arc;

use regex_automata::PatternID;
use regex_automata::util::captures::GroupInfo;

use self::compile::Compiled;
use self::describe::{Bounds, MatchBuilder, find_bounds};
use self::search::Search;
use super::pieces::{self, LazyList};
use super::{Arguments, Functions, Return};
use crate::engines::lua::vm::Index;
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
fn prepare<'a>(arguments: &Arguments<'_, 'a>) -> Result<(&'a str, Arc<Compiled>)> {
    let (text, pattern) = (arguments.text(1)?, arguments.text(2)?);
    let (compiled, bytes) = (compile::cached(arguments, pattern)?, text.len());
    if compiled.steps.saturating_mul(bytes) > MAX_WORK {
        return Err(ErrorKind::Limit
            .because(format!(
                "the pattern is too large for a text of {bytes} bytes"
            ))
            .with_hint("use a simpler pattern, or search the text line by line"));
    }
    if bytes > LONG_TEXT {
        arguments.stack.watch().move_other_tasks();
    }
    Ok((text, compiled))
}

fn first(arguments: &mut Arguments) -> Result<Return> {
    let (text, compiled) = prepare(arguments)?;
    let bounds = find_bounds(arguments.stack.watch(), &compiled.pattern, text, 1)?;
    if bounds.is_empty() {
        return Ok(Return::Value(Value::Null));
    }
    MatchBuilder::new(compiled.pattern.names(), text.as_bytes())
        .push_one(arguments.stack, &bounds)?;
    Ok(arguments.give_top())
}

fn find_all(arguments: &mut Arguments) -> Result<Return> {
    let (text, compiled) = prepare(arguments)?;
    let (stack, pattern) = (&mut *arguments.stack, &compiled.pattern);
    let bounds = find_bounds(stack.watch(), pattern, text, usize::MAX)?;
    if pieces::take_over_loop(stack, text.as_bytes()) {
        let names: Vec<_> = pattern.names().map(Option::unwrap_or_default).collect();
        let saved = stack.push_table(2, 0);
        stack.push_bytes(names.join(","));
        stack.push_bytes(bounds.as_flattened());
        stack.copy_to_items(saved + 1..saved + 3, saved, 1);
        stack.truncate(saved);
        return pieces::give_iterator::<Matches>(arguments);
    }
    MatchBuilder::new(pattern.names(), text.as_bytes()).push_list(stack, &bounds)?;
    Ok(arguments.give_top())
}

/// It saves the names of a match's parts, with commas between them, and the bounds of all parts.
/// Its offsets count those bounds.
struct Matches;

impl LazyList for Matches {
    const NAME: (&'static str, &'static str) = ("regex", "find_all");

    fn push_piece(
        arguments: &mut Arguments,
        saved: Index,
        offset: usize,
        most: usize,
    ) -> Result<Option<usize>> {
        let (text, stack) = (arguments.string(1)?, &mut *arguments.stack);
        let [names, bounds] = [1, 2].map(|position| stack.push_item(saved, position));
        let names = String::from_utf8_lossy(stack.bytes(names).unwrap_or_default()).into_owned();
        let names = (names.split(',')).map(|name| (!name.is_empty()).then_some(name));
        let builder = MatchBuilder::new(names, text);
        let bounds: &[Bounds] = stack.bytes(bounds).unwrap_or_default().as_chunks().0;
        let end = bounds.len().min(offset + most * builder.parts as usize);
        let (piece, next) = (
            bounds[offset..end].to_vec(),
            (end < bounds.len()).then_some(end),
        );
        builder.push_list(stack, &piece)?;
        Ok(next)
    }
}

fn split(arguments: &mut Arguments) -> Result<Return> {
    let (text, compiled) = prepare(arguments)?;
    let watch = arguments.stack.watch();
    let (mut search, mut done) = (Search::new(&compiled.pattern, text, false), Some(0));
    arguments.stack.push_parts(std::iter::from_fn(|| {
        watch.checkpoint().ok()?;
        let (start, found) = (done?, search.next());
        done = found.as_ref().map(|found| found.end);
        Some(&text.as_bytes()[start..found.map_or(text.len(), |found| found.start)])
    }))?;
    Ok(Return::Pushed)
}

fn replace(arguments: &mut Arguments) -> Result<Return> {
    let (text, compiled) = prepare(arguments)?;
    let with = arguments.text(3)?;
    if let Some(name) = missing_group(with, compiled.pattern.regex.group_info()) {
        let why = format!(
            "there is no group `{name}`: write `${{1}}` before a letter, and `$$` for a dollar"
        );
        return Err(arguments.bad(3, &why));
    }
    let references = with.matches('$').count();
    let (mut out, mut done) = (String::with_capacity(text.len()), 0);
    let mut search = Search::new(&compiled.pattern, text, references > 0);
    while let Some(found) = search.next() {
        arguments.stack.watch().checkpoint()?;
        let most = references.saturating_mul(found.len());
        arguments.afford(most.saturating_add(out.len() + with.len()))?;
        out.push_str(&text[done..found.start]);
        match references {
            0 => out.push_str(with),
            _ => (search.groups()).interpolate_string_into(text, with, &mut out),
        }
        done = found.end;
    }
    Ok(Return::Bytes((out + &text[done..]).into()))
}

/// The first group that a replacement names and the pattern lacks. The search would put nothing there.
fn missing_group<'a>(with: &'a str, groups: &GroupInfo) -> Option<&'a str> {
    let with = &with[with.find('$')?..];
    let references = with.split("$$").flat_map(|part| part.split('$').skip(1));
    let mut names = references.filter_map(|rest| match rest.strip_prefix('{') {
        Some(braced) => braced.split_once('}').map(|(name, _)| name),
        None => (rest
            .split(|it: char| !it.is_ascii_alphanumeric() && it != '_')
            .next())
        .filter(|name| !name.is_empty()),
    });
    names.find(|name| match name.parse::<usize>() {
        Ok(number) => number >= groups.group_len(PatternID::ZERO),
        Err(_) => groups.to_index(PatternID::ZERO, name).is_none(),
    })
}
