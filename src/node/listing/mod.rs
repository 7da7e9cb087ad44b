//! A section's table, tasks or list, read as data.

pub(super) mod cells;
mod contents;
pub(super) mod inline;
mod selecting;

use std::ops::Range;

use strum::EnumString;

pub(super) use contents::Contents;

use super::blocks::{Blocks, Item, Table};
use super::parameters::read_freely;
use super::section::Named;
use super::{Fence, Node};
use crate::formats::Step;
use crate::node::blocking;
use crate::value::{Map, Value};

#[derive(Debug, Clone, Copy, PartialEq, EnumString)]
#[strum(serialize_all = "lowercase")]
pub(super) enum Kind {
    Rows,
    Tasks,
    Items,
}

/// Means a section's tasks even where `tasks` is a subsection, a label or a key.
pub(super) const OWN_TASKS: &str = "tasks~0";

/// The fields of a list's item: its words, a task's mark, and what follows the words in their
/// paragraph, such as a block id.
pub(super) const WORDS: usize = 0;
pub(super) const MARK: usize = 1;
pub(super) const SUFFIX: usize = 2;

/// Each row or item is a record of fields of text. A row has one for each key.
#[derive(Debug)]
pub(crate) struct Listing<'a> {
    pub(super) node: &'a Node,
    pub(super) kind: Kind,
    pub(super) section: usize,
    pub(super) blocks: &'a Blocks,
    /// The tasks, or the first list's items, as indexes of the blocks' items.
    pub(super) members: &'a [usize],
    pub(super) keys: Vec<String>,
    /// The fence that gives the section its value. A key of that comes first.
    pub value_fence: Option<&'a Fence>,
    /// The comments that its records leave out, in order.
    hidden: &'a [Range<usize>],
}

impl Node {
    /// What the first of these steps names, unless it is a stored key. It may not exist yet.
    pub(super) fn listing(&self, named: Option<Named>, steps: &[Step]) -> Option<Listing<'_>> {
        let [Step::Key(name), ..] = steps else {
            return None;
        };
        if name == OWN_TASKS {
            let section = named.map_or(Some(0), Named::section)?;
            let mut listing = Listing::new(self, section, Kind::Tasks);
            listing.value_fence = None;
            return Some(listing);
        }
        let kind = name.parse().ok()?;
        let section = match named {
            Some(Named::Section(index)) if self.find("config") != Ok(named) => index,
            Some(_) => return None,
            None => 0,
        };
        let listing = Listing::new(self, section, kind);
        let has_key = |fence: &Fence| {
            !fence.runnable
                && !self
                    .data(fence)
                    .is_ok_and(|it| it.value.get(name).is_none())
        };
        (!listing.value_fence.is_some_and(has_key)).then_some(listing)
    }
}

impl<'a> Listing<'a> {
    pub(super) fn new(node: &'a Node, section: usize, kind: Kind) -> Self {
        let Contents { blocks, tasks, .. } = node.contents(section);
        let (members, keys) = match kind {
            Kind::Rows => {
                let keys = (blocks.tables.first()).map(|table| cells::keys(&node.text, table));
                (&[][..], keys.unwrap_or_default())
            }
            Kind::Tasks => (&tasks[..], vec!["text".to_owned(), "done".to_owned()]),
            Kind::Items => {
                let members = blocks.lists.first().map(|list| &list.items[..]);
                (members.unwrap_or_default(), vec![String::new()])
            }
        };
        Self {
            node,
            kind,
            section,
            blocks,
            members,
            keys,
            value_fence: node.value_fence(section).filter(|_| section > 0),
            hidden: &[],
        }
    }

    /// As a public page may show it: with no comment in a heading, a cell or an item.
    pub fn without_comments(mut self) -> Self {
        self.hidden = self.node.comments();
        let head = self
            .table()
            .map(|it| cells::split(&self.node.text, &it.head));
        for (index, cell) in head.into_iter().flatten().enumerate() {
            if self.hidden_in(&cell).next().is_some() {
                self.keys[index] = self.read(&cell, true);
            }
        }
        self
    }

    fn hidden_in(&self, span: &Range<usize>) -> impl Iterator<Item = &Range<usize>> {
        let first = self.hidden.partition_point(|it| it.end <= span.start);
        let end = span.end;
        self.hidden[first..]
            .iter()
            .take_while(move |it| it.start < end)
    }

    fn read(&self, field: &Range<usize>, is_raw: bool) -> String {
        let read = |span: Range<usize>| self.node.read_inline(span, self.kind, is_raw);
        if self.hidden_in(field).next().is_none() {
            return read(field.clone());
        }
        let (mut text, mut start) = (String::new(), field.start);
        for comment in self.hidden_in(field) {
            text += &read(start..comment.start.max(start));
            start = comment.end.clamp(start, field.end);
        }
        text += &read(start..field.end);
        text.trim_matches(inline::PADDING).to_owned()
    }

    pub(super) fn exists(&self) -> bool {
        self.table().is_some() || !self.members.is_empty()
    }

    pub(super) fn table(&self) -> Option<&Table> {
        (self.blocks.tables.first()).filter(|_| self.kind == Kind::Rows)
    }

    pub(super) fn item(&self, index: usize) -> &Item {
        &self.blocks.items[self.members[index]]
    }

    pub(super) fn len(&self) -> usize {
        self.table().map_or(self.members.len(), |it| it.rows.len())
    }

    pub fn line(&self) -> usize {
        let first_item = || self.item(0).marker.start;
        (self.node).line_at(self.table().map_or_else(first_item, |it| it.head.start))
    }

    /// Where a record's fields are written. Those that a short row lacks are empty.
    pub(super) fn fields(&self, index: usize) -> Vec<Range<usize>> {
        let text = self.node.text();
        let Some(table) = self.table() else {
            let item = self.item(index);
            let (start, end) = (item.text.start, self.node.end_of_words(&item.text));
            let suffix = end..item.text.end;
            return match item.mark(text).filter(|_| self.kind == Kind::Tasks) {
                Some(mark) => vec![inline::trimmed(text, mark.end + 1..end), mark, suffix],
                None => vec![start..end, start..start, suffix],
            };
        };
        let row = &table.rows[index];
        let cells = cells::split(text, row).into_iter();
        let mut fields: Vec<_> = cells.map(|cell| inline::trimmed(text, cell)).collect();
        fields.resize(self.keys.len(), row.end..row.end);
        fields
    }

    /// Unless raw, its strings are as a data fence stores them, yet to be substituted into.
    pub fn value(&self, is_raw: bool) -> Value {
        self.in_place(|| (0..self.len()).map(|at| self.record(at, is_raw)).collect())
    }

    /// Does work that reads every record.
    fn in_place<T>(&self, work: impl FnOnce() -> T) -> T {
        let section = &self.node.sections[self.section];
        blocking::in_place(section.text_end - section.heading.end, work)
    }

    pub(super) fn record(&self, index: usize, is_raw: bool) -> Value {
        let fields = self.fields(index);
        let read = |span: &Range<usize>| self.read(span, is_raw);
        match self.kind {
            Kind::Items => read(&fields[WORDS]).into(),
            Kind::Tasks => {
                let mark = &self.node.text[fields[MARK].clone()];
                let mut task = map! {"text" => read(&fields[WORDS]), "done" => is_done(mark)};
                task.extend((!matches!(mark, " " | "x" | "X")).then_some(("mark", mark)));
                task.into()
            }
            Kind::Rows => {
                let mut row = Map::with_capacity(fields.len());
                for (key, span) in self.keys.iter().zip(&fields) {
                    let value = read_freely(&read(span));
                    // Without their comments, two headings may be the same.
                    if self.hidden.is_empty() || !row.contains_key(key) {
                        row.push_new(key, value);
                    }
                }
                row.into()
            }
        }
    }
}

/// `-` is a cancelled task. Other marks, such as `/` or `!`, say something about an open one.
pub(crate) fn is_done(mark: &str) -> bool {
    matches!(mark, "x" | "X" | "-")
}

impl Item {
    /// The character between a task's brackets.
    pub(super) fn mark(&self, text: &str) -> Option<Range<usize>> {
        let inside = text[self.text.clone()].strip_prefix('[')?;
        let mark = inside.chars().next().filter(|mark| *mark != '\n')?;
        let after = inside[mark.len_utf8()..].strip_prefix(']')?;
        let start = self.text.start + 1;
        (after.is_empty() || after.starts_with([' ', '\t', '\n']))
            .then(|| start..start + mark.len_utf8())
    }
}
