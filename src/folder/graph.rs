//! The index as the tables `notes`, `tasks`, `links` and `tags`, whose cells are read from it in place.

use std::sync::Arc;
use std::time::Instant;

use super::disk::{self, Stamp};
use super::entry::Entry;
use super::index::{Snapshot, check_deadline};
use super::parallel::map_chunks;
use super::summary::{Edge, Task, Tasks};
use super::{Folder, Store, Summary};
use crate::error::Result;
use crate::node::{Node, Style, split_address};
use crate::rights::{Right, Rights};
use crate::system::blocking::off_thread_until;
use crate::system::sqlite_tables::{Cell, RowId, Table, Tables};

const NOTES: usize = 0;
const TASKS: usize = 1;
const LINKS: usize = 2;

const TABLES: [Table; 4] = [
    Table {
        name: "notes",
        declaration:
            c"CREATE TABLE x (slug TEXT, title TEXT, meta TEXT, modified TEXT, size INTEGER)",
        indexed: 1,
        rows_per_group: 1,
    },
    Table {
        name: "tasks",
        declaration: c"CREATE TABLE x (slug TEXT, address TEXT, section TEXT, line INTEGER,
            text TEXT, done INTEGER, mark TEXT, due TEXT)",
        indexed: 1,
        rows_per_group: 5,
    },
    Table {
        name: "links",
        declaration:
            c"CREATE TABLE x (slug TEXT, target TEXT, kind TEXT, line INTEGER, broken INTEGER)",
        indexed: 1,
        rows_per_group: 5,
    },
    Table {
        name: "tags",
        declaration: c"CREATE TABLE x (slug TEXT, tag TEXT)",
        indexed: 1,
        rows_per_group: 2,
    },
];

/// The nodes that one caller may peek at, at one moment.
pub(crate) struct GraphTables {
    /// Sorted by slug, each with its tasks.
    notes: Vec<Arc<Summary>>,
    snapshot: Arc<Snapshot>,
    folder: Option<Arc<Folder>>,
    rights: Rights,
}

impl Store {
    /// The graph for SQL. The files that the index lacks are read on another thread.
    pub async fn tables(
        self: &Arc<Self>,
        rights: &Rights,
        deadline: Instant,
    ) -> Result<Arc<dyn Tables>> {
        let (store, rights) = (self.clone(), rights.clone());
        let graph = off_thread_until(deadline, move || store.graph(&rights, deadline)).await?;
        Ok(Arc::new(graph))
    }

    /// It blocks. What was read before a deadline passed is kept, so the next query gets further.
    pub fn graph(&self, rights: &Rights, deadline: Instant) -> Result<GraphTables> {
        let (mut notes, snapshot, folder) = match self {
            Self::Folder(folder) => {
                let snapshot = folder.snapshot();
                let notes = folder.summaries_with_tasks(&snapshot, deadline)?;
                (notes, snapshot, Some(folder.clone()))
            }
            Self::Bundle(bundle) => {
                let summary = |node: &Node| with_tasks(Summary::of(node), node);
                let notes = bundle.nodes.values().map(|node| summary(node)).collect();
                (notes, Snapshot::of_slugs(bundle.nodes.keys()).into(), None)
            }
        };
        if !rights.may_all(Right::Peek) {
            notes.retain(|note| rights.may(Right::Peek, &note.slug));
        }
        Ok(GraphTables {
            notes,
            snapshot,
            folder,
            rights: rights.clone(),
        })
    }
}

fn with_tasks(summary: Arc<Summary>, node: &Node) -> Arc<Summary> {
    summary.tasks.get_or_init(|| Tasks::of(node));
    summary
}

impl Folder {
    fn summaries_with_tasks(
        &self,
        snapshot: &Snapshot,
        deadline: Instant,
    ) -> Result<Vec<Arc<Summary>>> {
        let is_complete = |entry: &Entry| {
            let lacks_nothing = |it: &Arc<Summary>| it.tasks.get().is_some();
            (entry.summary.get()).is_some_and(|it| it.as_ref().is_none_or(lacks_nothing))
        };
        let unread = Vec::from_iter(snapshot.entries.iter().filter(|it| !is_complete(it)));
        let read = |entries: &[&Arc<Entry>]| -> Result<()> {
            for entry in entries {
                check_deadline(Some(deadline))?;
                let bytes = self.bytes(entry);
                if let Ok(node) = bytes.and_then(|bytes| self.parse(&entry.slug, &bytes))
                    && let Some(summary) = entry.summary.get_or_init(|| Some(Summary::of(&node)))
                {
                    with_tasks(summary.clone(), &node);
                }
            }
            Ok(())
        };
        map_chunks(&unread, read)
            .into_iter()
            .collect::<Result<()>>()?;
        let summaries = (snapshot.entries.iter()).filter_map(|it| it.summary.get()?.clone());
        Ok(summaries.collect())
    }
}

impl GraphTables {
    /// The task with this `address`, and its slug.
    pub fn task<'a>(&self, address: &'a str) -> Option<(&'a str, Task<'_>)> {
        let (slug, path) = split_address(address, |slug| self.group_named(slug).is_some());
        let tasks = self.notes[self.group_named(slug)?].tasks.get()?;
        Some((slug, tasks.at_path(path)?))
    }

    fn stamp(&self, slug: &str) -> Option<Stamp> {
        let fresh = || disk::locate(self.folder.as_ref()?.root(), slug).1;
        self.snapshot.entry(slug)?.stamp.or_else(fresh)
    }

    fn note_cell<'a>(&self, note: &'a Summary, column: usize) -> Cell<'a> {
        match column {
            1 => note.title.as_deref().into(),
            2 => note.meta.as_deref().into(),
            3 => {
                let time = self.stamp(&note.slug).and_then(Stamp::modified);
                time.map(|it| it.strftime("%F %T").to_string()).into()
            }
            _ => (self.stamp(&note.slug)).map_or(Cell::Null, |it| Cell::Int(it.size() as i64)),
        }
    }

    fn link_cell<'a>(&'a self, from: &str, edge: &'a Edge, column: usize) -> Cell<'a> {
        match column {
            1 => match self.destination(from, edge) {
                Some(slug) => slug.into(),
                None => edge.style.slug_as_written(from, &edge.target).into(),
            },
            2 => edge.kind().into(),
            3 => Cell::Int(edge.line.into()),
            _ => Cell::Int(self.destination(from, edge).is_none().into()),
        }
    }

    /// The node that an edge leads to, or the file that it embeds, among those that the caller may
    /// peek at. A hidden one must not win a name, or the row would show that it exists.
    fn destination(&self, from: &str, edge: &Edge) -> Option<&str> {
        let Edge { style, target, .. } = edge;
        let is_visible = |slug: &str| self.rights.may(Right::Peek, slug);
        let file = || match style {
            Style::Wiki => {
                (self.snapshot.attachment_targets()).resolve_among(from, target, &is_visible)
            }
            _ => None,
        };
        let nodes = self.snapshot.node_targets();
        (nodes.follow_among(from, *style, target, &is_visible)).or_else(file)
    }
}

fn task_cell<'a>(slug: &str, task: &Task<'a>, column: usize) -> Cell<'a> {
    match column {
        1 => {
            let mut digits = itoa::Buffer::new();
            let parts = [slug, ":", task.list, "[", digits.format(task.number), "]"];
            parts.concat().into()
        }
        2 => task.list.rsplit_once('.').map(|(path, _)| path).into(),
        3 => Cell::Int(task.line.into()),
        4 => task.text.into(),
        5 => Cell::Int(task.is_done().into()),
        6 => task.mark.to_string().into(),
        _ => task.due.map(|date| date.to_string()).into(),
    }
}

impl Tables for GraphTables {
    fn tables(&self) -> &'static [Table] {
        &TABLES
    }

    fn groups(&self) -> usize {
        self.notes.len()
    }

    fn group_named(&self, slug: &str) -> Option<usize> {
        let found = (self.notes).binary_search_by(|note| note.slug.as_str().cmp(slug));
        found.ok()
    }

    fn rows_in(&self, table: usize, group: usize) -> usize {
        let note = &self.notes[group];
        match table {
            NOTES => 1,
            TASKS => note.tasks.get().map_or(0, Tasks::len),
            LINKS => note.links().len(),
            _ => note.tags.len(),
        }
    }

    fn cell(&self, table: usize, RowId { group, row }: RowId, column: usize) -> Cell<'_> {
        let note = &*self.notes[group];
        match table {
            _ if column == 0 => note.slug.as_str().into(),
            NOTES => self.note_cell(note, column),
            TASKS => {
                let task = note.tasks.get().and_then(|tasks| tasks.get(row));
                task.map_or(Cell::Null, |task| task_cell(&note.slug, &task, column))
            }
            LINKS => self.link_cell(&note.slug, &note.edges[row], column),
            _ => note.tags[row].as_str().into(),
        }
    }
}
