//! Markdown rows and items that are added beside a table or a list become part of it.

use std::ops::Range;

use super::Operation;
use super::prose::placed;
use crate::formats::lines::line_start;
use crate::formats::splice::Splice;
use crate::node::Node;
use crate::node::blocks::{Blocks, List};

/// A splice, and the span that the new text then has.
type Placement = (Splice, Range<usize>);

impl Node {
    /// Where new text goes, if it continues the block at that end of the old.
    pub(super) fn joining(
        &self,
        old: &Range<usize>,
        operation: Operation,
        new: &str,
    ) -> Option<Placement> {
        let is_append = match operation {
            Operation::Append => true,
            Operation::Prepend => false,
            _ => return None,
        };
        let added = Blocks::of(new, 0..new.len());
        let is_row = new.lines().next()?.contains('|') && added.tables.is_empty();
        match added.lists.is_empty() {
            false => self.joining_list(old, is_append, new, &added),
            true if is_row => self.joining_table(old, is_append, new),
            true => None,
        }
    }

    fn joining_table(&self, old: &Range<usize>, is_append: bool, new: &str) -> Option<Placement> {
        let blocks = self.blocks(old.clone());
        let table = blocks.tables.iter().find(|table| match is_append {
            true => {
                table.end() == old.end
                    || table.block_id.as_ref().is_some_and(|id| id.end == old.end)
            }
            false => line_start(&self.text, table.head.start) == old.start,
        })?;
        // Beside a table with outer pipes, a line without them is a sentence that has one.
        let is_piped = self.text[table.head.clone()].starts_with('|');
        let is_row =
            |line: &str| line.contains('|') && (!is_piped || line.trim_start().starts_with('|'));
        let fits = match is_append {
            true => new.lines().take_while(|line| !line.is_empty()).all(is_row),
            false => new.lines().all(is_row),
        };
        let at = if is_append {
            table.end()
        } else {
            table.rule.end
        };
        (fits && !table.is_nested).then(|| placed(at..at, "\n", new, ""))
    }

    fn joining_list(
        &self,
        old: &Range<usize>,
        is_append: bool,
        new: &str,
        added: &Blocks,
    ) -> Option<Placement> {
        let blocks = self.blocks(old.clone());
        let list = list_at_end(&blocks, &self.text, old, is_append)?;
        let new_list = list_at_end(added, new, &(0..new.len()), !is_append)?;
        // Another bullet, or `)` for `.`, would start another list.
        let marker = &blocks.first_item(list).marker;
        let mut text = new.to_owned();
        for item in new_list.items.iter().map(|index| &added.items[*index]) {
            if (item.marker.len() > 1) != (marker.len() > 1) {
                return None;
            }
            let sign = &self.text[marker.end - 1..marker.end];
            text.replace_range(item.marker.end - 1..item.marker.end, sign);
        }
        let spacing = blocks.spacing(&self.text, list);
        Some(match is_append {
            true => placed(old.end..old.end, spacing, &text, self.tail_after(old, new)),
            false => placed(old.start..old.start, "", &text, spacing),
        })
    }
}

/// The outermost list with which a span ends, or else starts.
fn list_at_end<'b>(
    blocks: &'b Blocks,
    text: &str,
    span: &Range<usize>,
    is_last: bool,
) -> Option<&'b List> {
    let mut lists = blocks.lists.iter().filter(|list| !list.is_nested);
    lists.find(|list| match is_last {
        true => blocks.last_item(list).end == span.end,
        false => line_start(text, blocks.first_item(list).marker.start) == span.start,
    })
}
