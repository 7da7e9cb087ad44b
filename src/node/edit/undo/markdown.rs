//! Compares two versions of a document block by block, and takes such a change back.

use std::collections::BTreeSet;
use std::ops::Range;

use unicode_width::UnicodeWidthStr;

use super::blocks::{Block, Kind};
use super::delta::{Comparison, Delta, Excerpt, compare_contents};
use super::identity::Siblings;
use super::tree::Tree;
use super::values::{self, Values};
use crate::formats::splice::{self, Splice};
use crate::node::Node;
use crate::node::edit::data::Storage;

pub(super) struct Documents<'a> {
    pub old: &'a Node,
    pub new: &'a Node,
    pub picked_by: &'a [&'a str],
    /// Whether the poke gave the whole text, and so may have changed comments beside values.
    pub is_rewrite: bool,
}

fn storage_of(block: &Block) -> Option<Storage> {
    match block.kind {
        Kind::FrontMatter => Some(Storage::FrontMatter),
        Kind::Data(index) => Some(Storage::Fence(index)),
        _ => None,
    }
}

/// The line ends before and after some of a block's children.
fn gaps<'t>(text: &'t str, parent: &Block, children: Range<usize>) -> [&'t str; 2] {
    let all = &parent.children;
    let previous = children.start.checked_sub(1).map(|index| &all[index]);
    let start = previous.map_or(parent.head_end, |it| it.span.end);
    let end = all[children.end - 1].span.end;
    [
        &text[start..all[children.start].span.start],
        &text[end..all.get(children.end).map_or(end, |next| next.span.start)],
    ]
}

impl Comparison<Block> for Documents<'_> {
    fn picked_by(&self) -> &[&str] {
        self.picked_by
    }

    fn text_of(&self, old: &Block) -> String {
        self.old.text[old.span.clone()].to_owned()
    }

    fn excerpt(&self, old: &Block, items: Range<usize>) -> Excerpt {
        let span = old.children[items.start].span.start..old.children[items.end - 1].span.end;
        Excerpt {
            text: self.old.text[span].to_owned(),
            gaps: gaps(&self.old.text, old, items).map(str::to_owned),
            columns: old.columns.clone(),
        }
    }

    fn inside(&self, old: &Block, new: &Block, depth: usize) -> Option<Delta> {
        fn comments<'n>(node: &'n Node, block: &Block) -> impl Iterator<Item = &'n str> {
            let lines = node.text[block.span.clone()].lines();
            lines.filter_map(|line| Some(line.split_once('#').or(line.split_once("//"))?.1))
        }
        let Some((was, is)) = storage_of(old).zip(storage_of(new)) else {
            return compare_contents(self, old, new, depth);
        };
        if self.is_rewrite && comments(self.old, old).ne(comments(self.new, new)) {
            return None;
        }
        let (before, after) = (self.old.stored(was).ok()?, self.new.stored(is).ok()?);
        let picked_by = self.picked_by;
        let values = (before != after && before.is_like(&after)).then_some(Values { picked_by })?;
        let delta = values.inside(&before, &after, depth)?;
        // Values don't show which of several equal items came or went, but their comments do.
        let is_in_doubt = delta.moves_a_twin() && comments(self.old, old).next().is_some();
        (!is_in_doubt || self.gives_old_text(old, new, &delta)).then_some(delta)
    }
}

impl Documents<'_> {
    fn gives_old_text(&self, old: &Block, new: &Block, delta: &Delta) -> bool {
        let mut reverter = Reverter::new(self.new);
        reverter.revert(new, delta).is_some() && {
            let splices = splice::in_order(reverter.splices);
            splice::apply(&self.new.text, new.span.clone(), &splices) == self.text_of(old)
        }
    }
}

/// Gathers the splices that take a change back.
pub(super) struct Reverter<'a> {
    pub node: &'a Node,
    pub splices: Vec<Splice>,
    /// The data and the rows whose values are written afresh.
    pub data: Vec<Range<usize>>,
}

impl<'a> Reverter<'a> {
    pub fn new(node: &'a Node) -> Self {
        let (splices, data) = (Vec::new(), Vec::new());
        Self {
            node,
            splices,
            data,
        }
    }

    /// `None` if the change is stale.
    pub fn revert(&mut self, block: &Block, change: &Delta) -> Option<()> {
        match (change, storage_of(block)) {
            (Delta::Replaced { old, written }, _) if block.digest() == *written => {
                self.splices.push(Splice::replace(block.span.clone(), old));
            }
            (Delta::Inside { .. }, Some(storage)) => {
                let mut value = self.node.stored(storage).ok()?.into_owned();
                let revision = values::revert(&mut value, change)?;
                let splices = self.node.revised(storage, &value, &revision).ok()?;
                self.splices.extend(splices);
                self.data.push(block.span.clone());
            }
            (
                Delta::Inside {
                    fields,
                    items,
                    removals,
                },
                None,
            ) => {
                for (name, change) in fields {
                    self.revert(block.field(name)?, change)?;
                    if block.kind == Kind::Row {
                        self.keep_width_of_cell();
                        self.data.push(block.span.clone());
                    }
                }
                let mut siblings = Siblings::new(&block.children);
                let mut added = BTreeSet::new();
                for (identity, change) in items {
                    let index = siblings.find(identity)?;
                    let child = &block.children[index];
                    match change {
                        Delta::Added { written } if child.digest() == *written => {
                            added.insert(index);
                        }
                        _ => self.revert(child, change)?,
                    }
                }
                for removal in removals {
                    let index = removal.place(&mut siblings, block.children.len())?;
                    self.restore(block, index, &removal.old)?;
                }
                for run in Vec::from_iter(added).chunk_by(|one, next| one + 1 == *next) {
                    self.remove(block, run[0]..run[0] + run.len());
                }
            }
            _ => return None,
        }
        Some(())
    }

    /// Makes the latest splice, which is of a cell, take up or give back the padding after it.
    fn keep_width_of_cell(&mut self) {
        let (text, Some(splice)) = (self.node.text(), self.splices.last_mut()) else {
            return;
        };
        let span = &mut splice.span;
        if span.start == span.end {
            let padding = span.start - text[..span.start].trim_end_matches(' ').len();
            span.start -= padding.saturating_sub(1);
        }
        let after = &text[span.end..];
        span.end += after.len() - after.trim_start_matches(' ').len();
        let cell = &text[span.clone()];
        let spaces = match cell.len() - cell.trim_end_matches(' ').len() {
            few @ (0 | 1) => few,
            _ => cell.width().saturating_sub(splice.text.width()).max(1),
        };
        splice.text += &" ".repeat(spaces);
    }

    /// Removes children with the narrower of the gaps around them.
    fn remove(&mut self, parent: &Block, children: Range<usize>) {
        let all = &parent.children;
        let span = all[children.start].span.start..all[children.end - 1].span.end;
        let [before, after] = gaps(self.node.text(), parent, children).map(str::len);
        let span = match (before, after) {
            (0, 0) => span.start..parent.span.end,
            _ if before == 0 || (1..before).contains(&after) => span.start..span.end + after,
            _ => span.start - before..span.end,
        };
        self.splices.push(Splice::replace(span, ""));
    }

    fn restore(&mut self, parent: &Block, mut index: usize, old: &Excerpt) -> Option<()> {
        // A heading may have been reworded, but no cell may land under another of the old ones.
        let now = &parent.columns;
        let column_stands = |(at, then): (usize, &String)| {
            (now.get(at)).is_some_and(|it| it == then || !now.contains(then))
        };
        if !old.columns.iter().enumerate().all(column_stands) {
            return None;
        }
        // A section must not take over the subsections that the one before it has gained.
        let own_level = old.text.len() - old.text.trim_start_matches('#').len();
        let is_deeper = |block: &&Block| matches!(block.kind, Kind::Section { level } if level > own_level && own_level > 0);
        if index > 0 {
            index += parent.children[index..]
                .iter()
                .take_while(is_deeper)
                .count();
        }
        let previous = index.checked_sub(1).map(|at| &parent.children[at]);
        let next = parent.children.get(index);
        let text = self.marked_like([previous, next], &old.text);
        let [before, after] = (old.gaps.each_ref()).map(|gap| match gap.as_str() {
            "" => "\n\n",
            gap => gap,
        });
        let is_first = previous.is_none() && parent.head_end == parent.span.start;
        let starts_list =
            next.is_some_and(|it| it.kind == Kind::Item) && after.len() < before.len();
        self.splices.push(match next {
            Some(next) if is_first || starts_list => Splice::insert(next.span.start, text + after),
            None if is_first => Splice::insert(parent.span.start, text + "\n"),
            _ => {
                let end = previous.map_or(parent.head_end, |it| it.span.end);
                Splice::insert(end, [before, &text].concat())
            }
        });
        Some(())
    }

    /// Items with the bullet and indentation that their neighbours have now. With another bullet
    /// they would split the list.
    fn marked_like(&self, neighbours: [Option<&Block>; 2], old: &str) -> String {
        let mut items = neighbours
            .into_iter()
            .flatten()
            .filter(|it| it.kind == Kind::Item);
        let now = items.find_map(|item| bullet(&self.node.text[item.span.clone()]));
        let Some((then, now)) = bullet(old).zip(now) else {
            return old.to_owned();
        };
        let marked = |line: &str| match line.strip_prefix(then) {
            Some(rest) => [now, rest].concat(),
            None => line.to_owned(),
        };
        old.split_inclusive('\n').map(marked).collect()
    }
}

/// An item's indentation, its bullet and the space after that.
fn bullet(item: &str) -> Option<&str> {
    let after_bullet = (item.trim_start_matches([' ', '\t'])).strip_prefix(['-', '*', '+'])?;
    Some(&item[..item.len() - after_bullet.strip_prefix(' ')?.len()])
}
