//! The functions of `str` that look for each occurrence of a part, and `join`.

use memchr::memmem::Finder;

use super::characters::{self, leading_space, trim_start};
use crate::engines::lua::library::list::List;
use crate::engines::lua::library::{Arguments, Return, operators};
use crate::engines::lua::vm::{Index, Kind, ListBuilder, Scalar, Stack};
use crate::error::Result;

/// Where the part starts, each time that it occurs without overlapping. An empty one is at the start.
#[inline(always)]
pub(super) fn occurrences<'t>(text: &'t [u8], part: &'t [u8]) -> impl Iterator<Item = usize> + 't {
    /// Preparing a search takes longer than trying each place in a text this short.
    const SHORT: usize = 128;
    let finder = (part.len() > 1 && text.len() > SHORT).then(|| Box::new(Finder::new(part)));
    let mut from = 0;
    std::iter::from_fn(move || {
        let rest = &text[from..];
        let start = from
            + match (&finder, part) {
                (Some(finder), _) => finder.find(rest)?,
                (None, []) => 0,
                (None, [only]) => memchr::memchr(*only, rest)?,
                (None, [first, ..]) => {
                    (rest.windows(part.len())).position(|it| it[0] == *first && it == part)?
                }
            };
        from = start + part.len();
        Some(start)
    })
}

/// The greatest number of splits or replacements. As in Python, a negative one is no limit.
fn most(arguments: &Arguments, position: Index) -> Result<usize> {
    let given = arguments.optional(position, Arguments::integer)?;
    Ok((given.and_then(|most| most.try_into().ok())).unwrap_or(usize::MAX))
}

pub(super) fn split(arguments: &mut Arguments) -> Result<Return> {
    let text = arguments.string(1)?;
    let separator = arguments.optional(2, Arguments::string)?;
    let most = most(arguments, 3)?;
    match separator {
        None => split_words(arguments.stack, text, most),
        Some([]) => Err(arguments.bad(2, "the separator is empty")),
        Some(separator) => split_at(arguments.stack, text, separator, most),
    }
}

fn split_at(stack: &mut Stack, text: &[u8], separator: &[u8], most: usize) -> Result<Return> {
    let (mut parts, mut done) = (ListBuilder::new(stack), 0);
    for start in occurrences(text, separator).take(most) {
        stack.push_bytes(&text[done..start]);
        parts.add(stack)?;
        done = start + separator.len();
    }
    stack.push_bytes(&text[done..]);
    parts.add(stack)?;
    parts.finish(stack);
    Ok(Return::Pushed)
}

fn split_words(stack: &mut Stack, text: &[u8], most: usize) -> Result<Return> {
    let (mut words, mut rest) = (ListBuilder::new(stack), trim_start(text, leading_space));
    let mut splits = 0;
    while !rest.is_empty() {
        let (word, after) = rest.split_at(match splits < most {
            true => characters::word_length(rest),
            false => rest.len(),
        });
        stack.push_bytes(word);
        words.add(stack)?;
        (rest, splits) = (trim_start(after, leading_space), splits + 1);
    }
    words.finish(stack);
    Ok(Return::Pushed)
}

pub(super) fn splitlines(arguments: &mut Arguments) -> Result<Return> {
    let mut rest = arguments.string(1)?;
    let stack = &mut *arguments.stack;
    let mut lines = ListBuilder::new(stack);
    while !rest.is_empty() {
        let end = memchr::memchr2(b'\n', b'\r', rest).unwrap_or(rest.len());
        stack.push_bytes(&rest[..end]);
        lines.add(stack)?;
        rest = match &rest[end..] {
            [b'\r', b'\n', after @ ..] | [_, after @ ..] => after,
            [] => &[],
        };
    }
    lines.finish(stack);
    Ok(Return::Pushed)
}

pub(super) fn count(arguments: &mut Arguments) -> Result<Return> {
    let text = arguments.string(1)?;
    let count = match arguments.string(2)? {
        [] => characters::count(text) + 1,
        [byte] => memchr::memchr_iter(*byte, text).count(),
        part => occurrences(text, part).count(),
    };
    arguments.stack.push_integer(count as i64);
    Ok(Return::Pushed)
}

pub(super) fn replace(arguments: &mut Arguments) -> Result<Return> {
    let text = arguments.string(1)?;
    let (old, new) = (arguments.string(2)?, arguments.string(3)?);
    if old.is_empty() {
        return Err(arguments.bad(2, "the text to replace is empty"));
    }
    let (mut out, mut done) = (Vec::new(), 0);
    for start in occurrences(text, old).take(most(arguments, 4)?) {
        arguments.stack.watch().checkpoint()?;
        arguments.afford(out.len() + new.len())?;
        if done == 0 {
            out.reserve(text.len() + new.len());
        }
        out.extend_from_slice(&text[done..start]);
        out.extend_from_slice(new);
        done = start + old.len();
    }
    if done == 0 {
        arguments.stack.push_copy(1);
    } else {
        out.extend_from_slice(&text[done..]);
        arguments.stack.push_bytes(out);
    }
    Ok(Return::Pushed)
}

pub(super) fn join(arguments: &mut Arguments) -> Result<Return> {
    let (items, separator) = match (arguments.stack.kind(1), arguments.stack.kind(2)) {
        (Kind::Table, _) => (1, 2),
        (Kind::String, Kind::Table) => (2, 1),
        _ => return Err(arguments.expected(1, "list")),
    };
    let separator = (arguments.optional(separator, Arguments::bytes)?).unwrap_or_default();
    let stack = &mut *arguments.stack;
    let items = List::of(stack, items)?.up_to_gap(stack);
    let mut out = Vec::with_capacity((16 * items.length).min(1 << 16));
    for position in items.positions() {
        if position > 1 {
            out.extend_from_slice(separator);
        }
        match stack.items(items.at).get(position) {
            Scalar::Text(text) => out.extend_from_slice(text),
            Scalar::Integer(number) => out.extend(itoa::Buffer::new().format(number).as_bytes()),
            _ => {
                let item = stack.push_item(items.at, position);
                let text = match stack.kind(item) {
                    Kind::Number => item,
                    _ => operators::to_text(stack, item)?,
                };
                out.extend_from_slice(stack.bytes(text).unwrap_or_default());
                stack.truncate(item - 1);
            }
        }
        stack.watch().checkpoint()?;
        stack.watch().afford(out.len())?;
    }
    arguments.stack.push_bytes(out);
    Ok(arguments.give_top())
}
