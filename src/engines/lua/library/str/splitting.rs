//! The functions of `str` that look for each occurrence of a part, and `join`.

use std::iter::from_fn;

use memchr::memmem::Finder;

use super::characters::{self, find_byte, leading_space, trim_start};
use crate::engines::lua::library::list::List;
use crate::engines::lua::library::pieces::{self, LazyList};
use crate::engines::lua::library::{Arguments, Return, operators};
use crate::engines::lua::vm::{Index, Kind, Scalar, Stack};
use crate::error::Result;

/// Where the part starts, each time that it occurs without overlapping. An empty one is at the start.
#[inline(always)]
pub(super) fn occurrences<'t>(text: &'t [u8], part: &'t [u8]) -> impl Iterator<Item = usize> + 't {
    /// Preparing a search takes longer than trying each place in a text this short.
    const SHORT: usize = 128;
    let finder = (part.len() > 1 && text.len() > SHORT).then(|| Box::new(Finder::new(part)));
    let mut from = 0;
    from_fn(
        #[inline(always)]
        move || {
            let rest = &text[from..];
            let start = from
                + match (&finder, part) {
                    (Some(finder), _) => finder.find(rest)?,
                    (None, []) => 0,
                    (None, [only]) => find_byte(*only, rest)?,
                    (None, [first, ..]) => {
                        (rest.windows(part.len())).position(|it| it[0] == *first && it == part)?
                    }
                };
            from = start + part.len();
            Some(start)
        },
    )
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
    let (mut ends, mut done) = (occurrences(text, separator).take(most), Some(0));
    stack.push_parts(from_fn(
        #[inline(always)]
        || {
            let (start, end) = (done?, ends.next());
            done = end.map(|end| end + separator.len());
            Some(&text[start..end.unwrap_or(text.len())])
        },
    ))?;
    Ok(Return::Pushed)
}

fn split_words(stack: &mut Stack, text: &[u8], most: usize) -> Result<Return> {
    let (mut rest, mut splits) = (trim_start(text, leading_space), 0);
    stack.push_parts(from_fn(
        #[inline(always)]
        || {
            let (word, after) = rest.split_at(match splits < most {
                true => characters::word_length(rest),
                false => rest.len(),
            });
            (rest, splits) = (trim_start(after, leading_space), splits + 1);
            (!word.is_empty()).then_some(word)
        },
    ))?;
    Ok(Return::Pushed)
}

pub(super) fn splitlines(arguments: &mut Arguments) -> Result<Return> {
    let text = arguments.string(1)?;
    if pieces::take_over_loop(arguments.stack, text) {
        arguments.stack.push_nil();
        return pieces::give_iterator::<Lines>(arguments);
    }
    Lines::push_piece(arguments, 0, 0, usize::MAX)?;
    Ok(Return::Pushed)
}

struct Lines;

impl LazyList for Lines {
    const NAME: (&'static str, &'static str) = ("str", "splitlines");

    fn push_piece(
        arguments: &mut Arguments,
        _: Index,
        offset: usize,
        most: usize,
    ) -> Result<Option<usize>> {
        let text = arguments.string(1)?;
        let mut rest = &text[offset..];
        let lines = from_fn(|| {
            let (line, end) =
                rest.split_at(memchr::memchr2(b'\n', b'\r', rest).unwrap_or(rest.len()));
            rest = match end {
                [] if line.is_empty() => return None,
                [b'\r', b'\n', after @ ..] | [_, after @ ..] => after,
                [] => &[],
            };
            Some(line)
        });
        arguments.stack.push_parts(lines.take(most))?;
        Ok((!rest.is_empty()).then_some(text.len() - rest.len()))
    }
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
