//! JSON into Lua, whose maps are mostly rows with the keys of the row before.
//!
//! Such a map starts as a copy of the earlier one, and its values are written into their buckets.
//! So no key is made a string, hashed or placed again, which was half of the work.

use super::write::Data;
use crate::engines::lua::vm::{Index, Slot, Stack};
use crate::error::Result;
use crate::formats::tape::{Entries, Part};
use crate::value::is_same_key;

/// Maps at this many levels of a value have a mould.
const LEVELS: usize = 3;
const MOST_KEYS: usize = 32;
/// A list of fewer items is not worth it.
const FEWEST_ROWS: usize = 4;
/// Rows that keep changing their keys stop being studied.
const MOST_LESSONS: usize = 16;

/// For each level, the keys of a map that has been built, and where they lie in its table.
struct Moulds<'t> {
    keys: [Vec<(&'t str, usize)>; LEVELS],
    /// The tables are on the stack from here on.
    tables: Index,
    lessons: usize,
}

impl Stack<'_> {
    pub(super) fn push_rows<'t>(&mut self, rows: impl Iterator<Item = Part<'t>>) -> Result<Index> {
        if rows.size_hint().0 < FEWEST_ROWS || !self.reserve(LEVELS as Index) {
            return self.push_list(rows, Data::push);
        }
        let mut moulds = Moulds {
            keys: Default::default(),
            tables: self.top + 1,
            lessons: 0,
        };
        for _ in 0..LEVELS {
            self.push_nil();
        }
        self.push_list(rows, |row, stack| moulds.push(stack, row, 0))?;
        self.keep_top_at(moulds.tables);
        Ok(moulds.tables)
    }
}

impl<'t> Moulds<'t> {
    fn push(&mut self, stack: &mut Stack, part: Part<'t>, level: usize) -> Result<Index> {
        let entries = match part {
            Part::Map(entries) if level < LEVELS => entries,
            other => return other.push(stack),
        };
        if self.fits(level, entries.clone()) {
            return self.cast(stack, entries, level);
        }
        let table = stack.push_map(entries.clone(), Slot::MapNote, None)?;
        if self.lessons < MOST_LESSONS && entries.len() <= MOST_KEYS {
            self.lessons += 1;
            self.learn(stack, entries, level);
        }
        Ok(table)
    }

    /// A null has no bucket.
    fn fits(&self, level: usize, entries: Entries) -> bool {
        let keys = &self.keys[level];
        let mut pairs = keys.iter().zip(entries.keys());
        !keys.is_empty()
            && keys.len() == entries.len()
            && pairs.all(|((own, _), (key, is_null))| is_same_key(own.as_bytes(), key) && !is_null)
    }

    /// From the table on top.
    fn learn(&mut self, stack: &mut Stack, entries: Entries<'t>, level: usize) {
        let place = |(key, value): (&'t str, Part)| {
            let place = stack.place_of(stack.top, key)?;
            (!value.is_null()).then_some((key, place))
        };
        if let Some(keys) = entries.map(place).collect() {
            self.keys[level] = keys;
            stack.copy_top_to(self.tables + level as Index);
        }
    }

    fn cast(&mut self, stack: &mut Stack, entries: Entries<'t>, level: usize) -> Result<Index> {
        stack.descend()?;
        let Some(table) = stack.push_twin(self.tables + level as Index) else {
            return stack.push_map(entries, Slot::MapNote, None);
        };
        for (position, value) in entries.values().enumerate() {
            match value {
                Part::Map(_) => self.push(stack, value, level + 1)?,
                _ => value.push(stack)?,
            };
            stack.replace_value(table, self.keys[level][position].1);
        }
        stack.push_slot(Slot::MapNote);
        stack.set_metatable(table);
        Ok(table)
    }
}
