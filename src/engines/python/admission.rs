//! How many Python calls may run at once, and who waits.

use crate::admission::{self, Turn};
use crate::error::{ErrorKind, Result};
use crate::limits::Limits;

/// Compiling waits for nothing else, so a few workers always get through their queue.
const CHECKS_AT_ONCE: usize = 2;

tokio::task_local!(static HOLDS_A_WORKER: ());

/// What a worker is wanted for. Each has seats of its own, so none waits behind its caller.
#[derive(Clone, Copy)]
pub(super) enum Errand {
    TopLevel,
    /// A call that a page or another kind of fence makes.
    Nested,
    /// A call that a Python fence is waiting for. All the workers may be, so it can't wait.
    UnderPython,
    Check,
}

impl Errand {
    pub fn of(nested: bool) -> Self {
        match nested {
            false => Self::TopLevel,
            true if HOLDS_A_WORKER.try_with(|()| ()).is_ok() => Self::UnderPython,
            true => Self::Nested,
        }
    }
}

/// Does the work that a Python fence is waiting for.
pub(super) fn holding_a_worker<T>(work: impl Future<Output = T>) -> impl Future<Output = T> {
    HOLDS_A_WORKER.scope((), work)
}

pub(super) struct Admission {
    /// With spares, as a fence that calls its own server over HTTP looks like any other client.
    top_level: admission::Admission,
    nested: admission::Admission,
    under_python: admission::Admission,
    checks: admission::Admission,
}

impl Admission {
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
        let (seats, workers) = (admission::Admission::new, limits.python_workers);
        Self {
            top_level: (seats(workers).with_queue(limits.queue, busy)).with_spares(),
            // Runs in the background take up to three quarters of these.
            nested: seats(workers.saturating_mul(2)).with_spares(),
            // One chain of the greatest depth, or a shallow one under each worker.
            under_python: seats(workers.saturating_mul(4).max(limits.call_depth))
                .with_queue(0, too_many),
            checks: seats(CHECKS_AT_ONCE),
        }
    }

    /// The right to hold one worker.
    pub async fn enter(&self, errand: Errand) -> Result<Turn<'_>> {
        let seats = match errand {
            Errand::TopLevel => &self.top_level,
            Errand::Nested => &self.nested,
            Errand::UnderPython => &self.under_python,
            Errand::Check => &self.checks,
        };
        seats.acquire().await
    }
}
