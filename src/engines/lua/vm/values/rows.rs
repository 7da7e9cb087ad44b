//! Builds a JSON list of maps in Lua. Such maps are mostly rows with the same keys.
//!
//! A map with the same keys as an earlier one starts as a copy of that table, and its values are
//! written straight into the buckets. Interning, hashing and placing the keys was half of the work.

use super::write::Data;
use crate::engines::lua::vm::{Index, Slot, Stack};
use crate::error::Result;
use crate::formats::tape::{Entries, Part};
use crate::value::is_same_key;

/// Layouts are cached for a row and for the maps nested in it, to this depth.
const LEVELS: usize = 3;
const MAX_KEYS: usize = 32;
/// In a shorter list, caching a layout costs more than it saves.
const MIN_ROWS: usize = 4;
/// After this many different key layouts in one list, stop caching layouts: building them costs
/// more than it saves.
const MAX_CACHED_LAYOUTS: usize = 16;

/// For each level of nesting, a map that has been built: its keys, each with its bucket.
struct LayoutCache<'t> {
    keys: [Vec<(&'t str, usize)>; LEVELS],
    /// Those maps' tables are on the stack, one for each level, from this index on.
    tables: Index,
    cached: usize,
}

impl Stack<'_> {
    pub(super) fn push_rows<'t>(&mut self, rows: impl Iterator<Item = Part<'t>>) -> Result<Index> {
        if rows.size_hint().0 < MIN_ROWS || !self.reserve(LEVELS as Index) {
            return self.push_list(rows, Data::push);
        }
        let mut layouts = LayoutCache {
            keys: Default::default(),
            tables: self.top + 1,
            cached: 0,
        };
        for _ in 0..LEVELS {
            self.push_nil();
        }
        self.push_list(rows, |row, stack| layouts.push(stack, row, 0))?;
        self.keep_top_at(layouts.tables);
        Ok(layouts.tables)
    }
}

impl<'t> LayoutCache<'t> {
    fn push(&mut self, stack: &mut Stack, part: Part<'t>, level: usize) -> Result<Index> {
        let entries = match part {
            Part::Map(entries) if level < LEVELS => entries,
            other => return other.push(stack),
        };
        if self.fits(level, entries.clone()) {
            return self.push_with_cached_layout(stack, entries, level);
        }
        let table = stack.push_map(entries.clone(), Slot::MapMetatable, None)?;
        if self.cached < MAX_CACHED_LAYOUTS && entries.len() <= MAX_KEYS {
            self.cached += 1;
            self.remember(stack, entries, level);
        }
        Ok(table)
    }

    /// Whether a map has the cached keys, in the same order. One with a null never does, since a
    /// null is not stored in the table.
    fn fits(&self, level: usize, entries: Entries) -> bool {
        let keys = &self.keys[level];
        let mut pairs = keys.iter().zip(entries.keys());
        !keys.is_empty()
            && keys.len() == entries.len()
            && pairs.all(|((own, _), (key, is_null))| is_same_key(own.as_bytes(), key) && !is_null)
    }

    /// Caches the layout of the table on top, which was built from these entries.
    fn remember(&mut self, stack: &mut Stack, entries: Entries<'t>, level: usize) {
        let place = |(key, value): (&'t str, Part)| {
            let place = stack.bucket_of(stack.top, key)?;
            (!value.is_null()).then_some((key, place))
        };
        if let Some(keys) = entries.map(place).collect() {
            self.keys[level] = keys;
            stack.copy_top_to(self.tables + level as Index);
        }
    }

    fn push_with_cached_layout(
        &mut self,
        stack: &mut Stack,
        entries: Entries<'t>,
        level: usize,
    ) -> Result<Index> {
        stack.descend()?;
        let Some(table) = stack.push_clone(self.tables + level as Index) else {
            return stack.push_map(entries, Slot::MapMetatable, None);
        };
        for (position, value) in entries.values().enumerate() {
            match value {
                Part::Map(_) => self.push(stack, value, level + 1)?,
                _ => value.push(stack)?,
            };
            stack.replace_value(table, self.keys[level][position].1);
        }
        stack.push_slot(Slot::MapMetatable);
        stack.set_metatable(table);
        Ok(table)
    }
}
