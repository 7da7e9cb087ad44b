//! Values by key, kept as JSON.

use std::time::{Duration, Instant};

use rusqlite::{Connection, OptionalExtension};

use super::bounds::{EXPIRED_PER_WRITE, Quota, ResultLimits};
use super::data::{CallContext, DataFile};
use super::fault::Outcome;
use super::times;
use crate::error::{ErrorKind, Result};
use crate::formats::{decimals, json};
use crate::value::Value;

pub(super) const TABLES: &str = "
    CREATE TABLE moonfence_keys (key TEXT NOT NULL UNIQUE, value TEXT NOT NULL, expires INTEGER);
    CREATE INDEX moonfence_expiries ON moonfence_keys (expires) WHERE expires IS NOT NULL";

/// A longer value is too much work for a thread that serves requests.
const MAX_INLINE_READ: i64 = 32 * 1024;

#[derive(Default)]
struct Entry {
    value: Value,
    expires: Option<i64>,
}

impl DataFile {
    /// The key's value or null, if that can be had without waiting.
    pub fn get_at_once(&self, key: &str) -> Option<Value> {
        let entry = (self.file).try_read(|connection| find(connection, key, MAX_INLINE_READ))?;
        Some(entry.unwrap_or_default().value)
    }

    pub async fn get(&self, key: String, deadline: Instant) -> Result<Value> {
        if let Some(value) = self.get_at_once(&key) {
            return Ok(value);
        }
        let reading = (self.file).read(deadline, move |it| find(it, &key, i64::MAX));
        Ok(reading.await?.flatten().unwrap_or_default().value)
    }

    /// Null removes the key.
    pub async fn set(
        &self,
        key: String,
        value: &Value,
        lifetime: Option<Duration>,
        caller: CallContext<'_>,
    ) -> Result<()> {
        let text = (*value != Value::Null).then(|| value.to_string());
        let setting = self.change_small(caller, move |connection, quota| match &text {
            Some(text) => store(connection, quota, &key, text, lifetime.map(expiry)),
            None => {
                let remove = "DELETE FROM moonfence_keys WHERE key = ?";
                connection.prepare_cached(remove)?.execute([&key])?;
                Ok(())
            }
        });
        setting.await
    }

    /// The lifetime is for a key that has none yet, so that a window doesn't move with each count.
    pub async fn increment(
        &self,
        key: String,
        by: Value,
        lifetime: Option<Duration>,
        caller: CallContext<'_>,
    ) -> Result<Value> {
        let adding = self.change_small(caller, move |connection, quota| {
            let old = find(connection, &key, i64::MAX)?;
            let (old, expires) = old.map_or((0.into(), None), |old| (old.value, old.expires));
            let refusal = |why| ErrorKind::BadRequest.because(format!("the key `{key}`: {why}"));
            let sum = decimals::sum(&old, &by).map_err(refusal)?;
            let expires = expires.or(lifetime.map(expiry));
            store(connection, quota, &key, &sum.to_string(), expires)?;
            Ok(sum)
        });
        adding.await
    }

    pub async fn keys(&self, prefix: String, deadline: Instant) -> Result<Value> {
        let limits = ResultLimits::new(&self.limits);
        let id = self.file.quick_queries.id(("db.keys", &prefix));
        let reading = self.file.query(id, deadline, move |connection| {
            // No UTF-8 has the byte FF, so that sorts after every key with the prefix.
            let mut statement = connection.prepare_cached(
                "SELECT key FROM moonfence_keys WHERE key >= ?1 AND key < ?1 || CAST(x'FF' AS TEXT)
                 AND (expires IS NULL OR expires > ?2) ORDER BY key",
            )?;
            let (mut keys, mut size) = (Vec::new(), limits.start_result());
            for key in statement.query_map((&prefix, times::now()), |row| row.get(0))? {
                let key = Value::String(key?);
                size.add("", &key)?;
                keys.push(key);
            }
            Ok(keys)
        });
        Ok(Value::List(reading.await?.unwrap_or_default()))
    }
}

fn expiry(lifetime: Duration) -> i64 {
    times::now() + times::micros(lifetime)
}

/// Fails for a value of more than `longest` bytes, without reading it.
fn find(connection: &Connection, key: &str, longest: i64) -> Outcome<Option<Entry>> {
    let mut statement = connection.prepare_cached(
        "SELECT CASE WHEN octet_length(value) <= ?2 THEN value END,
                CASE WHEN octet_length(value) <= ?2 THEN expires END
         FROM moonfence_keys WHERE key = ?1",
    )?;
    let found = statement.query_row((key, longest), |row| row.try_into());
    let found: Option<(String, Option<i64>)> = found.optional()?;
    match found {
        Some((text, expires)) if expires.is_none_or(|time| time > times::now()) => {
            let value = json::parse(text.as_bytes(), usize::MAX)?;
            Ok(Some(Entry { value, expires }))
        }
        _ => Ok(None),
    }
}

fn store(
    connection: &Connection,
    quota: Quota,
    key: &str,
    text: &str,
    expires: Option<i64>,
) -> Outcome<()> {
    let measure = "SELECT octet_length(value) FROM moonfence_keys WHERE key = ?";
    let mut measure = connection.prepare_cached(measure)?;
    let before: Option<i64> = measure.query_row([key], |row| row.get(0)).optional()?;
    let mut upsert = connection.prepare_cached(
        "INSERT INTO moonfence_keys VALUES (?1, ?2, ?3)
         ON CONFLICT (key) DO UPDATE SET value = ?2, expires = ?3",
    )?;
    upsert.execute((key, text, expires))?;
    // A counter goes on counting in a full file, though it gains digits.
    const MAX_NUMBER_LENGTH: i64 = 24;
    let adds = before.is_none_or(|before| text.len() as i64 > before.max(MAX_NUMBER_LENGTH));
    delete_expired(connection, EXPIRED_PER_WRITE as i64)?;
    if adds && quota.is_passed(connection)? {
        // Keys that have expired must not keep a new one out.
        delete_expired(connection, i64::MAX)?;
        if quota.is_passed(connection)? {
            return Err(quota.refusal().into());
        }
    }
    Ok(())
}

fn delete_expired(connection: &Connection, most: i64) -> Outcome<()> {
    // Usually there are none, and looking costs much less than a delete that finds nothing.
    let (any, now) = (
        "SELECT 1 FROM moonfence_keys WHERE expires <= ?",
        times::now(),
    );
    if !connection.prepare_cached(any)?.exists([now])? {
        return Ok(());
    }
    let mut statement = connection.prepare_cached(
        "DELETE FROM moonfence_keys
         WHERE rowid IN (SELECT rowid FROM moonfence_keys WHERE expires <= ? LIMIT ?)",
    )?;
    statement.execute((now, most))?;
    Ok(())
}
