//! Tables that are filled by their buckets, without hashing.

use std::ffi::c_int;

use mlua_sys::lua_State;

use super::layout::{Item, Table};
use crate::engines::lua::vm::{Index, Stack};

// Added to Lua by `build/patches/14-making-tables.patch`.
unsafe extern "C" {
    fn lua_clonetable(state: *mut lua_State, table: c_int, with_metatable: c_int);
}

impl Stack<'_> {
    /// Pushes a table with the same entries, each in the same bucket, and no metatable.
    #[inline]
    pub fn push_shallow_copy(&mut self, table: Index) -> Index {
        self.clone_table(table, false)
    }

    /// The same, with the same metatable.
    #[inline]
    pub fn push_clone(&mut self, table: Index) -> Index {
        self.clone_table(table, true)
    }

    #[inline(always)]
    fn clone_table(&mut self, table: Index, with_metatable: bool) -> Index {
        self.table(table);
        let copy = self.grow();
        // SAFETY: there is a table at that index, and room for the copy.
        unsafe { lua_clonetable(self.state, table, with_metatable.into()) };
        copy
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
    pub fn bucket_of(&self, table: Index, key: &str) -> Option<usize> {
        // SAFETY: the table stays as it is while the stack is borrowed.
        let mut buckets = unsafe { &*self.table(table) }.buckets().iter();
        buckets.position(|bucket| bucket.name() == Some(key.as_bytes()))
    }

    /// Pops a value into a bucket that has a string as its key, and a value.
    #[inline(always)]
    pub fn replace_value(&mut self, table: Index, place: usize) {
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
