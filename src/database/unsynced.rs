//! Writes that don't wait for the disk, for calls whose outcome is acknowledged later and together.
//!
//! A point gives nothing back, so such a call doesn't wait for its commit either. That spares a
//! page of the log for each.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rusqlite::Connection;

use super::bounds::Quota;
use super::{Database, Outcome, Receipt};
use crate::error::{ErrorKind, Result};

/// Past this many points that await a commit, or of one call, a call waits for its own.
const MOST_AHEAD: usize = 256;
const MOST_OF_ONE_CALL: usize = 32;
/// Nor does a point with a longer name go ahead, so that those that do take little room.
pub(super) const LONGEST_NAME: usize = 512;

/// After a failure so many points are waited for, since a loss has a whole batch done again.
const DOUBTS_AFTER_A_FAILURE: u32 = 4096;

/// How long other readers wait for the points. A busy writer must not hold them up.
const READERS_PATIENCE: Duration = Duration::from_millis(50);

tokio::task_local!(static POINTS: Points);

/// The points that a call didn't wait for.
#[derive(Clone)]
pub(crate) struct Points(Arc<Mutex<Ahead>>);

struct Ahead {
    receipts: Vec<Receipt<Result<()>>>,
    is_allowed: bool,
}

impl Points {
    /// They may go ahead only if the call would be made again after a loss.
    pub fn new(is_allowed: bool) -> Self {
        Self(Arc::new(Mutex::new(Ahead {
            receipts: Vec::new(),
            is_allowed,
        })))
    }

    /// The call waits for any more.
    pub fn close(&self) {
        self.0.lock().is_allowed = false;
    }
}

pub(super) struct Unsynced {
    /// Whether `data` has writes that were waited for, and may not be on disk yet.
    has_writes: AtomicBool,
    /// How many more points are waited for. Each that awaits its commit holds a clone.
    doubts: Arc<AtomicU32>,
}

impl Default for Unsynced {
    fn default() -> Self {
        Self {
            has_writes: false.into(),
            doubts: Arc::new(1.into()),
        }
    }
}

impl Unsynced {
    fn points_ahead(&self) -> usize {
        Arc::strong_count(&self.doubts) - 1
    }

    fn doubt(&self) {
        self.doubts.store(DOUBTS_AFTER_A_FAILURE, SeqCst);
    }
}

pub(super) fn is_asked_for() -> bool {
    POINTS.try_with(|_| ()).is_ok()
}

impl Database {
    /// The `db` writes of this call are sure to be on disk only after a [`Self::sync`] of its points.
    pub fn syncing_later<T>(
        points: Points,
        call: impl Future<Output = T>,
    ) -> impl Future<Output = T> {
        POINTS.scope(points, call)
    }

    pub(super) async fn write_unsynced<T: Send + 'static>(
        &self,
        deadline: Instant,
        work: impl Fn(&Connection) -> Outcome<T> + Send + 'static,
    ) -> Result<T> {
        let written = self.data.write_unsynced(deadline, work).await?;
        self.unsynced.has_writes.store(true, SeqCst);
        Ok(written)
    }

    /// Waits only where the point may well be refused, so that the fence hears of that.
    pub(super) async fn record_unsynced(
        &self,
        deadline: Instant,
        record: impl Fn(&Connection, Quota) -> Outcome<Result<()>> + Send + 'static,
    ) -> Result<()> {
        let doubts = self.unsynced.doubts.clone();
        let looks_safe = doubts.load(SeqCst) == 0 && self.unsynced.points_ahead() <= MOST_AHEAD;
        let record = move |connection: &Connection, quota: Quota| {
            let least = u32::from(quota.is_near(connection)?);
            let fewer = |left: u32| Some(left.saturating_sub(1).max(least));
            let _always_done = doubts.fetch_update(SeqCst, SeqCst, fewer);
            record(connection, quota)
        };
        if looks_safe {
            let Points(points) = POINTS.get();
            let mut ahead = points.lock();
            if ahead.is_allowed && ahead.receipts.len() < MOST_OF_ONE_CALL {
                let (quota, timeout) = (self.prepare_change(deadline)?, self.limits.timeout);
                let receipt = self.data.write_soon(timeout, move |it| record(it, quota));
                ahead.receipts.push(receipt);
                return Ok(());
            }
        }
        (self.change(deadline, record).await).inspect_err(|_| self.unsynced.doubt())?
    }

    /// Has the points committed that nobody waited for, so that a read finds them.
    pub(super) async fn catch_up(&self, deadline: Instant) -> Result<()> {
        if self.unsynced.points_ahead() == 0 {
            return Ok(());
        }
        if is_asked_for() {
            return self.data.write_unsynced(deadline, |_| Ok(())).await;
        }
        let committed = self.data.write_along(deadline, |_| Ok(()));
        let _reads_what_is_there = tokio::time::timeout(READERS_PATIENCE, committed).await;
        Ok(())
    }

    /// Fails unless all writes so far are on disk, and these calls' points.
    pub async fn sync(&self, calls: Vec<Points>, deadline: Instant) -> Result<()> {
        let mut receipts = Vec::new();
        for Points(points) in calls {
            receipts.append(&mut points.lock().receipts);
        }
        let had_writes = self.unsynced.has_writes.swap(false, SeqCst);
        if !had_writes && receipts.is_empty() {
            return Ok(());
        }
        // A commit syncs the whole log, but only if it adds a page to it.
        let touching = self.data.write(deadline, |connection| {
            let format: i64 = connection.query_row("PRAGMA user_version", [], |row| row.get(0))?;
            Ok(connection.pragma_update(None::<&str>, "user_version", format)?)
        });
        let mut outcome = touching.await.map_err(|error| match error.kind() {
            kind @ ErrorKind::Timeout => kind.because("data.db stayed locked or busy for too long"),
            _ => error,
        });
        (self.unsynced.has_writes).fetch_or(had_writes && outcome.is_err(), SeqCst);
        for receipt in receipts {
            outcome = outcome.and(receipt.await.flatten());
        }
        outcome.inspect_err(|_| self.unsynced.doubt())
    }
}
