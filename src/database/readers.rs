//! The connections that read one file.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rusqlite::{Connection, MAIN_DB};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::connection::{has_moved, run};
use super::fault::Outcome;
use super::inline::Backoff;
use super::location::Location;
use super::work::Cancellation;

/// Each connection has a cache of its own, so quick reads take turns on a few.
const USUAL_READERS: usize = 4;

/// After this long behind slow queries, a read gets a connection beyond the usual ones.
const PERMIT_TIMEOUT: Duration = Duration::from_millis(20);

/// How long [`Readers::try_read`] trusts that the connection's file is still the one at its path.
const TRUSTED_FOR: Duration = Duration::from_millis(100);

pub(super) struct Readers {
    /// Each with the time at which its file was last found in place.
    idle: Mutex<Vec<(Connection, Instant)>>,
    permits: Arc<Semaphore>,
    backoff: Backoff,
}

impl Readers {
    pub fn new() -> Self {
        Self {
            idle: Mutex::default(),
            permits: Arc::new(Semaphore::new(USUAL_READERS)),
            backoff: Backoff::default(),
        }
    }

    pub async fn permit(&self) -> Option<OwnedSemaphorePermit> {
        let permit = tokio::time::timeout(PERMIT_TIMEOUT, self.permits.clone().acquire_owned());
        permit.await.ok()?.ok()
    }

    /// Does the work on one snapshot. It blocks.
    pub fn read<T>(
        &self,
        location: &Location,
        cancellation: &Arc<Cancellation>,
        work: &dyn Fn(&Connection) -> Outcome<T>,
    ) -> Outcome<Option<T>> {
        let idle = self.idle.lock().pop();
        let connection = match idle.filter(|(connection, _)| !has_moved(connection)) {
            Some((connection, _)) => connection,
            None => match location.open_to_read()? {
                Some(connection) => connection,
                None => return Ok(None),
            },
        };
        let checked = Instant::now();
        run(&connection, "BEGIN")?;
        let outcome = cancellation.supervise(|| work(&connection));
        // A connection that was opened on a read-only disk wouldn't notice a later write.
        if run(&connection, "ROLLBACK").is_ok() && !connection.is_readonly(MAIN_DB)? {
            let mut idle = self.idle.lock();
            if idle.len() < USUAL_READERS {
                idle.push((connection, checked));
            }
        }
        outcome.map(Some)
    }

    pub fn try_read<T>(&self, work: impl FnOnce(&Connection) -> Outcome<T>) -> Option<T> {
        (self.backoff).attempt(|started| self.on_idle_connection(started, work))
    }

    /// `None` if the work fails, or if no connection is at hand whose file was lately in place.
    pub fn on_idle_connection<T>(
        &self,
        now: Instant,
        work: impl FnOnce(&Connection) -> Outcome<T>,
    ) -> Option<T> {
        let (connection, checked) = self.idle.lock().pop()?;
        let result = (now < checked + TRUSTED_FOR).then(|| work(&connection).ok());
        if connection.is_autocommit() {
            self.idle.lock().push((connection, checked));
        }
        result.flatten()
    }

    pub fn close(&self) {
        let idle = std::mem::take(&mut *self.idle.lock());
        drop(idle);
    }
}
