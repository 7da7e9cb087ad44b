//! From a place in the document back to a path that leads there.

use super::address::Root;
use super::section::{Named, Section};
use super::{Node, Path};
use crate::formats::Step;

impl Node {
    /// The shortest path of the innermost section around a line that has one.
    pub(crate) fn path_at(&self, line: usize) -> String {
        let offset = self.start_of_line(line);
        if offset < self.body().start {
            return ".meta".to_owned();
        }
        let around = self.sections_around(offset);
        let path = around.iter().find_map(|index| self.section_path(*index));
        path.unwrap_or_else(|| "content".to_owned())
    }

    /// The name of the innermost section around a line.
    pub(crate) fn section_at(&self, line: usize) -> Option<&str> {
        let (_, headed) = self.sections.split_first()?;
        let offset = self.start_of_line(line);
        let before = headed.partition_point(|it| it.heading.start <= offset);
        headed[..before].last().map(|it| it.name.as_str())
    }

    /// `None` for a section that can't be told from another.
    pub(super) fn section_path(&self, index: usize) -> Option<String> {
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
