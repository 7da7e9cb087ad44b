//! `regex`: regular expressions that never backtrack.

mod compile;
mod describe;
mod search;

use std::sync::Arc;

use regex_automata::PatternID;
use regex_automata::util::captures::GroupInfo;

use self::compile::Compiled;
use self::describe::{Describer, Span, find_spans};
use self::search::Search;
use super::pieces::{self, Source};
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
    let spans = find_spans(arguments.stack.watch(), &compiled.pattern, text, 1)?;
    if spans.is_empty() {
        return Ok(Return::Value(Value::Null));
    }
    Describer::new(&compiled.pattern, text.as_bytes()).push_one(arguments.stack, &spans)?;
    Ok(arguments.give_top())
}

fn find_all(arguments: &mut Arguments) -> Result<Return> {
    let (text, compiled) = prepare(arguments)?;
    let stack = &mut *arguments.stack;
    let spans = find_spans(stack.watch(), &compiled.pattern, text, usize::MAX)?;
    if pieces::take_over_loop(stack, text.as_bytes()) {
        let notes = stack.push_table(2, 0);
        stack.push_copy(2);
        stack.push_bytes(spans.as_flattened());
        stack.set_item(notes, 2);
        stack.set_item(notes, 1);
        return pieces::give_iterator::<Matches>(arguments);
    }
    Describer::new(&compiled.pattern, text.as_bytes()).push_list(stack, &spans)?;
    Ok(arguments.give_top())
}

/// Its notes are the pattern and the spans, and its offsets count spans.
struct Matches;

impl Source for Matches {
    const NAME: (&'static str, &'static str) = ("regex", "find_all");

    fn push_piece(
        arguments: &mut Arguments,
        notes: Index,
        offset: usize,
        most: usize,
    ) -> Result<Option<usize>> {
        let [pattern, spans] = [1, 2].map(|position| arguments.stack.push_item(notes, position));
        let [pattern, spans] =
            [pattern, spans].map(|at| arguments.stack.bytes(at).unwrap_or_default());
        let compiled = compile::cached(arguments, &String::from_utf8_lossy(pattern))?;
        let spans: &[Span] = spans.as_chunks().0;
        let end = spans
            .len()
            .min(offset + most * compiled.pattern.regex.captures_len());
        let (piece, next) = (
            spans[offset..end].to_vec(),
            (end < spans.len()).then_some(end),
        );
        Describer::new(&compiled.pattern, arguments.string(1)?)
            .push_list(arguments.stack, &piece)?;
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
