//! The latest run of each scheduled node, which `.last` gives.

use jiff::Timestamp;

use super::Runs;
use crate::database::runs::schedules;
use crate::error::{Awaited, Error, ErrorKind, Result};
use crate::node::Node;
use crate::runtime::Timetable;
use crate::runtime::blocking::off_thread;
use crate::runtime::viewer::refusal;
use crate::value::Value;

/// How a scheduled node is doing.
pub(crate) struct ScheduleStatus {
    pub slug: String,
    /// Its latest run failed, or its schedule can't be read.
    pub is_failing: bool,
    pub next: Option<Timestamp>,
}

impl Runs {
    /// The value of `.last`. Before its first run, a scheduled node has nulls there.
    pub(in crate::runtime) async fn last(&self, node: &Node) -> Result<Value> {
        let slug = node.slug();
        if !self.last_runs.lock().contains_key(slug) {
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

    /// The data of `.last`, or the error that the last run ended with.
    pub(in crate::runtime) async fn data_of_last(&self, node: &Node) -> Result<Value> {
        let last = self.last(node).await?;
        let field = |name| last.get(name).filter(|it| **it != Value::Null);
        if let Some(error) = field("error").and_then(|it| Error::from_map(it.as_map()?)) {
            return Err(error.context("the last scheduled run failed"));
        }
        if field("time").is_none() {
            let reason = format!("`{}` runs on a schedule, and hasn't yet", node.slug());
            return Err(refusal(reason, Awaited::Schedule));
        }
        Ok(field("data").cloned().unwrap_or_default())
    }

    /// Sets what `slug:.last` gives.
    pub(crate) fn set_last(&self, slug: &str, outcome: Result<Value>, time: Timestamp) {
        let run = Value::from(map! {
            "error" => outcome.as_ref().err().map(|error| error.to_map()),
            "data" => outcome.ok(),
            "time" => time.strftime("%Y-%m-%dT%H:%M:%S%.6f+00:00").to_string(),
        });
        self.last_runs.lock().insert(slug.to_owned(), run);
    }

    /// When the latest scheduled run that this process finished had started.
    pub(crate) fn time_of_last(&self, slug: &str) -> Option<String> {
        let last_runs = self.last_runs.lock();
        Some(last_runs.get(slug)?.get("time")?.as_str()?.to_owned())
    }

    async fn latest_scheduled(&self, slug: &str) -> Result<Option<Value>> {
        let own = self.last_runs.lock().get(slug).cloned();
        match own {
            Some(run) => Ok(Some(run)),
            None => self.stored_last(slug).await,
        }
    }

    /// What the data folder has for `.last`. In a server, an unreadable file counts as no run yet.
    async fn stored_last(&self, slug: &str) -> Result<Option<Value>> {
        if self.check_available().is_err() {
            return Ok(None);
        }
        let slug = slug.to_owned();
        let reading = self.read(move |it| schedules::last(it, &slug));
        match reading.await {
            Err(_) if self.queue_events.get().is_some() => Ok(None),
            read => read,
        }
    }

    /// Each node that has a schedule, by slug.
    pub(crate) async fn schedule_statuses(&self) -> Vec<ScheduleStatus> {
        let mut statuses = Vec::new();
        let store = self.store.clone();
        let nodes = off_thread(move || store.summaries(None).unwrap_or_default()).await;
        for node in nodes.iter() {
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
}
