//! Writes that don't wait for the disk, for calls whose outcome is acknowledged later and together.

use std::sync::atomic::Ordering;
use std::time::Instant;

use rusqlite::Connection;

use super::{Database, Outcome};
use crate::error::Result;

tokio::task_local!(static UNSYNCED: ());

pub(super) fn is_asked_for() -> bool {
    UNSYNCED.try_with(|()| ()).is_ok()
}

impl Database {
    /// The `db` writes of this call are sure to be on disk only after the next [`Self::sync`].
    pub fn syncing_later<T>(call: impl Future<Output = T>) -> impl Future<Output = T> {
        UNSYNCED.scope((), call)
    }

    pub(super) async fn write_unsynced<T: Send + 'static>(
        &self,
        deadline: Instant,
        work: impl Fn(&Connection) -> Outcome<T> + Send + 'static,
    ) -> Result<T> {
        let written = self.data.write_unsynced(deadline, work).await?;
        self.is_unsynced.store(true, Ordering::SeqCst);
        Ok(written)
    }

    pub async fn sync(&self, deadline: Instant) -> Result<()> {
        if !self.is_unsynced.swap(false, Ordering::SeqCst) {
            return Ok(());
        }
        // A commit syncs the whole log, but only if it adds a page to it.
        let touching = self.data.write(deadline, |connection| {
            let format: i64 = connection.query_row("PRAGMA user_version", [], |row| row.get(0))?;
            Ok(connection.pragma_update(None::<&str>, "user_version", format)?)
        });
        (touching.await).inspect_err(|_| self.is_unsynced.store(true, Ordering::SeqCst))
    }
}
