//! How many Python calls may run at once, and who waits.

use futures_util::future::Either;

use crate::admission::{self, Permit};
use crate::error::{ErrorKind, Result};
use crate::limits::Limits;

/// Checking syntax never waits for another fence, so a small limit can't deadlock.
const CHECKS_AT_ONCE: usize = 2;

tokio::task_local!(static HOLDS_A_WORKER: ());

/// What a worker is wanted for. Each purpose has its own limit and queue, so that a nested call never
/// waits for the worker that its caller holds.
#[derive(Clone, Copy)]
pub(super) enum Purpose {
    TopLevel,
    /// A call that a page or another kind of fence makes.
    Nested,
    /// A call that a Python fence is waiting for. Every worker might be waiting for such a call,
    /// so it is refused at the limit rather than queued.
    UnderPython,
    Check,
}

impl Purpose {
    pub fn of(nested: bool) -> Self {
        match nested {
            _ if holds_a_worker() => Self::UnderPython,
            false => Self::TopLevel,
            true => Self::Nested,
        }
    }
}

/// Does the work that a Python fence is waiting for.
pub(super) fn holding_a_worker<T>(work: impl Future<Output = T>) -> impl Future<Output = T> {
    HOLDS_A_WORKER.scope((), work)
}

/// For work that this task hands to another and then waits for: any worker that this task holds
/// counts as held there too.
pub(crate) fn awaited_here<T>(work: impl Future<Output = T>) -> impl Future<Output = T> {
    match holds_a_worker() {
        true => Either::Left(holding_a_worker(work)),
        false => Either::Right(work),
    }
}

fn holds_a_worker() -> bool {
    HOLDS_A_WORKER.try_with(|()| ()).is_ok()
}

pub(super) struct WorkerQueues {
    /// It has spare workers, because a fence that calls its own server over HTTP looks like any
    /// other client, and would otherwise wait for itself.
    top_level: admission::Admission,
    nested: admission::Admission,
    under_python: admission::Admission,
    checks: admission::Admission,
}

impl WorkerQueues {
    pub fn new(limits: &Limits) -> Self {
        let busy = || {
            ErrorKind::Busy
                .because("every Python worker is busy, and the queue for them is full")
                .with_hint("try again, or raise --python-workers")
        };
        let too_many = || {
            ErrorKind::Limit
                .because("too many nested Python calls are running at once")
                .with_hint("look for an endless recursion, or raise --python-workers")
        };
        let (queue, workers) = (admission::Admission::new, limits.python_workers);
        Self {
            top_level: (queue(workers).with_queue(limits.queue, busy)).with_spares(),
            // Runs in the background take up to three quarters of these.
            nested: queue(workers.saturating_mul(2)).with_spares(),
            // Enough for one chain of calls at --max-depth, or for a short chain under each worker.
            under_python: queue(workers.saturating_mul(4).max(limits.call_depth))
                .with_queue(0, too_many),
            checks: queue(CHECKS_AT_ONCE),
        }
    }

    /// The right to hold one worker.
    pub async fn enter(&self, purpose: Purpose) -> Result<Permit<'_>> {
        let queue = match purpose {
            Purpose::TopLevel => &self.top_level,
            Purpose::Nested => &self.nested,
            Purpose::UnderPython => &self.under_python,
            Purpose::Check => &self.checks,
        };
        queue.acquire().await
    }
}
