//! The items of lists, read and copied where they lie. It is several times as fast as the stack.

use super::layout::{TValue, Table};
use crate::engines::lua::vm::{Index, Scalar, Stack, Stopped};

/// A table's items. The stack is borrowed whole meanwhile, so nothing changes or is collected.
#[derive(Clone, Copy)]
pub(crate) struct Items<'v>(&'v Table);

impl<'v> Items<'v> {
    #[inline(always)]
    pub fn get(self, position: i64) -> Scalar<'v> {
        self.0.item(position).map_or(Scalar::Nil, Scalar::of)
    }

    /// The first `count` items, if Lua keeps them side by side, as it does those of nearly every list.
    #[inline(always)]
    pub fn in_array(self, count: usize) -> Option<impl Iterator<Item = Scalar<'v>>> {
        Some(self.0.array().get(..count)?.iter().map(Scalar::of))
    }

    /// The items of an item, if it is a table.
    #[inline(always)]
    pub fn inner(self, position: i64) -> Option<Self> {
        // SAFETY: the outer table keeps the inner one alive.
        Some(Self(unsafe { &*self.0.item(position)?.table()? }))
    }

    /// Whether there is no item at this position, nor beyond a gap as in `{1, nil, 3}`.
    #[inline(always)]
    pub fn ends_before(self, position: i64) -> bool {
        let mut later = self.0.array().iter().skip(position as usize);
        matches!(self.get(position), Scalar::Nil) && later.all(TValue::is_empty)
    }
}

impl Stack<'_> {
    #[inline(always)]
    pub fn items(&mut self, table: Index) -> Items<'_> {
        Items(self.contents(table))
    }

    #[inline(always)]
    pub fn two_items(&mut self, one: Index, other: Index) -> (Items<'_>, Items<'_>) {
        (Items(self.contents(one)), Items(self.contents(other)))
    }

    /// Pushes a new list of a table's items at these positions.
    #[inline]
    pub fn push_picked(
        &mut self,
        table: Index,
        positions: impl Iterator<Item = i64>,
    ) -> Result<Index, Stopped> {
        let picked = self.push_list_for(positions.size_hint().0)?;
        self.copy_items(table, positions, picked, 1);
        Ok(picked)
    }

    /// Sets a table's first items.
    #[inline]
    pub fn set_integers(&mut self, table: Index, numbers: impl Iterator<Item = i64>) {
        self.set_cells(table, numbers.map(TValue::of_integer));
    }

    #[inline]
    pub fn set_floats(&mut self, table: Index, numbers: impl Iterator<Item = f64>) {
        self.set_cells(table, numbers.map(TValue::of_float));
    }

    #[inline(always)]
    fn set_cells(&mut self, table: Index, numbers: impl Iterator<Item = TValue>) {
        let target = self.table(table);
        for (position, number) in (1..).zip(numbers) {
            // SAFETY: the stack keeps the table alive.
            if !unsafe { (*target).replace_item(position, &number) } {
                self.push_cell(&number);
                self.set_item(table, position);
            }
        }
    }

    /// Copies the items at these positions into another table, from a position on.
    #[inline]
    pub fn copy_items(
        &mut self,
        from: Index,
        positions: impl Iterator<Item = i64>,
        to: Index,
        first: i64,
    ) {
        let (source, target) = (self.table(from), self.table(to));
        for (place, position) in (first..).zip(positions) {
            // SAFETY: the stack keeps both tables alive, and the value is copied out before the write.
            let is_done = unsafe {
                let value = (*source).cell(position).map(TValue::copy);
                value.is_some_and(|value| (*target).replace_item(place, &value))
            };
            if !is_done {
                self.push_item(from, position);
                self.set_item(to, place);
                if self.watch.checkpoint().is_err() {
                    return;
                }
            }
        }
    }

    /// Copies one field of each item of a list to the same position in another, as long as the item is
    /// a table that has the field. Gives the position at which it stopped.
    pub fn copy_fields(&mut self, from: Index, first: i64, key: Index, to: Index) -> i64 {
        let (source, target) = (self.table(from), self.table(to));
        let Some(key) = self.cell(key) else {
            return first;
        };
        // SAFETY: as in `copy_items`, and a list keeps its items alive.
        let copy = |position| unsafe {
            let value = (*(*source).item(position)?.table()?).field(key)?;
            (!value.is_empty() && (*target).replace_item(position, &value)).then_some(())
        };
        let mut position = first;
        while self.watch.checkpoint().is_ok() && copy(position).is_some() {
            position += 1;
        }
        position
    }
}
