//! What later pokes did to a poke's items. A task that was deleted and written anew looks just as
//! it did, so only the history shows that it is another one.
//!
//! A poke leaves *traces*, which are digests. Each is of a place, meaning a section and the keys
//! below it, with a value of an item that was deleted there, or with an item's key and the name of
//! a field that was changed.

use std::collections::HashSet;

use super::delta::Delta;
use super::identity::Identity;
use super::tree::Tree;
use crate::value::digest::{combined, digest_of};

/// The place of the whole document, whose items are its sections.
const DOCUMENT: u64 = 0;

/// The traces of some of an item's fields, as yet without their place. With no fields, the trace
/// of the whole item.
pub(super) fn traces_of(item: &impl Tree, fields: &[String]) -> Vec<u64> {
    let trace = |name: &String| Some(combined([digest_of(name), item.field(name)?.digest()]));
    match fields {
        [] => vec![item.digest()],
        _ => fields.iter().filter_map(trace).collect(),
    }
}

/// Every trace by which an earlier poke may know an item.
pub(super) fn all_traces_of(item: &impl Tree) -> Vec<u64> {
    let scalars = item.fields().filter(|(_, field)| field.is_scalar());
    let names: Vec<_> = scalars.map(|(name, _)| name.to_owned()).collect();
    let mut traces = traces_of(item, &names);
    traces.extend((!names.is_empty()).then(|| item.digest()));
    traces
}

fn place_of_field(place: u64, name: &str) -> u64 {
    combined([place, digest_of(name)])
}

fn trace_of_edit(place: u64, item: u64, field: &str) -> u64 {
    combined([place, item, digest_of(field)])
}

/// Below a section, two pokes may know one item by different keys, so those don't count.
fn place_of_item(place: u64, identity: &Identity) -> u64 {
    match place {
        DOCUMENT => identity.key.digest,
        _ => place,
    }
}

impl Delta {
    pub fn traces(&self) -> Vec<u64> {
        let mut traces = Vec::new();
        self.gather_traces(DOCUMENT, &mut traces);
        traces.sort_unstable();
        traces.dedup();
        traces
    }

    fn gather_traces(&self, place: u64, traces: &mut Vec<u64>) {
        let Self::Inside {
            fields,
            items,
            removals,
        } = self
        else {
            return;
        };
        for (name, change) in fields {
            let place = place_of_field(place, name);
            match change {
                Self::Replaced { .. } | Self::RemovedKey { .. } => traces.push(place),
                _ => change.gather_traces(place, traces),
            }
        }
        for (identity, change) in items {
            if let Self::Inside { fields, .. } = change {
                for (name, _) in fields {
                    traces.extend(
                        identity
                            .traces
                            .iter()
                            .map(|it| trace_of_edit(place, *it, name)),
                    );
                }
            }
            change.gather_traces(place_of_item(place, identity), traces);
        }
        let removed = removals.iter().flat_map(|removal| &removal.traces);
        traces.extend(removed.map(|trace| combined([place, *trace])));
    }

    /// Takes note of the fields of its items that later pokes changed. `None` if they deleted one
    /// of those items, or something that held it.
    pub fn follow(&mut self, later: &HashSet<u64>) -> Option<()> {
        self.follow_at(DOCUMENT, later)
    }

    fn follow_at(&mut self, place: u64, later: &HashSet<u64>) -> Option<()> {
        let Self::Inside { fields, items, .. } = self else {
            return Some(());
        };
        for (name, change) in fields {
            let place = place_of_field(place, name);
            if matches!(change, Self::Inside { .. }) && later.contains(&place) {
                return None;
            }
            change.follow_at(place, later)?;
        }
        for (identity, change) in items {
            if let Some(likeness) = &mut identity.likeness {
                let own = &identity.traces;
                if own.iter().all(|it| later.contains(&combined([place, *it]))) {
                    return None;
                }
                likeness.allow_changes(|field| {
                    own.iter()
                        .any(|it| later.contains(&trace_of_edit(place, *it, field)))
                });
            }
            change.follow_at(place_of_item(place, identity), later)?;
        }
        Some(())
    }
}
