//! Does the queued runs, oldest first.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use tokio::sync::OwnedSemaphorePermit;
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::task::coop::unconstrained;
use tokio::time::{Instant, sleep, sleep_until};

use super::metrics::Trigger;
use super::seats::Seats;
use super::{Stopping, Triggers};
use crate::database::runs::Cause;
use crate::database::runs::queue::Queued;
use crate::runtime::{Arrival, Seat};
use crate::system::tasks;

/// How often the queue is read for what other processes have added, and how often at most.
const LOOK_EVERY: Duration = Duration::from_millis(300);
const SHORTEST_REST: Duration = Duration::from_millis(10);

/// How long a seat stays empty after the disk refused a run's start.
const AFTER_REFUSAL: Duration = Duration::from_secs(1);

const PRUNE_EVERY: Duration = Duration::from_secs(600);

/// Alerts have seats of their own, so that no flood of runs holds them up.
const ALERT_SEATS: usize = 4;

/// A run that may begin, with its place among the scheduled runs of its node if it is one.
type Seated = (Queued, Seat, Option<OwnedSemaphorePermit>);

pub(super) async fn work(
    triggers: Arc<Triggers>,
    mut arrivals: UnboundedReceiver<Arrival>,
    mut stopping: Stopping,
) {
    let (runtime, limits) = (&triggers.runtime, triggers.runtime.limits());
    // They leave most of the seats and workers to requests.
    let seats = Seats::new(limits.calls / 4, limits.python_workers / 2);
    let alert_seats = Seats::new(ALERT_SEATS, 1);
    let seat = async |run: Queued| -> Seated {
        let (seats, alone) = match run.cause {
            Cause::Alert => (&alert_seats, None),
            Cause::Schedule => (&seats, triggers.one_by_one.pass(&run.target, 1).await),
            _ => (&seats, None),
        };
        let seat = seats.take(runtime, &run.target, run.size).await;
        (run, seat, alone)
    };
    let (mut waiting, mut known) = (FuturesUnordered::new(), HashSet::new());
    let mut next_look = Instant::now();
    loop {
        let mut arrived = Vec::new();
        tokio::select! {
            biased;
            _ = stopping.changed() => return,
            () = sleep_until(next_look) => {
                let work = runtime.find_work().await;
                let work = work.inspect_err(|error| runtime.database().runs.report(error));
                let work = work.unwrap_or_default();
                let rest = work.pause.unwrap_or(LOOK_EVERY);
                next_look = Instant::now() + rest.clamp(SHORTEST_REST, LOOK_EVERY);
                arrived = work.due;
            }
            Some(seated) = waiting.next() => {
                let seated: Seated = seated;
                known.remove(&seated.0.id);
                tasks::spawn(perform(triggers.clone(), seated, stopping.clone()));
            }
            Some(arrival) = arrivals.recv() => match arrival {
                Arrival::Run(run) => arrived.push(run),
                Arrival::Look => next_look = next_look.min(Instant::now() + SHORTEST_REST),
            },
        }
        let new = arrived
            .into_iter()
            .filter(|run| known.insert(run.id.clone()));
        // One that had to yield before it joined the line would lose its place.
        waiting.extend(new.map(|run| unconstrained(seat(run))));
    }
}

async fn perform(triggers: Arc<Triggers>, (run, mut seat, alone): Seated, stopping: Stopping) {
    let (runtime, target) = (&triggers.runtime, run.target.clone());
    let trigger = match run.cause {
        Cause::Schedule => Trigger::Schedule,
        _ => Trigger::Background,
    };
    let attempt = match runtime.take_run(run).await {
        Ok(Some(attempt)) => attempt,
        Ok(None) => return,
        Err(error) => {
            runtime.database().runs.report(&error);
            drop((seat.turn.take(), alone));
            return sleep(AFTER_REFUSAL).await;
        }
    };
    let (started, id) = (std::time::Instant::now(), attempt.id().to_owned());
    let performing = attempt.perform(&seat, triggers.cut_off(stopping.clone()), |outcome| {
        triggers.metrics.count(&target, trigger, started, outcome);
        if let Err(error) = outcome {
            let (kind, error) = (error.kind().name(), error.to_string());
            tracing::warn!(slug = target, id, kind, error, "a run failed");
        }
    });
    let concluded = Box::pin(performing).await;
    // The node's next run is seen to start only after this one has ended.
    let _in_line = seat.in_line.take();
    drop((seat, alone));
    concluded.recording.await;
}

pub(super) async fn keep_pruning(triggers: Arc<Triggers>, mut stopping: Stopping) {
    let pruning = async {
        loop {
            if let Err(error) = triggers.runtime.prune_runs().await {
                triggers.runtime.database().runs.report(&error);
            }
            sleep(PRUNE_EVERY).await;
        }
    };
    tokio::select! {
        () = pruning => {}
        _ = stopping.changed() => {}
    }
}
