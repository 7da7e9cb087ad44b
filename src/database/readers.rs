//! The connections that read one file.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rusqlite::{Connection, MAIN_DB};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::Outcome;
use super::opening::{Location, has_moved, run};
use super::pending::Ticket;

/// Each connection has a cache of its own, so quick reads take turns on a few.
const USUAL_READERS: usize = 4;

/// After this long behind slow queries, a read gets a connection beyond the usual ones.
const PATIENCE: Duration = Duration::from_millis(20);

/// How long a glance trusts that the connection's file is still the one at its path.
const TRUSTED_FOR: Duration = Duration::from_millis(100);

/// A glance that takes this long has met the disk, so the next few are left to other threads.
const SLOW_GLANCE: Duration = Duration::from_micros(500);
const GLANCES_DECLINED: u32 = 32;

pub(super) struct Readers {
    /// Each with the time of its last check.
    idle: Mutex<Vec<(Connection, Instant)>>,
    turns: Arc<Semaphore>,
    to_decline: AtomicU32,
}

impl Readers {
    pub fn new() -> Self {
        Self {
            idle: Mutex::default(),
            turns: Arc::new(Semaphore::new(USUAL_READERS)),
            to_decline: AtomicU32::new(0),
        }
    }

    pub async fn turn(&self) -> Option<OwnedSemaphorePermit> {
        let turn = tokio::time::timeout(PATIENCE, self.turns.clone().acquire_owned());
        turn.await.ok()?.ok()
    }

    /// Does the work on one snapshot. It blocks.
    pub fn read<T>(
        &self,
        location: &Location,
        ticket: &Arc<Ticket>,
        work: &dyn Fn(&Connection) -> Outcome<T>,
    ) -> Outcome<Option<T>> {
        let idle = self.idle.lock().pop();
        let mut connection = match idle.filter(|(connection, _)| !has_moved(connection)) {
            Some((connection, _)) => connection,
            None => match location.open_to_read()? {
                Some(connection) => connection,
                None => return Ok(None),
            },
        };
        let checked = Instant::now();
        run(&connection, "BEGIN")?;
        let outcome = ticket.supervise(&mut connection, work);
        // One that was opened on a read-only disk wouldn't notice a later write.
        if run(&connection, "ROLLBACK").is_ok() && !connection.is_readonly(MAIN_DB)? {
            let mut idle = self.idle.lock();
            if idle.len() < USUAL_READERS {
                idle.push((connection, checked));
            }
        }
        outcome.map(Some)
    }

    pub fn glance<T>(&self, work: impl FnOnce(&Connection) -> Outcome<T>) -> Option<T> {
        let (order, count_down) = (Ordering::Relaxed, |left: u32| left.checked_sub(1));
        if (self.to_decline.fetch_update(order, order, count_down)).is_ok() {
            return None;
        }
        let (connection, checked) = self.idle.lock().pop()?;
        let started = Instant::now();
        let result = (started < checked + TRUSTED_FOR).then(|| work(&connection).ok());
        self.idle.lock().push((connection, checked));
        if started.elapsed() > SLOW_GLANCE {
            self.to_decline.store(GLANCES_DECLINED, order);
        }
        result.flatten()
    }

    pub fn close(&self) {
        let idle = std::mem::take(&mut *self.idle.lock());
        drop(idle);
    }
}
