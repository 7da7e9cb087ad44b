//! The Rust part of `list`; `lua-stdlib/list.lua` describes it.
//!
//! A function that a fence gives as a key may wait, so it is called from that file and never from
//! here. In its place these functions take two arguments: a field's name, or else the keys.

mod building;
mod numerals;
pub(super) mod order;
mod statistics;

use std::ops::Range;

use self::order::Order;
use super::{Arguments, Functions, Return, datetime, operators};
use crate::engines::lua::vm::{Cursor, Index, Kind, NULL, Raised, Scalar, Shape, Slot, Stack};
use crate::error::Result;

pub(super) const FUNCTIONS: Functions = &[
    ("check", check),
    ("blank", blank),
    ("map", map),
    ("filter", filter),
    ("sorted", sorted),
    ("min", |arguments| first(arguments, Order::Ascending)),
    ("max", |arguments| first(arguments, Order::Descending)),
    ("index", index),
    ("contains", contains),
    ("count", count),
    ("group_by", group_by),
    ("unique", unique),
    ("sum", statistics::sum),
    ("mean", statistics::mean),
    ("stdev", statistics::stdev),
    ("median", statistics::median),
    ("percentile", statistics::percentile),
    ("slice", building::slice),
    ("reversed", building::reversed),
    ("concat", building::concat),
    ("flatten", building::flatten),
    ("zip", building::zip),
    ("range", building::range),
];

/// A table on the stack whose items can be read raw.
#[derive(Clone, Copy)]
pub(super) struct List {
    pub at: Index,
    pub length: usize,
}

impl List {
    /// The table up to its `#`. If its items come from metamethods, a copy of them is pushed.
    #[inline]
    pub fn of(stack: &mut Stack, table: Index) -> Result<Self, Raised> {
        let at = if operators::has_metamethod(stack, table, "__len") {
            operators::apply(stack, "items_by_length", &[table])?
        } else if operators::has_metamethod(stack, table, "__index") && stack.length(table) == 0 {
            operators::apply(stack, "items_by_index", &[table])?
        } else {
            table
        };
        let length = stack.length(at);
        Ok(Self { at, length })
    }

    /// The items that `ipairs` reaches.
    pub fn up_to_gap(self, stack: &Stack) -> Self {
        let length = stack.length_to_gap(self.at);
        Self { length, ..self }
    }

    pub fn positions(self) -> Range<i64> {
        1..(self.length as i64).saturating_add(1)
    }
}

impl Arguments<'_, '_> {
    fn expect_list(&mut self, position: Index) -> Result<()> {
        if self.stack.kind(self.stack.argument(position)) != Kind::Table {
            return Err(self.expected(position, "list"));
        }
        let top = self.stack.top();
        let is_map = matches!(self.stack.items(position).get(1), Scalar::Nil)
            && (self.stack.push_next(position, &mut Cursor::default()))
                .is_some_and(|key| self.stack.kind(key) == Kind::String);
        self.stack.truncate(top);
        match is_map {
            true => Err(self.bad(position, "list expected, got a map: see dict.values")),
            false => Ok(()),
        }
    }

    /// An argument that must be a list, up to its `#`.
    fn list(&mut self, position: Index) -> Result<List> {
        self.expect_list(position)?;
        Ok(List::of(self.stack, position)?)
    }

    /// The first argument, and a key for each of its items: see the top of this file.
    fn items_and_keys(&mut self, field: Index) -> Result<(List, List)> {
        let items = self.list(1)?.up_to_gap(self.stack);
        let stack = &mut *self.stack;
        let (field, at) = (stack.argument(field), stack.argument(field + 1));
        if stack.kind(at) == Kind::Table {
            // The function that made the keys may have changed the list meanwhile.
            let length = items.length.min(stack.length(at));
            return Ok((List { length, ..items }, List { at, length }));
        }
        if stack.kind(field) == Kind::Nil {
            return Ok((items, items));
        }
        let at = stack.push_list_for(items.length)?;
        let mut position = stack.copy_fields(items.at, 1, field, at);
        while items.positions().contains(&position) {
            stack.watch().checkpoint()?;
            let item = stack.push_item(items.at, position);
            let key = operators::index(stack, item, field)?;
            replace_nil_by_null(stack, key);
            stack.set_item(at, position);
            stack.pop();
            position = stack.copy_fields(items.at, position + 1, field, at);
        }
        Ok((items, List { at, ..items }))
    }
}

/// For the value on top, so that it keeps its position in a list.
#[inline(always)]
fn replace_nil_by_null(stack: &mut Stack, top: Index) {
    if stack.kind(top) == Kind::Nil {
        stack.pop();
        stack.push_token(NULL);
    }
}

/// Refuses what is no list, in the name of the function that is the second argument.
fn check(arguments: &mut Arguments) -> Result<Return> {
    arguments.take_name_from(2);
    arguments.expect_list(1)?;
    Ok(Return::Pushed)
}

/// Likewise, and gives an empty list with room for as many items.
fn blank(arguments: &mut Arguments) -> Result<Return> {
    check(arguments)?;
    let length = arguments.stack.length_to_gap(1);
    arguments.stack.push_list_for(length)?;
    Ok(Return::Pushed)
}

fn map(arguments: &mut Arguments) -> Result<Return> {
    let (items, keys) = arguments.items_and_keys(2)?;
    if keys.at == items.at {
        arguments.stack.push_picked(items.at, items.positions())?;
    }
    Ok(arguments.give_top())
}

/// Gives the items for whose positions `keeps` holds.
#[inline]
fn give_kept(
    arguments: &mut Arguments,
    items: List,
    mut keeps: impl FnMut(&mut Stack, i64) -> Result<bool>,
) -> Result<Return> {
    let stack = &mut *arguments.stack;
    let mut reservation = stack.watch().reserve();
    reservation.grow(items.length * size_of::<i64>())?;
    let mut kept = Vec::with_capacity(items.length);
    for position in items.positions() {
        stack.watch().checkpoint()?;
        if keeps(stack, position)? {
            kept.push(position);
        }
    }
    stack.push_picked(items.at, kept.into_iter())?;
    Ok(arguments.give_top())
}

fn filter(arguments: &mut Arguments) -> Result<Return> {
    let (items, keys) = arguments.items_and_keys(2)?;
    give_kept(arguments, items, |stack, position| {
        let key = stack.items(keys.at).get(position);
        Ok(!matches!(
            key,
            Scalar::Nil | Scalar::Null | Scalar::Boolean(false)
        ))
    })
}

fn unique(arguments: &mut Arguments) -> Result<Return> {
    let (items, keys) = arguments.items_and_keys(2)?;
    let seen_scalars = arguments.stack.push_table(0, items.length.min(256));
    // Tables are looked up by their JSON, and `{1}` must not be taken for the string `[1]`.
    let seen_tables = arguments.stack.push_table(0, 0);
    give_kept(arguments, items, |stack, position| {
        let (key, mut seen) = (stack.push_item(keys.at, position), seen_scalars);
        if stack.kind(key) == Kind::Table {
            replace_by_contents(stack, key)?;
            seen = seen_tables;
        }
        stack.push_copy(key);
        let mark = stack.look_up(seen);
        let is_new = stack.kind(mark) == Kind::Nil;
        stack.pop();
        if is_new && stack.can_be_key(key) {
            stack.push_boolean(true);
            stack.set_entry(seen);
        } else {
            stack.pop();
        }
        Ok(is_new)
    })
}

/// Replaces the table on top by a value that is the same for all equal tables.
fn replace_by_contents(stack: &mut Stack, table: Index) -> Result<()> {
    match stack.shape(table) {
        Some(Shape::Datetime) => {
            let instant = datetime::instant(stack, table)?;
            stack.push_integer(instant)
        }
        // A table with a fence's own metatable may hide its contents, so it equals only itself.
        None if stack.has_special_metatable(table) => table,
        _ => operators::apply(stack, "contents", &[table])?,
    };
    stack.keep_top_at(table);
    Ok(())
}

fn sorted(arguments: &mut Arguments) -> Result<Return> {
    let (items, keys) = arguments.items_and_keys(3)?;
    let order = match arguments.stack.is_truthy(2) {
        true => Order::Descending,
        false => Order::Ascending,
    };
    order::push_sorted(arguments.stack, items, keys, order)?;
    Ok(arguments.give_top())
}

fn first(arguments: &mut Arguments, order: Order) -> Result<Return> {
    let (items, keys) = arguments.items_and_keys(2)?;
    match order::first(arguments.stack, keys, order)? {
        Some(position) => arguments.stack.push_item(items.at, position),
        None => arguments.stack.push_nil(),
    };
    Ok(arguments.give_top())
}

/// Tells `goes_on` the position of each item that equals the second argument, until it says no.
fn find_equal(arguments: &mut Arguments, mut goes_on: impl FnMut(i64) -> bool) -> Result<()> {
    let items = arguments.list(1)?;
    let stack = &mut *arguments.stack;
    let value = stack.push_copy(stack.argument(2));
    for position in items.positions() {
        stack.watch().checkpoint()?;
        let item = stack.push_item(items.at, position);
        if stack.kind(item) == Kind::Nil
            || (operators::equal(stack, item, value)? && !goes_on(position))
        {
            break;
        }
        stack.pop();
    }
    Ok(())
}

fn position_of(arguments: &mut Arguments) -> Result<Option<i64>> {
    let mut found = None;
    find_equal(arguments, |position| {
        found = Some(position);
        false
    })?;
    Ok(found)
}

fn index(arguments: &mut Arguments) -> Result<Return> {
    match position_of(arguments)? {
        Some(position) => arguments.stack.push_integer(position),
        None => arguments.stack.push_nil(),
    };
    Ok(arguments.give_top())
}

fn contains(arguments: &mut Arguments) -> Result<Return> {
    let is_there = position_of(arguments)?.is_some();
    Ok(arguments.give_boolean(is_there))
}

fn count(arguments: &mut Arguments) -> Result<Return> {
    let mut count = 0;
    find_equal(arguments, |_| {
        count += 1;
        true
    })?;
    arguments.stack.push_integer(count);
    Ok(arguments.give_top())
}

fn group_by(arguments: &mut Arguments) -> Result<Return> {
    let (items, keys) = arguments.items_and_keys(2)?;
    let stack = &mut *arguments.stack;
    let groups = stack.push_table(0, items.length.min(8));
    for position in items.positions() {
        stack.watch().checkpoint()?;
        let key = stack.push_item(keys.at, position);
        let name = match stack.scalar(key) {
            Scalar::Integer(_) | Scalar::Text(_) => key,
            Scalar::Nil | Scalar::Null => stack.push_bytes("null"),
            Scalar::Boolean(flag) => stack.push_bytes(if flag { "true" } else { "false" }),
            _ => operators::apply(stack, "group_name", &[key])?,
        };
        stack.push_copy(name);
        let mut group = stack.look_up(groups);
        if stack.kind(group) == Kind::Nil {
            group = stack.push_table(8, 0);
            stack.push_copy(name);
            stack.push_copy(group);
            stack.set_entry(groups);
        }
        stack.push_item(items.at, position);
        stack.set_item(group, stack.length(group) as i64 + 1);
        stack.truncate(groups);
    }
    stack.push_slot(Slot::MapMetatable);
    stack.set_metatable(groups);
    Ok(arguments.give_top())
}
