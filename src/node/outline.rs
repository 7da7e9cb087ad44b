//! What a document holds, each part with a path that can be peeked.

use std::collections::HashMap;

use super::address::Root;
use super::listing::{Kind, Listing};
use super::section::Named;
use super::{Node, Path};
use crate::formats::Step;
use crate::value::Value;

/// A task that a poke can reach.
pub(crate) struct Task {
    /// The offset of its `[` in the node's text.
    pub offset: usize,
    /// Such as `todo.tasks[3]`.
    pub path: String,
    /// Its `text` and `done`, as a poke's `if_value` takes them.
    pub value: Value,
}

/// An offset, a kind, and a path if it has one.
type Entry = (usize, &'static str, Option<String>);

impl Node {
    /// The value of `.outline`. A part with no path of its own gets that of the text around it.
    pub(crate) fn outline(&self) -> Value {
        let mut entries = Vec::new();
        let mut nearest: Vec<String> = Vec::new();
        for (index, steps) in self.section_steps().into_iter().enumerate() {
            let section = &self.sections[index];
            nearest.truncate(section.depth);
            let own = steps.as_deref().filter(|_| index > 0);
            let outer = nearest.last().map_or(".content", String::as_str).to_owned();
            let path = own.map_or_else(|| outer.clone(), |steps| written(steps.to_vec()));
            let text = own.map_or(outer, |steps| written(then(steps, "text")));
            if index > 0 {
                entries.push((section.heading.start, "section", path.clone()));
            }
            let fences = self.fence_paths(index, steps.as_deref());
            let blocks = self.block_paths(index, steps.as_deref());
            let inside = fences.into_iter().chain(blocks);
            entries.extend(
                inside.map(|(at, kind, path)| (at, kind, path.unwrap_or_else(|| text.clone()))),
            );
            nearest.push(path);
        }
        entries.sort_by_key(|(offset, ..)| *offset);
        let entry =
            |(at, kind, path)| map! {"path" => path, "kind" => kind, "line" => self.line_at(at)};
        entries.into_iter().map(entry).collect()
    }

    pub(crate) fn tasks(&self) -> Vec<Task> {
        let mut tasks = Vec::new();
        for (index, steps) in self.section_steps().into_iter().enumerate() {
            let listing = Listing::new(self, index, Kind::Tasks);
            let Some(path) = self.listing_path(&listing, steps.as_deref(), "tasks") else {
                continue;
            };
            tasks.extend((0..listing.len()).map(|at| Task {
                offset: listing.item(at).text.start,
                path: format!("{path}[{at}]"),
                value: listing.record(at, false),
            }));
        }
        tasks
    }

    /// The way to each section through its parents; `None` if it can't be told from another.
    fn section_steps(&self) -> Vec<Option<Vec<Step>>> {
        let mut all = vec![Some(Vec::new())];
        let mut parents = vec![Vec::new()];
        // Cached, or many sections with one name would take quadratic time.
        let mut meanings = HashMap::new();
        for (index, section) in self.sections.iter().enumerate().skip(1) {
            parents.truncate(section.depth);
            let parent = parents.last().map_or(&[][..], Vec::as_slice);
            let is_under_title = section.depth == 2 && self.has_lone_title();
            let starts = [if is_under_title { &[] } else { parent }, parent];
            let names = [
                &*section.name,
                &*section.words,
                &section.name.to_uppercase(),
            ];
            let steps = (starts
                .iter()
                .flat_map(|start| names.map(|name| then(start, name))))
            .find(|steps| {
                let meaning = meanings
                    .entry(steps.clone())
                    .or_insert_with(|| self.meaning_of(steps));
                *meaning == Some(Named::Section(index))
            });
            parents.push(steps.clone().unwrap_or_else(|| parent.to_vec()));
            all.push(steps);
        }
        all
    }

    fn meaning_of(&self, steps: &[Step]) -> Option<Named> {
        match self.follow(steps) {
            Ok((named, [])) if !self.is_whole_document(&path_of(steps.to_vec())) => named,
            _ => None,
        }
    }

    fn fence_paths(&self, section: usize, steps: Option<&[Step]>) -> Vec<Entry> {
        // For each type: whether its name leads to its first fence, and how many there were.
        let mut types = HashMap::new();
        let entry = |index: usize| {
            let fence = &self.fences[index];
            let path = steps.and_then(|steps| {
                let leads_here =
                    |way: &Vec<Step>| self.meaning_of(way) == Some(Named::Fence(index));
                let mut by_type = then(steps, fence.family());
                let (works, count) = types
                    .entry(fence.family())
                    .or_insert_with(|| (leads_here(&by_type), 0));
                by_type.extend((*count > 0).then_some(Step::Index(*count)));
                *count += 1;
                let by_label = fence.label.as_deref().map(|label| then(steps, label));
                by_label
                    .filter(leads_here)
                    .or((*works && section > 0).then_some(by_type))
            });
            (fence.span.start, "fence", path.map(written))
        };
        self.sections[section].fences.clone().map(entry).collect()
    }

    /// The section's tables and lists. A nested list gets no entry of its own.
    fn block_paths(&self, section: usize, steps: Option<&[Step]>) -> Vec<Entry> {
        let rows = Listing::new(self, section, Kind::Rows);
        let (blocks, mut entries) = (rows.blocks, Vec::new());
        let mut first = self.listing_path(&rows, steps, "rows");
        entries.extend(
            blocks
                .tables
                .iter()
                .map(|it| (it.head.start, "table", first.take())),
        );
        if blocks.lists.is_empty() {
            return entries;
        }
        let path = |kind, name| self.listing_path(&Listing::new(self, section, kind), steps, name);
        let (tasks, mut first) = (path(Kind::Tasks, "tasks"), path(Kind::Items, "items"));
        let mut done = 0;
        for list in &blocks.lists {
            let start = blocks.first_item(list).marker.start;
            if start >= done {
                let has_task = list
                    .items
                    .iter()
                    .any(|it| blocks.items[*it].mark(&self.text).is_some());
                entries.push((
                    start,
                    "list",
                    tasks.clone().filter(|_| has_task).or(first.take()),
                ));
                done = blocks.last_item(list).end;
            }
        }
        entries
    }

    /// `None` if there is no such listing, or something else has its name.
    fn listing_path(
        &self,
        listing: &Listing<'_>,
        steps: Option<&[Step]>,
        name: &str,
    ) -> Option<String> {
        let way = then(steps.filter(|_| listing.exists())?, name);
        let (named, rest) = self.follow(&way).ok()?;
        let found = self.listing(named, rest)?;
        (found.section == listing.section).then(|| written(way.clone()))
    }
}

fn then(steps: &[Step], name: &str) -> Vec<Step> {
    [steps, &[Step::Key(name.to_owned())]].concat()
}

fn path_of(steps: Vec<Step>) -> Path {
    let root = Root::Document;
    Path { root, steps }
}

fn written(steps: Vec<Step>) -> String {
    path_of(steps).to_string()
}
