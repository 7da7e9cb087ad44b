//! Syncs a file's write-ahead log, apart from the commits that add to it.
//!
//! SQLite runs with `synchronous = NORMAL`: it syncs around checkpoints, which keeps the file
//! whole, but not at a commit. One `fdatasync` of the log puts every earlier commit on disk.

use std::fs::File;
use std::sync::Arc;
use std::sync::atomic::{AtomicI32, AtomicU64, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use rusqlite::Connection;

use super::fault::Outcome;
use super::location::{Location, side_file};
use crate::error::Result;

/// The pages in the log at which it is copied into the file.
pub(super) const CHECKPOINT_PAGES: i32 = 1000;

/// How long the checkpoint after a failed sync waits for other connections.
const RECOVERY_TIMEOUT: Duration = Duration::from_secs(3);

#[derive(Default)]
pub(super) struct Wal {
    /// How many commits this process has added, and how many of them are known to be on disk.
    commits: AtomicU64,
    synced: AtomicU64,
    /// The log's length after the last commit.
    pages: AtomicI32,
    /// Locked during a sync.
    state: Mutex<SyncState>,
}

#[derive(Default)]
struct SyncState {
    log: Option<File>,
    has_failed: bool,
}

impl Wal {
    /// Follows the commits of the file's new writing connection, and takes over their syncs.
    pub fn attach(
        self: &Arc<Self>,
        connection: &mut Connection,
        location: &Location,
    ) -> Outcome<()> {
        // The log is made by the first read. SQLite locks no part of it, so a second handle is safe.
        connection.execute_batch("PRAGMA synchronous = NORMAL; PRAGMA schema_version")?;
        let path = location.path.canonicalize();
        let log = path.and_then(|path| File::open(side_file(&path, "-wal")));
        self.state.lock().log = Some(log.map_err(|why| location.failure(&why))?);
        self.pages.store(0, Ordering::SeqCst);
        // The hook also turns off SQLite's own checkpoints, which would delay a commit's answer.
        let wal = self.clone();
        connection.wal_hook(Some(move |_: &mut rusqlite::hooks::Wal, pages| {
            wal.pages.store(pages, Ordering::SeqCst);
            wal.commits.fetch_add(1, Ordering::SeqCst);
            Ok(())
        }))?;
        Ok(())
    }

    pub fn commits(&self) -> u64 {
        self.commits.load(Ordering::SeqCst)
    }

    pub fn pages(&self) -> i32 {
        self.pages.load(Ordering::SeqCst)
    }

    pub fn unsynced_commits(&self) -> u64 {
        (self.commits()).saturating_sub(self.synced.load(Ordering::SeqCst))
    }

    pub fn has_synced(&self, commit: u64) -> bool {
        self.synced.load(Ordering::SeqCst) >= commit
    }

    /// Puts all commits so far on disk. It blocks.
    pub fn sync(&self, location: &Location) -> Result<()> {
        let mut state = self.state.lock();
        let commits = self.commits();
        let Some(log) = state.log.as_ref().filter(|_| !self.has_synced(commits)) else {
            return Ok(());
        };
        let outcome = match state.has_failed {
            false => log.sync_data().map_err(|why| location.failure(&why)),
            true => empty_log(location).map_err(|fault| fault.in_file(&location.path)),
        };
        state.has_failed = outcome.is_err();
        outcome.inspect(|()| self.synced.store(commits, Ordering::SeqCst))
    }
}

/// After a failed sync, Linux treats the pages as written. Another sync would succeed and leave a
/// hole in the log, which voids every later commit. So the log is copied into the file instead.
fn empty_log(location: &Location) -> Outcome<()> {
    let connection = location.open_to_write()?;
    connection.busy_timeout(RECOVERY_TIMEOUT)?;
    let checkpoint = "PRAGMA wal_checkpoint(TRUNCATE)";
    if connection.query_row(checkpoint, [], |row| row.get::<_, bool>(0))? {
        let why = "a sync failed, and the file is too busy to repeat it";
        return Err(location.failure(&why).into());
    }
    Ok(())
}
