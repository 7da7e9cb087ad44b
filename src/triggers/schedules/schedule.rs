//! Calls one node by its timetable. One task does that, so the node can't overlap itself.

use std::future::pending;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use tokio::sync::watch;
use tokio::time::{Instant, sleep, sleep_until, timeout};

use super::alarm::{Alarm, MAX_ADJUSTMENT};
use crate::database::runs::Cause;
use crate::runtime::{Attempt, Permits, Timetable};
use crate::triggers::Runner;
use crate::triggers::clock::Reading;

/// How long a schedule outlives its timetable, so that a file caught halfway through a save
/// doesn't start afresh.
const GRACE: Duration = Duration::from_secs(2);

/// The runs of a shorter interval share their commits, and their starts aren't written.
const FREQUENT: Duration = Duration::from_secs(60);

pub(super) struct Schedule {
    runner: Arc<Runner>,
    slug: String,
    alarm: Alarm,
    clock_jumps: watch::Receiver<()>,
    last_tick: Option<Instant>,
}

#[derive(Clone, Copy)]
enum Due {
    /// A tick of `every`, and that interval.
    Tick(Instant, Duration),
    /// A time of `cron`.
    Time(Timestamp),
}

impl Schedule {
    pub fn new(runner: Arc<Runner>, slug: &str, clock_jumps: watch::Receiver<()>) -> Self {
        Self {
            runner,
            slug: slug.to_owned(),
            alarm: Alarm::default(),
            clock_jumps,
            last_tick: None,
        }
    }

    /// A change of the timetable takes effect between runs.
    pub async fn follow(mut self, mut timetable: watch::Receiver<Option<Timetable>>) {
        let (runner, mut has_caught_up, mut cron) = (self.runner.clone(), false, None);
        loop {
            let current = timetable.borrow_and_update().clone();
            // The last reading may be hours old, and a new pattern's times since then aren't due.
            let new_cron = current.as_ref().and_then(|it| it.cron.clone());
            if new_cron != cron {
                (self.alarm.since, cron) = (None, new_cron);
            }
            if !has_caught_up && current.as_ref().is_some_and(|it| it.catches_up) {
                let missed_since = runner.runtime.runs().caught_up_to(&self.slug).await;
                let now = Reading::now();
                let missed_since = missed_since.map(|wall| Reading { wall, ..now });
                (self.alarm.since, has_caught_up) = (self.alarm.since.or(missed_since), true);
            }
            let due = tokio::select! {
                biased;
                () = runner.stopped() => return,
                Ok(()) = timetable.changed() => continue,
                due = self.next(current.as_ref()) => due,
            };
            let Some(due) = due else { return };
            let acquiring = async {
                let exclusive = runner.exclusive(&self.slug, Cause::Schedule).await;
                let permits = runner.permits.acquire(&runner.runtime, &self.slug, 0);
                (exclusive, permits.await)
            };
            let (exclusive, permits) = tokio::select! {
                biased;
                () = runner.stopped() => return,
                acquired = acquiring => acquired,
            };
            let retried = Box::pin(self.run(due, permits)).await;
            drop(exclusive);
            if let Some(id) = retried {
                runner.runtime.runs().await_retries(&id).await;
            }
            match due {
                Due::Tick(tick, every) => {
                    self.last_tick = Some(latest_tick(tick, every, Instant::now()));
                }
                Due::Time(_) => self.alarm.since = Some(Reading::now()),
            }
        }
    }

    /// Waits for the next run. `None` once the node has been without a timetable for a while.
    async fn next(&mut self, timetable: Option<&Timetable>) -> Option<Due> {
        let Some(timetable) = timetable else {
            sleep(GRACE).await;
            return None;
        };
        let tick = async {
            let (every, now) = (timetable.every?, Instant::now());
            let tick = self.last_tick.map_or(now, |tick| now.max(tick + every));
            sleep_until(tick).await;
            Some(Due::Tick(tick, every))
        };
        let time = async {
            let Some(cron) = &timetable.cron else {
                return pending().await;
            };
            let (catches_up, jumps) = (timetable.catches_up, &mut self.clock_jumps);
            Due::Time(self.alarm.ring(cron, catches_up, jumps).await)
        };
        tokio::select! {
            biased;
            time = time => Some(time),
            Some(tick) = tick => Some(tick),
        }
    }

    /// Gives the run's id if the queue is to try it again.
    async fn run(&self, due: Due, permits: Permits) -> Option<String> {
        let (runner, runtime, slug) = (&self.runner, &self.runner.runtime, &self.slug);
        let begun = match due {
            Due::Tick(_, every) if every < FREQUENT => {
                Attempt::begin_unwritten(runtime, slug).map(Some)
            }
            Due::Tick(..) => Attempt::begin_scheduled(runtime, slug, None, MAX_ADJUSTMENT).await,
            Due::Time(time) => {
                Attempt::begin_scheduled(runtime, slug, Some(time), MAX_ADJUSTMENT).await
            }
        };
        let log = |error: &_| runner.log_failure(slug, Cause::Schedule, error);
        let attempt = begun.inspect_err(log).ok()??;
        let id = attempt.run.id.clone();
        let concluded = runner.perform(attempt, &permits).await;
        drop(permits);
        let recording = tokio::spawn(concluded.recording);
        if concluded.is_urgent {
            let _goes_on_by_itself = timeout(runtime.limits().timeout, recording).await;
        }
        concluded.will_retry.then_some(id)
    }
}

/// Ticks that passed during a long run are skipped, and the rest don't drift.
fn latest_tick(first: Instant, every: Duration, now: Instant) -> Instant {
    let since_tick = now.duration_since(first).as_nanos() % every.as_nanos();
    now - Duration::from_nanos(since_tick as u64)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ticks_neither_drift_nor_pile_up() {
        let (first, seconds) = (Instant::now(), Duration::from_secs);
        for (ended, tick) in [(0, 0), (3, 0), (10, 10), (37, 30)] {
            let found = latest_tick(first, seconds(10), first + seconds(ended));
            assert_eq!(found, first + seconds(tick));
        }
    }
}
