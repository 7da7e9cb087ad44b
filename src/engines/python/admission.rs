//! How many Python calls may run at once, and who waits.

use std::collections::BTreeSet;
use std::pin::pin;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::timeout;

use crate::error::{Error, ErrorKind, Result};
use crate::limits::Limits;

/// How long a call waits before it may take a spare seat, and how often it then looks for one.
const PATIENCE: Duration = Duration::from_millis(200);
const RETRY: Duration = Duration::from_millis(20);

pub(super) struct Admission {
    /// For top-level calls, in their order of arrival.
    seats: Semaphore,
    /// A fence that calls its own server over HTTP looks like any other client, so every seat can
    /// be held by a fence that waits for a call in the queue. Such a call came after its caller:
    /// when the queue stands still, its newest member gets one of these.
    spares: Semaphore,
    /// For nested calls, which never wait.
    reserve: Semaphore,
    queue: Mutex<BTreeSet<u64>>,
    longest_queue: usize,
}

/// A place in the queue, which is left on drop. A later arrival has a higher number.
struct Ticket<'a> {
    queue: &'a Mutex<BTreeSet<u64>>,
    number: u64,
}

impl Admission {
    pub fn new(limits: &Limits) -> Self {
        let seats = |count: usize| Semaphore::new(count.clamp(1, Semaphore::MAX_PERMITS));
        let deepest = limits.python_workers.saturating_mul(limits.call_depth);
        Self {
            seats: seats(limits.python_workers),
            spares: seats(limits.python_workers),
            reserve: seats(deepest.saturating_add(limits.calls)),
            queue: Mutex::default(),
            longest_queue: limits.queue,
        }
    }

    /// The right to hold one worker.
    pub async fn enter(&self, nested: bool) -> Result<SemaphorePermit<'_>> {
        if nested {
            return self.reserve.try_acquire().map_err(|_| {
                ErrorKind::Limit.because("too many nested Python calls are running at once")
            });
        }
        if let Ok(seat) = self.seats.try_acquire() {
            return Ok(seat);
        }
        let ticket = self.join_queue()?;
        let mut seat = pin!(self.seats.acquire());
        let mut pause = PATIENCE;
        loop {
            if let Ok(seat) = timeout(pause, &mut seat).await {
                return seat.map_err(|_| busy());
            }
            if ticket.is_newest()
                && let Ok(spare) = self.spares.try_acquire()
            {
                return Ok(spare);
            }
            pause = RETRY;
        }
    }

    fn join_queue(&self) -> Result<Ticket<'_>> {
        let mut queue = self.queue.lock();
        if queue.len() >= self.longest_queue {
            return Err(busy());
        }
        let number = queue.last().map_or(0, |newest| newest + 1);
        queue.insert(number);
        Ok(Ticket {
            queue: &self.queue,
            number,
        })
    }
}

impl Ticket<'_> {
    fn is_newest(&self) -> bool {
        self.queue.lock().last() == Some(&self.number)
    }
}

impl Drop for Ticket<'_> {
    fn drop(&mut self) {
        self.queue.lock().remove(&self.number);
    }
}

fn busy() -> Error {
    ErrorKind::Busy
        .because("every Python worker is busy, and the queue for them is full")
        .with_hint("try again, or raise --python-workers")
}
