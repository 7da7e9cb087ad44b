//! Calls each node that has `every:` at its interval.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;
use tokio::time::{Instant, sleep, sleep_until};

use super::metrics::{Metrics, Trigger};
use crate::admission::Admission;
use crate::error::{Error, Result};
use crate::folder::Watcher;
use crate::runtime::{Call, Intent, Runtime};
use crate::value::Value;

/// How often the folder is asked for changes, which must take effect within a second.
const LOOK_EVERY: Duration = Duration::from_millis(400);

/// How long a schedule outlives its `every:`, so that a file caught halfway through a save
/// doesn't start afresh.
const GRACE: Duration = Duration::from_secs(2);

type Intervals = HashMap<String, Result<Duration>>;

/// Keeps one task for each scheduled node, until `stopping`. One task can't overlap itself.
pub(crate) async fn keep_all(
    runtime: Runtime,
    metrics: Arc<Metrics>,
    mut stopping: watch::Receiver<()>,
) {
    let Some(mut watcher) = runtime.watcher() else {
        return;
    };
    let turns = Arc::new(Admission::new(runtime.limits().calls));
    let mut intervals = Intervals::new();
    let mut tasks: HashMap<String, watch::Sender<Option<Duration>>> = HashMap::new();
    loop {
        if watcher.is_due() {
            let looking = runtime
                .off_thread(move |runtime| (look(&mut watcher, &intervals, runtime), watcher));
            (intervals, watcher) = tokio::select! {
                looked = looking => looked,
                _ = stopping.changed() => return,
            };
        }
        tasks.retain(|slug, task| {
            let wanted = intervals.get(slug).and_then(|every| every.clone().ok());
            task.send_if_modified(|interval| std::mem::replace(interval, wanted) != wanted);
            !task.is_closed()
        });
        for (slug, every) in &intervals {
            if let (Ok(every), false) = (every, tasks.contains_key(slug)) {
                let (task, interval) = watch::channel(Some(*every));
                let schedule = Schedule {
                    runtime: runtime.clone(),
                    metrics: metrics.clone(),
                    slug: slug.clone(),
                    turns: turns.clone(),
                };
                tokio::spawn(schedule.keep(interval, stopping.clone()));
                tasks.insert(slug.clone(), task);
            }
        }
        tokio::select! {
            () = sleep(LOOK_EVERY) => {}
            _ = stopping.changed() => return,
        }
    }
}

/// The intervals as they are now. A fault is reported when it is new.
fn look(watcher: &mut Watcher, old: &Intervals, runtime: &Runtime) -> Intervals {
    let mut intervals = Intervals::new();
    for node in watcher.starters() {
        let (slug, before) = (&node.slug, old.get(&node.slug));
        let every = (node.metadata.clone()).and_then(|it| Ok(it.every.get()?.copied()));
        // With a colon, the call would go to a section of another node.
        let Some(every) = every.transpose().filter(|_| !slug.contains(':')) else {
            continue;
        };
        if let (Err(error), true) = (&every, before != Some(&every)) {
            let error = error.clone().in_node(slug);
            tracing::warn!(error = error.to_string(), "can't read a node's schedule");
            // Broken metadata may never have held a schedule.
            if before.is_some_and(Result::is_ok) || node.metadata.is_ok() {
                runtime.record_last_run(slug, last_run(Err(&error), jiff::Timestamp::now()));
            }
        }
        intervals.insert(slug.clone(), every);
    }
    intervals
}

struct Schedule {
    runtime: Runtime,
    metrics: Arc<Metrics>,
    slug: String,
    /// Bounds the runs under way, apart from requests: neither can starve the other.
    turns: Arc<Admission>,
}

impl Schedule {
    /// A run is never cut short: changes and the stop are heeded between runs.
    async fn keep(
        self,
        mut interval: watch::Receiver<Option<Duration>>,
        mut stopping: watch::Receiver<()>,
    ) {
        let mut last_beat: Option<Instant> = None;
        let mut last_failure = None;
        loop {
            let (every, now) = (*interval.borrow_and_update(), Instant::now());
            let due = match (every, last_beat) {
                (None, _) => now + GRACE,
                (Some(_), None) => now,
                (Some(every), Some(beat)) => now.max(beat + every),
            };
            let turn = async {
                sleep_until(due).await;
                self.turns.acquire().await
            };
            let _turn = tokio::select! {
                biased;
                _ = stopping.changed() => return,
                Ok(()) = interval.changed() => continue,
                turn = turn => turn,
            };
            let Some(every) = every else { return };
            let failure = Box::pin(self.run()).await.err();
            // A node that fails the same way every second would flood the log.
            if let Some(error) = &failure
                && failure != last_failure
            {
                let (kind, error) = (error.kind().name(), error.to_string());
                tracing::warn!(slug = self.slug, kind, error, "a scheduled run failed");
            }
            last_failure = failure;
            last_beat = Some(latest_beat(due, every, Instant::now()));
        }
    }

    async fn run(&self) -> Result<()> {
        let Self { runtime, slug, .. } = self;
        let call = Call {
            intent: Intent::Call,
            ..Call::new(slug, Vec::new())
        };
        let (started, time) = (std::time::Instant::now(), jiff::Timestamp::now());
        let outcome = runtime.call_node(call).await;
        self.metrics
            .count(slug, Trigger::Schedule, started, &outcome);
        super::log_prints(slug, &outcome);
        let (run, outcome) = match outcome.and_then(|reply| reply.try_into_data()) {
            Ok(data) => (last_run(Ok(data), time), Ok(())),
            Err(error) => (last_run(Err(&error), time), Err(error)),
        };
        runtime.record_last_run(slug, run);
        outcome
    }
}

/// Beats that passed during a long run are skipped, and the rest don't drift.
fn latest_beat(first: Instant, every: Duration, now: Instant) -> Instant {
    let since_beat = now.duration_since(first).as_nanos() % every.as_nanos();
    now - Duration::from_nanos(since_beat as u64)
}

fn last_run(outcome: Result<Value, &Error>, time: jiff::Timestamp) -> Value {
    Value::from(map! {
        "error" => outcome.as_ref().err().map(|error| error.to_map()),
        "data" => outcome.ok(),
        "time" => time.strftime("%Y-%m-%dT%H:%M:%S%.6f+00:00").to_string(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn beats_neither_drift_nor_pile_up() {
        let (first, seconds) = (Instant::now(), Duration::from_secs);
        for (ended, beat) in [(0, 0), (3, 0), (10, 10), (37, 30)] {
            let found = latest_beat(first, seconds(10), first + seconds(ended));
            assert_eq!(found, first + seconds(beat));
        }
    }
}
