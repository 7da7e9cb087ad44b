//! Puts runs and alerts in the queue.

use std::time::{Duration, Instant};

use super::{QueueEvent, Runs};
use crate::database::runs::queue::{self, Queued};
use crate::database::runs::{Cause, Run, Status, alerts, heartbeats};
use crate::error::{ErrorKind, Result};
use crate::formats::{Seconds, read_options};
use crate::limits::{QUEUED_BYTES, describe_size};
use crate::node::Parameter;
use crate::runtime::call::parameters::Reserved;
use crate::runtime::scope::Scope;
use crate::runtime::{Parameters, entry_of};
use crate::value::{Map, Value};

/// A key is part of an index, and of every message about it.
const MAX_KEY_LENGTH: usize = 1024;

#[derive(Default, serde::Deserialize)]
#[serde(default)]
struct StartOptions {
    delay: Seconds,
}

#[derive(serde::Deserialize)]
struct AlertOptions {
    silent: Option<Seconds>,
}

impl Runs {
    /// Checks what can be checked without running, and returns once the run is on disk.
    pub(super) async fn queue(
        &self,
        target: &str,
        given: Parameters,
        caller: Option<&str>,
        delay: Duration,
        deadline: Instant,
    ) -> Result<Run> {
        self.check_available()?;
        self.policy.check_runs_fences()?;
        let mut run = Run::of(self.store.split_address(target), Cause::Background)?;
        run.caller = caller.map(String::from);
        let node = self.store.node(&run.slug)?;
        let entry = node.metadata().and(entry_of(&node, &run.section));
        entry.map_err(|error| error.in_node(&run.slug))?;
        let stored = self.store_parameters(&node, &given, &mut run)?;
        let mut options = given;
        options.retain(|(key, _)| key == "_persist");
        if Reserved::take(&mut options, &self.pipeline, &self.limits)?.persist == Some(true) {
            return Err(ErrorKind::BadRequest.because("a background run never persists"));
        }
        self.enqueue(run, stored, delay, deadline).await
    }

    pub(super) async fn enqueue(
        &self,
        run: Run,
        stored: String,
        delay: Duration,
        deadline: Instant,
    ) -> Result<Run> {
        let size = stored.len();
        let (row, most) = (run.clone(), self.limits.queued_runs as i64);
        let writing = self.file().write(deadline, move |connection| {
            let (mut count, mut bytes) = queue::backlog(connection)?;
            // Alerts have a bound of their own. Counting them scans the queue, so it is done only here.
            if count >= most || bytes as usize + size > QUEUED_BYTES {
                let alerts = alerts::waiting(connection)?;
                (count, bytes) = (count - alerts.0, bytes - alerts.1);
            }
            if count >= most {
                let error = ErrorKind::Busy.because(format!("{count} runs are queued already"));
                return Err(error.with_hint("try again, or raise --max-runs").into());
            }
            if bytes as usize + size > QUEUED_BYTES {
                let size = describe_size(QUEUED_BYTES);
                let message = format!("the queued runs would hold more than {size} of parameters");
                return Err(ErrorKind::Busy.because(message).into());
            }
            row.insert(connection, &stored, delay).map(drop)
        });
        writing.await?;
        self.announce(&run, Status::Queued);
        self.tell_queue(match delay {
            Duration::ZERO => QueueEvent::Added(Queued {
                id: run.id.clone(),
                target: run.target(),
                cause: run.cause,
                attempts: 0,
                size,
            }),
            _ => QueueEvent::Changed,
        });
        Ok(run)
    }

    /// `runs.start`
    pub(in crate::runtime) async fn start(
        &self,
        target: &str,
        params: Map,
        options: Map,
        scope: Scope<'_>,
    ) -> Result<Value> {
        scope.require_explicit("runs.start")?;
        let StartOptions { delay } = read_options("`runs.start`", &options)?;
        let (params, caller) = (Parameter::all_of(params), scope.request.rights.name());
        let run = self.queue(target, params, caller, delay.0, scope.deadline);
        Ok(run.await?.id.into())
    }

    /// `runs.alert`
    pub(in crate::runtime) async fn count_for_alert(
        &self,
        slug: &str,
        key: String,
        problem: Option<String>,
        options: Map,
        scope: Scope<'_>,
    ) -> Result<Value> {
        scope.require_explicit("runs.alert")?;
        self.check_available()?;
        if !(1..=MAX_KEY_LENGTH).contains(&key.len()) {
            let message = format!("the key of `runs.alert` has 1 to {MAX_KEY_LENGTH} bytes");
            return Err(ErrorKind::BadRequest.because(message));
        }
        let AlertOptions { silent } = read_options("`runs.alert`", &options)?;
        let silent = silent.map(|seconds| seconds.0);
        if silent == Some(Duration::ZERO) {
            return Err(ErrorKind::BadRequest.because("`silent` must be longer than zero"));
        }
        let mask = |text: String| scope.request.mask(&text);
        let verdict = self
            .alerts
            .verdict(slug, Some(mask(key)), problem.map(mask));
        let is_notifier = scope.request.run.as_ref().is_some_and(|run| run.is_alert);
        if let Some(verdict) = verdict.filter(|_| !is_notifier) {
            let counting = self.file().write(scope.deadline, move |connection| {
                let mut recovery = None;
                match (&verdict.problem, silent) {
                    (None, _) => recovery = heartbeats::beat(connection, &verdict, silent)?,
                    (_, Some(silent)) => {
                        heartbeats::watch(connection, verdict.check(), silent, false)?
                    }
                    (_, None) => {}
                }
                Ok(recovery.or(verdict.count(connection)?))
            });
            self.announce_alert(counting.await?);
        }
        Ok(Value::Null)
    }

    pub(super) fn announce_alert(&self, alert: Option<Run>) {
        if let Some(alert) = alert {
            self.announce(&alert, Status::Queued);
            self.tell_queue(QueueEvent::Changed);
        }
    }
}
