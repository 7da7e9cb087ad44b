//! Small work on the caller's own thread, where it costs less than waking another.
//!
//! That thread also serves requests, so anything that may take long is declined, and is then done
//! on the file's own threads.

use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, Instant};

use rusqlite::Connection;
use rusqlite::limits::Limit;

use super::connection::run;
use super::fault::Outcome;
use super::work::Cancellation;

/// Work that takes this long has met the disk, or isn't small.
const TIME_LIMIT: Duration = Duration::from_millis(1);

/// How many tries are declined after a slow one.
const DECLINED_AFTER_SLOW: u32 = 32;

/// SQLite can't be interrupted within one operation on a value, so only small values are allowed.
pub(super) const MAX_VALUE_BYTES: usize = 4096;

/// Declines work for a while after it has proved slow.
#[derive(Default)]
pub(super) struct Backoff(AtomicU32);

impl Backoff {
    pub fn attempt<T>(&self, work: impl FnOnce(Instant) -> Option<T>) -> Option<T> {
        let (order, count_down) = (Ordering::Relaxed, |left: u32| left.checked_sub(1));
        if self.0.fetch_update(order, order, count_down).is_ok() {
            return None;
        }
        let started = Instant::now();
        let result = work(started);
        if started.elapsed() > TIME_LIMIT {
            self.0.store(DECLINED_AFTER_SLOW, order);
        }
        result
    }
}

/// Commits the work as a transaction of its own, or changes nothing.
pub(super) fn commit<T>(
    connection: &Connection,
    started: Instant,
    work: impl FnOnce(&Connection) -> Outcome<T>,
) -> Outcome<T> {
    let usual = connection.set_limit(Limit::SQLITE_LIMIT_LENGTH, MAX_VALUE_BYTES as i32)?;
    let outcome = run(connection, "BEGIN IMMEDIATE")
        .and_then(|()| Cancellation::new(started + TIME_LIMIT).supervise(|| work(connection)))
        .and_then(|result| run(connection, "COMMIT").map(|()| result));
    connection.set_limit(Limit::SQLITE_LIMIT_LENGTH, usual)?;
    if !connection.is_autocommit() {
        run(connection, "ROLLBACK")?;
    }
    outcome
}
