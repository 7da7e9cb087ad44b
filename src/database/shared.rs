//! What the threads that use one file share.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;
use rusqlite::Connection;

use super::location::Location;
use super::readers::Readers;
use super::wal::Wal;
use crate::error::{Error, Result};

pub(super) struct Shared {
    pub location: Location,
    pub readers: Readers,
    /// The one connection that writes, which the writer's thread opens. Locked for a transaction.
    pub connection: Mutex<Option<Connection>>,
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
            wal: Arc::default(),
            is_failing: AtomicBool::new(false),
        }
    }

    /// Puts all commits so far on disk. It blocks.
    pub fn sync(&self) -> Result<()> {
        self.wal.sync(&self.location)
    }

    pub fn report(&self, error: &Error) {
        if !self.is_failing.swap(true, Ordering::Relaxed) {
            tracing::warn!("runs and pokes go on, but aren't being recorded: {error}");
        }
    }
}
