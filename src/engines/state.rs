//! `state`: bounded memory that every call in the process shares.

use std::collections::{BTreeSet, HashMap};
use std::time::{Duration, Instant};

use parking_lot::{Mutex, MutexGuard};

use crate::error::{ErrorKind, Result};
use crate::formats::decimals;
use crate::limits::describe_size;
use crate::value::Value;

/// A full store refuses new values rather than dropping old ones: a counter that vanished would
/// silently reset a rate limit.
pub(crate) struct State {
    limit: usize,
    table: Mutex<Table>,
}

#[derive(Default)]
struct Table {
    entries: HashMap<String, Entry>,
    expiries: BTreeSet<(Instant, String)>,
    bytes: usize,
}

struct Entry {
    value: Value,
    expires: Option<Instant>,
    bytes: usize,
}

impl State {
    pub fn new(limit: usize) -> Self {
        Self {
            limit,
            table: Mutex::default(),
        }
    }

    /// The key's value, or null.
    pub fn get(&self, key: &str) -> Value {
        let table = self.current();
        let entry = table.entries.get(key);
        entry.map_or(Value::Null, |entry| entry.value.clone())
    }

    /// Sets the key, for `lifetime` or for good. Null removes it.
    pub fn set(&self, key: &str, value: Value, lifetime: Option<Duration>) -> Result<()> {
        let mut table = self.current();
        if value == Value::Null {
            table.remove(key);
            return Ok(());
        }
        let expires = lifetime.map(|lifetime| Instant::now() + lifetime);
        table.insert(key, value, expires, self.limit)
    }

    /// Adds to the key's number, a missing one being 0, and returns the sum. An expiry stays, so
    /// `lifetime` counts from the first increment.
    pub fn increment(&self, key: &str, by: &Value, lifetime: Option<Duration>) -> Result<Value> {
        let mut table = self.current();
        let entry = table.entries.get(key);
        let expires = entry.and_then(|entry| entry.expires);
        let expires = expires.or_else(|| lifetime.map(|lifetime| Instant::now() + lifetime));
        let sum = decimals::sum(entry.map_or(&Value::Int(0), |entry| &entry.value), by)
            .map_err(|why| ErrorKind::BadRequest.because(why))
            .map_err(|why| why.context(format_args!("state `{key}`")))?;
        table.insert(key, sum.clone(), expires, self.limit)?;
        Ok(sum)
    }

    /// The table, without what has expired.
    fn current(&self) -> MutexGuard<'_, Table> {
        let mut table = self.table.lock();
        let is_due = |(at, _): &(Instant, String)| *at <= Instant::now();
        while table.expiries.first().is_some_and(is_due)
            && let Some((_, key)) = table.expiries.pop_first()
        {
            table.remove(&key);
        }
        table
    }
}

impl Table {
    fn insert(
        &mut self,
        key: &str,
        value: Value,
        expires: Option<Instant>,
        limit: usize,
    ) -> Result<()> {
        let bytes = size_of::<(String, Entry)>() + 2 * key.len() + value.footprint();
        let freed = self.entries.get(key).map_or(0, |old| old.bytes);
        if self.bytes - freed + bytes > limit {
            return Err(ErrorKind::Limit
                .because(format!("`state` is full at {}", describe_size(limit)))
                .with_hint("give values a lifetime in `state.set`, or raise --max-state"));
        }
        self.remove(key);
        self.bytes += bytes;
        self.expiries.extend(expires.map(|at| (at, key.to_owned())));
        let entry = Entry {
            value,
            expires,
            bytes,
        };
        self.entries.insert(key.to_owned(), entry);
        Ok(())
    }

    fn remove(&mut self, key: &str) {
        if let Some((key, entry)) = self.entries.remove_entry(key) {
            self.bytes -= entry.bytes;
            if let Some(at) = entry.expires {
                self.expiries.remove(&(at, key));
            }
        }
    }
}
