//! The fsync that a call still owes for its writes to `data.db`.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use super::file::SqliteFile;
use crate::error::{Error, Result};

/// The commits of a call, or of a batch of calls, that may not be on disk yet.
///
/// Wait for it before anything outside the process can learn of them. Dropping it starts the sync
/// without waiting.
#[derive(Default)]
pub(crate) struct PendingSync {
    /// Set by the first write.
    file: OnceLock<Arc<SqliteFile>>,
    /// The number of the latest commit that must be synced.
    commit: AtomicU64,
    failure: OnceLock<Error>,
}

impl PendingSync {
    /// Adds all that has been committed to the file so far.
    pub(super) fn track(&self, file: &Arc<SqliteFile>) {
        if let Ok(shared) = file.shared() {
            self.add(file, shared.wal.commits());
        }
    }

    /// Takes over another's commits, so that one fsync covers both.
    pub fn absorb(&self, other: &Self) {
        if let Some(file) = other.file.get() {
            self.add(file, other.commit.swap(0, Ordering::SeqCst));
        }
    }

    fn add(&self, file: &Arc<SqliteFile>, commit: u64) {
        self.file.get_or_init(|| file.clone());
        self.commit.fetch_max(commit, Ordering::SeqCst);
    }

    /// Whether [`Self::wait`] would wait, or fail.
    pub fn is_due(&self) -> bool {
        self.unsynced().is_some() || self.has_failed()
    }

    pub fn has_failed(&self) -> bool {
        self.failure.get().is_some()
    }

    /// Returns once the commits are on disk. After one failure it always fails, so a fence that
    /// catches the error still can't succeed.
    pub async fn wait(&self) -> Result<()> {
        if self.unsynced().is_some() {
            // The requests that have arrived get to commit first, so that one sync serves them all.
            tokio::task::yield_now().await;
        }
        match self.unsynced() {
            Some((file, commit)) => self.conclude(file.sync(commit).await),
            None => self.conclude(Ok(())),
        }
    }

    /// [`Self::wait`], for code that can't await.
    pub fn wait_blocking(&self) -> Result<()> {
        match self.unsynced() {
            Some((file, _)) => self.conclude(file.shared()?.sync()),
            None => self.conclude(Ok(())),
        }
    }

    fn unsynced(&self) -> Option<(&SqliteFile, u64)> {
        let (file, commit) = (self.file.get()?, self.commit.load(Ordering::SeqCst));
        (!file.shared().ok()?.wal.has_synced(commit)).then_some((file, commit))
    }

    fn conclude(&self, synced: Result<()>) -> Result<()> {
        match synced {
            Err(error) => Err(self.failure.get_or_init(|| error).clone()),
            Ok(()) => self.failure.get().cloned().map_or(Ok(()), Err),
        }
    }
}

impl Drop for PendingSync {
    fn drop(&mut self) {
        if let Some((file, commit)) = self.unsynced() {
            drop(file.start_sync(commit));
        }
    }
}
