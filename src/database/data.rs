//! `data.db`, and the one way in which it is written.
//!
//! A write commits at once. Its fsync is left in the caller's [`PendingSync`].

use std::sync::Arc;
use std::time::Instant;

use jiff::Timestamp;
use rusqlite::Connection;

use super::bounds::{Headroom, Quota};
use super::fault::Outcome;
use super::file::SqliteFile;
use super::pending_sync::PendingSync;
use crate::error::{ErrorKind, Result};
use crate::limits::Limits;
use crate::value::Value;

/// What the functions of `db` need to know of the call that uses them.
#[derive(Clone, Copy)]
pub(crate) struct CallContext<'a> {
    pub deadline: Instant,
    pub pending_sync: &'a PendingSync,
    /// The time of a point that is given none, if that isn't now.
    pub default_time: Option<Timestamp>,
    /// The node's `timezone`.
    pub zone: Option<&'a Value>,
}

impl<'a> CallContext<'a> {
    pub fn new(deadline: Instant, pending_sync: &'a PendingSync) -> Self {
        Self {
            deadline,
            pending_sync,
            default_time: None,
            zone: None,
        }
    }
}

#[derive(Default)]
pub(crate) struct DataFile {
    pub(super) file: Arc<SqliteFile>,
    pub(super) limits: Limits,
    headroom: Arc<Headroom>,
    read_only: bool,
}

impl DataFile {
    pub(super) fn new(file: SqliteFile, limits: Limits, read_only: bool) -> Self {
        Self {
            file: Arc::new(file),
            limits,
            read_only,
            ..Self::default()
        }
    }

    /// Commits a write on the writer's thread.
    pub(super) async fn change<T: Send + 'static>(
        &self,
        caller: CallContext<'_>,
        work: impl Fn(&Connection, Quota) -> Outcome<T> + Send + 'static,
    ) -> Result<T> {
        let quota = self.quota()?;
        // On drop, since the call may be dropped between the commit and its answer.
        let _tracking = TrackOnDrop(caller.pending_sync, &self.file);
        let headroom = self.headroom.clone();
        let work = move |connection: &Connection| {
            headroom.forget();
            work(connection, quota)
        };
        self.file.write_unsynced(caller.deadline, work).await
    }

    /// Commits a write on this thread, if that is quick and succeeds. After `None` nothing has
    /// changed, and [`Self::change`] will do the work or name the fault.
    pub(super) fn try_change<T>(
        &self,
        caller: CallContext<'_>,
        work: impl FnOnce(&Connection, Quota) -> Outcome<T>,
    ) -> Option<T> {
        let quota = self.quota().ok()?;
        let result = (self.file).try_write(caller.deadline, |it| {
            work(it, self.headroom.quota_to_check(quota, it)?)
        })?;
        caller.pending_sync.track(&self.file);
        Some(result)
    }

    /// Commits a write that is usually quick, on whichever thread suits.
    pub(super) async fn change_small<T: Send + 'static>(
        &self,
        caller: CallContext<'_>,
        work: impl Fn(&Connection, Quota) -> Outcome<T> + Send + 'static,
    ) -> Result<T> {
        match self.try_change(caller, &work) {
            Some(result) => Ok(result),
            None => Box::pin(self.change(caller, work)).await,
        }
    }

    fn quota(&self) -> Result<Quota> {
        match self.read_only {
            true => Err(ErrorKind::Forbidden.because("nothing is written under --read-only")),
            false => Ok(Quota(self.limits.data_size)),
        }
    }
}

struct TrackOnDrop<'a>(&'a PendingSync, &'a Arc<SqliteFile>);

impl Drop for TrackOnDrop<'_> {
    fn drop(&mut self) {
        self.0.track(self.1);
    }
}
