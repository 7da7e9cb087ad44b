//! `string.find`, `match`, `gmatch` and `gsub`.

use std::ops::Range;

use super::optional_integer;
use super::substitution::substitute;
use crate::engines::lua::pattern::{Capture, Failure, Matcher};
use crate::engines::lua::vm::{Index, Kind, Next, Stack};

/// Comparisons that Lua's own matcher may need at worst: a few milliseconds' worth.
const MOST_WORK: usize = 1 << 21;

/// A subject and a pattern. If they are anything else, Lua's own function raises the error.
#[derive(Clone, Copy)]
pub(super) struct Query<'a> {
    pub subject: &'a [u8],
    pub pattern: &'a [u8],
}

impl<'a> Query<'a> {
    fn of(stack: &Stack<'a>) -> Option<Self> {
        Some(Self {
            subject: stack.argument_bytes(1)?,
            pattern: stack.argument_bytes(2)?,
        })
    }

    /// With the offset that the third argument names, which may be past the end.
    fn with_start(stack: &Stack<'a>) -> Option<(Self, usize)> {
        let query = Self::of(stack)?;
        let position = optional_integer(stack, 3, 1)?;
        let distance = usize::try_from(position.unsigned_abs()).unwrap_or(usize::MAX);
        let start = match position {
            0.. => distance.saturating_sub(1),
            _ => query.subject.len().saturating_sub(distance),
        };
        Some((query, start))
    }

    /// Whether no search can be slow. It takes every byte that might make the matcher loop for one
    /// that does.
    fn is_quick(&self) -> bool {
        let places = self.subject.len() + 1;
        let anchored = self.pattern.starts_with(b"^");
        let starts = if anchored { 1 } else { places };
        let mut work = (self.pattern.len() + 1).saturating_mul(starts);
        let mut previous = 0;
        for &byte in self.pattern {
            work = work.saturating_mul(match (previous, byte) {
                (_, b'*' | b'+' | b'-') | (b'%', b'b' | b'1'..=b'9') => places,
                (_, b'?') => 2,
                _ => 1,
            });
            previous = byte;
        }
        work <= MOST_WORK
    }
}

pub(super) fn find(stack: &mut Stack) -> Next {
    let Some((query, start)) = Query::with_start(stack) else {
        return Next::Original;
    };
    interruptibly(stack, |stack| find_from(stack, query, start))
}

pub(super) fn match_once(stack: &mut Stack) -> Next {
    match Query::with_start(stack) {
        Some((query, start)) => interruptibly(stack, |stack| match_from(stack, query, start)),
        None => Next::Original,
    }
}

pub(super) fn match_each(stack: &mut Stack) -> Next {
    match Query::with_start(stack) {
        Some((_, start)) => push_iterator(stack, start),
        None => Next::Original,
    }
}

pub(super) fn replace(stack: &mut Stack) -> Next {
    let (Some(query), Some(most)) = (Query::of(stack), optional_integer(stack, 4, i64::MAX)) else {
        return Next::Original;
    };
    // Lua's own calls a function more cheaply.
    let is_for_lua = match stack.kind(3) {
        Kind::String | Kind::Number | Kind::Table => false,
        Kind::Function => query.is_quick(),
        _ => true,
    };
    if is_for_lua {
        return Next::Original;
    }
    interruptibly(stack, |stack| substitute(stack, query, most))
}

/// Runs a search that gives the number of its results.
fn interruptibly<'a>(
    stack: &mut Stack<'a>,
    search: impl FnOnce(&mut Stack<'a>) -> Result<Index, Failure>,
) -> Next {
    match search(stack) {
        Ok(count) => Next::Return(count),
        Err(Failure::Invalid(message)) => stack.raise(message),
        Err(Failure::Raised) => Next::Raise,
    }
}

fn find_from(stack: &mut Stack, query: Query, start: usize) -> Result<Index, Failure> {
    let Query { subject, pattern } = query;
    let is_special = |byte| b"^$*+?.([%-".contains(byte);
    let (found, matcher) = if stack.is_truthy(4) || !pattern.iter().any(is_special) {
        let offset = (subject.get(start..)).and_then(|tail| memchr::memmem::find(tail, pattern));
        (
            offset.map(|at| start + at..start + at + pattern.len()),
            None,
        )
    } else {
        let mut matcher = Matcher::new(subject, pattern, true, stack.watch())?;
        (matcher.find(start, None)?, Some(matcher))
    };
    let Some(found) = found else {
        stack.push_nil();
        return Ok(1);
    };
    stack.push_integer(found.start as i64 + 1);
    stack.push_integer(found.end as i64);
    match matcher.filter(|matcher| matcher.group_count() > 0) {
        Some(matcher) => Ok(2 + push_captures(stack, &matcher, &found)?),
        None => Ok(2),
    }
}

fn match_from(stack: &mut Stack, query: Query, start: usize) -> Result<Index, Failure> {
    let mut matcher = Matcher::new(query.subject, query.pattern, true, stack.watch())?;
    let Some(found) = matcher.find(start, None)? else {
        stack.push_nil();
        return Ok(1);
    };
    push_captures(stack, &matcher, &found)
}

/// The iterator keeps the subject, the pattern, and a table of where to go on and whether a match
/// ended there.
fn push_iterator(stack: &mut Stack, start: usize) -> Next {
    stack.push_copy(1);
    stack.push_copy(2);
    let progress = stack.push_table(2, 0);
    stack.push_integer(i64::try_from(start).unwrap_or(i64::MAX));
    stack.set_item(progress, 1);
    stack.push_function(|stack| interruptibly(stack, next_match), 3);
    Next::Return(1)
}

fn next_match(stack: &mut Stack) -> Result<Index, Failure> {
    let [subject, pattern] = [1, 2].map(|at| stack.upvalue_bytes(at).unwrap_or_default());
    let progress = stack.push_upvalue(3);
    let [start, has_matched] = [1, 2].map(|at| stack.push_item(progress, at));
    let start = stack.integer(start).and_then(|at| usize::try_from(at).ok());
    let previous_end = start.filter(|_| stack.is_truthy(has_matched));

    let mut matcher = Matcher::new(subject, pattern, false, stack.watch())?;
    let Some(found) = matcher.find(start.unwrap_or(usize::MAX), previous_end)? else {
        return Ok(0);
    };
    stack.push_integer(found.end as i64);
    stack.set_item(progress, 1);
    stack.push_boolean(true);
    stack.set_item(progress, 2);
    push_captures(stack, &matcher, &found)
}

/// Pushes a match's captures, or the whole of it if there are none, and gives their number.
pub(super) fn push_captures(
    stack: &mut Stack,
    matcher: &Matcher,
    whole: &Range<usize>,
) -> Result<Index, Failure> {
    let count = matcher.group_count().max(1);
    if !stack.reserve(count as Index) {
        return Err(Failure::Invalid(
            "stack overflow (too many captures)".into(),
        ));
    }
    for group in 0..count {
        push_capture(stack, matcher.capture(group, whole)?);
        stack.watch().check()?;
    }
    Ok(count as Index)
}

pub(super) fn push_capture(stack: &mut Stack, capture: Capture) -> Index {
    match capture {
        Capture::Text(text) => stack.push_bytes(text),
        Capture::Position(position) => stack.push_integer(position as i64),
    }
}

#[cfg(test)]
mod tests;
