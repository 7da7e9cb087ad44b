//! Small work on the caller's own thread, where it costs less than waking another.
//!
//! That thread also serves requests, so anything that may take long is declined, and is then done
//! on the file's own threads.

use std::hash::{BuildHasher, Hash};
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rusqlite::Connection;
use rusqlite::limits::Limit;

use super::connection::run;
use super::fault::Outcome;
use super::work::Cancellation;

/// Work that takes this long has met the disk, or isn't small.
pub(super) const TIME_LIMIT: Duration = Duration::from_millis(1);

/// Two slow tries within this many mean that the disk is slow, and as many are then declined. One
/// alone mostly means that the thread was descheduled.
const WINDOW: u32 = 32;

/// SQLite can't be interrupted within one operation on a value, so only small values are allowed.
pub(super) const MAX_VALUE_BYTES: usize = 4096;

/// Declines work for a while after it has proved slow. It counts down the tries that are still to be
/// declined, and then those of the window.
#[derive(Default)]
pub(super) struct Backoff(AtomicU32);

impl Backoff {
    pub fn attempt<T>(&self, work: impl FnOnce(Instant) -> Option<T>) -> Option<T> {
        let (order, count_down) = (Ordering::Relaxed, |left: u32| left.checked_sub(1));
        let left = self.0.fetch_update(order, order, count_down).unwrap_or(0);
        if left > WINDOW {
            return None;
        }
        let started = Instant::now();
        let result = work(started);
        if started.elapsed() > TIME_LIMIT {
            (self.0).store(if left > 0 { 2 * WINDOW } else { WINDOW }, order);
        }
        result
    }
}

/// The queries that were quick when they last ran.
///
/// Only these are tried on the caller's thread. Interrupting the others would waste its time, and
/// some can't be interrupted: `count(*)` reads a whole table in one step.
#[derive(Default)]
pub(super) struct QuickQueries {
    hashes: Mutex<foldhash::HashSet<u64>>,
    hasher: foldhash::fast::RandomState,
}

impl QuickQueries {
    const CAPACITY: usize = 1024;

    /// Tells a query from others, by its text or by what it reads.
    pub fn id(&self, query: impl Hash) -> QueryId {
        QueryId(self.hasher.hash_one(query))
    }

    /// Does the work if the query is among these, where it stays if it succeeds in time.
    pub fn attempt<T>(&self, id: QueryId, work: impl FnOnce(Instant) -> Option<T>) -> Option<T> {
        if !self.hashes.lock().contains(&id.0) {
            return None;
        }
        let started = Instant::now();
        let result = work(started);
        if result.is_none() || started.elapsed() > TIME_LIMIT {
            self.hashes.lock().remove(&id.0);
        }
        result
    }

    /// Notes what a query took on another thread.
    pub fn note(&self, id: QueryId, took: Duration) {
        // Half the limit, so that a query which is close to it isn't often interrupted and redone.
        if took < TIME_LIMIT / 2 {
            let mut hashes = self.hashes.lock();
            if hashes.len() >= Self::CAPACITY {
                hashes.clear();
            }
            hashes.insert(id.0);
        }
    }
}

#[derive(Clone, Copy)]
pub(super) struct QueryId(u64);

/// The work's result, and how long it took.
pub(super) fn timed<T>(work: impl FnOnce() -> Outcome<T>) -> Outcome<(T, Duration)> {
    let started = Instant::now();
    Ok((work()?, started.elapsed()))
}

/// Does the work, which fails at the time limit or at a value that isn't small.
pub(super) fn limited<T>(
    connection: &Connection,
    started: Instant,
    work: impl FnOnce(&Connection) -> Outcome<T>,
) -> Outcome<T> {
    let usual = connection.set_limit(Limit::SQLITE_LIMIT_LENGTH, MAX_VALUE_BYTES as i32)?;
    let outcome = Cancellation::new(started + TIME_LIMIT).supervise(|| work(connection));
    connection.set_limit(Limit::SQLITE_LIMIT_LENGTH, usual)?;
    outcome
}

/// Does the work, [`limited`], in the transaction that `begin` starts. It is committed, or nothing
/// has changed.
pub(super) fn transact<T>(
    connection: &Connection,
    begin: &str,
    started: Instant,
    work: impl FnOnce(&Connection) -> Outcome<T>,
) -> Outcome<T> {
    let outcome = run(connection, begin)
        .and_then(|()| limited(connection, started, work))
        .and_then(|result| run(connection, "COMMIT").map(|()| result));
    if !connection.is_autocommit() {
        run(connection, "ROLLBACK")?;
    }
    outcome
}
