//! When a node runs by itself, and what is wrong with the keys that say how it runs.

use std::time::Duration;

use super::cron::Cron;
use crate::error::{Error, ErrorKind, Result};
use crate::node::{Metadata, Node};
use crate::runtime::Runtime;

/// It has an interval, times of day, or both.
#[derive(Clone, PartialEq)]
pub(crate) struct Timetable {
    pub every: Option<Duration>,
    pub cron: Option<Cron>,
    pub catches_up: bool,
}

impl Timetable {
    /// `None` for a node that has no schedule.
    pub fn of(metadata: &Metadata) -> Result<Option<Self>> {
        // Names are read as a request's are, and so refused as one.
        let of_node = |error: Error| error.with_kind(ErrorKind::BadNode);
        let every = metadata.every.get()?.copied();
        let patterns = metadata.cron.get().map_err(of_node)?;
        let Some(patterns) = patterns.filter(|patterns| !patterns.is_empty()) else {
            return Ok(every.is_some().then_some(Self {
                every,
                cron: None,
                catches_up: false,
            }));
        };
        let zone = metadata.timezone.get().map_err(of_node)?;
        Ok(Some(Self {
            every,
            cron: Some(Cron::new(patterns, zone.map(String::as_str))?),
            catches_up: metadata.catch_up.get()? == Some(&true),
        }))
    }
}

impl Runtime {
    /// The wrong values among the keys that start the node, or say how it runs.
    pub(crate) fn faults_in_running(node: &Node) -> Vec<Error> {
        let Some(metadata) = node.metadata().ok().filter(|_| node.is_meant_to_run()) else {
            return Vec::new();
        };
        let faults = [
            Timetable::of(metadata).err(),
            metadata.concurrency.get().err(),
            metadata.agent.get().err(),
        ];
        faults.into_iter().flatten().collect()
    }
}
