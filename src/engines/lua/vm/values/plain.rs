//! Small values that are copied from one VM straight into another.
//!
//! A value is plain if the contract's rules would leave it as it is: it has no nulls, gaps,
//! datetimes or keys to convert, nothing that isn't data, and is far below every limit.

use futures_util::future::Either;

use super::frozen::read_metatable;
use super::items::Items;
use super::text::Text;
use super::write::Data;
use crate::engines::lua::vm::stack::layout::{Bucket, Item, Table};
use crate::engines::lua::vm::{Index, Shape, Slot, Stack, Vm};
use crate::error::Result;
use crate::limits::Limits;
use crate::value::Map;

/// The most that a plain value may take as JSON, and the most that one part takes beyond its text.
const MAX_SIZE: usize = 32 * 1024;
const PART_SIZE: usize = 24;
const MAX_DEPTH: usize = 16;

/// A value that has been found plain, in a VM that doesn't change meanwhile.
#[derive(Clone, Copy)]
pub(crate) struct Plain<'v>(Item<'v>);

/// The same for a map, by its buckets.
#[derive(Clone, Copy)]
pub(crate) struct PlainMap<'v>(&'v [Bucket]);

impl Stack<'_> {
    /// A call's parameters, if they are plain. Nil has none.
    pub fn plain_parameters(&self, at: Index, limits: &Limits) -> Option<PlainMap<'_>> {
        match self.item(at) {
            Item::Null => Some(PlainMap(&[])),
            Item::Table(table) => {
                Plain::of(Item::Table(table), limits)?;
                let is_map = items_of(table).is_none_or(|items| items.length == 0);
                is_map.then(|| PlainMap(table.buckets()))
            }
            _ => None,
        }
    }

    /// Pushes a `config` in which each parameter replaces its default.
    pub fn push_plain_config(&mut self, defaults: &Map, given: PlainMap) -> Result<Index> {
        // A bit for each default that is replaced. Those past the 64th are pushed and overwritten.
        let bit = |position: usize| 1_u64.unbounded_shl(position as u32);
        let (mut replaced, mut count) = (0, defaults.len());
        for (key, _) in given.entries() {
            match defaults.position(key).map(bit) {
                None | Some(0) => count += 1,
                Some(bit) => replaced |= bit,
            }
        }
        let kept = (defaults.iter().enumerate())
            .filter(|(position, _)| replaced & bit(*position) == 0)
            .map(|(_, (key, value))| (key, Either::Left(value)));
        let entries = kept.chain((given.entries()).map(|(key, value)| (key, Either::Right(value))));
        self.push_config_entries(with_count(count, entries))
    }
}

impl Vm {
    /// The global `result`, if it is plain. The VM is not entered, so that a stop of the one that
    /// takes the copy reaches that one.
    pub fn plain_result(&mut self, limits: &Limits) -> Option<Plain<'_>> {
        // SAFETY: the registry keeps the globals alive, and they the value. While the VM is
        // borrowed, nothing runs in it. An item points to Lua's heap, and not into its cell.
        let item = unsafe {
            let registry = &*self.watch().registry.get().cast::<Table>();
            let globals = &*registry.item(Slot::Globals.key())?.table()?;
            let cell = globals.field(registry.item(Slot::ResultName.key())?)?;
            std::mem::transmute::<Item<'_>, Item<'_>>(cell.item())
        };
        Plain::of(item, limits)
    }
}

impl<'v> Plain<'v> {
    fn of(item: Item<'v>, limits: &Limits) -> Option<Self> {
        let mut room = limits.output_size.min(MAX_SIZE);
        check(item, limits.nesting.min(MAX_DEPTH), &mut room).map(|()| Self(item))
    }

    pub fn is_text_or_table(self) -> bool {
        matches!(self.0, Item::Text(_) | Item::Table(_))
    }
}

impl<'v> PlainMap<'v> {
    pub fn entries(self) -> impl Iterator<Item = (&'v str, Plain<'v>)> {
        self.0.iter().filter_map(|bucket| {
            // SAFETY: `check_table` found every key to be plain text.
            let key = unsafe { Text::of_plain(bucket.name()?) };
            Some((key.text, Plain(bucket.value().item())))
        })
    }
}

impl Data for Plain<'_> {
    fn is_null(&self) -> bool {
        false
    }

    #[inline(always)]
    fn push(self, stack: &mut Stack) -> Result<Index> {
        Ok(match self.0 {
            Item::Boolean(flag) => stack.push_boolean(flag),
            Item::Integer(number) => stack.push_integer(number),
            Item::Float(number) => stack.push_float(number),
            Item::Text(bytes) => stack.push_bytes(bytes),
            Item::Table(table) => push_table(stack, table)?,
            Item::Null | Item::Token(_) | Item::Other(_) => unreachable!("these are not plain"),
        })
    }
}

fn push_table(stack: &mut Stack, table: &Table) -> Result<Index> {
    if let Some(items) = items_of(table) {
        let push = |position, stack: &mut Stack| Plain(items.at(position)).push(stack);
        return stack.push_list(0..items.length, push);
    }
    let map = PlainMap(table.buckets());
    let entries = with_count(map.entries().count(), map.entries());
    stack.push_map(entries, Slot::MapMetatable, None)
}

/// Lets the table that takes these entries be made at its full size.
fn with_count<T>(count: usize, mut entries: impl Iterator<Item = T>) -> impl Iterator<Item = T> {
    (0..count).map(move |_| entries.next().expect("they were counted"))
}

/// The items of a table that is a list.
#[inline(always)]
fn items_of(table: &Table) -> Option<Items<'_>> {
    match table.metatable().and_then(read_metatable) {
        Some((Shape::Map, _)) => None,
        _ => Items::of(table),
    }
}

/// Takes the value's size from `room`. `None` if it is not plain, which a cycle isn't either.
#[inline(always)]
fn check(item: Item, levels: usize, room: &mut usize) -> Option<()> {
    *room = room.checked_sub(PART_SIZE)?;
    match item {
        Item::Boolean(_) | Item::Integer(_) => Some(()),
        Item::Float(number) => number.is_finite().then_some(()),
        Item::Text(bytes) => {
            *room = room.checked_sub(bytes.len())?;
            Text::of(bytes).map(drop)
        }
        Item::Table(table) => check_table(table, levels.checked_sub(1)?, room),
        Item::Null | Item::Token(_) | Item::Other(_) => None,
    }
}

fn check_table(table: &Table, levels: usize, room: &mut usize) -> Option<()> {
    // Even empty places take time to look at.
    *room = room.checked_sub(table.array().len() + table.buckets().len())?;
    let metatable = table.metatable().map(read_metatable);
    if !matches!(
        metatable,
        None | Some(Some((Shape::Map | Shape::List, None)))
    ) {
        return None;
    }
    if let Some(items) = items_of(table) {
        return (0..items.length).try_for_each(|position| check(items.at(position), levels, room));
    }
    for (key, value) in table.buckets().iter().filter_map(Bucket::entry) {
        let Item::Text(key) = key else { return None };
        *room = room.checked_sub(key.len())?;
        Text::of(key).filter(|key| key.is_plain)?;
        check(value.item(), levels, room)?;
    }
    table
        .array()
        .iter()
        .all(|cell| cell.is_empty())
        .then_some(())
}
