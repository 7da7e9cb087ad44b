//! Calls one node by its timetable. One task does that, so the node can't overlap itself.

use std::future::pending;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use tokio::sync::watch;
use tokio::time::{Instant, sleep, sleep_until};

use super::alarm::Alarm;
use super::metrics::Trigger;
use super::{Stopping, Triggers};
use crate::error::{Error, Result};
use crate::runtime::{Reply, Seat, Timetable};
use crate::system::tasks;

/// How long a schedule outlives its timetable, so that a file caught halfway through a save
/// doesn't start afresh.
const GRACE: Duration = Duration::from_secs(2);

/// From this interval on, each run is worth commits of its own.
const RARE: Duration = Duration::from_secs(60);

pub(super) struct Schedule {
    triggers: Arc<Triggers>,
    slug: String,
    stopping: Stopping,
    alarm: Alarm,
    last_beat: Option<Instant>,
    last_failure: Option<Error>,
}

#[derive(Clone, Copy)]
enum Due {
    /// A beat of `every`, and that interval.
    Beat(Instant, Duration),
    /// A time of `cron`.
    Time(Timestamp),
}

impl Schedule {
    pub fn new(triggers: Arc<Triggers>, slug: &str, stopping: Stopping) -> Self {
        Self {
            triggers,
            slug: slug.to_owned(),
            stopping,
            alarm: Alarm::default(),
            last_beat: None,
            last_failure: None,
        }
    }

    /// Changes are heeded between runs.
    pub async fn keep(mut self, mut timetable: watch::Receiver<Option<Timetable>>) {
        let (triggers, mut stopping) = (self.triggers.clone(), self.stopping.clone());
        let mut has_caught_up = false;
        loop {
            let current = timetable.borrow_and_update().clone();
            if !has_caught_up && current.as_ref().is_some_and(|it| it.catches_up) {
                let mark = triggers.runtime.caught_up_to(&self.slug).await;
                (self.alarm.since, has_caught_up) = (self.alarm.since.or(mark), true);
            }
            let due = tokio::select! {
                biased;
                _ = stopping.changed() => return,
                Ok(()) = timetable.changed() => continue,
                due = self.next(current.as_ref()) => due,
            };
            let Some(due) = due else { return };
            let seated = async {
                let alone = triggers.one_by_one.pass(&self.slug, 1).await;
                (
                    alone,
                    triggers
                        .scheduled
                        .take(&triggers.runtime, &self.slug, 0)
                        .await,
                )
            };
            let (alone, seat) = tokio::select! {
                biased;
                _ = stopping.changed() => return,
                seated = seated => seated,
            };
            let retried = Box::pin(self.run(due, seat)).await;
            drop(alone);
            if let Some(id) = retried {
                triggers.runtime.await_retries(&id).await;
            }
            match due {
                Due::Beat(beat, every) => {
                    self.last_beat = Some(latest_beat(beat, every, Instant::now()));
                }
                Due::Time(_) => self.alarm.since = Some(Timestamp::now()),
            }
        }
    }

    /// Waits for the next run. `None` once the node has been without a timetable for a while.
    async fn next(&mut self, timetable: Option<&Timetable>) -> Option<Due> {
        let Some(timetable) = timetable else {
            sleep(GRACE).await;
            return None;
        };
        let beat = async {
            let (every, now) = (timetable.every?, Instant::now());
            let beat = self.last_beat.map_or(now, |beat| now.max(beat + every));
            sleep_until(beat).await;
            Some(Due::Beat(beat, every))
        };
        let time = async {
            let Some(cron) = &timetable.cron else {
                self.alarm.since = None;
                return pending().await;
            };
            Due::Time(self.alarm.ring(cron).await)
        };
        tokio::select! {
            biased;
            time = time => Some(time),
            Some(beat) = beat => Some(beat),
        }
    }

    /// Gives the run's id if the queue is to try it again.
    async fn run(&mut self, due: Due, seat: Seat) -> Option<String> {
        let triggers = self.triggers.clone();
        let (runtime, slug, memory) = (&triggers.runtime, &self.slug, super::alarm::MEMORY);
        let begun = match due {
            Due::Beat(_, every) if every < RARE => runtime.begin_beat(slug).map(Some),
            Due::Beat(..) => runtime.begin_scheduled(slug, None, memory).await,
            Due::Time(time) => runtime.begin_scheduled(slug, Some(time), memory).await,
        };
        let attempt = begun
            .inspect_err(|error| self.log_failure(Some(error)))
            .ok()??;
        let (id, started) = (attempt.id().to_owned(), std::time::Instant::now());
        let cut_off = triggers.cut_off(self.stopping.clone());
        let concluded = attempt.perform(&seat, cut_off, |outcome| self.observe(outcome, started));
        let concluded = concluded.await;
        drop(seat);
        let recording = tasks::spawn(concluded.recording);
        if concluded.is_hurried {
            let _goes_on_by_itself =
                tokio::time::timeout(runtime.limits().timeout, recording).await;
        }
        concluded.will_retry.then_some(id)
    }

    fn observe(&mut self, outcome: &Result<Reply>, started: std::time::Instant) {
        (self.triggers.metrics).count(&self.slug, Trigger::Schedule, started, outcome);
        super::log_prints(&self.slug, outcome);
        self.log_failure(outcome.as_ref().err());
    }

    /// A node that fails the same way every second would flood the log.
    fn log_failure(&mut self, failure: Option<&Error>) {
        if let Some(error) = failure.filter(|_| failure != self.last_failure.as_ref()) {
            let (kind, error) = (error.kind().name(), error.to_string());
            tracing::warn!(slug = self.slug, kind, error, "a scheduled run failed");
        }
        self.last_failure = failure.cloned();
    }
}

/// Beats that passed during a long run are skipped, and the rest don't drift.
fn latest_beat(first: Instant, every: Duration, now: Instant) -> Instant {
    let since_beat = now.duration_since(first).as_nanos() % every.as_nanos();
    now - Duration::from_nanos(since_beat as u64)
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
