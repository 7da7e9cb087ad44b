//! Tables that are filled by their buckets, without hashing.

use mlua_sys as ffi;

use super::layout::{Item, Table};
use crate::engines::lua::vm::{Index, Stack};

impl Stack<'_> {
    /// Pushes a table with the same entries, and no metatable.
    pub fn push_shallow_copy(&mut self, table: Index) -> Index {
        if let Some(clone) = self.push_clone(table) {
            return clone;
        }
        let copy = self.push_table(0, 0);
        assert!(self.room - self.top >= 3);
        // SAFETY: both are tables, there is room, and `lua_next` is given back its own keys.
        unsafe {
            ffi::lua_pushnil(self.state);
            while ffi::lua_next(self.state, table) != 0 {
                ffi::lua_pushvalue(self.state, -2);
                ffi::lua_insert(self.state, -2);
                ffi::lua_rawset(self.state, copy);
            }
        }
        copy
    }

    /// Pushes a copy in which each entry has the same bucket. `None` if the collector has already
    /// marked the new table, and so would miss what is copied into it.
    pub(in super::super) fn push_clone(&mut self, table: Index) -> Option<Index> {
        // SAFETY: the stack keeps both tables alive. They differ, as the clone is new.
        unsafe {
            let (items, entries) = (*self.table(table)).room();
            let clone = self.push_table(items, entries);
            if (*self.table(clone)).copy_contents(&*self.table(table)) {
                return Some(clone);
            }
        }
        self.pop();
        None
    }

    /// A field that is a string. For a table with few keys this is quicker than a look-up, which
    /// would have to make a Lua string of the name.
    #[inline]
    pub fn text_field(&self, table: Index, name: &str) -> Option<&[u8]> {
        // SAFETY: the table stays as it is while the stack is borrowed.
        let mut buckets = unsafe { &*self.table(table) }.buckets().iter();
        let bucket = buckets.find(|bucket| bucket.name() == Some(name.as_bytes()))?;
        match bucket.value().item() {
            Item::Text(text) => Some(text),
            _ => None,
        }
    }

    /// The bucket that holds a key.
    pub(in super::super) fn bucket_of(&self, table: Index, key: &str) -> Option<usize> {
        // SAFETY: the table stays as it is while the stack is borrowed.
        let mut buckets = unsafe { &*self.table(table) }.buckets().iter();
        buckets.position(|bucket| bucket.name() == Some(key.as_bytes()))
    }

    /// Pops a value into a bucket that has a string as its key, and a value.
    #[inline(always)]
    pub(in super::super) fn replace_value(&mut self, table: Index, place: usize) {
        // SAFETY: the stack keeps the table alive, and the cell is no part of it.
        let (object, value) = unsafe { (&mut *self.table(table), self.cell(self.top)) };
        if value.is_some_and(|value| object.replace_value(place, value)) {
            return self.pop();
        }
        self.replace_marked_value(table, place);
    }

    /// The collector has marked the table already. Lua's API makes it visit the table again.
    #[cold]
    fn replace_marked_value(&mut self, table: Index, place: usize) {
        let bucket = &self.contents(table).buckets()[place];
        let key = bucket.name().unwrap_or_default().to_vec();
        self.push_bytes(key);
        self.move_top_under(1);
        self.set_entry(table);
    }

    #[inline(always)]
    pub(super) fn table(&self, at: Index) -> *mut Table {
        match self.cell(at).and_then(|cell| cell.table()) {
            Some(table) => table,
            None => panic!("not a table"),
        }
    }
}
