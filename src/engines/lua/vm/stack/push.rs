//! Pushing single values, and raw access to tables.

use std::ffi::c_int;

use mlua_sys as ffi;

use super::layout::{Item, TValue, Table};
use crate::engines::lua::vm::{Index, Scalar, Slot, Stack};

/// Calls a function of Lua's API that adds one value, and gives that value's index.
macro_rules! push {
    ($stack:ident, $function:ident $(, $argument:expr)*) => {{
        let at = $stack.grow();
        // SAFETY: there is room, any index has been checked, and the function doesn't raise.
        unsafe { ffi::$function($stack.state $(, $argument)*) };
        at
    }};
}

impl Stack<'_> {
    /// The value must belong to this VM, as all those that this file can reach do.
    #[inline(always)]
    pub(super) fn push_cell(&mut self, cell: &TValue) -> Index {
        let at = self.grow();
        // SAFETY: there is room.
        unsafe { cell.push_onto(self.state) };
        at
    }

    pub fn push_nil(&mut self) -> Index {
        push!(self, lua_pushnil)
    }

    #[inline(always)]
    pub fn push_boolean(&mut self, flag: bool) -> Index {
        self.push_cell(&TValue::of_boolean(flag))
    }

    #[inline(always)]
    pub fn push_integer(&mut self, number: i64) -> Index {
        self.push_cell(&TValue::of_integer(number))
    }

    #[inline(always)]
    pub fn push_float(&mut self, number: f64) -> Index {
        self.push_cell(&TValue::of_float(number))
    }

    #[inline(always)]
    pub fn push_bytes(&mut self, bytes: impl AsRef<[u8]>) -> Index {
        let bytes = bytes.as_ref();
        push!(self, lua_pushlstring, bytes.as_ptr().cast(), bytes.len())
    }

    pub fn push_token(&mut self, token: usize) -> Index {
        push!(
            self,
            lua_pushlightuserdata,
            std::ptr::without_provenance_mut(token)
        )
    }

    /// Pushes the `file:line: ` that Lua puts before the errors of a function in C.
    pub fn push_position(&mut self) -> Index {
        assert!(self.room - self.top >= 3);
        push!(self, luaL_where, 1)
    }

    #[inline(always)]
    pub fn push_copy(&mut self, at: Index) -> Index {
        match self.cell(at).map(TValue::copy) {
            Some(cell) => self.push_cell(&cell),
            None => self.push_nil(),
        }
    }

    /// Pushes a table with room for this many items and other entries.
    #[inline(always)]
    pub fn push_table(&mut self, items: usize, entries: usize) -> Index {
        let hint = |count: usize| count.min(1 << 24) as c_int;
        push!(self, lua_createtable, hint(items), hint(entries))
    }

    pub fn push_coroutine(&mut self) -> Index {
        push!(self, lua_newthread)
    }

    pub fn push_running_coroutine(&mut self) -> Index {
        push!(self, lua_pushthread)
    }

    pub fn push_standard_globals(&mut self) -> Index {
        push!(
            self,
            lua_rawgeti,
            ffi::LUA_REGISTRYINDEX,
            ffi::LUA_RIDX_GLOBALS
        )
    }

    pub(in super::super) fn push_registry(&mut self) -> Index {
        push!(self, lua_pushvalue, ffi::LUA_REGISTRYINDEX)
    }

    #[inline(always)]
    pub fn push_slot(&mut self, slot: Slot) -> Index {
        match self.slot(slot).map(TValue::copy) {
            Some(cell) => self.push_cell(&cell),
            None => self.push_nil(),
        }
    }

    #[inline(always)]
    pub(super) fn slot(&self, slot: Slot) -> Option<&TValue> {
        // SAFETY: the registry lives as long as its VM, and doesn't change meanwhile.
        unsafe { &*self.watch.registry.get().cast::<Table>() }.item(slot.key())
    }

    /// Pushes one of the values given to [`Self::push_function`], from 1.
    pub fn push_upvalue(&mut self, position: u8) -> Index {
        assert!(!self.is_outermost);
        push!(
            self,
            lua_pushvalue,
            ffi::lua_upvalueindex(c_int::from(position) + 1)
        )
    }

    /// The same upvalue as an integer, or else 0.
    #[inline(always)]
    pub fn upvalue_integer(&self, position: u8) -> i64 {
        assert!(!self.is_outermost);
        // SAFETY: every other frame is of a closure that `push_function` made.
        match unsafe { TValue::upvalue(self.state, self.top, position + 1) }.map(TValue::item) {
            Some(Item::Integer(number)) => number,
            _ => 0,
        }
    }

    #[inline(always)]
    pub fn push_item(&mut self, table: Index, position: i64) -> Index {
        match self.contents(table).item(position).map(TValue::copy) {
            Some(cell) => self.push_cell(&cell),
            None => self.push_nil(),
        }
    }

    pub fn push_field(&mut self, table: Index, name: &str) -> Index {
        self.push_bytes(name);
        self.look_up(table)
    }

    #[inline(always)]
    pub fn push_metatable(&mut self, at: Index) -> Option<Index> {
        assert!(self.top < self.room);
        // SAFETY: the index is in use and there is room.
        let found = self.holds(at) && unsafe { ffi::lua_getmetatable(self.state, at) } != 0;
        found.then(|| self.grow())
    }

    /// Replaces the key on top by its value in a table.
    #[inline(always)]
    pub fn look_up(&mut self, table: Index) -> Index {
        let contents = self.contents(table);
        if let Some(value) = self.cell(self.top).and_then(|key| contents.field(key)) {
            self.pop();
            return self.push_cell(&value);
        }
        self.shrink(1);
        push!(self, lua_rawget, table)
    }

    /// Pops a value into a slot.
    pub fn set_slot(&mut self, slot: Slot) {
        self.shrink(1);
        // SAFETY: there is a value to pop.
        unsafe { ffi::lua_rawseti(self.state, ffi::LUA_REGISTRYINDEX, slot.key()) };
    }

    /// Pops a value into a table.
    #[inline(always)]
    pub fn set_item(&mut self, table: Index, position: i64) {
        // SAFETY: the stack keeps the table alive, and the cell is no part of it.
        let (object, value) = unsafe { (&mut *self.table(table), self.cell(self.top)) };
        if value.is_some_and(|value| object.replace_item(position, value)) {
            return self.pop();
        }
        self.shrink(1);
        // SAFETY: there is a table, and a value to pop.
        unsafe { ffi::lua_rawseti(self.state, table, position) };
    }

    /// Pops a value, and the key under it, into a table.
    #[inline]
    pub fn set_entry(&mut self, table: Index) {
        // SAFETY: the stack keeps the table alive, and the cells are no part of it.
        let object = unsafe { &mut *self.table(table) };
        if let (Some(key), Some(value)) = (self.cell(self.top - 1), self.cell(self.top))
            && object.replace_field(key, value)
        {
            return self.truncate(self.top - 2);
        }
        assert!(self.can_be_key(self.top - 1));
        self.shrink(2);
        // SAFETY: there is a table, and a value and a valid key to pop.
        unsafe { ffi::lua_rawset(self.state, table) };
    }

    /// Any value can but nil and NaN.
    #[inline(always)]
    pub fn can_be_key(&self, at: Index) -> bool {
        match self.scalar(at) {
            Scalar::Nil => false,
            Scalar::Float(number) => !number.is_nan(),
            _ => true,
        }
    }

    /// Sets a table's field to the one value that `push` pushes.
    pub fn set_field<T>(&mut self, table: Index, name: &str, push: impl FnOnce(&mut Self) -> T) {
        self.push_bytes(name);
        push(self);
        self.set_entry(table);
    }

    /// Pops a table, and makes it the metatable of a value. No finalizer of its is sure to run.
    #[inline(always)]
    pub fn set_metatable(&mut self, at: Index) {
        let metatable = self.table(self.top);
        if let Some(table) = self.cell(at).and_then(TValue::table)
            // SAFETY: the stack keeps both tables alive.
            && unsafe { (*table).replace_metatable(metatable) }
        {
            return self.pop();
        }
        self.shrink(1);
        assert!(self.holds(at));
        // SAFETY: the index is in use, and there is a table to pop.
        unsafe { ffi::lua_setmetatable(self.state, at) };
    }
}
