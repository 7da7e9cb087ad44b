//! The tables and lists of a section, parsed once for each version of its node.

use std::sync::Arc;

use parking_lot::Mutex;

use super::selecting::{Reading, RecordIndex};
use crate::node::blocks::Blocks;
use crate::node::{Node, blocking};

/// What a section holds before its first subsection.
#[derive(Debug)]
pub(in crate::node) struct Contents {
    pub blocks: Blocks,
    /// The items that have a checkbox, as indexes of all items.
    pub(super) tasks: Vec<usize>,
    /// Each is built when a selector first needs it.
    pub(super) indexes: Mutex<Vec<(Reading, Arc<RecordIndex>)>>,
}

impl Contents {
    /// About how many bytes of memory it holds.
    pub fn footprint(&self) -> usize {
        let rows = self
            .blocks
            .tables
            .iter()
            .map(|it| size_of_val(&it.rows[..]));
        let indexes = self.indexes.lock();
        size_of_val(&self.blocks.items[..])
            + size_of_val(&self.tasks[..])
            + rows.sum::<usize>()
            + indexes.iter().map(|(_, it)| it.footprint()).sum::<usize>()
    }
}

impl Node {
    pub(in crate::node) fn contents(&self, section: usize) -> &Contents {
        let section = &self.sections[section];
        let own = section.heading.end..section.text_end;
        let parse = || {
            let blocks = Blocks::masked(&self.text, own.clone(), &self.masks);
            let is_task = |index: &usize| blocks.items[*index].mark(&self.text).is_some();
            Arc::new(Contents {
                tasks: (0..blocks.items.len()).filter(is_task).collect(),
                blocks,
                indexes: Mutex::default(),
            })
        };
        match section.contents.get() {
            Some(known) => known,
            None => blocking::in_place(own.len(), || section.contents.get_or_init(parse)).as_ref(),
        }
    }
}
