//! Runs that MQTT messages start.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Instant;

use rusqlite::Connection;

use super::ending::End;
use super::{Attempt, Runs};
use crate::database::runs::queue::{self, Ending};
use crate::database::runs::{Cause, Run, Status, held};
use crate::database::{Outcome, PendingSync};
use crate::error::{Error, Result};
use crate::limits::RUN_RESULT_SIZE;
use crate::node::running::Keep;
use crate::runtime::{Permits, Reply, Runtime, Secrets};

/// A node's history is pruned after its last run of a batch, and once for each so many before it,
/// which must be fewer than one pruning removes.
const PRUNE_EVERY: u32 = 50;

impl Attempt {
    /// Does the run for one message, with all its attempts. Its end is still to be recorded, and
    /// its writes to be synced.
    pub(crate) async fn run_for_message<F: Future<Output = Permits>>(
        runtime: &Runtime,
        (slug, given): (&str, Arc<str>),
        writes: &PendingSync,
        acquire: impl Fn() -> F,
        cut_off: impl Future<Output = ()>,
        mut observe: impl FnMut(Instant, &Result<Reply>),
    ) -> Result<Ending> {
        let mut run = Run::new(slug, Cause::Message)?;
        runtime.runs().show_message(&given, &mut run);
        let mut attempt = Self::new(runtime, run, given.clone());
        let (mut request, attempts) = (attempt.request(), AtomicU32::new(0));
        // Should the sync fail, the run must still have its message, and a large one isn't kept.
        request.batch_sync = (given.len() <= RUN_RESULT_SIZE).then_some(writes);
        let trying = async {
            loop {
                let (permits, started) = (acquire().await, Instant::now());
                let attempts = attempts.fetch_add(1, Ordering::Relaxed) + 1;
                let outcome = attempt.call(&mut request, &permits).await;
                drop(permits);
                observe(started, &outcome);
                let error = match outcome {
                    Ok(reply) => return End::Ok(reply.into_output()),
                    Err(error) => error,
                };
                let run = Run {
                    attempts,
                    ..attempt.run.clone()
                };
                match runtime.runs().pause_before_retry(&run, Some(&error)) {
                    Some(pause) => tokio::time::sleep(pause).await,
                    None => return End::Failed(error),
                }
                // A failure to sync sticks, so later attempts sync by themselves.
                request.batch_sync = None;
            }
        };
        let (Ok(end) | Err(end)) = attempt.supervise(trying, cut_off).await;
        drop(request);
        attempt.run.attempts = attempts.into_inner().max(1);
        let mut ending = attempt.finish(end);
        if ending.run.status == Status::Failed {
            (ending.run.is_held, ending.given) = (true, Some(given));
        }
        Ok(ending)
    }
}

impl Runs {
    /// Makes a failure of a message's run that had succeeded, but whose writes couldn't be synced.
    pub(crate) fn fail_unsynced(&self, ending: &mut Ending, error: Error) {
        if ending.run.status == Status::Ok {
            let run = Run {
                data: None,
                ..ending.run.clone()
            };
            let failed = self.ending(run, End::Failed(error), &Secrets::default());
            (ending.run, ending.verdict) = (failed.run, failed.verdict);
            ending.run.is_held = true;
        }
    }

    /// Records the ends of runs, counts broken nodes' faults towards their alerts, and does `along`,
    /// all in one commit. Gives whether that is on disk.
    pub(crate) async fn record_together(
        &self,
        mut endings: Vec<Ending>,
        faults: &[(Arc<str>, String)],
        deadline: Instant,
        along: impl Fn(&Connection) -> Outcome<()> + Send + 'static,
    ) -> bool {
        skip_needless_history(&mut endings);
        let verdict = |(slug, fault): &(Arc<str>, String)| {
            self.alerts.verdict(slug, None, Some(fault.clone()))
        };
        let verdicts: Vec<_> = faults.iter().filter_map(verdict).collect();
        let (endings, most) = (Arc::new(endings), self.limits.queued_runs);
        let own = endings.clone();
        let writing = self.file().write(deadline, move |connection| {
            along(connection)?;
            let ends = own.iter().map(|ending| queue::end(connection, ending));
            let ends = ends.collect::<Outcome<Vec<_>>>()?;
            let alerts = verdicts.iter().map(|verdict| verdict.count(connection));
            let alerts = alerts.collect::<Outcome<Vec<_>>>()?;
            let dropped = match own.iter().any(|ending| ending.run.is_held) {
                true => held::trim(connection, most)?,
                false => 0,
            };
            Ok((ends, alerts, dropped))
        });
        let written = writing.await.inspect_err(|error| self.file().report(error));
        let Ok((ends, alerts, dropped)) = written else {
            return false;
        };
        for (ending, ended) in endings.iter().zip(ends) {
            self.announce_end(&ending.run, ended);
        }
        alerts
            .into_iter()
            .for_each(|alert| self.announce_alert(alert));
        if let Some(broker) = self.policy.broker.as_ref().filter(|_| dropped > 0) {
            (broker.counts.dropped).fetch_add(dropped as u64, Ordering::Relaxed);
            tracing::warn!(
                dropped,
                "dropped the oldest failed messages; see --max-runs"
            );
        }
        true
    }
}

/// Spares a batch most of its pruning, and the rows that this would remove at once.
fn skip_needless_history(endings: &mut [Ending]) {
    let mut counts: HashMap<String, u32> = HashMap::new();
    for ending in endings.iter_mut().rev().filter(|it| !it.run.is_held) {
        let later = counts.entry(ending.run.slug.clone()).or_default();
        let is_past_keep = match ending.keep {
            Some(Keep::Newest(count)) => *later >= count,
            Some(Keep::Failures) => ending.run.status == Status::Ok,
            _ => false,
        };
        ending.is_superseded = is_past_keep && !ending.was_started_on_disk;
        if !ending.is_superseded {
            // An age removes only a few runs for each that ends, so it is applied every time.
            let is_due =
                |keep: &Keep| matches!(keep, Keep::For(_)) || later.is_multiple_of(PRUNE_EVERY);
            ending.keep = ending.keep.filter(is_due);
            *later += 1;
        } else {
            ending.keep = None;
        }
    }
}
