//! Builds a list of maps in Lua. Such maps are mostly rows with the same keys.
//!
//! A map with the same keys as an earlier one starts as a copy of that table, and its values are
//! written straight into the buckets. Interning, hashing and placing the keys was half of the work.

use super::write::Data;
use crate::engines::lua::vm::{Index, Slot, Stack};
use crate::error::Result;
use crate::formats::tape::{Entries, Part};
use crate::value::{Map, Value, is_same_key};

/// Layouts are cached for a row and for the maps nested in it, to this depth.
const LEVELS: usize = 3;
const MAX_KEYS: usize = 32;
/// In a shorter list, caching a layout costs more than it saves.
const MIN_ROWS: usize = 4;
/// After this many different key layouts in one list, stop caching layouts: building them costs
/// more than it saves.
const MAX_CACHED_LAYOUTS: usize = 16;

/// A map that can be a row. Its keys last for `'k`.
pub(super) trait Row<'k>: Clone {
    type Cell: Data;

    /// The cell as a row of this kind, if it is a map, and else the cell.
    fn of(cell: Self::Cell) -> Result<Self, Self::Cell> {
        Err(cell)
    }

    fn entries(self) -> impl Iterator<Item = (&'k str, Self::Cell)>;

    /// Each key, with whether its value is null.
    fn keys(&self) -> impl Iterator<Item = (&'k [u8], bool)> {
        let entries = self.clone().entries();
        entries.map(|(key, cell)| (key.as_bytes(), cell.is_null()))
    }

    fn cells(self) -> impl Iterator<Item = Self::Cell> {
        self.entries().map(|(_, cell)| cell)
    }
}

impl<'t> Row<'t> for Entries<'t> {
    type Cell = Part<'t>;

    #[inline(always)]
    fn of(cell: Part<'t>) -> Result<Self, Part<'t>> {
        match cell {
            Part::Map(entries) => Ok(entries),
            other => Err(other),
        }
    }

    fn entries(self) -> impl Iterator<Item = (&'t str, Part<'t>)> {
        self
    }

    fn keys(&self) -> impl Iterator<Item = (&'t [u8], bool)> {
        Entries::keys(self)
    }

    fn cells(self) -> impl Iterator<Item = Part<'t>> {
        self.values()
    }
}

impl<'v> Row<'v> for &'v Map {
    type Cell = &'v Value;

    fn of(cell: &'v Value) -> Result<Self, &'v Value> {
        cell.as_map().ok_or(cell)
    }

    fn entries(self) -> impl Iterator<Item = (&'v str, &'v Value)> {
        self.iter()
    }
}

#[derive(Clone)]
struct TextRow<I>(I);

impl<'k, 'c, I: Iterator<Item = (&'k str, &'c str)> + Clone> Row<'k> for TextRow<I> {
    type Cell = &'c str;

    fn entries(self) -> impl Iterator<Item = (&'k str, Self::Cell)> {
        self.0
    }
}

/// For each level of nesting, a map that has been built: its keys, each with its bucket.
pub(crate) struct LayoutCache<'k> {
    keys: [Vec<(&'k str, usize)>; LEVELS],
    /// Those maps' tables are on the stack, one for each level, from this index on.
    tables: Index,
    cached: usize,
}

impl Stack<'_> {
    pub(super) fn push_rows<'k, R: Row<'k>>(
        &mut self,
        rows: impl Iterator<Item = R::Cell>,
    ) -> Result<Index> {
        if rows.size_hint().0 < MIN_ROWS {
            return self.push_list(rows, Data::push);
        }
        self.with_layouts(|stack, layouts| {
            stack.push_list(rows, |row, stack| layouts.push_cell::<R>(stack, row, 0))
        })
    }

    /// Pushes the one value that `build` pushes, whose rows it makes with [`LayoutCache::push`].
    pub fn with_layouts<'k>(
        &mut self,
        build: impl FnOnce(&mut Self, &mut LayoutCache<'k>) -> Result<Index>,
    ) -> Result<Index> {
        self.descend()?;
        let mut layouts = LayoutCache {
            keys: Default::default(),
            tables: self.top + 1,
            cached: 0,
        };
        for _ in 0..LEVELS {
            self.push_nil();
        }
        build(self, &mut layouts)?;
        self.keep_top_at(layouts.tables);
        Ok(layouts.tables)
    }
}

impl<'k> LayoutCache<'k> {
    /// Pushes a map of strings.
    pub fn push<'c>(
        &mut self,
        stack: &mut Stack,
        entries: impl Iterator<Item = (&'k str, &'c str)> + Clone,
    ) -> Result<Index> {
        self.push_row(stack, TextRow(entries), 0)
    }

    #[inline(always)]
    fn push_cell<R: Row<'k>>(
        &mut self,
        stack: &mut Stack,
        cell: R::Cell,
        level: usize,
    ) -> Result<Index> {
        match R::of(cell) {
            Ok(row) => self.push_row(stack, row, level),
            Err(other) => other.push(stack),
        }
    }

    fn push_row<R: Row<'k>>(&mut self, stack: &mut Stack, row: R, level: usize) -> Result<Index> {
        stack.descend()?;
        if self.fits(level, &row) {
            let table = stack.push_shallow_copy(self.tables + level as Index);
            for (position, cell) in row.cells().enumerate() {
                self.push_cell::<R>(stack, cell, level + 1)?;
                stack.replace_value(table, self.keys[level][position].1);
            }
            stack.push_slot(Slot::MapMetatable);
            stack.set_metatable(table);
            return Ok(table);
        }
        let table = stack.push_map(row.clone().entries(), Slot::MapMetatable, None)?;
        if level < LEVELS && self.cached < MAX_CACHED_LAYOUTS && row.keys().nth(MAX_KEYS).is_none()
        {
            self.cached += 1;
            self.remember(stack, row, level);
        }
        Ok(table)
    }

    /// Whether a map has the cached keys, in the same order. One with a null never does, since a
    /// null is not stored in the table.
    fn fits(&self, level: usize, row: &impl Row<'k>) -> bool {
        let Some(cached) = self.keys.get(level).filter(|keys| !keys.is_empty()) else {
            return false;
        };
        let mut keys = row.keys();
        cached.iter().all(|(own, _)| {
            (keys.next()).is_some_and(|(key, is_null)| is_same_key(own.as_bytes(), key) && !is_null)
        }) && keys.next().is_none()
    }

    /// Caches the layout of the table on top, which was built from this row.
    fn remember(&mut self, stack: &mut Stack, row: impl Row<'k>, level: usize) {
        let places = row.entries().map(|(key, cell)| {
            let place = stack.bucket_of(stack.top, key)?;
            (!cell.is_null()).then_some((key, place))
        });
        if let Some(keys) = places.collect() {
            self.keys[level] = keys;
            stack.copy_top_to(self.tables + level as Index);
        }
    }
}
