//! What the threads that use one file share.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::{Mutex, MutexGuard};
use rusqlite::Connection;

use super::inline::TIME_LIMIT;
use super::location::Location;
use super::readers::Readers;
use super::snapshot::HeldSnapshot;
use super::wal::Wal;
use crate::error::{Error, Result};

pub(super) struct Shared {
    pub location: Location,
    pub readers: Readers,
    /// The one connection that writes, which the writer's thread opens. Locked for a transaction.
    pub connection: Mutex<Option<Connection>>,
    pub snapshot: HeldSnapshot,
    pub wal: Arc<Wal>,
    /// Whether a failure has been reported since the last commit.
    pub is_failing: AtomicBool,
}

impl Shared {
    pub fn new(location: Location) -> Self {
        Self {
            location,
            readers: Readers::new(),
            connection: Mutex::default(),
            snapshot: HeldSnapshot::default(),
            wal: Arc::default(),
            is_failing: AtomicBool::new(false),
        }
    }

    /// Puts all commits so far on disk. It blocks.
    pub fn sync(&self) -> Result<()> {
        // The checkpoint that follows a failed sync would wait for the snapshot.
        self.release_snapshot();
        let synced = self.wal.sync(&self.location);
        // A write that came just before the sync is covered by it, and so asks for no other.
        self.release_snapshot();
        synced
    }

    /// The connection that writes, with no snapshot held.
    pub fn lock_connection(&self) -> MutexGuard<'_, Option<Connection>> {
        let slot = self.connection.lock();
        self.snapshot.release(slot.as_ref());
        slot
    }

    /// Waits for the connection only while the snapshot is held. The writer's thread may keep the
    /// connection for long, but it releases the snapshot first, which ends this loop.
    pub fn release_snapshot(&self) {
        while self.snapshot.is_held() {
            if let Some(slot) = self.connection.try_lock_for(TIME_LIMIT) {
                return self.snapshot.release(slot.as_ref());
            }
        }
    }

    pub fn report(&self, error: &Error) {
        if !self.is_failing.swap(true, Ordering::Relaxed) {
            tracing::warn!("runs and pokes go on, but aren't being recorded: {error}");
        }
    }
}
