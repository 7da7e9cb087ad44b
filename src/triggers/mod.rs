//! What starts a call with no request, and the counts of calls by what started them.

mod alarm;
mod messages;
pub(crate) mod metrics;
mod queue;
mod schedule;
mod seats;
mod survey;

use std::collections::BTreeMap;
use std::sync::Arc;

use tokio::sync::watch;

use self::metrics::Metrics;
use self::seats::Seats;
use crate::error::{Error, Result};
use crate::node::topics::Subscription;
use crate::runtime::{Gates, Reply, Runtime};
use crate::system::tasks;

/// Changes once, as the server stops. Whatever holds one is waited for.
type Stopping = watch::Receiver<()>;

/// The nodes that have `subscribe`, by slug.
type Subscribers = BTreeMap<String, Result<Vec<Subscription>>>;

/// What the tasks that start calls share.
pub(crate) struct Triggers {
    runtime: Runtime,
    metrics: Arc<Metrics>,
    /// Apart from the requests' seats, so that neither can starve the other.
    scheduled: Seats,
    /// Keeps a scheduled run that the queue tries again from overlapping the next.
    one_by_one: Gates,
}

impl Triggers {
    pub fn start(runtime: Runtime, metrics: Arc<Metrics>, stopping: Stopping) {
        let limits = runtime.limits();
        let triggers = Arc::new(Self {
            scheduled: Seats::new(limits.calls, limits.python_workers),
            one_by_one: Gates::default(),
            runtime,
            metrics,
        });
        if triggers.runtime.runs_fences() {
            let arrivals = triggers.runtime.serve_runs();
            tasks::spawn(queue::work(triggers.clone(), arrivals, stopping.clone()));
            tasks::spawn(queue::keep_pruning(triggers.clone(), stopping.clone()));
        }
        let (found, subscribers) = watch::channel(Subscribers::new());
        tasks::spawn(messages::serve(
            triggers.clone(),
            subscribers,
            stopping.clone(),
        ));
        tasks::spawn(survey::follow(triggers, found, stopping));
    }

    /// Ends when a run under way has had all the time that a stop allows it.
    async fn cut_off(&self, mut stopping: Stopping) {
        let _either_way = stopping.changed().await;
        tokio::time::sleep(self.runtime.limits().timeout).await;
    }
}

/// What a webhook or a schedule prints has no caller to go to.
pub(crate) fn log_prints(slug: &str, outcome: &Result<Reply>) {
    for line in outcome.as_ref().map_or_else(Error::logs, Reply::logs) {
        tracing::info!(slug, line, "printed");
    }
}
