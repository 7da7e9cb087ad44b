//! The last success of each node or key that is watched for silence.
//!
//! Silence raises the same streak as failures do, so a check that both fails and falls silent
//! alerts once.

use std::time::Duration;

use rusqlite::{Connection, OptionalExtension, params};

use super::alerts::Verdict;
use super::{Run, now};
use crate::database::Outcome;

/// `?1` is the time now, and `?2` the time at which the server began to listen.
const IS_OVERDUE: &str = "NOT is_silent AND max(time, ?2) + max_silence < ?1";

/// A check that has been silent for too long, and hasn't alerted yet. A node's own has an empty key.
pub(crate) struct Overdue {
    pub slug: String,
    pub key: String,
    pub max_silence: Duration,
}

pub(super) fn is_silent(connection: &Connection, check: [&str; 2]) -> Outcome<bool> {
    let query = "SELECT 1 FROM heartbeats WHERE slug = ? AND key = ? AND is_silent";
    Ok(connection.prepare_cached(query)?.exists(check)?)
}

/// Notes a success, and gives the alert of recovery if it ends a silence. Without `max_silence`,
/// the check is no longer watched.
pub(crate) fn beat(
    connection: &Connection,
    success: &Verdict,
    max_silence: Option<Duration>,
) -> Outcome<Option<Run>> {
    let delete = "DELETE FROM heartbeats WHERE slug = ? AND key = ? RETURNING is_silent";
    let deleted = (connection.prepare_cached(delete)?).query_row(success.check(), |row| row.get(0));
    let (was_silent, mut alert) = (deleted.optional()? == Some(true), None);
    if was_silent {
        alert = success.decisive().count(connection)?;
    }
    if let Some(max_silence) = max_silence {
        // If there was no room for the alert, the next success tries again.
        let is_silent = was_silent && success.is_raised(connection)?;
        watch(connection, success.check(), max_silence, is_silent)?;
    }
    Ok(alert)
}

/// Starts to watch a check from now, or changes how long it may be silent.
pub(crate) fn watch(
    connection: &Connection,
    [slug, key]: [&str; 2],
    max_silence: Duration,
    is_silent: bool,
) -> Outcome<()> {
    // A time that lies ahead is from before the clock was set back.
    let mut upsert = connection.prepare_cached(
        "INSERT INTO heartbeats VALUES (?1, ?2, ?3, ?4, ?5)
         ON CONFLICT (slug, key) DO UPDATE SET max_silence = ?4, time = min(time, ?3)",
    )?;
    upsert.execute(params![
        slug,
        key,
        now(),
        max_silence.as_micros() as i64,
        is_silent
    ])?;
    Ok(())
}

/// The nodes that are watched themselves, and not only by a key.
pub(crate) fn watched_nodes(connection: &Connection) -> Outcome<Vec<String>> {
    let mut query = connection.prepare_cached("SELECT slug FROM heartbeats WHERE key = ''")?;
    let slugs = query.query_map([], |row| row.get(0))?;
    Ok(slugs.collect::<Result<_, _>>()?)
}

/// Stops watching a check. The streak of a silence goes too, as nothing would end it any more.
pub(crate) fn forget(connection: &Connection, check: [&str; 2]) -> Outcome<()> {
    if is_silent(connection, check)? {
        connection.execute("DELETE FROM streaks WHERE slug = ? AND key = ?", check)?;
    }
    connection.execute("DELETE FROM heartbeats WHERE slug = ? AND key = ?", check)?;
    Ok(())
}

pub(crate) fn overdue(connection: &Connection, since: i64) -> Outcome<Vec<Overdue>> {
    let query = format!("SELECT slug, key, max_silence FROM heartbeats WHERE {IS_OVERDUE}");
    let mut query = connection.prepare_cached(&query)?;
    let rows = query.query_map([now(), since], |row| {
        Ok(Overdue {
            slug: row.get(0)?,
            key: row.get(1)?,
            max_silence: Duration::from_micros(row.get::<_, i64>(2)? as u64),
        })
    })?;
    Ok(rows.collect::<Result<_, _>>()?)
}

/// Alerts of a silence, unless another process has had a success or alerted since it was found.
pub(crate) fn raise(
    connection: &Connection,
    failure: &Verdict,
    since: i64,
) -> Outcome<Option<Run>> {
    let [slug, key] = failure.check();
    let query = format!("SELECT 1 FROM heartbeats WHERE {IS_OVERDUE} AND slug = ?3 AND key = ?4");
    if !(connection.prepare_cached(&query)?).exists(params![now(), since, slug, key])? {
        return Ok(None);
    }
    let alert = failure.decisive().count(connection)?;
    // If there was no room for the alert, the check stays overdue.
    let mark = "UPDATE heartbeats SET is_silent = ? WHERE slug = ? AND key = ?";
    connection.execute(mark, params![failure.is_raised(connection)?, slug, key])?;
    Ok(alert)
}
