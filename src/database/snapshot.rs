//! Keeps the writing connection's read transaction open through a run of small writes.
//!
//! Each commit otherwise takes and frees its place among the log's readers, which is four of its
//! eight system calls. To other processes, a held snapshot is one more reader: they can still
//! write, and the next write here then fails as busy until the snapshot is let go.

use std::sync::atomic::{AtomicBool, Ordering};

use rusqlite::Connection;

use super::fault::Outcome;

/// A read transaction lasts while any statement has given a row and is not reset.
const HOLDING: &str = "SELECT 1 FROM sqlite_schema";

/// It is changed only under the lock of the connection.
#[derive(Default)]
pub(super) struct HeldSnapshot(AtomicBool);

impl HeldSnapshot {
    pub fn is_held(&self) -> bool {
        self.0.load(Ordering::SeqCst)
    }

    pub fn hold(&self, connection: &Connection) -> Outcome<()> {
        if !self.is_held() {
            self.0.store(true, Ordering::SeqCst);
            let mut statement = connection.prepare_cached(HOLDING)?;
            let mut rows = statement.raw_query();
            rows.next()?;
            // Dropping them would reset the statement, which now waits in the connection's cache.
            std::mem::forget(rows);
        }
        Ok(())
    }

    /// No checkpoint gets past a held snapshot, and no table can be dropped under one.
    pub fn release(&self, connection: Option<&Connection>) {
        if self.0.swap(false, Ordering::SeqCst)
            && let Some(connection) = connection
        {
            match connection.prepare_cached(HOLDING) {
                Ok(mut statement) => drop(statement.raw_query()),
                Err(_) => connection.flush_prepared_statement_cache(),
            }
        }
    }
}
