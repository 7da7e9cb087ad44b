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
use crate::error::Result;

/// Past this many points that await a commit, or of one call, a call waits for its own.
const MOST_AHEAD: usize = 256;
const MOST_OF_ONE_CALL: usize = 32;

/// After a point was lost, so many are waited for. Its own second try is then among them.
const DOUBTS_AFTER_A_LOSS: u32 = 4096;

/// How long other readers wait for those points. A busy writer must not hold them up.
const READERS_PATIENCE: Duration = Duration::from_millis(50);

tokio::task_local!(static POINTS: Points);

/// The points that a call didn't wait for.
#[derive(Clone, Default)]
pub(crate) struct Points(Arc<Mutex<Vec<Receipt<Result<()>>>>>);

pub(super) struct Unsynced {
    /// Whether `data` has writes that may not be on disk yet.
    has_writes: AtomicBool,
    /// How many points must still find room before one isn't waited for. Each that awaits its
    /// commit holds a clone.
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
        let (doubts, Points(points)) = (self.unsynced.doubts.clone(), POINTS.get());
        let waits = doubts.load(SeqCst) > 0
            || self.unsynced.points_ahead() > MOST_AHEAD
            || points.lock().len() >= MOST_OF_ONE_CALL;
        let record = move |connection: &Connection, quota: Quota| {
            let least = u32::from(quota.is_near(connection)?);
            let fewer = |left: u32| Some(left.saturating_sub(1).max(least));
            let _always_done = doubts.fetch_update(SeqCst, SeqCst, fewer);
            record(connection, quota)
        };
        if waits {
            return self.change(deadline, record).await?;
        }
        let quota = self.prepare_change(deadline)?;
        let receipt = self
            .data
            .write_soon(self.limits.timeout, move |it| record(it, quota));
        points.lock().push(receipt);
        self.unsynced.has_writes.store(true, SeqCst);
        Ok(())
    }

    /// Has the points committed that nobody waited for, so that a read finds them.
    pub(super) async fn catch_up(&self, deadline: Instant) -> Result<()> {
        if self.unsynced.points_ahead() == 0 {
            return Ok(());
        }
        if is_asked_for() {
            return self.data.write_unsynced(deadline, |_| Ok(())).await;
        }
        let deadline = deadline.min(Instant::now() + READERS_PATIENCE);
        let _reads_what_is_there = self.data.write_unsynced(deadline, |_| Ok(())).await;
        Ok(())
    }

    /// Fails unless all writes so far are on disk, and these calls' points among them.
    pub async fn sync(&self, calls: Vec<Points>, deadline: Instant) -> Result<()> {
        let syncing = async {
            self.sync_log(deadline).await?;
            for Points(points) in calls {
                let receipts = std::mem::take(&mut *points.lock());
                for receipt in receipts {
                    receipt.await??;
                }
            }
            Ok(())
        };
        (syncing.await).inspect_err(|_| self.unsynced.doubts.store(DOUBTS_AFTER_A_LOSS, SeqCst))
    }

    async fn sync_log(&self, deadline: Instant) -> Result<()> {
        let has_writes = &self.unsynced.has_writes;
        if !has_writes.swap(false, SeqCst) {
            return Ok(());
        }
        // A commit syncs the whole log, but only if it adds a page to it.
        let touching = self.data.write(deadline, |connection| {
            let format: i64 = connection.query_row("PRAGMA user_version", [], |row| row.get(0))?;
            Ok(connection.pragma_update(None::<&str>, "user_version", format)?)
        });
        (touching.await).inspect_err(|_| has_writes.store(true, SeqCst))
    }
}
