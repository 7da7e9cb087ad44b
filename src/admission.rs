//! A semaphore with a bounded queue: it limits how many tasks run at once, how many wait, and for
//! how long.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::Semaphore;
use tokio::time::sleep;

use crate::error::{Error, ErrorKind, Result};

/// How long a task waits before it may take a spare permit, and how often it then tries.
const SPARE_DELAY: Duration = Duration::from_millis(200);
const RETRY: Duration = Duration::from_millis(20);

/// The right to run, which ends when it is dropped.
pub(crate) type Permit<'a> = tokio::sync::SemaphorePermit<'a>;

/// Gives permits in order of arrival. A free permit is taken without a lock.
pub(crate) struct Admission {
    permits: Semaphore,
    capacity: usize,
    spares: Option<Semaphore>,
    /// The waiting tasks, numbered in order of arrival.
    queue: Mutex<BTreeSet<u64>>,
    longest_queue: usize,
    longest_wait: Duration,
    refusal: fn() -> Error,
    refused: AtomicUsize,
}

/// How many tasks run and wait now, and how many have ever been refused.
pub(crate) struct Load {
    pub running: usize,
    pub waiting: usize,
    pub refused: usize,
}

/// A place in the queue, which is left on drop.
struct QueuePlace<'a>(&'a Admission, u64);

impl Admission {
    /// The queue has no bound until [`Self::with_queue`] and [`Self::with_longest_wait`] set one.
    pub fn new(permits: usize) -> Self {
        let capacity = permits.clamp(1, Semaphore::MAX_PERMITS);
        Self {
            permits: Semaphore::new(capacity),
            capacity,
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

    /// Adds as many spare permits again, against deadlock: every permit may be held by a request
    /// that waits for a later one, as when a fence calls its own server. So a spare goes to the
    /// newest task in the queue, once that has waited for a while.
    pub fn with_spares(mut self) -> Self {
        self.spares = Some(Semaphore::new(self.capacity));
        self
    }

    pub async fn acquire(&self) -> Result<Permit<'_>> {
        if let Ok(permit) = self.permits.try_acquire() {
            return Ok(permit);
        }
        Box::pin(self.wait()).await.ok_or_else(|| {
            self.refused.fetch_add(1, Ordering::Relaxed);
            (self.refusal)()
        })
    }

    pub fn load(&self) -> Load {
        Load {
            running: self.capacity - self.permits.available_permits(),
            waiting: self.queue.lock().len(),
            refused: self.refused.load(Ordering::Relaxed),
        }
    }

    async fn wait(&self) -> Option<Permit<'_>> {
        let place = self.join_queue()?;
        tokio::select! {
            biased;
            permit = self.permits.acquire() => permit.ok(),
            Some(spare) = self.spare_for(&place) => Some(spare),
            () = sleep(self.longest_wait) => None,
        }
    }

    fn join_queue(&self) -> Option<QueuePlace<'_>> {
        let mut queue = self.queue.lock();
        let number = queue.last().map_or(0, |newest| newest + 1);
        (queue.len() < self.longest_queue && queue.insert(number)).then(|| QueuePlace(self, number))
    }

    async fn spare_for(&self, QueuePlace(_, number): &QueuePlace<'_>) -> Option<Permit<'_>> {
        let spares = self.spares.as_ref()?;
        sleep(SPARE_DELAY).await;
        loop {
            let is_newest = self.queue.lock().last() == Some(number);
            if is_newest && let Ok(spare) = spares.try_acquire() {
                return Some(spare);
            }
            sleep(RETRY).await;
        }
    }
}

impl Drop for QueuePlace<'_> {
    fn drop(&mut self) {
        self.0.queue.lock().remove(&self.1);
    }
}
