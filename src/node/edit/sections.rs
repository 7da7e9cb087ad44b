//! Makes or deletes many sections with one parse of the node.

use std::collections::{BTreeMap, HashSet};
use std::time::Instant;

use super::batch::{Sums, Together, TryFewer};
use super::{Edit, Edited, Target};
use crate::formats::Step;
use crate::formats::splice::Splice;
use crate::node::Node;
use crate::node::section::{Named, Section, normalise, trim_blank_lines};
use crate::value::Value;

impl Node {
    pub(super) fn delete_sections(&self, edits: &[&Edit]) -> Together {
        // The end of each deleted section, by its start.
        let mut deleted = BTreeMap::new();
        let (mut splices, mut left) = (Vec::new(), self.sections.len());
        for (count, edit) in edits.iter().enumerate() {
            let index = self.deleted_by(edit).ok_or(TryFewer(count))?;
            let span = self.sections[index].heading.start..self.sections[index].end;
            let previous = deleted.range(..span.end).next_back();
            if previous.is_some_and(|(_, end)| *end > span.start) {
                return Err(TryFewer(count));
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
        Ok((
            new.ok_or(TryFewer::half_of(edits))?,
            vec![None; edits.len()],
        ))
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
        // Comments pair up across sections.
        let is_alone =
            !self.text[section.heading.start..section.end].contains("%%") && !names_by_number(edit);
        (is_spaced && is_alone && section.level > 1).then_some(index)
    }

    /// For edits that each make a section inside `parent`, or add to the one that was made last.
    pub(super) fn make_sections(
        &self,
        parent: usize,
        edits: &[&Edit],
        deadline: Instant,
    ) -> Together {
        let mut draft = NewSections::inside(self, parent).ok_or(TryFewer(1))?;
        let mut sums = Sums::new();
        for edit in edits {
            let sum = (Instant::now() < deadline).then(|| draft.add(edit));
            sums.push(sum.flatten().ok_or(TryFewer(sums.len()))?);
        }
        Ok((draft.finish().ok_or(TryFewer::half_of(edits))?, sums))
    }
}

/// Sections that are being added at the end of a parent.
///
/// Each edit is made in a small document: the headings above the place, the last section there,
/// and the heading after it. A new section then becomes the last.
struct NewSections<'a> {
    node: &'a Node,
    parent: usize,
    /// The parent's last subsection before the edits. The new ones get its level.
    old_last: &'a Section,
    above: String,
    last: String,
    below: &'a str,
    /// The text before `last`, from the start of `old_last`, and the names in it.
    finished: String,
    finished_names: HashSet<String>,
    added: usize,
}

impl<'a> NewSections<'a> {
    /// `None` if the parent has no subsection yet, or the node has comments, which pair up across
    /// sections.
    fn inside(node: &'a Node, parent: usize) -> Option<Self> {
        let has_title = node.has_lone_title();
        let holder = &node.sections[if parent == 0 && has_title { 1 } else { parent }];
        let (headed, inside) = (&node.sections[1..], holder.heading.end..holder.end);
        let is_child =
            |it: &&Section| it.depth == holder.depth + 1 && inside.contains(&it.heading.start);
        let old_last = headed.iter().rfind(is_child)?;
        let start = old_last.heading.start;
        let is_around = |it: &&Section| it.heading.start < start && start < it.end;
        let outermost = headed.iter().find(is_around).unwrap_or(old_last);
        let heading = |section: &Section| &node.text[section.heading.clone()];
        let mut above = String::new();
        // A first heading of level one must not be taken for a title that the node doesn't have.
        above.extend((outermost.level == 1 && !has_title).then_some("#\n\n"));
        above.extend((headed.iter().filter(is_around)).flat_map(|it| [heading(it), "\n"]));
        let next = headed.iter().find(|it| it.heading.start >= old_last.end);
        (!node.text.contains("%%")).then(|| Self {
            node,
            parent,
            old_last,
            above,
            last: node.text[start..old_last.end].to_owned(),
            below: next.map_or("", heading),
            finished: String::new(),
            finished_names: HashSet::new(),
            added: 0,
        })
    }

    /// Whether the edit's path means in the small document what it would in the whole.
    fn takes(&self, edit: &Edit) -> bool {
        let Ok(Target::Missing(parent, steps)) = self.node.target(edit) else {
            return false;
        };
        // A heading with dots takes several steps.
        let keys: Vec<_> = keys_of(steps).collect();
        let mut names = (1..=keys.len()).map(|length| keys[..length].join("."));
        parent == self.parent
            && !names_by_number(edit)
            && !names.any(|name| self.finished_names.contains(&*normalise(&name)))
    }

    /// Gives an increment's sum; `None` for an edit that it can't take.
    fn add(&mut self, edit: &Edit) -> Option<Option<Value>> {
        self.takes(edit).then_some(())?;
        let Node {
            slug,
            bounds,
            dialects,
            ..
        } = self.node;
        let text = [self.above.as_str(), self.last.as_str(), self.below].concat();
        let old = Node::from_text(slug, text, Default::default(), *bounds, *dialects);
        let Edited { node: new, sum } = old.edit_unchecked(edit).ok()?;
        let text = (new.text.strip_prefix(&*self.above))?.strip_suffix(self.below)?;
        let span = self.above.len()..self.above.len() + text.len();
        let is_sibling =
            |it: &&Section| it.level == self.old_last.level && span.contains(&it.heading.start);
        let start = new.sections.iter().rfind(is_sibling)?.heading.start;
        let names = (new.names.iter()).filter(|it| (span.start..start).contains(&it.offset));
        (self.finished_names).extend(names.map(|it| it.name.to_string()));
        self.finished += &new.text[span.start..start];
        self.last = new.text[start..span.end].to_owned();
        self.added += new.sections.len().checked_sub(old.sections.len())?;
        Some(sum)
    }

    fn finish(self) -> Option<Node> {
        let span = self.old_last.heading.start..self.old_last.end;
        let splice = Splice::between(&self.node.text, span, &(self.finished + &self.last));
        let new = (self.node.rewritten(splice.span.clone(), vec![splice])).ok()?;
        (new.sections.len() == self.node.sections.len() + self.added).then_some(new)
    }
}

/// Whether a path has a name such as `meeting~2`, whose meaning depends on the other sections.
fn names_by_number(edit: &Edit) -> bool {
    keys_of(edit.path.steps()).any(|key| key.contains('~'))
}

fn keys_of(steps: &[Step]) -> impl Iterator<Item = &str> {
    steps.iter().map_while(|step| match step {
        Step::Key(key) => Some(key.as_str()),
        _ => None,
    })
}
