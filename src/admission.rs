//! Bounds how many run at once, and how many wait for their turn, and for how long.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::Semaphore;
use tokio::time::sleep;

use crate::error::{Error, ErrorKind, Result};

/// How long one waits before it may take a spare seat, and how often it then looks for one.
const PATIENCE: Duration = Duration::from_millis(200);
const RETRY: Duration = Duration::from_millis(20);

/// The right to run, which ends when it is dropped.
pub(crate) type Turn<'a> = tokio::sync::SemaphorePermit<'a>;

/// Seats, given in order of arrival. One that is free is taken without a lock.
pub(crate) struct Admission {
    seats: Semaphore,
    seat_count: usize,
    spares: Option<Semaphore>,
    /// The numbers of those that wait. A later arrival has a higher one.
    queue: Mutex<BTreeSet<u64>>,
    longest_queue: usize,
    longest_wait: Duration,
    refusal: fn() -> Error,
    refused: AtomicUsize,
}

/// How many run and wait now, and how many have ever been refused.
pub(crate) struct Load {
    pub running: usize,
    pub waiting: usize,
    pub refused: usize,
}

/// A place in the queue, which is left on drop.
struct Ticket<'a>(&'a Admission, u64);

impl Admission {
    /// Any number may wait, for any time.
    pub fn new(seats: usize) -> Self {
        let seat_count = seats.clamp(1, Semaphore::MAX_PERMITS);
        Self {
            seats: Semaphore::new(seat_count),
            seat_count,
            spares: None,
            queue: Mutex::default(),
            longest_queue: usize::MAX,
            longest_wait: Duration::MAX,
            refusal: || ErrorKind::Busy.because("no turn came"),
            refused: AtomicUsize::new(0),
        }
    }

    pub fn with_queue(mut self, longest: usize, refusal: fn() -> Error) -> Self {
        (self.longest_queue, self.refusal) = (longest, refusal);
        self
    }

    pub fn with_longest_wait(mut self, longest: Duration) -> Self {
        self.longest_wait = longest;
        self
    }

    /// Every seat may be held by one that waits for another in the queue, which came after it. So
    /// when the queue stands still, its newest member gets one of as many seats again.
    pub fn with_spares(mut self) -> Self {
        self.spares = Some(Semaphore::new(self.seat_count));
        self
    }

    pub async fn acquire(&self) -> Result<Turn<'_>> {
        if let Ok(turn) = self.seats.try_acquire() {
            return Ok(turn);
        }
        Box::pin(self.wait()).await.ok_or_else(|| {
            self.refused.fetch_add(1, Ordering::Relaxed);
            (self.refusal)()
        })
    }

    pub fn load(&self) -> Load {
        Load {
            running: self.seat_count - self.seats.available_permits(),
            waiting: self.queue.lock().len(),
            refused: self.refused.load(Ordering::Relaxed),
        }
    }

    async fn wait(&self) -> Option<Turn<'_>> {
        let ticket = self.join_queue()?;
        tokio::select! {
            biased;
            turn = self.seats.acquire() => turn.ok(),
            Some(spare) = self.spare_for(&ticket) => Some(spare),
            () = sleep(self.longest_wait) => None,
        }
    }

    fn join_queue(&self) -> Option<Ticket<'_>> {
        let mut queue = self.queue.lock();
        let number = queue.last().map_or(0, |newest| newest + 1);
        (queue.len() < self.longest_queue && queue.insert(number)).then(|| Ticket(self, number))
    }

    async fn spare_for(&self, Ticket(_, number): &Ticket<'_>) -> Option<Turn<'_>> {
        let spares = self.spares.as_ref()?;
        sleep(PATIENCE).await;
        loop {
            let is_newest = self.queue.lock().last() == Some(number);
            if is_newest && let Ok(spare) = spares.try_acquire() {
                return Some(spare);
            }
            sleep(RETRY).await;
        }
    }
}

impl Drop for Ticket<'_> {
    fn drop(&mut self) {
        self.0.queue.lock().remove(&self.1);
    }
}
