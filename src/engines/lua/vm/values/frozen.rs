//! A VM in which nothing changes, so that its values can be read where they lie.

use crate::engines::lua::vm::stack::layout::{TValue, Item, Table};
use crate::engines::lua::vm::{Index, Shape, Slot, Stack};

/// One value of a stack that is borrowed whole. Nothing runs meanwhile and no object is made, so
/// the collector takes no step, and all that the value reaches stays where it is.
#[derive(Clone, Copy)]
pub(super) struct Frozen<'v> {
    pub root: Item<'v>,
    notes_aside: Option<&'v Table>,
}

impl<'v> Frozen<'v> {
    pub fn new(stack: &'v mut Stack<'_>, at: Index) -> Self {
        let aside = stack.push_slot(Slot::NotesAside);
        let notes_aside = stack.cell(aside).and_then(TValue::table);
        stack.pop();
        // SAFETY: the registry keeps that table alive, and the stack stays borrowed.
        let notes_aside = notes_aside.map(|table| unsafe { &*table });
        let root = stack.item(at);
        Self { root, notes_aside }
    }

    /// A table's shape, and the table of its hidden entries.
    #[inline(always)]
    pub fn note(&self, table: &'v Table) -> Option<(Shape, Option<&'v Table>)> {
        let metatable = table.metatable()?;
        read_note(metatable).or_else(|| match self.notes_aside?.value_for(table)? {
            Item::Table(note) => read_note(note),
            _ => None,
        })
    }
}

fn read_note(note: &Table) -> Option<(Shape, Option<&Table>)> {
    let Item::Token(token) = item_of(note, 1)? else {
        return None;
    };
    let hidden = match item_of(note, 2) {
        Some(Item::Table(hidden)) => Some(hidden),
        _ => None,
    };
    Some((Shape::of_token(token)?, hidden))
}

/// Only a small table is searched beyond its array, as every note is one.
fn item_of(table: &Table, position: usize) -> Option<Item<'_>> {
    const MAX_BUCKETS_SEARCHED: usize = 32;
    if let Some(cell) = table.array().get(position - 1) {
        return Some(cell.item());
    }
    let mut entries = table
        .buckets()
        .iter()
        .take(MAX_BUCKETS_SEARCHED)
        .filter_map(|bucket| bucket.entry());
    let (_, cell) =
        entries.find(|(key, _)| matches!(key, Item::Integer(key) if *key == position as i64))?;
    Some(cell.item())
}
