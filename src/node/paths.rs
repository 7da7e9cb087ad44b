//! From a place in the document back to a path that leads there.

use std::collections::HashMap;

use super::address::Root;
use super::names::tied;
use super::section::{Named, Section};
use super::{Node, Path};
use crate::formats::Step;

/// A path to a section, or to something inside it.
#[derive(Clone, Default)]
pub(super) struct Way {
    steps: Vec<Step>,
    /// Steps to the same place that are quick to follow. Those up to a repeated heading are replaced
    /// by its number in the document, or following all ways would take quadratic time.
    pub shortcut: Vec<Step>,
}

impl Way {
    pub fn then(&self, name: &str) -> Self {
        let step = [Step::Key(name.to_owned())];
        Self {
            steps: [&self.steps[..], &step].concat(),
            shortcut: [&self.shortcut[..], &step].concat(),
        }
    }

    pub fn written(&self) -> String {
        path_of(self.steps.clone()).to_string()
    }
}

fn path_of(steps: Vec<Step>) -> Path {
    let root = Root::Document;
    Path { root, steps }
}

impl Node {
    /// The way to each section through its parents.
    pub(super) fn ways(&self) -> Vec<Way> {
        let (mut ways, mut parents) = (vec![Way::default()], vec![0]);
        // Both are cached, or many sections with one name would take quadratic time.
        let (mut meanings, mut ties) = (HashMap::new(), HashMap::new());
        for (index, section) in self.sections.iter().enumerate().skip(1) {
            parents.truncate(section.depth);
            let parent = parents.last().copied().unwrap_or_default();
            let is_under_title = section.depth == 2 && self.has_lone_title();
            let starts = [if is_under_title { 0 } else { parent }, parent];
            let upper_case = section.name.to_uppercase();
            let names = [section.name.as_str(), &section.words, &upper_case];
            let tries = || {
                starts
                    .into_iter()
                    .flat_map(|start| names.map(|it| (start, it)))
            };
            let named = tries()
                .map(|(start, name)| ways[start].then(name))
                .find(|way| {
                    let meaning = meanings.entry(way.shortcut.clone());
                    *meaning.or_insert_with(|| self.meaning_of(way)) == Some(Named::Section(index))
                });
            let way = named.unwrap_or_else(|| {
                let by_number = Way::default().then(&self.numbered("", index));
                let numbered = tries().find_map(|(start, name)| {
                    let tie = ties.entry((start, name.to_owned()));
                    let offsets = tie.or_insert_with(|| self.tied_offsets(start, name));
                    let at = offsets.binary_search(&section.heading.start).ok()?;
                    Some(ways[start].then(&self.numbered(name, at + 1)))
                });
                Way {
                    steps: numbered.map_or(by_number.steps, |way| way.steps),
                    shortcut: by_number.shortcut,
                }
            });
            ways.push(way);
            parents.push(index);
        }
        ways
    }

    /// Where the headings and labels are that a name with a number counts, inside one section.
    fn tied_offsets(&self, parent: usize, name: &str) -> Vec<usize> {
        let section = &self.sections[parent];
        let names = match parent {
            0 => self.matching_anywhere(name),
            _ => section.children_among(self.matching(name, section.heading.end..section.end)),
        };
        Vec::from_iter(tied(name, names).iter().map(|each| each.offset))
    }

    pub(super) fn meaning_of(&self, way: &Way) -> Option<Named> {
        match self.follow(&way.shortcut) {
            Ok((named, [])) if !self.is_whole_document(&path_of(way.shortcut.clone())) => named,
            _ => None,
        }
    }

    /// The shortest path of the innermost section around a line.
    pub(crate) fn path_at(&self, line: usize) -> String {
        let offset = self.start_of_line(line);
        if offset < self.body().start {
            return ".meta".to_owned();
        }
        let around = self.sections_around(offset);
        let Some(&index) = around.first() else {
            return "content".to_owned();
        };
        (self.section_path(index)).unwrap_or_else(|| self.ways()[index].written())
    }

    /// The name of the innermost section around a line.
    pub(crate) fn section_at(&self, line: usize) -> Option<&str> {
        let (_, headed) = self.sections.split_first()?;
        let offset = self.start_of_line(line);
        let before = headed.partition_point(|it| it.heading.start <= offset);
        headed[..before].last().map(|it| it.name.as_str())
    }

    /// `None` for a section that only a number tells from another.
    fn section_path(&self, index: usize) -> Option<String> {
        let around = self.sections_around(self.sections[index].heading.start);
        let spellings: [fn(&Section) -> &str; 2] = [|it| &it.name, |it| &it.words];
        let paths = (1..=around.len()).flat_map(|length| {
            let outwards = &around[..length];
            spellings.map(|spell| Path {
                root: Root::Document,
                steps: (outwards.iter().rev())
                    .map(|index| Step::Key(spell(&self.sections[*index]).to_owned()))
                    .collect(),
            })
        });
        let mut paths = paths.filter(|path| !self.is_whole_document(path));
        let is_it = |named| named == Named::Section(index);
        let path = paths
            .find(|it| matches!(self.follow(&it.steps), Ok((Some(named), [])) if is_it(named)));
        path.map(|path| path.to_string())
    }

    /// Those with a heading, innermost first.
    fn sections_around(&self, offset: usize) -> Vec<usize> {
        let holds = |index: &usize| {
            let section = &self.sections[*index];
            (section.heading.start..section.end).contains(&offset)
        };
        (1..self.sections.len()).rev().filter(holds).collect()
    }
}
