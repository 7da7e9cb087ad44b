//! What the index keeps of a node that can be read. There is one for every file, so it is compact.

use std::ops::Range;
use std::sync::{Arc, LazyLock, OnceLock};

use compact_str::CompactString;
use jiff::civil::Date;

use super::fold;
use crate::error::Result;
use crate::formats::json;
use crate::node::{
    LinkTargets, Metadata, Node, Reference, Style, attachment_type, is_conflict_copy, lower_case,
    name_key, stem_of,
};
use crate::value::{Map, Value};

/// What others want to know of a node that can be read.
pub(crate) struct Summary {
    pub slug: String,
    /// Empty for a note whose keys only describe it, since even one key takes two kilobytes in this
    /// form. [`Self::written`] has the keys of every node.
    pub metadata: Result<Arc<Metadata>>,
    /// All of the metadata as JSON, unless it is broken.
    pub meta: Option<Box<str>>,
    pub title: Option<CompactString>,
    /// In lower case, each once.
    pub tags: Box<[CompactString]>,
    /// Those with a kind come first, by line.
    pub edges: Box<[Edge]>,
    pub is_graphnode: bool,
    /// Whether its metadata may give it a schedule, a subscription or a route.
    pub may_be_triggered: bool,
    pub is_blank: bool,
    pub has_fences: bool,
    /// Filled in for the first query, since nothing else asks.
    pub(super) tasks: OnceLock<Tasks>,
}

/// A reference to another node, without its place in the text.
#[derive(PartialEq)]
pub(crate) struct Edge {
    pub target: CompactString,
    pub line: u32,
    /// The [`name_key`] of the slugs that it could mean.
    pub key: u32,
    pub style: Style,
}

impl Summary {
    pub fn of(node: &Node) -> Arc<Self> {
        static EMPTY: LazyLock<Arc<Metadata>> = LazyLock::new(|| Metadata::read(Map::new()).into());
        let metadata =
            node.metadata().map(
                |metadata| match node.is_note() && metadata.only_describes() {
                    true => EMPTY.clone(),
                    false => metadata.clone(),
                },
            );
        let as_json = |metadata: &Arc<Metadata>| Value::from(metadata.written.clone()).to_string();
        let mut tags = Vec::from_iter(node.tags().iter().map(|tag| lower_case(tag)));
        tags.sort_unstable();
        tags.dedup();
        let mut edges = Vec::from_iter(node.references().iter().filter_map(Edge::of));
        edges.sort_by_key(|edge| edge.kind().is_none());
        edges.dedup();
        Arc::new(Self {
            slug: node.slug().to_owned(),
            metadata,
            meta: node.metadata().ok().map(|it| as_json(it).as_str().into()),
            title: node.title().map(Into::into),
            tags: tags.iter().map(|tag| tag.as_str().into()).collect(),
            edges: edges.into(),
            is_graphnode: node.is_graphnode() && !is_conflict_copy(node.slug()),
            may_be_triggered: node.may_be_triggered(),
            is_blank: node.is_blank(),
            has_fences: node.has_fences(),
            tasks: OnceLock::new(),
        })
    }

    /// All of the metadata, unless it is broken.
    pub fn written(&self) -> Option<Map> {
        match json::parse(self.meta.as_ref()?.as_bytes(), usize::MAX) {
            Ok(Value::Map(map)) => Some(map),
            _ => None,
        }
    }

    /// In the form that a search compares.
    pub fn folded_tags(&self) -> impl Iterator<Item = String> {
        self.tags.iter().map(|tag| fold(tag))
    }

    /// The edges that are part of the graph.
    pub fn links(&self) -> &[Edge] {
        &self.edges[..self.edges.partition_point(|edge| edge.kind().is_some())]
    }
}

impl Edge {
    fn of(reference: &Reference) -> Option<Self> {
        let Reference { style, target, .. } = reference;
        let is_picture = *style == Style::Path && attachment_type(target).is_some();
        (!is_picture).then(|| Self {
            target: target.as_str().into(),
            line: reference.line as u32,
            key: name_key(style.name_in(target)),
            style: *style,
        })
    }

    /// The slug that it leads to from a node, or else the one that it names.
    pub fn slug(&self, from: &str, targets: &LinkTargets) -> String {
        let found = targets.follow(from, self.style, &self.target);
        found.map_or_else(
            || self.style.slug_as_written(from, &self.target),
            str::to_owned,
        )
    }

    /// As `graph.links` has it. Only a move looks at the edges that have none.
    pub fn kind(&self) -> Option<&'static str> {
        match self.style {
            Style::Wiki => Some("link"),
            Style::Path => stem_of(&self.target).map(|_| "link"),
            Style::Include => Some("include"),
            Style::Call | Style::Code => Some("call"),
            Style::Slot(_) => Some("slot"),
            Style::Substitution => None,
        }
    }
}

/// A node's tasks, in order.
pub(super) struct Tasks {
    /// Their texts, one after another.
    texts: Box<str>,
    /// The path of each section's list, and the place of its first task.
    lists: Box<[(CompactString, u32)]>,
    all: Box<[Packed]>,
}

struct Packed {
    id: u64,
    text: Range<u32>,
    line: u32,
    mark: char,
    due: Option<Date>,
}

pub(crate) struct Task<'a> {
    pub id: u64,
    /// Such as `monday.tasks`.
    pub list: &'a str,
    /// Its place in that list.
    pub number: usize,
    pub text: &'a str,
    pub line: u32,
    pub mark: char,
    pub due: Option<Date>,
}

impl Tasks {
    pub fn of(node: &Node) -> Self {
        let (mut texts, mut lists, mut all) = (String::new(), Vec::new(), Vec::new());
        for task in node.tasks() {
            if let Some(list) = task.path.strip_suffix("[0]") {
                lists.push((list.into(), all.len() as u32));
            }
            let start = texts.len() as u32;
            texts.extend(task.value.get("text").and_then(Value::as_str));
            all.push(Packed {
                id: task.id,
                text: start..texts.len() as u32,
                line: node.line_at(task.offset) as u32,
                mark: node.text()[task.offset + 1..].chars().next().unwrap_or(' '),
                due: task.due,
            });
        }
        // Copies, since shrinking in place would leave gaps all over the heap.
        Self {
            texts: texts.as_str().into(),
            lists: lists.drain(..).collect(),
            all: all.drain(..).collect(),
        }
    }

    pub fn len(&self) -> usize {
        self.all.len()
    }

    pub fn get(&self, at: usize) -> Option<Task<'_>> {
        let packed = self.all.get(at)?;
        let started = (self.lists).partition_point(|(_, first)| *first as usize <= at);
        let (list, first) = self.lists[..started].last()?;
        Some(Task {
            id: packed.id,
            list,
            number: at - *first as usize,
            text: &self.texts[packed.text.start as usize..packed.text.end as usize],
            line: packed.line,
            mark: packed.mark,
            due: packed.due,
        })
    }

    /// The task with a path such as `monday.tasks[2]`.
    pub fn at_path(&self, path: &str) -> Option<Task<'_>> {
        let (list, number) = path.strip_suffix(']')?.rsplit_once('[')?;
        let (_, first) = self.lists.iter().find(|(name, _)| *name == list)?;
        let task = self.get(number.parse::<usize>().ok()?.checked_add(*first as usize)?)?;
        (task.list == list).then_some(task)
    }
}

impl Task<'_> {
    pub fn is_done(&self) -> bool {
        crate::node::is_done(self.mark.encode_utf8(&mut [0; 4]))
    }
}
