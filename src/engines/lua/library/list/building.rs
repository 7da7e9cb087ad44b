//! The functions of `list` that arrange items by their positions alone.

use std::ops::Range;

use super::List;
use crate::engines::lua::library::{Arguments, Return};
use crate::engines::lua::vm::{Index, Kind, ListBuilder, Scalar, Shape, Stack};
use crate::error::{ErrorKind, Result};

pub(super) fn slice(arguments: &mut Arguments) -> Result<Return> {
    let items = arguments.list(1)?;
    let end = items.positions().end;
    let position = |given: i64| if given < 0 { end + given } else { given };
    let first = position(arguments.optional(2, Arguments::integer)?.unwrap_or(1));
    let last = position(arguments.optional(3, Arguments::integer)?.unwrap_or(-1));
    let positions = first.max(1)..last.min(end - 1) + 1;
    arguments.stack.push_picked(items.at, positions)?;
    Ok(arguments.give_top())
}

pub(super) fn reversed(arguments: &mut Arguments) -> Result<Return> {
    let items = arguments.list(1)?;
    arguments
        .stack
        .push_picked(items.at, items.positions().rev())?;
    Ok(arguments.give_top())
}

/// All the arguments, each of which must be a list.
fn lists(arguments: &mut Arguments, positions: Range<Index>) -> Result<Vec<List>> {
    let read = |position| {
        // One that has metamethods leaves a copy on the stack.
        if !arguments.stack.reserve(16) {
            return Err(ErrorKind::Limit.because("Lua's stack has no room for the lists"));
        }
        arguments.list(position)
    };
    positions.map(read).collect()
}

pub(super) fn concat(arguments: &mut Arguments) -> Result<Return> {
    let lists = lists(arguments, 1..arguments.count() + 1)?;
    let stack = &mut *arguments.stack;
    let length = (lists.iter()).fold(0_usize, |sum, list| sum.saturating_add(list.length));
    let (all, mut place) = (stack.push_list_for(length)?, 0);
    for list in lists {
        stack.watch().checkpoint()?;
        stack.copy_items(list.at, list.positions(), all, place + 1);
        place += list.length as i64;
    }
    Ok(arguments.give_top())
}

pub(super) fn flatten(arguments: &mut Arguments) -> Result<Return> {
    let items = arguments.list(1)?.up_to_gap(arguments.stack);
    let stack = &mut *arguments.stack;
    let (flat, mut place) = (stack.push_list_for(items.length)?, 0);
    for position in items.positions() {
        stack.watch().checkpoint()?;
        let item = stack.push_item(items.at, position);
        if !is_unwrapped(stack, item) {
            place += 1;
            stack.set_item(flat, place);
            continue;
        }
        let inner = List::of(stack, item)?;
        stack.copy_items(inner.at, inner.positions(), flat, place + 1);
        place = place.saturating_add(inner.length as i64);
        stack.truncate(flat);
    }
    Ok(arguments.give_top())
}

/// Whether an item is a list, even an empty one.
fn is_unwrapped(stack: &mut Stack, item: Index) -> bool {
    stack.kind(item) == Kind::Table
        && matches!(stack.shape(item), None | Some(Shape::List))
        && (!matches!(stack.items(item).get(1), Scalar::Nil) || stack.count_entries(item) == 0)
}

pub(super) fn zip(arguments: &mut Arguments) -> Result<Return> {
    let lists = lists(arguments, 1..arguments.count().max(1) + 1)?;
    let stack = &mut *arguments.stack;
    let length = lists.iter().map(|list| list.length).min().unwrap_or(0);
    let rows = stack.push_list_for(length)?;
    for position in 1..=length as i64 {
        stack.watch().checkpoint()?;
        let row = stack.push_table(lists.len(), 0);
        for (place, list) in (1..).zip(&lists) {
            let item = stack.push_item(list.at, position);
            super::replace_nil_by_null(stack, item);
            stack.set_item(row, place);
        }
        stack.set_item(rows, position);
    }
    Ok(arguments.give_top())
}

/// As in Lua's `for`, the numbers are integers if the start and the step are.
pub(super) fn range(arguments: &mut Arguments) -> Result<Return> {
    let (start, stop) = match arguments.is_given(2) {
        true => (1, 2),
        false => (0, 1),
    };
    let integer = |position, default| match arguments.stack.scalar(position) {
        Scalar::Nil => Some(default),
        Scalar::Integer(number) => Some(number),
        _ => None,
    };
    let limit = arguments.number(stop)?;
    let step = arguments.optional(3, Arguments::number)?.unwrap_or(1.0);
    if step == 0.0 {
        return Err(arguments.bad(3, "the step is zero"));
    }
    if let (Some(start), Some(step)) = (integer(start, 0), integer(3, 1)) {
        let rounded = if step > 0 {
            limit.ceil()
        } else {
            limit.floor()
        };
        let stop = integer(stop, 0).unwrap_or(rounded as i64);
        push_integers(arguments.stack, start, stop, step)?;
        return Ok(Return::Pushed);
    }
    let mut number = arguments.optional(start, Arguments::number)?.unwrap_or(0.0);
    let stack = &mut *arguments.stack;
    let mut numbers = ListBuilder::new(stack);
    while (limit - number) * step.signum() > 0.0 {
        stack.push_float(number);
        numbers.add(stack)?;
        number += step;
    }
    numbers.finish(stack);
    Ok(Return::Pushed)
}

fn push_integers(stack: &mut Stack, start: i64, stop: i64, step: i64) -> Result<Index> {
    let count = match (start < stop) == (step > 0) {
        true => start.abs_diff(stop).div_ceil(step.unsigned_abs()),
        false => 0,
    };
    let numbers = stack.push_list_for(count.try_into().unwrap_or(usize::MAX))?;
    for steps in 0..count as i64 {
        stack.push_integer(start.wrapping_add(steps.wrapping_mul(step)));
        stack.set_item(numbers, steps + 1);
    }
    Ok(numbers)
}
