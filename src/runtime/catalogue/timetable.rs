//! When a node runs by itself, and what is wrong with the keys that say how it runs.

use std::time::Duration;

use jiff::Timestamp;

use super::cron::Cron;
use crate::error::{Error, ErrorKind, Result};
use crate::node::{Metadata, Node};
use crate::runtime::Runtime;
use crate::value::Value;

/// It has an interval, times of day, or both.
#[derive(Clone, PartialEq)]
pub(crate) struct Timetable {
    pub every: Option<Duration>,
    pub cron: Option<Cron>,
    pub catches_up: bool,
}

/// How a scheduled node is doing.
pub(crate) struct ScheduleStatus {
    pub slug: String,
    /// Its latest run failed, or its schedule can't be read.
    pub is_failing: bool,
    pub next: Option<Timestamp>,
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
    fn next(&self, latest: Option<Timestamp>, now: Timestamp) -> Option<Timestamp> {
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

impl Runtime {
    /// The value of `.last`. Before its first run, a scheduled node has nulls there.
    pub(in crate::runtime) async fn last_run(&self, node: &Node) -> Result<Value> {
        let slug = node.slug();
        if !self.0.last_runs.lock().contains_key(slug) {
            let metadata = node.metadata()?;
            if metadata.every.written.is_none() && metadata.cron.written.is_none() {
                let message = format!("`{slug}` has no schedule, and so no last run");
                let hint =
                    "read `.runs[0]` for a run of any kind, or put `every: 60s` in its metadata";
                return Err(ErrorKind::NotFound.because(message).with_hint(hint));
            }
        }
        let nulls = || map! {"data" => Value::Null, "error" => Value::Null, "time" => Value::Null};
        let run = self.latest_scheduled(slug).await?;
        Ok(run.unwrap_or_else(|| nulls().into()))
    }

    async fn latest_scheduled(&self, slug: &str) -> Result<Option<Value>> {
        let own = self.0.last_runs.lock().get(slug).cloned();
        match own {
            Some(run) => Ok(Some(run)),
            None => self.stored_last_run(slug).await,
        }
    }

    /// Each node that has a schedule, by slug.
    pub(crate) async fn schedule_statuses(&self) -> Vec<ScheduleStatus> {
        let mut statuses = Vec::new();
        for node in self.off_thread(Self::summaries).await {
            let metadata = node
                .metadata
                .as_deref()
                .ok()
                .filter(|_| node.may_be_triggered);
            let Some(timetable) = metadata.and_then(|it| Timetable::of(it).transpose()) else {
                continue;
            };
            let last = self.latest_scheduled(&node.slug).await.ok().flatten();
            let field = |name| last.as_ref()?.get(name);
            let started = field("time").and_then(|time| time.as_str()?.parse().ok());
            statuses.push(ScheduleStatus {
                slug: node.slug.clone(),
                is_failing: timetable.is_err() || field("error").and_then(Value::as_map).is_some(),
                next: timetable
                    .ok()
                    .and_then(|it| it.next(started, Timestamp::now())),
            });
        }
        statuses
    }

    /// The wrong values among the keys that start the node, or say how it runs.
    pub(crate) fn faults_in_running(node: &Node) -> Vec<Error> {
        let Some(metadata) = node.metadata().ok().filter(|_| node.is_meant_to_run()) else {
            return Vec::new();
        };
        let mut faults = metadata.faults();
        let others = [
            Timetable::of(metadata).err(),
            Self::own_chart(node).and_then(Result::err),
        ];
        for fault in others.into_iter().flatten() {
            if !faults.contains(&fault) {
                faults.push(fault);
            }
        }
        faults
    }
}
