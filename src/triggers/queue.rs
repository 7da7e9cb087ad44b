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

use super::permits::{Capacity, PermitPool};
use super::{Runner, Trigger};
use crate::database::runs::Cause;
use crate::database::runs::queue::Queued;
use crate::runtime::{Attempt, Permits, QueueEvent, Runtime};

/// How often the queue is read for what other processes have added, and how often at most.
const POLL_INTERVAL: Duration = Duration::from_millis(300);
const MIN_POLL_INTERVAL: Duration = Duration::from_millis(10);

/// How long a run's permit stays taken after the disk refused its start, so that no loop spins.
const PAUSE_AFTER_DISK_ERROR: Duration = Duration::from_secs(1);

const PRUNE_INTERVAL: Duration = Duration::from_secs(600);

/// Alerts have permits of their own, so that no flood of runs holds them up.
const ALERT_CAPACITY: Capacity = Capacity {
    runs: 4,
    python_workers: 1,
};

pub(super) struct Queue;

/// A run that may begin.
struct Ready {
    run: Queued,
    permits: Permits,
    exclusive: Option<OwnedSemaphorePermit>,
}

impl Trigger for Queue {
    fn serve(runner: Arc<Runner>) -> impl Future<Output = ()> + Send + 'static {
        let events = runner.runtime.runs().serve();
        async move {
            tokio::select! {
                biased;
                () = runner.stopped() => {}
                () = start_runs(&runner, events) => {}
                () = keep_pruning(&runner.runtime) => {}
            }
        }
    }
}

async fn start_runs(runner: &Arc<Runner>, mut events: UnboundedReceiver<QueueEvent>) {
    let (runtime, alert_permits) = (&runner.runtime, PermitPool::new(ALERT_CAPACITY));
    let get_ready = async |run: Queued| {
        let pool = match run.cause {
            Cause::Alert => &alert_permits,
            _ => &runner.permits,
        };
        Ready {
            exclusive: runner.exclusive(&run.target, run.cause).await,
            permits: pool.acquire(runtime, &run.target, run.size).await,
            run,
        }
    };
    let (mut waiting, mut known) = (FuturesUnordered::new(), HashSet::new());
    let mut next_poll = Instant::now();
    loop {
        let mut due = Vec::new();
        tokio::select! {
            biased;
            () = sleep_until(next_poll) => {
                let work = runtime.runs().find_work().await;
                let work = work.inspect_err(|error| runtime.database().runs.report(error));
                let work = work.unwrap_or_default();
                let pause = work.pause.unwrap_or(POLL_INTERVAL);
                next_poll = Instant::now() + pause.clamp(MIN_POLL_INTERVAL, POLL_INTERVAL);
                due = work.due;
            }
            Some(ready) = waiting.next() => {
                let ready: Ready = ready;
                known.remove(&ready.run.id);
                tokio::spawn(perform(runner.clone(), ready));
            }
            Some(event) = events.recv() => match event {
                QueueEvent::Added(run) => due.push(run),
                QueueEvent::Changed => next_poll = next_poll.min(Instant::now() + MIN_POLL_INTERVAL),
            },
        }
        let new = due.into_iter().filter(|run| known.insert(run.id.clone()));
        // A future that tokio made yield before it reached a semaphore would lose its place.
        waiting.extend(new.map(|run| unconstrained(get_ready(run))));
    }
}

async fn perform(runner: Arc<Runner>, ready: Ready) {
    let (mut permits, exclusive) = (ready.permits, ready.exclusive);
    let attempt = match Attempt::take_queued(&runner.runtime, ready.run).await {
        Ok(Some(attempt)) => attempt,
        Ok(None) => return,
        Err(error) => {
            runner.runtime.database().runs.report(&error);
            drop((permits.concurrency.take(), exclusive));
            return sleep(PAUSE_AFTER_DISK_ERROR).await;
        }
    };
    let concluded = runner.perform(attempt, &permits).await;
    // The node's next run is seen to start only after this one has ended.
    let _node_queue = permits.node_queue.take();
    drop((permits, exclusive));
    concluded.recording.await;
}

async fn keep_pruning(runtime: &Runtime) {
    loop {
        if let Err(error) = runtime.runs().prune().await {
            runtime.database().runs.report(&error);
        }
        sleep(PRUNE_INTERVAL).await;
    }
}
