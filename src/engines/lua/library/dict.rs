//! The Rust part of `dict`; `lua-stdlib/dict.lua` describes it.

use std::convert::identity;

use super::list::List;
use super::list::order::{self, Order};
use super::{Arguments, Functions, Return, operators};
use crate::engines::lua::vm::{Cursor, Index, Kind, Next, Scalar, Shape, Slot, Stack, Stopped};
use crate::error::{ErrorKind, Result};

pub(super) const FUNCTIONS: Functions = &[
    ("keys", keys),
    ("values", values),
    ("items", items),
    ("from_items", from_items),
    ("has", has),
    ("get", get),
    ("len", len),
    ("merge", merge),
    ("copy", copy),
    ("pick", pick),
    ("omit", omit),
    ("entries", entries),
    ("as_map", |arguments| give_map(arguments, 1)),
];

/// A map on the stack, and the table of its entries that read as absent: see `vm/stack/shape.rs`.
#[derive(Clone, Copy)]
struct Map {
    at: Index,
    hidden: Option<Index>,
    has_own_pairs: bool,
}

impl Map {
    /// An argument. This leaves up to two values on the stack.
    #[inline(always)]
    fn of(arguments: &mut Arguments, at: Index) -> Result<Self> {
        if arguments.stack.kind(arguments.stack.argument(at)) != Kind::Table {
            return Err(arguments.expected(at, "map"));
        }
        let stack = &mut *arguments.stack;
        let mut map = Self {
            at,
            hidden: None,
            has_own_pairs: false,
        };
        let is_special = stack.has_special_metatable(at);
        let Some(metatable) = is_special.then(|| stack.push_metatable(at)).flatten() else {
            return Ok(map);
        };
        map.has_own_pairs = operators::has_metamethod(stack, at, "__pairs");
        if stack.shape_of_metatable(metatable).is_none() {
            let displaced = stack.push_slot(Slot::DisplacedMetatables);
            stack.push_copy(at);
            stack.look_up(displaced);
            stack.keep_top_at(metatable);
        }
        if stack.shape_of_metatable(metatable) == Some(Shape::Map) {
            let hidden = stack.push_item(metatable, 2);
            map.hidden = (stack.kind(hidden) == Kind::Table).then_some(hidden);
        }
        Ok(map)
    }

    /// The same map, with the entries that its `__pairs` gives.
    #[inline]
    fn by_pairs(mut self, stack: &mut Stack) -> Result<Self> {
        if std::mem::take(&mut self.has_own_pairs) {
            self.at = operators::apply(stack, "entries", &[self.at])?;
        }
        Ok(self)
    }

    /// Pushes the value for a key, which is `null` for a null.
    #[inline(always)]
    fn push_value(self, stack: &mut Stack, key: Index) -> Index {
        stack.push_copy(key);
        let value = stack.look_up(self.at);
        if let Some(hidden) = self.hidden.filter(|_| stack.kind(value) == Kind::Nil) {
            stack.pop();
            stack.push_copy(key);
            stack.look_up(hidden);
        }
        value
    }

    /// Pushes a plain table of all the entries, with `null` for the nulls.
    fn push_entries(self, stack: &mut Stack) -> Result<Index> {
        let map = self.by_pairs(stack)?;
        let entries = stack.push_shallow_copy(map.at);
        let mut cursor = Cursor::default();
        while let Some(key) = map.hidden.and_then(|it| stack.push_next(it, &mut cursor)) {
            stack.watch().checkpoint()?;
            stack.pop();
            map.push_value(stack, key);
            stack.set_entry(entries);
        }
        Ok(entries)
    }

    /// Such a table to read, which is the map itself if that will do.
    #[inline]
    fn entries(self, stack: &mut Stack) -> Result<Index> {
        match self.hidden {
            None => Ok(self.by_pairs(stack)?.at),
            Some(_) => self.push_entries(stack),
        }
    }
}

/// Makes a plain table a map like one that arrived from outside, whose nulls read as nil.
#[inline(always)]
pub(super) fn mark_as_map(stack: &mut Stack, table: Index) -> Result<(), Stopped> {
    if stack.has_null_field(table) {
        push_metatable_with_nulls(stack, table)?;
    } else {
        stack.push_slot(Slot::MapMetatable);
    }
    stack.set_metatable(table);
    Ok(())
}

#[cold]
fn push_metatable_with_nulls(stack: &mut Stack, table: Index) -> Result<(), Stopped> {
    let metatable = stack.push_table(2, 0);
    stack.push_token(Shape::Map as usize);
    stack.set_item(metatable, 1);
    push_nulls(stack, table)?;
    stack.set_item(metatable, 2);
    Ok(())
}

/// Moves a table's named nulls into a new one.
fn push_nulls(stack: &mut Stack, table: Index) -> Result<Index, Stopped> {
    let (nulls, mut cursor) = (stack.push_table(0, 1), Cursor::default());
    while let Some(key) = stack.push_next(table, &mut cursor) {
        if matches!(stack.scalar(key + 1), Scalar::Null) && stack.kind(key) == Kind::String {
            stack.watch().checkpoint()?;
            stack.push_copy(key);
            stack.push_nil();
            stack.set_entry(table);
            stack.set_entry(nulls);
        }
        stack.truncate(nulls);
    }
    Ok(nulls)
}

#[inline]
fn give_map(arguments: &mut Arguments, entries: Index) -> Result<Return> {
    mark_as_map(arguments.stack, entries)?;
    arguments.stack.push_copy(entries);
    Ok(arguments.give_top())
}

/// Pushes a list with `room` for the first argument's entries. Each key and value is then pushed, in
/// the order of the keys, for `store` to pop. That is given the list and the entry's position.
#[inline]
fn push_in_order(
    arguments: &mut Arguments,
    room: impl Fn(usize) -> usize,
    store: impl Fn(&mut Stack, Index, i64),
) -> Result<Index> {
    let entries = Map::of(arguments, 1)?.entries(arguments.stack)?;
    let stack = &mut *arguments.stack;
    if let Some(cursors) = stack.cursors_by_name(entries) {
        let list = stack.push_list_for(room(cursors.len()))?;
        for (position, mut cursor) in (1..).zip(cursors) {
            if stack.push_next(entries, &mut cursor).is_some() {
                store(stack, list, position);
            }
        }
        return Ok(list);
    }
    let keys = push_sorted_keys(stack, entries)?;
    let list = stack.push_list_for(room(keys.length))?;
    for position in keys.positions() {
        stack.watch().checkpoint()?;
        let key = stack.push_item(keys.at, position);
        stack.push_copy(key);
        stack.look_up(entries);
        store(stack, list, position);
    }
    Ok(list)
}

fn push_sorted_keys(stack: &mut Stack, entries: Index) -> Result<List> {
    let at = stack.push_list_for(stack.count_entries(entries))?;
    let (mut keys, mut cursor) = (List { at, length: 0 }, Cursor::default());
    while stack.push_next(entries, &mut cursor).is_some() {
        stack.pop();
        keys.length += 1;
        stack.set_item(at, keys.length as i64);
    }
    order::push_sorted(stack, keys, keys, Order::Names)?;
    stack.keep_top_at(at);
    Ok(keys)
}

fn keys(arguments: &mut Arguments) -> Result<Return> {
    push_in_order(arguments, identity, |stack, list, position| {
        stack.pop();
        stack.set_item(list, position);
    })?;
    Ok(arguments.give_top())
}

fn values(arguments: &mut Arguments) -> Result<Return> {
    push_in_order(arguments, identity, |stack, list, position| {
        stack.set_item(list, position);
        stack.pop();
    })?;
    Ok(arguments.give_top())
}

fn items(arguments: &mut Arguments) -> Result<Return> {
    if arguments.stack.starts_for_loop() {
        return give_iterator(arguments);
    }
    let list = push_in_order(arguments, identity, |stack, list, position| {
        let pair = stack.push_table(2, 0);
        for (place, part) in (1..).zip(list + 1..pair) {
            stack.push_copy(part);
            stack.set_item(pair, place);
        }
        stack.set_item(list, position);
        stack.truncate(list);
    })?;
    let stack = &mut *arguments.stack;
    let metatable = stack.push_table(1, 1);
    stack.set_field(metatable, "__call", |stack| {
        stack.push_copy(metatable);
        stack.push_function(next_pair, 1)
    });
    stack.set_metatable(list);
    Ok(arguments.give_top())
}

/// A `for` loop can't see the list of pairs, so it gets one flat list instead, which is much quicker
/// to make: the position of the next key, and then each key and its value.
fn give_iterator(arguments: &mut Arguments) -> Result<Return> {
    let room = |count| 1 + 2 * count;
    let flat = push_in_order(arguments, room, |stack, flat, position| {
        stack.set_item(flat, 2 * position + 1);
        stack.set_item(flat, 2 * position);
    })?;
    let stack = &mut *arguments.stack;
    stack.push_integer(2);
    stack.set_item(flat, 1);
    stack.push_light_function(next_entry);
    stack.push_copy(flat);
    stack.keep_top(2);
    Ok(Return::Pushed)
}

fn next_entry(stack: &mut Stack) -> Next {
    let Scalar::Integer(position) = stack.items(1).get(1) else {
        return Next::Return(0);
    };
    stack.push_integer(position + 2);
    stack.set_item(1, 1);
    stack.push_item(1, position);
    stack.push_item(1, position + 1);
    Next::Return(2)
}

/// The `__call` of a list of pairs, which a loop gives the key before. That key's position is kept in
/// the metatable, but loops over the same list share it, so it is only the first place to look.
/// The metatable is the upvalue: a fence can call this with any table, whose own it must not reach.
fn next_pair(stack: &mut Stack) -> Next {
    let previous = stack.argument(3);
    if stack.kind(1) != Kind::Table {
        return Next::Return(0);
    }
    let metatable = stack.push_upvalue(1);
    let push_key = |stack: &mut Stack, position| {
        stack.truncate(metatable);
        let pair = stack.push_item(1, position);
        (stack.kind(pair) == Kind::Table).then(|| stack.push_item(pair, 1))
    };
    let hint = stack.push_item(metatable, 1);
    let mut done = 0;
    if stack.kind(previous) != Kind::Nil {
        let watch = stack.watch();
        let positions = (1..=stack.length(1) as i64).take_while(|_| watch.checkpoint().is_ok());
        let found = (stack.integer(hint).into_iter().chain(positions))
            .find(|at| push_key(stack, *at).is_some_and(|key| stack.are_same(key, previous)));
        let Some(position) = found else {
            return Next::Return(0);
        };
        done = position;
    }
    stack.push_integer(done.wrapping_add(1));
    stack.set_item(metatable, 1);
    let Some(key) = push_key(stack, done.wrapping_add(1)) else {
        return Next::Return(0);
    };
    stack.push_item(key - 1, 2);
    Next::Return(2)
}

/// The items of a list that an argument must be. A map counts as an empty one.
fn listed(arguments: &mut Arguments, position: Index) -> Result<List> {
    if arguments.stack.kind(arguments.stack.argument(position)) != Kind::Table {
        return Err(arguments.expected(position, "list"));
    }
    Ok(List::of(arguments.stack, position)?.up_to_gap(arguments.stack))
}

fn from_items(arguments: &mut Arguments) -> Result<Return> {
    let pairs = listed(arguments, 1)?;
    let stack = &mut *arguments.stack;
    let (first, second) = (stack.push_integer(1), stack.push_integer(2));
    // The pairs may repeat a few keys, so room for all is made only within reason.
    let entries = stack.push_table(0, pairs.length.min(1 << 14));
    for position in pairs.positions() {
        stack.watch().checkpoint()?;
        let pair = stack.push_item(pairs.at, position);
        let key = operators::index(stack, pair, first)?;
        if !stack.can_be_key(key) {
            return Err(ErrorKind::FenceError
                .because(format!("item {position} is no pair of a key and a value")));
        }
        operators::index(stack, pair, second)?;
        stack.set_entry(entries);
        stack.pop();
    }
    give_map(arguments, entries)
}

fn push_value_of_key(arguments: &mut Arguments) -> Result<Index> {
    let key = arguments.stack.argument(2);
    Ok(Map::of(arguments, 1)?.push_value(arguments.stack, key))
}

fn has(arguments: &mut Arguments) -> Result<Return> {
    let value = push_value_of_key(arguments)?;
    Ok(arguments.give_boolean(arguments.stack.kind(value) != Kind::Nil))
}

fn get(arguments: &mut Arguments) -> Result<Return> {
    let value = push_value_of_key(arguments)?;
    let stack = &mut *arguments.stack;
    match stack.scalar(value) {
        Scalar::Nil => stack.push_copy(stack.argument(3)),
        Scalar::Null => stack.push_nil(),
        _ => value,
    };
    Ok(arguments.give_top())
}

fn len(arguments: &mut Arguments) -> Result<Return> {
    let entries = Map::of(arguments, 1)?.entries(arguments.stack)?;
    let count = arguments.stack.count_entries(entries);
    arguments.stack.push_integer(count as i64);
    Ok(arguments.give_top())
}

fn merge(arguments: &mut Arguments) -> Result<Return> {
    let (mut sum, mut largest) = (0, 0);
    for at in 1..=arguments.count() {
        arguments.stack.watch().checkpoint()?;
        if arguments.stack.kind(at) == Kind::Table {
            let count = arguments.stack.count_entries(at);
            (sum, largest) = (count.saturating_add(sum), count.max(largest));
        }
    }
    // The maps may all have the same keys.
    let merged = arguments.stack.push_table(0, sum.min(2 * largest));
    for at in 1..=arguments.count() {
        if !arguments.stack.is_truthy(at) {
            continue;
        }
        let entries = Map::of(arguments, at)?.entries(arguments.stack)?;
        let (stack, mut cursor) = (&mut *arguments.stack, Cursor::default());
        while stack.push_next(entries, &mut cursor).is_some() {
            stack.set_entry(merged);
            stack.watch().checkpoint()?;
        }
        stack.truncate(merged);
    }
    give_map(arguments, merged)
}

fn copy(arguments: &mut Arguments) -> Result<Return> {
    let entries = Map::of(arguments, 1)?.push_entries(arguments.stack)?;
    give_map(arguments, entries)
}

/// A plain table of the entries, for the function that the second argument names.
fn entries(arguments: &mut Arguments) -> Result<Return> {
    arguments.take_name_from(2);
    Map::of(arguments, 1)?.push_entries(arguments.stack)?;
    Ok(arguments.give_top())
}

fn pick(arguments: &mut Arguments) -> Result<Return> {
    let map = Map::of(arguments, 1)?.by_pairs(arguments.stack)?;
    let keys = listed(arguments, 2)?;
    let stack = &mut *arguments.stack;
    // The map may lack most of the keys, so room for all is made only within reason.
    let picked = stack.push_table(0, keys.length.min(1 << 10));
    for position in keys.positions() {
        stack.watch().checkpoint()?;
        let key = stack.push_item(keys.at, position);
        let value = map.push_value(stack, key);
        match stack.kind(value) {
            Kind::Nil => stack.truncate(picked),
            _ => stack.set_entry(picked),
        }
    }
    give_map(arguments, picked)
}

fn omit(arguments: &mut Arguments) -> Result<Return> {
    let entries = Map::of(arguments, 1)?.push_entries(arguments.stack)?;
    let keys = listed(arguments, 2)?;
    let stack = &mut *arguments.stack;
    for position in keys.positions() {
        stack.watch().checkpoint()?;
        let key = stack.push_item(keys.at, position);
        stack.push_nil();
        match stack.can_be_key(key) {
            true => stack.set_entry(entries),
            false => stack.truncate(key - 1),
        }
    }
    give_map(arguments, entries)
}
