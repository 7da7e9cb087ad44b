//! When a node runs by itself.

use std::time::Duration;

use jiff::Timestamp;

use super::cron::Cron;
use crate::error::{Error, ErrorKind, Result};
use crate::node::Metadata;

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
        // `read_name` fails as a bad request, but here the node is at fault.
        let of_node = |error: Error| error.with_kind(ErrorKind::BadNode);
        let every = metadata.every.get()?.copied();
        let patterns = metadata.cron.get()?;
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

    /// An interval counts from the start of the latest run.
    pub fn next(&self, latest: Option<Timestamp>, now: Timestamp) -> Option<Timestamp> {
        let next_interval = self.every.and_then(|every| {
            let Some(latest) = latest else {
                return Some(now);
            };
            let late = now.duration_since(latest).unsigned_abs().as_nanos() % every.as_nanos();
            now.checked_add(every - Duration::from_nanos(late as u64))
                .ok()
        });
        let time = self.cron.as_ref().and_then(|cron| cron.after(now));
        next_interval
            .into_iter()
            .chain(time.map(|it| it.timestamp()))
            .min()
    }
}
