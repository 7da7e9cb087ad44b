//! What keeps `data.db`, and what is read from it, within the limits.

use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Instant;

use rusqlite::Connection;

use super::fault::Outcome;
use crate::budget::{Budget, Claim, Share};
use crate::error::{Error, ErrorKind, Result};
use crate::limits::{KIB, Limits, MIB, describe_size};
use crate::value::Value;

/// SQLite's default, which a file in WAL mode can't change.
const PAGE_SIZE: usize = 4096;

/// A write deletes at most this many rows that have expired. That keeps up with the writes, and
/// limits what is lost while the clock is wrong and everything looks expired.
pub(super) const EXPIRED_PER_WRITE: usize = 2;

/// A result draws on the budget of memory in steps of this size, so a small one draws nothing.
const DRAWN_AT_ONCE: usize = 256 * KIB;

/// `--max-data`.
#[derive(Clone, Copy)]
pub(super) struct Quota(pub usize);

impl Quota {
    const NONE: Self = Self(usize::MAX);

    pub fn pages(self) -> i64 {
        (self.0 / PAGE_SIZE) as i64
    }

    pub fn is_passed(self, connection: &Connection) -> Outcome<bool> {
        let fits = self.0 == Self::NONE.0 || page_count(connection)? <= self.pages();
        Ok(!fits && pages_in_use(connection)? > self.pages())
    }

    pub fn refusal(self) -> Error {
        ErrorKind::Limit
            .because(format!("data.db is full at {}", describe_size(self.0)))
            .with_hint("delete something, give series a `keep`, or raise --max-data")
    }
}

/// How many more small writes surely fit in the quota. SQLite compiles `PRAGMA page_count` anew each
/// time, which costs as much as such a write, so a file that is far from full is measured seldom.
#[derive(Default)]
pub(super) struct Headroom(AtomicU32);

impl Headroom {
    const WRITES: u32 = 64;
    /// More than that many writes can add in the millisecond that each is given.
    const PAGES: i64 = (128 * MIB / PAGE_SIZE) as i64;

    /// The quota that the next small write has to check.
    pub fn quota_to_check(&self, quota: Quota, connection: &Connection) -> Outcome<Quota> {
        let (order, count_down) = (Ordering::Relaxed, |left: u32| left.checked_sub(1));
        if self.0.fetch_update(order, order, count_down).is_err() {
            if quota.pages() < Self::PAGES || quota.pages() - Self::PAGES < page_count(connection)?
            {
                return Ok(quota);
            }
            self.0.store(Self::WRITES, order);
        }
        Ok(Quota::NONE)
    }

    /// For a write of any size, after which nothing is sure.
    pub fn forget(&self) {
        self.0.store(0, Ordering::Relaxed);
    }
}

fn page_count(connection: &Connection) -> Outcome<i64> {
    count(connection, "PRAGMA page_count")
}

pub(super) fn pages_in_use(connection: &Connection) -> Outcome<i64> {
    Ok(page_count(connection)? - count(connection, "PRAGMA freelist_count")?)
}

fn count(connection: &Connection, pragma: &str) -> Outcome<i64> {
    let mut statement = connection.prepare_cached(pragma)?;
    Ok(statement.query_row([], |row| row.get(0))?)
}

/// The limits on one result, which is built outside the fence's own memory.
#[derive(Clone, Copy)]
pub(super) struct ResultLimits {
    output: usize,
    memory: usize,
    budget: Budget,
    /// The most bytes in SQLite's temporary files.
    pub temporary: usize,
}

/// The size of a result so far, as JSON and in memory.
pub(super) struct ResultSize {
    limits: ResultLimits,
    written: usize,
    held: usize,
    share: Share,
}

impl ResultLimits {
    pub fn new(limits: &Limits) -> Self {
        Self {
            output: limits.output_size,
            memory: limits.lua_memory,
            budget: Budget::of(limits),
            temporary: limits.data_size,
        }
    }

    /// The most bytes that one value may have.
    pub fn for_one_value(self) -> usize {
        self.output.min(self.memory)
    }

    pub fn check_memory(self, bytes: usize) -> Result<()> {
        match bytes > self.memory {
            true => Err(too_many_rows("--memory")),
            false => Ok(()),
        }
    }

    pub fn start_result(self) -> ResultSize {
        ResultSize {
            limits: self,
            written: 0,
            held: 0,
            share: Share::default(),
        }
    }
}

fn too_many_rows(flag: &str) -> Error {
    ErrorKind::Limit
        .because(format!("the rows are more than {flag} allows"))
        .with_hint("ask for fewer at a time")
}

impl ResultSize {
    /// Draws memory for the result before it is built, waiting for up to half the time that is left.
    pub async fn reserve(&mut self, bytes: usize, deadline: Instant) -> Result<()> {
        let ResultLimits { budget, memory, .. } = self.limits;
        let patience = deadline.saturating_duration_since(Instant::now()) / 2;
        self.share
            .grow(bytes.min(memory), budget, Claim::Work, patience)
            .await
    }

    pub fn into_share(self) -> Share {
        self.share
    }

    /// Counts one value, and the name that it stands under.
    pub fn add(&mut self, name: &str, value: &Value) -> Result<()> {
        // Quotes, a colon and a comma; a number counts as one digit.
        self.written += name.len() + value.as_str().map_or(1, str::len) + 4;
        self.held += name.len() + value.footprint() + 2 * size_of::<String>();
        let (budget, drawn) = (self.limits.budget, self.held - self.held % DRAWN_AT_ONCE);
        if self.written > self.limits.output {
            Err(too_many_rows("--max-output"))
        } else if self.held > self.limits.memory {
            Err(too_many_rows("--memory"))
        } else if !self.share.try_grow(drawn, budget, Claim::Work) {
            Err(budget.refusal(Claim::Work))
        } else {
            Ok(())
        }
    }
}
