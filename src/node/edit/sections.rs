//! Makes or deletes many sections with one parse of the node.
//!
//! Each method takes a run of a batch's edits. It gives the node after them all, or else a smaller
//! number of them to try.

use std::collections::{BTreeMap, HashSet};
use std::ops::Range;
use std::time::Instant;

use super::batch::Sums;
use super::{Edit, Target};
use crate::formats::Step;
use crate::formats::splice::Splice;
use crate::node::Node;
use crate::node::section::{Named, normalise, trim_blank_lines};

impl Node {
    pub(super) fn delete_sections(&self, edits: &[&Edit]) -> Result<(Self, Sums), usize> {
        // The end of each deleted section, by its start.
        let mut deleted = BTreeMap::new();
        let (mut splices, mut left) = (Vec::new(), self.sections.len());
        for (count, edit) in edits.iter().enumerate() {
            let index = self.deleted_by(edit).ok_or(count)?;
            let span = self.sections[index].heading.start..self.sections[index].end;
            let previous = deleted.range(..span.end).next_back();
            if previous.is_some_and(|(_, end)| *end > span.start) {
                return Err(count);
            }
            deleted.insert(span.start, span.end);
            let from_it = self.sections[index..].iter();
            left -= from_it.take_while(|it| it.heading.start < span.end).count();
            splices.push(self.clearing(trim_blank_lines(&self.text, span)));
        }
        let start = splices.iter().map(|it| it.span.start).min().unwrap_or(0);
        let end = splices.iter().map(|it| it.span.end).max().unwrap_or(0);
        let new = self.rewritten(start..end, splices).ok();
        let new = new.filter(|it| it.sections.len() == left);
        Ok((new.ok_or(edits.len() / 2)?, vec![None; edits.len()]))
    }

    /// The section that an edit deletes, if that is done alike before or after other deletions: it
    /// has blank lines around it, and is no title.
    fn deleted_by(&self, edit: &Edit) -> Option<usize> {
        let Ok(Target::Whole(named @ Named::Section(index))) = self.target(edit) else {
            return None;
        };
        self.check_whole_is_expected(named, edit).ok()?;
        let section = &self.sections[index];
        let has_gap_before = |at: usize| self.text[..at].ends_with("\n\n");
        let is_spaced = has_gap_before(section.heading.start)
            && section.end < self.text.len()
            && has_gap_before(section.end);
        // Comments pair up across sections, and a deletion renumbers repeated headings.
        let is_alone = !self.text[section.heading.start..section.end].contains("%%")
            && !keys_of(edit.path.steps()).any(|key| key.contains('~'));
        (is_spaced && is_alone && section.level > 1).then_some(index)
    }

    /// For edits that each make a section inside `parent`, or add to the one that was made last.
    ///
    /// They are made in a small document: the headings above the place, the last section there,
    /// and the heading after it. Each new section then becomes the last.
    pub(super) fn make_sections(
        &self,
        parent: usize,
        edits: &[&Edit],
        deadline: Instant,
    ) -> Result<(Self, Sums), usize> {
        let (span, [above, below], level) = self.place_of_new_section(parent).ok_or(1_usize)?;
        let parse = |last: &str| {
            let (text, encoding) = ([&*above, last, &*below].concat(), Default::default());
            Self::from_text(&self.slug, text, encoding, self.bounds, self.dialects)
        };
        let mut small = parse(&self.text[span.clone()]);
        let mut added = 0;
        let (mut finished, mut finished_names) = (String::new(), HashSet::new());
        let mut sums = Sums::new();
        for edit in edits {
            let steps = match self.target(edit) {
                Ok(Target::Missing(holder, steps)) if holder == parent => steps,
                _ => return Err(sums.len()),
            };
            let keys: Vec<_> = keys_of(steps).collect();
            let names_finished = (1..=keys.len())
                .any(|length| finished_names.contains(&*normalise(&keys[..length].join("."))));
            let is_numbered = keys_of(edit.path.steps()).any(|key| key.contains('~'));
            if names_finished || is_numbered || Instant::now() >= deadline {
                return Err(sums.len());
            }
            let edited = small.edit_unchecked(edit).map_err(|_| sums.len())?;
            let text = (edited.node.text.strip_prefix(&*above))
                .and_then(|rest| rest.strip_suffix(&*below))
                .ok_or(sums.len())?;
            let inside = above.len()..above.len() + text.len();
            let sections = edited
                .node
                .sections
                .iter()
                .map(|it| (it.level, it.heading.start));
            let last = sections
                .rev()
                .find(|(own, start)| *own == level && inside.contains(start));
            let (_, start) = last.ok_or(sums.len())?;
            let names = edited.node.names.iter();
            let names = names.filter(|it| (inside.start..start).contains(&it.offset));
            finished_names.extend(names.map(|it| it.name.to_string()));
            finished += &text[..start - inside.start];
            added += edited
                .node
                .sections
                .len()
                .saturating_sub(small.sections.len());
            small = parse(&text[start - inside.start..]);
            sums.push(edited.sum);
        }
        finished += &small.text[above.len()..small.text.len() - below.len()];
        let splice = Splice::between(&self.text, span, &finished);
        let new = self.rewritten(splice.span.clone(), vec![splice]).ok();
        let new = new.filter(|it| it.sections.len() == self.sections.len() + added);
        Ok((new.ok_or(edits.len() / 2)?, sums))
    }

    /// The span of a parent's last subsection, the headings above and after it, and its level.
    fn place_of_new_section(&self, parent: usize) -> Option<(Range<usize>, [String; 2], usize)> {
        let has_title = self.has_lone_title();
        let holder = &self.sections[if parent == 0 && has_title { 1 } else { parent }];
        let last = self.sections.iter().rfind(|it| {
            it.depth == holder.depth + 1
                && (holder.heading.end..holder.end).contains(&it.heading.start)
        })?;
        let start = last.heading.start;
        let around =
            (self.sections[1..].iter()).filter(|it| it.heading.start < start && start < it.end);
        let outermost = around.clone().next().unwrap_or(last);
        // A first heading of level one must not be taken for a title that the node doesn't have.
        let mut above = String::from(if outermost.level == 1 && !has_title {
            "#\n\n"
        } else {
            ""
        });
        above.extend(around.flat_map(|it| [&self.text[it.heading.clone()], "\n"]));
        let next = self.sections[1..]
            .iter()
            .find(|it| it.heading.start >= last.end);
        let below = next
            .map_or("", |it| &self.text[it.heading.clone()])
            .to_owned();
        let has_comments = self.text.contains("%%");
        (!has_comments).then_some((start..last.end, [above, below], last.level))
    }
}

fn keys_of(steps: &[Step]) -> impl Iterator<Item = &str> {
    steps.iter().map_while(|step| match step {
        Step::Key(key) => Some(key.as_str()),
        _ => None,
    })
}
