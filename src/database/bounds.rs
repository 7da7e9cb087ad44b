//! What keeps `data.db`, and what is read from it, within the limits.

use std::sync::atomic::Ordering;
use std::time::Instant;

use rusqlite::Connection;

use super::{Database, Outcome, keys, series, times};
use crate::budget::{Budget, Claim, Share};
use crate::error::{Error, ErrorKind, Result};
use crate::limits::{KIB, Limits, describe_size};
use crate::value::Value;

/// SQLite's default, which a file in WAL mode can't change.
const PAGE_SIZE: usize = 4096;

/// What has expired is deleted along with other writes, so an idle server writes nothing. It is
/// looked for once in so many microseconds, and goes so many rows at a time.
const SWEEP_INTERVAL: i64 = 1_000_000;
const SWEEP_ROWS: usize = 1000;

/// A result draws on the budget of memory in steps of this size, so a small one draws nothing.
const DRAWN_AT_ONCE: usize = 256 * KIB;

/// `--max-data`.
#[derive(Clone, Copy)]
pub(super) struct Quota(usize);

impl Quota {
    pub fn pages(self) -> i64 {
        (self.0 / PAGE_SIZE) as i64
    }

    pub fn is_passed(self, connection: &Connection) -> Outcome<bool> {
        let fits = count(connection, "PRAGMA page_count")? <= self.pages();
        Ok(!fits && pages_in_use(connection)? > self.pages())
    }

    /// Whether some hundred small writes could pass it.
    pub fn is_near(self, connection: &Connection) -> Outcome<bool> {
        Self(self.0.saturating_sub(512 * PAGE_SIZE)).is_passed(connection)
    }

    pub fn refusal(self) -> Error {
        ErrorKind::Limit
            .because(format!("data.db is full at {}", describe_size(self.0)))
            .with_hint("delete something, give series a `keep`, or raise --max-data")
    }
}

pub(super) fn pages_in_use(connection: &Connection) -> Outcome<i64> {
    Ok(count(connection, "PRAGMA page_count")? - count(connection, "PRAGMA freelist_count")?)
}

fn count(connection: &Connection, pragma: &str) -> Outcome<i64> {
    let mut statement = connection.prepare_cached(pragma)?;
    Ok(statement.query_row([], |row| row.get(0))?)
}

/// What one result may take, which is built outside the fence's own memory.
#[derive(Clone, Copy)]
pub(super) struct Room {
    output: usize,
    memory: usize,
    budget: Budget,
}

/// What a result has taken so far.
pub(super) struct Tally {
    room: Room,
    written: usize,
    held: usize,
    share: Share,
}

impl Room {
    pub fn new(limits: &Limits) -> Self {
        Self {
            output: limits.output_size,
            memory: limits.lua_memory,
            budget: Budget::of(limits),
        }
    }

    /// The most bytes that one value may have.
    pub fn for_one_value(self) -> usize {
        self.output.min(self.memory)
    }

    pub fn tally(self) -> Tally {
        Tally {
            room: self,
            written: 0,
            held: 0,
            share: Share::default(),
        }
    }
}

impl Tally {
    /// Counts one value, and the name that it stands under.
    pub fn take(&mut self, name: &str, value: &Value) -> Result<()> {
        // Quotes, a colon and a comma; a number counts as one digit.
        self.written += name.len() + value.as_str().map_or(1, str::len) + 4;
        self.held += name.len() + value.footprint() + 2 * size_of::<String>();
        let past = |flag| {
            ErrorKind::Limit
                .because(format!("the rows are more than {flag} allows"))
                .with_hint("ask for fewer at a time")
        };
        let (budget, drawn) = (self.room.budget, self.held - self.held % DRAWN_AT_ONCE);
        if self.written > self.room.output {
            Err(past("--max-output"))
        } else if self.held > self.room.memory {
            Err(past("--memory"))
        } else if !self.share.try_grow(drawn, budget, Claim::Work) {
            Err(budget.refusal(Claim::Work))
        } else {
            Ok(())
        }
    }
}

impl Database {
    pub(super) async fn change<T: Send + 'static>(
        &self,
        deadline: Instant,
        work: impl Fn(&Connection, Quota) -> Outcome<T> + Send + 'static,
    ) -> Result<T> {
        let quota = self.prepare_change(deadline)?;
        let work = move |connection: &Connection| work(connection, quota);
        if super::unsynced::is_asked_for() {
            return self.write_unsynced(deadline, work).await;
        }
        self.data.write(deadline, work).await
    }

    /// Every write to `data.db` comes through here.
    pub(super) fn prepare_change(&self, deadline: Instant) -> Result<Quota> {
        if self.read_only {
            return Err(ErrorKind::Forbidden.because("nothing is written under --read-only"));
        }
        self.sweep_if_due(deadline);
        Ok(Quota(self.limits.data_size))
    }

    /// A write of its own, so that it makes room even if the one that follows is refused.
    fn sweep_if_due(&self, deadline: Instant) {
        let (now, swept) = (times::now(), self.last_sweep.clone());
        if swept.load(Ordering::Relaxed).abs_diff(now) < SWEEP_INTERVAL as u64 {
            return;
        }
        swept.store(now, Ordering::Relaxed);
        self.data.write_along(deadline, move |connection| {
            let keys = keys::sweep(connection, now, SWEEP_ROWS)?;
            let points = series::sweep(connection, now, SWEEP_ROWS)?;
            if keys.max(points) == SWEEP_ROWS {
                swept.store(0, Ordering::Relaxed);
            }
            Ok(())
        });
    }
}
