//! What starts a run with no request, and the counts of calls by what started them.

mod clock;
pub(crate) mod metrics;
mod mqtt;
mod permits;
mod queue;
mod runner;
mod schedules;
mod silence;
mod triggered;

use std::sync::Arc;

use tokio::sync::watch;

use self::metrics::Metrics;
use self::permits::Capacity;
use self::runner::Runner;
use crate::error::{Error, Result};
use crate::folder::TriggeredNodes;
use crate::limits::Limits;
use crate::runtime::{NodeSemaphores, Reply, Runtime};

/// A source of runs. It decides when one is due, and its [`Runner`] does the rest.
trait Trigger {
    /// How many of its runs may be under way at once. By default most is left to requests.
    fn capacity(limits: &Limits) -> Capacity {
        Capacity {
            runs: limits.calls / 4,
            python_workers: limits.python_workers / 2,
        }
    }

    /// Starts runs until the server stops, which then waits for this to return.
    fn serve(runner: Arc<Runner>) -> impl Future<Output = ()> + Send + 'static;
}

/// What all triggers have in common.
pub(crate) struct Triggers {
    runtime: Runtime,
    metrics: Arc<Metrics>,
    /// Changes once, as the server stops. The server then waits until this is dropped.
    stopping: watch::Receiver<()>,
    triggered: watch::Receiver<TriggeredNodes>,
    /// One permit for each node and cause: see [`Runner::exclusive`].
    under_way: NodeSemaphores,
}

impl Triggers {
    pub fn start(runtime: Runtime, metrics: Arc<Metrics>, stopping: watch::Receiver<()>) {
        if !runtime.policy().runs_fences() {
            return;
        }
        let triggers = Arc::new(Self {
            triggered: triggered::follow(&runtime),
            runtime,
            metrics,
            stopping,
            under_way: NodeSemaphores::default(),
        });
        triggers.spawn::<queue::Queue>();
        triggers.spawn::<schedules::Schedules>();
        triggers.spawn::<mqtt::Mqtt>();
        triggers.spawn::<silence::Silence>();
    }

    fn spawn<T: Trigger>(self: &Arc<Self>) {
        let runner = Runner::new(self.clone(), T::capacity(self.runtime.limits()));
        tokio::spawn(T::serve(Arc::new(runner)));
    }
}

/// What a webhook or a schedule prints has no caller to go to.
pub(crate) fn log_prints(slug: &str, outcome: &Result<Reply>) {
    for line in outcome.as_ref().map_or_else(Error::logs, Reply::logs) {
        tracing::info!(slug, line, "printed");
    }
}
