//! What a document holds, each part with a path that can be peeked.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use jiff::civil::Date;

use super::Node;
use super::listing::{Kind, Listing, OWN_TASKS};
use super::paths::Way;
use super::section::Named;
use crate::value::Value;

/// A task that a poke can reach.
pub(crate) struct Task {
    /// It outlasts a tick, and never passes to another task, as an index does.
    pub id: u64,
    /// The offset of its `[` in the node's text.
    pub offset: usize,
    /// Such as `todo.tasks[3]`.
    pub path: String,
    /// Its `text` and `done`, as a poke's `if_value` takes them.
    pub value: Value,
    pub due: Option<Date>,
}

/// An offset, a kind, and a path if it has one.
type Entry = (usize, &'static str, Option<String>);

impl Node {
    /// The value of `.outline`. A part with no path of its own gets that of the text around it.
    pub(crate) fn outline(&self) -> Value {
        let mut entries = Vec::new();
        for (index, way) in self.ways().iter().enumerate() {
            let text = match index {
                0 => ".content".to_owned(),
                _ => way.then("text").written(),
            };
            if index > 0 {
                entries.push((self.sections[index].heading.start, "section", way.written()));
            }
            let (fences, blocks) = (self.fence_paths(index, way), self.block_paths(index, way));
            let inside = fences.into_iter().chain(blocks);
            entries.extend(
                inside.map(|(at, kind, path)| (at, kind, path.unwrap_or_else(|| text.clone()))),
            );
        }
        entries.sort_by_key(|(offset, ..)| *offset);
        let entry =
            |(at, kind, path)| map! {"path" => path, "kind" => kind, "line" => self.line_at(at)};
        entries.into_iter().map(entry).collect()
    }

    pub(crate) fn tasks(&self) -> Vec<Task> {
        let mut tasks = Vec::new();
        for (index, way) in self.ways().iter().enumerate() {
            let listing = Listing::new(self, index, Kind::Tasks);
            let Some(path) = self.tasks_path(&listing, way) else {
                continue;
            };
            tasks.extend((0..listing.len()).map(|at| Task {
                id: 0,
                offset: listing.item(at).text.start,
                path: format!("{path}[{at}]"),
                value: listing.record(at, false),
                due: due_date(&self.text[listing.item(at).text.clone()]),
            }));
        }
        self.identify(&mut tasks);
        tasks
    }

    /// A task is known by its words and its list. Tasks that share their words differ only by what
    /// stands around them, so their ids last only until the text changes in more than its ticks.
    fn identify(&self, tasks: &mut [Task]) {
        fn words(task: &Task) -> Option<&str> {
            task.value.get("text")?.as_str()
        }
        let mut counts = HashMap::new();
        let (mut unticked, mut done) = (DefaultHasher::new(), 0);
        for task in &*tasks {
            *counts.entry(words(task)).or_insert(0) += 1;
            let mark = self.text[task.offset..].find(']').unwrap_or(0);
            self.text.get(done..task.offset).hash(&mut unticked);
            done = task.offset + mark;
        }
        self.text[done..].hash(&mut unticked);
        let id = |task: &Task| {
            let mut hasher = DefaultHasher::new();
            let list = task.path.rsplit_once('[').map(|(list, _)| list);
            (&self.slug, list, words(task)).hash(&mut hasher);
            if counts[&words(task)] > 1 {
                (&task.path, unticked.finish()).hash(&mut hasher);
            }
            hasher.finish()
        };
        let ids: Vec<_> = tasks.iter().map(id).collect();
        (tasks.iter_mut().zip(ids)).for_each(|(task, id)| task.id = id);
    }

    fn fence_paths(&self, section: usize, way: &Way) -> Vec<Entry> {
        // For each type: whether its name leads to its first fence, and how many there were.
        let mut types = HashMap::new();
        let entry = |index: usize| {
            let fence = &self.fences[index];
            let leads_here = |way: &Way| self.meaning_of(way) == Some(Named::Fence(index));
            let by_type = way.then(fence.family());
            let (works, count) = types
                .entry(fence.family())
                .or_insert_with(|| (leads_here(&by_type), 0));
            let by_type = match *count {
                0 => by_type.written(),
                nth => format!("{}[{nth}]", by_type.written()),
            };
            *count += 1;
            let by_label = fence.label.as_deref().map(|label| way.then(label));
            let by_label = by_label.filter(leads_here).map(|it| it.written());
            let path = by_label.or((*works && section > 0).then_some(by_type));
            (fence.span.start, "fence", path)
        };
        self.sections[section].fences.clone().map(entry).collect()
    }

    /// The section's tables and lists. A nested list gets no entry of its own.
    fn block_paths(&self, section: usize, way: &Way) -> Vec<Entry> {
        let rows = Listing::new(self, section, Kind::Rows);
        let (blocks, mut entries) = (rows.blocks, Vec::new());
        let mut first = self.listing_path(&rows, way, "rows");
        entries.extend(
            blocks
                .tables
                .iter()
                .map(|it| (it.head.start, "table", first.take())),
        );
        if blocks.lists.is_empty() {
            return entries;
        }
        let tasks = self.tasks_path(&Listing::new(self, section, Kind::Tasks), way);
        let mut first = self.listing_path(&Listing::new(self, section, Kind::Items), way, "items");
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

    /// `None` if there are no tasks.
    fn tasks_path(&self, listing: &Listing<'_>, way: &Way) -> Option<String> {
        let own = || listing.exists().then(|| way.then(OWN_TASKS).written());
        // Beside a fence that runs, `tasks` is first looked for in its result.
        let runs = listing.value_fence.is_some_and(|fence| fence.runnable);
        (self.listing_path(listing, way, "tasks").filter(|_| !runs)).or_else(own)
    }

    /// `None` if there is no such listing, or something else has its name.
    fn listing_path(&self, listing: &Listing<'_>, way: &Way, name: &str) -> Option<String> {
        let way = listing.exists().then(|| way.then(name))?;
        let (named, rest) = self.follow(&way.shortcut).ok()?;
        let found = self.listing(named, rest)?;
        (found.section == listing.section).then(|| way.written())
    }
}

/// The date of `📅 2027-01-05` or `due:: 2027-01-05`.
fn due_date(task: &str) -> Option<Date> {
    let fields = task.match_indices("::").filter(|(at, _)| {
        let mut words = task[..*at].rsplit(|c: char| !c.is_alphanumeric() && !"-_".contains(c));
        words
            .next()
            .is_some_and(|key| key.eq_ignore_ascii_case("due"))
    });
    (task.match_indices('📅').chain(fields)).find_map(|(at, sign)| {
        let is_padding = |c: char| c.is_whitespace() || matches!(c, '\u{fe0f}' | '[');
        let date = task[at + sign.len()..].trim_start_matches(is_padding);
        Date::strptime("%Y-%m-%d", date.get(.."2027-01-05".len())?).ok()
    })
}
