//! Adds points to series, and deletes those that have expired.

use std::sync::Arc;

use rusqlite::Connection;

use super::options::{CallZone, read};
use super::tables::find;
use crate::database::bounds::{EXPIRED_PER_WRITE, Quota};
use crate::database::data::{CallContext, DataFile};
use crate::database::fault::Outcome;
use crate::database::times;
use crate::error::Result;
use crate::formats::read_options;
use crate::value::{Map, Value};

/// A shorter `keep` deletes this many points in each transaction, so that other writes get a turn.
const DELETED_AT_ONCE: usize = 10_000;

#[derive(serde::Deserialize, Default)]
#[serde(default)]
struct Options {
    time: Value,
    keep: Value,
    zone: Option<String>,
}

pub(crate) struct Point {
    series: String,
    number: Value,
    time: i64,
    keep: Option<i64>,
}

/// What one transaction of a `db.record` came to.
enum Progress {
    Recorded,
    /// The file is full. What was deleted to make room is still committed.
    Refused(Quota),
    /// A shorter `keep` has more points to delete.
    Unfinished,
}

impl Point {
    pub fn new(
        series: String,
        number: Value,
        options: Map,
        caller: CallContext<'_>,
    ) -> Result<Self> {
        let options: Options = read_options("`db.record`", &options)?;
        let zone = CallZone::new(options.zone.as_deref(), caller)?;
        let time = zone.read_time(
            "time",
            &options.time,
            "a datetime, ISO 8601 or seconds since 1970",
        )?;
        let time = time.or(caller.default_time.map(|time| time.as_microsecond()));
        // As in metadata, a bare number could be meant as a count, and old points would be lost.
        let read_keep = |it: &Value| it.as_str().and(times::read_span(it)).filter(|it| *it > 0);
        Ok(Self {
            series,
            number,
            time: time.unwrap_or_else(times::now),
            keep: read(
                "keep",
                &options.keep,
                "a duration such as 1h or 30d",
                read_keep,
            )?,
        })
    }

    fn record(&self, connection: &Connection, quota: Quota) -> Outcome<Progress> {
        let (known, now) = (find(connection, &self.series)?, times::now());
        // Even in a full file, since this is how a series makes room.
        if let Some((id, stored)) = known {
            let keep = self.keep.or(stored);
            let is_shorter = keep != stored && stored.is_none_or(|stored| keep < Some(stored));
            let most = if is_shorter {
                DELETED_AT_ONCE
            } else {
                EXPIRED_PER_WRITE
            };
            let deleted = keep.map_or(Ok(0), |keep| {
                delete_before(connection, id, now - keep, most)
            })?;
            if deleted == DELETED_AT_ONCE {
                return Ok(Progress::Unfinished);
            }
            if keep.is_some() && deleted < EXPIRED_PER_WRITE {
                delete_from_any_series(connection, now)?;
            }
            if keep != stored {
                let update = "UPDATE moonfence_series SET keep = ? WHERE id = ?";
                connection.execute(update, (keep, id))?;
            }
        }
        if quota.is_passed(connection)? {
            return Ok(Progress::Refused(quota));
        }
        let id = match known {
            Some((id, _)) => id,
            None => {
                let add = "INSERT INTO moonfence_series (name, keep) VALUES (?, ?)";
                (connection.prepare_cached(add)?).insert((&self.series, self.keep))?
            }
        };
        // Most points are the first of their moment, and need no search for the others.
        let point = (id, self.time, &self.number);
        let as_first = "INSERT OR IGNORE INTO moonfence_points VALUES (?, ?, 0, ?)";
        if connection.prepare_cached(as_first)?.execute(point)? == 0 {
            let as_next = "INSERT INTO moonfence_points
                SELECT ?1, ?2, max(nth) + 1, ?3 FROM moonfence_points WHERE series = ?1 AND time = ?2";
            connection.prepare_cached(as_next)?.execute(point)?;
        }
        Ok(Progress::Recorded)
    }
}

impl DataFile {
    /// Records the point, if that needs no waiting. After `None`, [`Self::record`] it.
    pub fn record_at_once(&self, point: &Point, caller: CallContext<'_>) -> Option<()> {
        let progress = self.try_change(caller, |it, quota| point.record(it, quota))?;
        matches!(progress, Progress::Recorded).then_some(())
    }

    pub async fn record(&self, point: Point, caller: CallContext<'_>) -> Result<()> {
        let point = Arc::new(point);
        loop {
            let point = point.clone();
            let recording = self.change_small(caller, move |it, quota| point.record(it, quota));
            match recording.await? {
                Progress::Recorded => return Ok(()),
                Progress::Refused(quota) => return Err(quota.refusal()),
                Progress::Unfinished => {}
            }
        }
    }
}

/// Deletes a series' oldest points, and counts them.
fn delete_before(connection: &Connection, series: i64, time: i64, most: usize) -> Outcome<usize> {
    // Usually there are none, and looking costs much less than a delete that finds nothing.
    let any = "SELECT 1 FROM moonfence_points WHERE series = ? AND time < ?";
    if !connection.prepare_cached(any)?.exists((series, time))? {
        return Ok(0);
    }
    let mut statement = connection.prepare_cached(
        "DELETE FROM moonfence_points WHERE series = ?1 AND (time, nth) IN (
            SELECT time, nth FROM moonfence_points WHERE series = ?1 AND time < ?2
            ORDER BY time, nth LIMIT ?3)",
    )?;
    Ok(statement.execute((series, time, most as i64))?)
}

/// Deletes an expired point of a series that is picked at random, so that one which is no longer
/// written is emptied in time too.
fn delete_from_any_series(connection: &Connection, now: i64) -> Outcome<()> {
    let mut pick = connection.prepare_cached(
        "SELECT id, keep FROM moonfence_series
         WHERE id > (SELECT abs(random() % max(id)) FROM moonfence_series) ORDER BY id LIMIT 1",
    )?;
    if let (id, Some(keep)) = pick.query_row([], |row| <(i64, Option<i64>)>::try_from(row))? {
        delete_before(connection, id, now - keep, 1)?;
    }
    Ok(())
}
