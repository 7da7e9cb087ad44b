//! A table whose keys are all positive integers, read in their order.

use crate::engines::lua::vm::stack::layout::{Item, TValue, Table};

pub(super) struct Items<'v> {
    array: &'v [TValue],
    /// Those that Lua keeps by their hashes, sorted by position.
    others: Vec<(usize, &'v TValue)>,
    /// The greatest key.
    pub length: usize,
}

impl<'v> Items<'v> {
    /// `None` if the table has any other key, as most maps show by their first.
    #[inline(always)]
    pub fn of(table: &'v Table) -> Option<Self> {
        let mut others = Vec::new();
        for bucket in table.buckets() {
            match bucket.entry() {
                Some((Item::Integer(key @ 1..), value)) => {
                    others.push((usize::try_from(key - 1).ok()?, value));
                }
                Some(_) => return None,
                None => {}
            }
        }
        Some(Self::new(table.array(), others))
    }

    fn new(array: &'v [TValue], mut others: Vec<(usize, &'v TValue)>) -> Self {
        others.sort_unstable_by_key(|(position, _)| *position);
        let last = match others.last() {
            Some((position, _)) => Some(*position),
            None => array.iter().rposition(|cell| !cell.is_empty()),
        };
        let length = last.map_or(0, |last| last.saturating_add(1));
        Self {
            array,
            others,
            length,
        }
    }

    pub fn is_half_full(&self) -> bool {
        let in_array = self.array.iter().filter(|cell| !cell.is_empty()).count();
        self.length <= 2 * (in_array + self.others.len())
    }

    /// The item at a position from 0. A gap is null.
    #[inline(always)]
    pub fn at(&self, position: usize) -> Item<'v> {
        match self.array.get(position) {
            Some(cell) => cell.item(),
            None => self.other_at(position),
        }
    }

    fn other_at(&self, position: usize) -> Item<'v> {
        let found = self.others.binary_search_by_key(&position, |(own, _)| *own);
        found.map_or(Item::Null, |at| self.others[at].1.item())
    }
}
