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
use crate::error::Error;
use crate::runtime::{Call, Intent, Seat, Timetable};

/// How long a schedule outlives its timetable, so that a file caught halfway through a save
/// doesn't start afresh.
const GRACE: Duration = Duration::from_secs(2);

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
    Time(#[allow(dead_code)] Timestamp),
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
        loop {
            let current = timetable.borrow_and_update().clone();
            let due = tokio::select! {
                biased;
                _ = stopping.changed() => return,
                Ok(()) = timetable.changed() => continue,
                due = self.next(current.as_ref()) => due,
            };
            let Some(due) = due else { return };
            let seat = tokio::select! {
                biased;
                _ = stopping.changed() => return,
                seat = triggers.scheduled.take(&triggers.runtime, &self.slug) => seat,
            };
            Box::pin(self.run(seat)).await;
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

    async fn run(&mut self, seat: Seat) {
        let Triggers {
            runtime, metrics, ..
        } = &*self.triggers;
        let slug = &self.slug;
        let call = Call {
            intent: Intent::Call,
            ..Call::new(slug, Vec::new())
        };
        let (started, time) = (std::time::Instant::now(), Timestamp::now());
        let outcome = tokio::select! {
            outcome = runtime.call_seated(call, &seat) => outcome,
            () = self.triggers.cut_off(self.stopping.clone()) => return,
        };
        metrics.count(slug, Trigger::Schedule, started, &outcome);
        super::log_prints(slug, &outcome);
        let outcome = outcome.and_then(|reply| reply.try_into_data());
        let failure = outcome.as_ref().err().cloned();
        // A node that fails the same way every second would flood the log.
        if let Some(error) = &failure
            && failure != self.last_failure
        {
            let (kind, error) = (error.kind().name(), error.to_string());
            tracing::warn!(slug, kind, error, "a scheduled run failed");
        }
        self.last_failure = failure;
        runtime.record_last_run(slug, outcome, time);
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
