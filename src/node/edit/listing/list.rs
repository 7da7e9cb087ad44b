//! Writes items with the marker, margin and spacing of their list.

use std::collections::{HashMap, HashSet, VecDeque};

use super::Record;
use crate::error::Result;
use crate::formats::lines::{line_end, line_start};
use crate::formats::splice::Splice;
use crate::node::blocks::Item;
use crate::node::edit::refuse;
use crate::node::extensions::{is_block_id, without_block_id};
use crate::node::listing::{Listing, MARK, SUFFIX, WORDS};
use crate::value::Value;

/// What follows an item's marker.
pub(super) fn text_of(record: &Record) -> String {
    let words = match record[MARK].as_str() {
        "" => record[WORDS].clone(),
        mark => format!("[{mark}] {}", record[WORDS]),
    };
    [words.trim_ascii_end(), &record[SUFFIX]].concat()
}

/// Words that end in a block id of their own replace the old one.
pub(super) fn with_one_block_id(mut record: Record) -> Record {
    let first_line = record[SUFFIX].lines().next().unwrap_or_default();
    if is_block_id(first_line.trim()) && without_block_id(&record[WORDS]) != record[WORDS] {
        let length = first_line.len();
        record[SUFFIX].drain(..length);
    }
    record
}

impl Listing<'_> {
    pub(super) fn item_updated(&self, at: usize, record: &Record) -> Result<Vec<Splice>> {
        let (text, item) = (self.node.text(), self.item(at));
        let mut splices = Vec::new();
        for (field, (span, new)) in self.fields(at).into_iter().zip(record).enumerate() {
            if text[span.clone()] == *new {
                continue;
            }
            if item.text.is_empty() && !text[span.end..line_end(text, span.end)].trim().is_empty() {
                return Err(refuse(
                    "the item starts with a block, so it has no text to set",
                ));
            }
            let gap = if field == WORDS && span.is_empty() {
                " "
            } else {
                ""
            };
            splices.push(Splice::replace(span, [gap, new].concat()));
        }
        Ok(splices)
    }

    /// For each value of a list that is set as a whole, the old item whose mark and suffix it keeps:
    /// one with the same text, else the one in its place unless that has moved elsewhere.
    pub(super) fn origins_of(&self, values: &[Value], old: &[Value]) -> Vec<Option<usize>> {
        let text = |item: &Value| item.get("text").unwrap_or(item).to_text().into_owned();
        let mut by_text = HashMap::<_, VecDeque<_>>::new();
        for (at, item) in old.iter().enumerate() {
            by_text.entry(text(item)).or_default().push_back(at);
        }
        let same_text = |value| by_text.get_mut(&text(value))?.pop_front();
        let origins: Vec<_> = values.iter().map(same_text).collect();
        let taken: HashSet<_> = origins.iter().flatten().copied().collect();
        let in_place = |at: usize| (at < self.len() && !taken.contains(&at)).then_some(at);
        let origins = origins.into_iter().enumerate();
        origins.map(|(at, it)| it.or(in_place(at))).collect()
    }

    pub(super) fn items_added(&self, records: &[Record], is_first: bool) -> Splice {
        let text = self.node.text();
        let beside = if is_first {
            self.item(0)
        } else {
            self.last_outermost()
        };
        let list = &self.blocks.lists[beside.list];
        let margin = self
            .before_marker(beside)
            .replace(|c| !matches!(c, '>' | '\t'), " ");
        let between = [self.blocks.spacing(text, list), &margin].concat();
        let after_marker = &text[beside.marker.end..beside.text.start];
        let gap = Some(after_marker).filter(|it| !it.is_empty() && !it.contains('\n'));
        let (number, sign) = text[beside.marker.clone()].split_at(beside.marker.len() - 1);
        // Some number every item alike, and leave the counting to the reader's program.
        let is_alike = list.items.len() > 1 && {
            let ends = [self.blocks.first_item(list), self.blocks.last_item(list)];
            text[ends[0].marker.clone()] == text[ends[1].marker.clone()]
        };
        let step = usize::from(!is_first && !is_alike);
        let line = |(at, record): (usize, &Record)| {
            let width = number.len();
            let counted =
                (number.parse::<usize>()).map(|it| format!("{:0width$}", it + step * (at + 1)));
            let line = [
                &counted.unwrap_or_default(),
                sign,
                gap.unwrap_or(" "),
                &text_of(record),
            ]
            .concat();
            line.trim_ascii_end().to_owned()
        };
        let lines = records
            .iter()
            .enumerate()
            .map(line)
            .collect::<Vec<_>>()
            .join(&between);
        match is_first {
            true => Splice::insert(beside.marker.start, lines + &between),
            false => Splice::insert(beside.end, between + &lines),
        }
    }

    /// The last member that is inside no other.
    fn last_outermost(&self) -> &Item {
        let later = (1..self.len()).map(|at| self.item(at));
        later.fold(self.item(0), |outer, item| {
            if item.marker.start < outer.end {
                outer
            } else {
                item
            }
        })
    }

    fn before_marker(&self, item: &Item) -> &str {
        let text = self.node.text();
        &text[line_start(text, item.marker.start)..item.marker.start]
    }

    /// Removes an item with its children, and perhaps with all that follow it in its list.
    pub(super) fn item_removed(&self, at: usize, with_later: bool) -> Vec<Splice> {
        let (text, item) = (self.node.text(), self.item(at));
        let list = &self.blocks.lists[item.list];
        let place = list.items.partition_point(|it| *it < self.members[at]);
        let sibling = |place: usize| list.items.get(place).map(|it| &self.blocks.items[*it]);
        let end = if with_later {
            self.blocks.last_item(list).end
        } else {
            item.end
        };
        let starts_line = self
            .before_marker(item)
            .trim_matches([' ', '\t', '>'])
            .is_empty();
        let line = line_start(text, item.marker.start);
        let cut = |span| vec![Splice::replace(span, "")];
        match (place.checked_sub(1).and_then(sibling), sibling(place + 1)) {
            (Some(before), _) => cut(before.end..end),
            (None, Some(next)) if !with_later => {
                let mut splices = match starts_line {
                    true => cut(line..line_start(text, next.marker.start)),
                    false => cut(item.marker.start..next.marker.start),
                };
                // Right under a paragraph, only a list that counts from one is a list.
                let above = text[line_start(text, line.saturating_sub(1))..line]
                    .trim_matches([' ', '\t', '>', '\n']);
                if !above.is_empty() && !above.starts_with('#') {
                    splices.push(Splice::replace(
                        next.marker.clone(),
                        &text[item.marker.clone()],
                    ));
                }
                splices
            }
            _ if starts_line => vec![self.node.clearing(line..end)],
            _ => cut(item.marker.start..end),
        }
    }
}
