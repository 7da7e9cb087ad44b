//! Gathers a batch's edits of one table or list, so that it is read and written once.

use std::collections::{BTreeSet, HashSet};

use super::fields::sum_of;
use super::{Edit, Operation, Plan, Planned, Record};
use crate::formats::lines::line_start;
use crate::formats::splice::Splice;
use crate::formats::{Step, descend};
use crate::node::Node;
use crate::node::listing::{Kind, Listing};
use crate::node::parameters::read_number;
use crate::value::Value;

/// Its methods give `None` for an edit that fails, or that needs what an earlier one wrote.
pub(in crate::node::edit) struct PendingListing<'a> {
    listing: Listing<'a>,
    /// The rows or items that there are now, with the values that they had at first.
    values: Value,
    /// The index that each of those had at first, unless it is new.
    origins: Vec<Option<usize>>,
    plan: Plan,
    /// Each changed record with the key that was changed, or `None` for all of it.
    changed: BTreeSet<(usize, Option<&'a str>)>,
    changed_keys: HashSet<Option<&'a str>>,
    removed: BTreeSet<usize>,
    prepended: Vec<Record>,
    appended: Vec<Record>,
}

impl<'a> PendingListing<'a> {
    pub fn new(listing: Listing<'a>) -> Option<Self> {
        listing.exists().then(|| Self {
            values: listing.value(false),
            origins: (0..listing.len()).map(Some).collect(),
            plan: listing.unchanged(),
            changed: BTreeSet::new(),
            changed_keys: HashSet::new(),
            removed: BTreeSet::new(),
            prepended: Vec::new(),
            appended: Vec::new(),
            listing,
        })
    }

    /// Gives an increment's sum.
    pub fn add(&mut self, steps: &'a [Step], edit: &Edit) -> Option<Option<Value>> {
        self.listing.takes(steps, edit).then_some(())?;
        let [item, rest @ ..] = steps else {
            return self.add_record(edit).map(|()| None);
        };
        if let Step::Match(selector) = item {
            self.has_changed_none([None, self.key_of(&selector.key)])?;
        }
        let [Step::Index(index)] = *Listing::pick(&self.values, &steps[..1]).ok()? else {
            return None;
        };
        let at = (*self.origins.get(index)?)?;
        let key = match rest {
            [Step::Key(key)] => self.key_of(key),
            _ => None,
        };
        let mut earlier = self.changed.range((at, None)..(at + 1, None));
        if earlier.any(|(_, other)| key.is_none() || other.is_none() || *other == key) {
            return self.change_cell_again(at, key?, edit);
        }
        let current = descend(self.values.as_list()?.get(index)?, rest).ok();
        self.listing.check_is_expected(current, edit).ok()?;
        if rest.is_empty() && edit.deletes_all() {
            return self.remove(index, at).map(|()| None);
        }
        self.changed.insert((at, key));
        self.changed_keys.insert(key);
        self.listing.edit_one(at, rest, edit, &mut self.plan).ok()
    }

    fn change_cell_again(&mut self, at: usize, key: &str, edit: &Edit) -> Option<Option<Value>> {
        let column = self.listing.column(key).ok()?;
        match edit.operation {
            _ if self.listing.kind != Kind::Rows || edit.if_value.is_some() => None,
            Operation::Set => {
                let steps = [Step::Key(key.to_owned())];
                self.listing.edit_one(at, &steps, edit, &mut self.plan).ok()
            }
            Operation::Increment => {
                let mut record = self.listing.planned(&self.plan, at);
                record[column] = sum_of(&record[column], &edit.amount().ok()?).ok()?;
                let sum = read_number(&record[column]);
                self.plan.records[at] = Planned::Written(record);
                Some(sum)
            }
            _ => None,
        }
    }

    /// A task's `done` and `mark` are one field.
    fn key_of(&self, key: &'a str) -> Option<&'a str> {
        let is_mark = self.listing.kind == Kind::Tasks && key == "mark";
        Some(if is_mark { "done" } else { key })
    }

    fn has_changed_none(&self, keys: [Option<&'a str>; 2]) -> Option<()> {
        (!keys.iter().any(|key| self.changed_keys.contains(key))).then_some(())
    }

    fn add_record(&mut self, edit: &Edit) -> Option<()> {
        let value = self.listing.value_of(edit).ok()?;
        let record = self.listing.record_of(&value, None, edit).ok()?;
        let (records, index) = match edit.operation {
            _ if edit.if_value.is_some() => return None,
            Operation::Append => (&mut self.appended, self.origins.len()),
            Operation::Prepend => (&mut self.prepended, 0),
            _ => return None,
        };
        records.push(record);
        // A later selector must see that it fits the new one too.
        let seen = match (self.listing.kind, value) {
            (Kind::Tasks, Value::Map(given)) => {
                let mut task = map! {"done" => false};
                task.extend(given.into_entries());
                task.into()
            }
            (Kind::Tasks, text) => map! {"text" => text, "done" => false}.into(),
            (_, value) => value,
        };
        if let Value::List(values) = &mut self.values {
            values.insert(index, seen);
        }
        self.origins.insert(index, None);
        Some(())
    }

    fn remove(&mut self, index: usize, at: usize) -> Option<()> {
        let listing = &self.listing;
        // Only an item of the first list, with no nested item to take along, and not the last.
        let is_in_first_list =
            |at| at < listing.len() && listing.item(at).list == listing.item(0).list;
        (listing.table().is_some() || is_in_first_list(at) && is_in_first_list(at + 1))
            .then_some(())?;
        if let Value::List(values) = &mut self.values {
            values.remove(index);
        }
        self.origins.remove(index);
        self.removed.insert(at);
        Some(())
    }

    /// What writes all the edits. It may be asked once.
    pub fn splices(&mut self) -> Option<Vec<Splice>> {
        let (listing, plan) = (&self.listing, &mut self.plan);
        plan.splices.clear();
        for at in BTreeSet::from_iter(self.changed.iter().map(|(at, _)| *at)) {
            listing.update(at, listing.planned(plan, at), plan).ok()?;
        }
        (self.removed.iter().rev()).for_each(|at| listing.remove(*at, plan));
        // The first item goes with the line end after it, and any other with the one before it.
        let leading = (0..).take_while(|at| self.removed.contains(at)).count();
        if listing.table().is_none() && leading > 1 {
            let next = line_start(listing.node.text(), listing.item(leading).marker.start);
            plan.splices
                .push(Splice::replace(listing.item(leading - 1).end..next, ""));
        }
        let prepended = self.prepended.drain(..).rev().collect();
        listing.add(prepended, Operation::Prepend, plan);
        listing.add(std::mem::take(&mut self.appended), Operation::Append, plan);
        Some(std::mem::take(&mut plan.splices))
    }

    /// Whether the node with those splices has the rows or items that were meant.
    pub fn is_in(&self, node: &Node) -> bool {
        self.listing.is_as_planned(node, &self.plan.records)
    }
}
