//! Edits of a table's rows and of a list's items.

mod fields;
mod list;
mod pending;
mod table;

pub(super) use pending::PendingListing;

use super::verify::disturbs;
use super::{Edit, Edited, Operation, refuse};
use crate::error::Result;
use crate::formats::splice::Splice;
use crate::formats::{Step, descend, settle};
use crate::node::listing::{Kind, Listing, MARK, WORDS};
use crate::node::section::trim_blank_lines;
use crate::node::{Node, Parameter};
use crate::value::Value;

/// A row or an item: each field as it is written.
type Record = Vec<String>;

/// Splices, and the records that the listing must have once they are made.
struct Plan {
    splices: Vec<Splice>,
    records: Vec<Planned>,
}

enum Planned {
    /// The record that has this index now.
    Kept(usize),
    Written(Record),
}

impl Listing<'_> {
    /// Whether an edit is of this listing, rather than of a YAML key that is yet to be made.
    pub(super) fn takes(&self, steps: &[Step], edit: &Edit) -> bool {
        let adds = matches!(edit.operation, Operation::Append | Operation::Prepend);
        match self.exists() {
            // At the top, `create` asks for a section of that name.
            true if self.section == 0 && edit.create && steps.is_empty() => false,
            true => {
                self.value_fence.is_none() || !steps.is_empty() || edit.operation != Operation::Set
            }
            false => adds && steps.is_empty() && self.section > 0 && self.value_fence.is_none(),
        }
    }

    /// Whether one of the two is a table that stands in no list, and the other a list, so that an
    /// edit of one leaves the other's lines alone.
    pub(super) fn is_apart_from(&self, other: Kind) -> bool {
        let is_nested = self.blocks.tables.first().is_none_or(|it| it.is_nested);
        (self.kind == Kind::Rows) != (other == Kind::Rows) && !is_nested
    }

    fn unchanged(&self) -> Plan {
        Plan {
            splices: Vec::new(),
            records: (0..self.len()).map(Planned::Kept).collect(),
        }
    }

    fn planned(&self, plan: &Plan, at: usize) -> Record {
        match &plan.records[at] {
            Planned::Kept(origin) => self.written(*origin),
            Planned::Written(record) => record.clone(),
        }
    }

    pub(super) fn edit(mut self, steps: &[Step], edit: &Edit) -> Result<Edited> {
        // A poke of one record reads no other.
        let (old, steps) = match (self.position(steps, false)?, self.exists()) {
            (Some(at), _) => {
                let record = self.record(at, false);
                let inside = settle(&record, &steps[1..])?;
                self.check_is_expected(descend(&record, &inside).ok(), edit)?;
                (Value::Null, [&[Step::Index(at)], &*inside].concat())
            }
            (None, exists) => {
                let adds = matches!(edit.operation, Operation::Append | Operation::Prepend);
                let is_needed = !(steps.is_empty() && adds && edit.if_value.is_none());
                let old = match exists && is_needed {
                    true => self.value(false),
                    false => Value::Null,
                };
                let steps = settle(&old, &Self::pick(&old, steps)?)?.into_owned();
                self.check_is_expected(descend(&old, &steps).ok(), edit)?;
                (old, steps)
            }
        };
        if self.kind == Kind::Rows && !self.exists() {
            self.keys = self.headings_for(edit)?;
        }
        let mut plan = self.unchanged();
        let mut sum = None;
        match &steps[..] {
            [] => self.edit_all(&old, edit, &mut plan)?,
            [Step::Index(at), rest @ ..] if *at < self.len() => {
                sum = self.edit_one(*at, rest, edit, &mut plan)?;
            }
            [step, ..] => return Err(step.missing_from(&old)),
        }
        let node = self.carry_out(plan)?;
        Ok(Edited { node, sum })
    }

    /// An `if_value` may leave a task's `mark` out.
    fn check_is_expected(&self, current: Option<&Value>, edit: &Edit) -> Result<()> {
        edit.check_expected(current).or_else(|stale| {
            let task = current
                .and_then(Value::as_map)
                .filter(|_| self.kind == Kind::Tasks);
            let mut task = task.ok_or(stale)?.clone();
            task.remove("mark");
            edit.check_expected(Some(&task.into()))
        })
    }

    fn edit_all(&self, old: &Value, edit: &Edit, plan: &mut Plan) -> Result<()> {
        let value = self.value_of(edit)?;
        match edit.operation {
            Operation::Append | Operation::Prepend => {
                let record = self.record_of(&value, None, edit)?;
                self.add(vec![record], edit.operation, plan);
            }
            Operation::Delete if edit.deletes_all() => self.truncate(0, plan),
            Operation::Delete => {
                let mut items = old.as_list().unwrap_or_default().to_vec();
                if self.kind == Kind::Tasks && value.as_map().is_none() {
                    items = items
                        .iter()
                        .filter_map(|it| it.get("text").cloned())
                        .collect();
                }
                let value = match (self.kind, value) {
                    (Kind::Rows, value) | (_, value @ Value::Map(_)) => Parameter::Value(value),
                    (_, value) => Parameter::Text(value.to_text().into_owned()),
                };
                self.remove(
                    Edit {
                        value,
                        ..edit.clone()
                    }
                    .position_in(&items)?,
                    plan,
                );
            }
            Operation::Set => {
                let Some(values) = value.as_list() else {
                    let message = format!("`{}` is a list, not {}", edit.path, value.describe());
                    return Err(refuse(message).with_hint("append to it, or set one by its index"));
                };
                let kept = values.len().min(self.len());
                let origins = match self.kind {
                    Kind::Rows => (0..values.len())
                        .map(|at| (at < kept).then_some(at))
                        .collect(),
                    _ => self.origins_of(values, old.as_list().unwrap_or_default()),
                };
                let mut records = (values.iter().zip(origins))
                    .map(|(value, origin)| self.record_of(value, origin, edit));
                for (at, record) in records.by_ref().take(kept).enumerate() {
                    self.update(at, record?, plan)?;
                }
                self.truncate(kept, plan);
                self.add(records.collect::<Result<_>>()?, Operation::Append, plan);
            }
            Operation::Increment => return Err(refuse("a list can't be incremented")),
        }
        Ok(())
    }

    /// Gives an increment's sum.
    fn edit_one(
        &self,
        at: usize,
        steps: &[Step],
        edit: &Edit,
        plan: &mut Plan,
    ) -> Result<Option<Value>> {
        let column = match (steps, edit.operation) {
            _ if edit.deletes_one() => return Err(edit.has_no_items()),
            ([], Operation::Delete) => {
                self.remove(at, plan);
                return Ok(None);
            }
            ([], _) if self.kind == Kind::Items => WORDS,
            ([], Operation::Set) => {
                let record = self.record_of(&self.value_of(edit)?, Some(at), edit)?;
                return self.update(at, record, plan).map(|()| None);
            }
            ([Step::Key(key)], Operation::Set | Operation::Delete)
                if self.kind == Kind::Tasks && key == "mark" =>
            {
                let mut record = self.planned(plan, at);
                record[MARK] = fields::mark_of(&edit.typed_freely())?;
                return self.update(at, record, plan).map(|()| None);
            }
            ([Step::Key(key)], _) if self.kind != Kind::Items => self.column(key)?,
            _ => {
                let message = format!("can't {} `{}`", edit.operation.name(), edit.path);
                return Err(refuse(message)
                    .with_hint("name the list, one of its items, or one key of that"));
            }
        };
        let (value, sum) = self.outcome_of(at, column, edit)?;
        let mut record = self.planned(plan, at);
        record[column] = self.field_of(&value, column, Some(at), edit)?;
        self.update(at, record, plan).map(|()| sum)
    }

    /// A row's line, or an item's first paragraph.
    fn source(&self, at: usize) -> &str {
        let span = (self.table()).map_or_else(|| &self.item(at).text, |table| &table.rows[at]);
        &self.node.text[span.clone()]
    }

    fn written(&self, at: usize) -> Record {
        let fields = self.fields(at).into_iter();
        fields.map(|span| self.node.text[span].to_owned()).collect()
    }

    /// An item's words may end in a block id, which then reads as its suffix.
    fn reads_as(&self, at: usize, record: &Record) -> bool {
        let written = self.written(at);
        written == *record
            || self.kind != Kind::Rows
                && (list::text_of(&written).split_whitespace())
                    .eq(list::text_of(record).split_whitespace())
    }

    fn update(&self, at: usize, mut record: Record, plan: &mut Plan) -> Result<()> {
        plan.splices.extend(match self.table() {
            Some(table) => self.row_updated(table, at, &record),
            None => {
                record = list::with_one_block_id(record);
                self.item_updated(at, &record)?
            }
        });
        plan.records[at] = Planned::Written(record);
        Ok(())
    }

    fn add(&self, records: Vec<Record>, operation: Operation, plan: &mut Plan) {
        let is_first = operation == Operation::Prepend;
        plan.splices.push(match (self.table(), &records[..]) {
            (_, []) => return,
            (_, [record]) if !self.exists() => self.started(record),
            (Some(table), _) => self.rows_added(table, &records, is_first),
            (None, _) => self.items_added(&records, is_first),
        });
        let at = if is_first { 0 } else { plan.records.len() };
        (plan.records).splice(at..at, records.into_iter().map(Planned::Written));
    }

    fn started(&self, record: &Record) -> Splice {
        let (node, section) = (self.node, &self.node.sections[self.section]);
        let text = match self.kind {
            Kind::Rows => self.new_table(record),
            _ => format!("- {}", list::text_of(record)),
        };
        let old = trim_blank_lines(&node.text, section.heading.end..section.text_end);
        let joined = node.joining(&old, Operation::Append, &text);
        joined
            .unwrap_or_else(|| node.placement(old, Operation::Append, &text))
            .0
    }

    fn remove(&self, at: usize, plan: &mut Plan) {
        let mut end = at + 1;
        match self.table() {
            Some(table) => plan.splices.push(self.row_removed(&table.rows[at])),
            None => {
                plan.splices.extend(self.item_removed(at, false));
                let is_inside = |other: &usize| self.item(*other).marker.start < self.item(at).end;
                end += (end..self.len()).take_while(is_inside).count();
            }
        }
        plan.records.drain(at..end);
    }

    fn truncate(&self, length: usize, plan: &mut Plan) {
        for at in length..self.len() {
            match self.table() {
                Some(table) => plan.splices.push(self.row_removed(&table.rows[at])),
                None => plan
                    .splices
                    .extend(self.item_removed(at, self.kind == Kind::Items)),
            }
        }
        plan.records.truncate(length);
    }

    fn carry_out(&self, Plan { splices, records }: Plan) -> Result<Node> {
        let start = splices.iter().map(|it| it.span.start).min().unwrap_or(0);
        let end = splices.iter().map(|it| it.span.end).max().unwrap_or(0);
        let node = self.node.rewritten(start..end, splices)?;
        if node.sections.len() != self.node.sections.len() {
            return Err(disturbs());
        }
        // Once a list is gone, the section's next one is its first.
        let is_gone = self.kind == Kind::Items && records.is_empty();
        match is_gone || self.is_as_planned(&node, &records) {
            true => Ok(node),
            false => Err(refuse(
                "the change would alter how other rows or items are read",
            )),
        }
    }

    /// Whether this listing has just these records in a new version of the node.
    fn is_as_planned(&self, node: &Node, records: &[Planned]) -> bool {
        let new = Listing::new(node, self.section, self.kind);
        let is_there = |(at, planned): (usize, &Planned)| match planned {
            Planned::Kept(origin) => {
                new.source(at) == self.source(*origin) || new.reads_as(at, &self.written(*origin))
            }
            Planned::Written(record) => new.reads_as(at, record),
        };
        new.keys == self.keys
            && new.len() == records.len()
            && records.iter().enumerate().all(is_there)
    }
}
