//! What starts a call with no request, and the counts of calls by what started them.

mod alarm;
pub(crate) mod metrics;
mod schedule;
mod seats;
mod survey;

use std::sync::Arc;

use tokio::sync::watch;

use self::metrics::Metrics;
use self::seats::Seats;
use crate::error::{Error, Result};
use crate::runtime::{Reply, Runtime};

/// Changes once, as the server stops. Whatever holds one is waited for.
type Stopping = watch::Receiver<()>;

/// What the tasks that start calls share.
pub(crate) struct Triggers {
    runtime: Runtime,
    metrics: Arc<Metrics>,
    /// Apart from the requests' seats, so that neither can starve the other.
    scheduled: Seats,
}

impl Triggers {
    pub fn start(runtime: Runtime, metrics: Arc<Metrics>, stopping: Stopping) {
        let limits = runtime.limits();
        let triggers = Arc::new(Self {
            scheduled: Seats::new(limits.calls, limits.python_workers),
            runtime,
            metrics,
        });
        tokio::spawn(survey::keep_schedules(triggers, stopping));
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
