//! Walking and building whole tables. Access is raw: no metamethod runs.

use std::ffi::{c_int, c_uint};
use std::ops::Range;
use std::slice;

use mlua_sys::{self as ffi, lua_State};

use super::layout::{TValue, Table};
use crate::engines::lua::vm::{Index, NULL, Slot, Stack, Stopped};

// Added to Lua by `build/patches/14-making-tables.patch`.
unsafe extern "C" {
    fn lua_growarray(state: *mut lua_State, table: c_int, size: c_uint);
}

/// What one item of a list takes in Lua.
const ITEM_BYTES: usize = 16;

/// How far [`Stack::push_next`] has come in a table.
#[derive(Default)]
pub(crate) struct Cursor(pub(in super::super) usize);

impl Stack<'_> {
    /// Lua's `#`.
    #[inline]
    pub fn length(&self, table: Index) -> usize {
        self.contents(table);
        // SAFETY: there is a table at that index.
        unsafe { ffi::lua_rawlen(self.state, table) }
    }

    /// How many items come before the first nil, which is as far as `ipairs` goes.
    pub fn length_to_gap(&self, table: Index) -> usize {
        let table = self.contents(table);
        let in_array = table.array().iter().take_while(|cell| !cell.is_empty());
        let mut length = in_array.count();
        while table.item(length as i64 + 1).is_some() && self.watch.checkpoint().is_ok() {
            length += 1;
        }
        length
    }

    /// Whether a table has a metatable, other than the one that only says that it is a map.
    #[inline(always)]
    pub fn has_special_metatable(&self, table: Index) -> bool {
        self.contents(table).metatable().is_some_and(|metatable| {
            let usual = self.slot(Slot::MapMetatable).and_then(TValue::table);
            usual.is_none_or(|usual| !std::ptr::eq(metatable, usual))
        })
    }

    /// Whether any value outside a table's array is `null`.
    #[inline]
    pub fn has_null_field(&self, table: Index) -> bool {
        let mut buckets = self.contents(table).buckets().iter();
        buckets.any(|bucket| bucket.value().pointer().is_some_and(|it| it.addr() == NULL))
    }

    /// How many keys a table has.
    #[inline]
    pub fn count_entries(&self, table: Index) -> usize {
        let table = self.contents(table);
        let others = table.buckets().iter().map(|bucket| bucket.value());
        let cells = table.array().iter().chain(others);
        cells.filter(|cell| !cell.is_empty()).count()
    }

    /// Pushes the key and the value of a table's next entry, and gives the key's index.
    /// As with Lua's `next`, entries may be changed or removed meanwhile, but not added.
    #[inline(always)]
    pub fn push_next(&mut self, table: Index, cursor: &mut Cursor) -> Option<Index> {
        let (key, value) = self.contents(table).entry_from(&mut cursor.0)?;
        let at = self.push_cell(&key);
        self.push_cell(&value);
        Some(at)
    }

    /// Copies values that follow each other on the stack into a table, from a position on.
    #[inline(always)]
    pub fn copy_to_items(&mut self, values: Range<Index>, table: Index, first: i64) {
        if values.is_empty() {
            return;
        }
        assert!(self.holds(values.start) && self.holds(values.end - 1));
        // SAFETY: the indices are in use. The stack keeps the table alive, and is no part of it.
        let is_done = unsafe {
            let start =
                TValue::address_on_stack(self.state, (self.top - values.start + 1) as usize);
            (*self.table(table)).replace_items(first, slice::from_raw_parts(start, values.len()))
        };
        if !is_done {
            for (position, at) in (first..).zip(values) {
                self.push_copy(at);
                self.set_item(table, position);
            }
        }
    }

    /// Pushes an empty list with room for this many items, or stops a call that can't hold them.
    #[inline]
    pub fn push_list_for(&mut self, items: usize) -> Result<Index, Stopped> {
        self.watch.afford(items.saturating_mul(ITEM_BYTES))?;
        Ok(self.push_table(items, 0))
    }

    /// The table at an index. It must not be kept across anything that allocates.
    #[inline(always)]
    pub(super) fn contents(&self, at: Index) -> &Table {
        // SAFETY: the stack keeps the table alive while it is borrowed.
        unsafe { &*self.table(at) }
    }
}

/// Builds a list whose length isn't known beforehand: push each item, and call [`Self::add`].
///
/// Growing a table costs most while it is small, so the first items wait on the stack, and a short
/// list is made once, with the right size.
pub(crate) struct ListBuilder {
    at: Index,
    length: i64,
    /// How many items the table has room for. `None` until it is made.
    room: Option<i64>,
}

impl ListBuilder {
    const MAX_WAITING: Index = 32;
    /// Slots that stay free for building an item.
    const SPARE: Index = 10;

    #[inline(always)]
    pub fn new(stack: &mut Stack) -> Self {
        let mut list = Self {
            at: stack.top + 1,
            length: 0,
            room: None,
        };
        if !stack.reserve(Self::MAX_WAITING + Self::SPARE) {
            list.make_table(stack, 0);
        }
        list
    }

    /// How many items the stack has room for.
    #[inline(always)]
    pub(super) fn most_at_once(stack: &Stack) -> Index {
        (stack.room - stack.top - Self::SPARE).clamp(1, Self::MAX_WAITING)
    }

    /// Takes the value on top as the next item, and keeps the call's limits.
    #[inline(always)]
    pub fn add(&mut self, stack: &mut Stack) -> Result<(), Stopped> {
        self.add_many(stack, 1)
    }

    /// The same for this many values on top.
    #[inline(always)]
    pub fn add_many(&mut self, stack: &mut Stack, count: Index) -> Result<(), Stopped> {
        let first = self.length + 1;
        self.length += i64::from(count);
        if let Some(room) = self.room {
            if self.length > room {
                self.grow(stack, (2 * room).max(self.length));
            }
            stack.copy_to_items(stack.top - count + 1..stack.top + 1, self.at, first);
            stack.truncate(stack.top - count);
        } else if self.length >= i64::from(Self::MAX_WAITING) {
            self.make_table(stack, (self.length as u64 + 1).next_power_of_two() as i64);
        }
        stack.watch.checkpoint()
    }

    /// Leaves the list on top.
    #[inline(always)]
    pub fn finish(mut self, stack: &mut Stack) -> Index {
        if self.room.is_none() {
            self.make_table(stack, self.length);
        }
        self.at
    }

    fn make_table(&mut self, stack: &mut Stack, room: i64) {
        let table = stack.push_table(room as usize, 0);
        stack.copy_to_items(self.at..table, table, 1);
        stack.keep_top_at(self.at);
        self.room = Some(room);
    }

    /// Enlarges the table at once. Left to itself, Lua would count all its items to choose a size.
    #[cold]
    fn grow(&mut self, stack: &mut Stack, room: i64) {
        self.room = Some(room);
        stack.table(self.at);
        // SAFETY: there is a table at that index, and Lua allows an array of that size.
        unsafe { lua_growarray(stack.state, self.at, room.min(1 << 26) as c_uint) };
    }
}
