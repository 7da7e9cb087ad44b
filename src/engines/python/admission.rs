//! How many Python calls may run at once, and who waits.

use crate::admission::{self, Turn};
use crate::error::{ErrorKind, Result};
use crate::limits::Limits;

pub(super) struct Admission {
    /// With spares, as a fence that calls its own server over HTTP looks like any other client.
    top_level: admission::Admission,
    /// These never wait.
    nested: admission::Admission,
}

impl Admission {
    pub fn new(limits: &Limits) -> Self {
        let busy = || {
            ErrorKind::Busy
                .because("every Python worker is busy, and the queue for them is full")
                .with_hint("try again, or raise --python-workers")
        };
        let too_many =
            || ErrorKind::Limit.because("too many nested Python calls are running at once");
        let deepest = limits.python_workers.saturating_mul(limits.call_depth);
        let seats = admission::Admission::new;
        Self {
            top_level: (seats(limits.python_workers).with_queue(limits.queue, busy)).with_spares(),
            nested: seats(deepest.saturating_add(limits.calls)).with_queue(0, too_many),
        }
    }

    /// The right to hold one worker.
    pub async fn enter(&self, nested: bool) -> Result<Turn<'_>> {
        match nested {
            true => self.nested.acquire().await,
            false => self.top_level.acquire().await,
        }
    }
}
