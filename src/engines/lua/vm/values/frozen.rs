//! A VM in which nothing changes, so that its values can be read where they lie.

use crate::engines::lua::vm::stack::layout::{Item, TValue, Table};
use crate::engines::lua::vm::{Index, Shape, Slot, Stack};

/// One value of a stack that is borrowed whole. Nothing runs meanwhile and no object is made, so
/// the collector takes no step, and all that the value reaches stays where it is.
#[derive(Clone, Copy)]
pub(super) struct Frozen<'v> {
    pub root: Item<'v>,
    displaced_metatables: Option<&'v Table>,
}

impl<'v> Frozen<'v> {
    pub fn new(stack: &'v mut Stack<'_>, at: Index) -> Self {
        let aside = stack.push_slot(Slot::DisplacedMetatables);
        let displaced_metatables = stack.cell(aside).and_then(TValue::table);
        stack.pop();
        // SAFETY: the registry keeps that table alive, and the stack stays borrowed.
        let displaced_metatables = displaced_metatables.map(|table| unsafe { &*table });
        let root = stack.item(at);
        Self {
            root,
            displaced_metatables,
        }
    }

    /// A table's shape, and the table of its hidden entries.
    #[inline(always)]
    pub fn shape(&self, table: &'v Table) -> Option<(Shape, Option<&'v Table>)> {
        let metatable = table.metatable()?;
        read_metatable(metatable).or_else(|| match self.displaced_metatables?.value_for(table)? {
            Item::Table(metatable) => read_metatable(metatable),
            _ => None,
        })
    }
}

pub(super) fn read_metatable(metatable: &Table) -> Option<(Shape, Option<&Table>)> {
    let Item::Token(token) = item_of(metatable, 1)? else {
        return None;
    };
    let hidden = match item_of(metatable, 2) {
        Some(Item::Table(hidden)) => Some(hidden),
        _ => None,
    };
    Some((Shape::of_token(token)?, hidden))
}

/// Only the first few buckets are searched, since the metatables that hold a shape are small.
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
