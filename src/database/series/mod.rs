//! Numbers over time.

mod query;
mod reduce;

use std::sync::atomic::Ordering;
use std::time::Instant;

use rusqlite::{Connection, OptionalExtension};

pub(super) use query::Query;

use super::bounds::Quota;
use super::unsynced;
use super::{Database, Outcome, times};
use crate::error::{ErrorKind, Result};
use crate::value::{Map, Value};

/// `nth` tells apart the points of one moment. `value` has no type, so integers stay integers.
pub(super) const TABLES: &str = "
    CREATE TABLE moonfence_series (id INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE, keep INTEGER);
    CREATE TABLE moonfence_points (
        series INTEGER, time INTEGER, nth INTEGER, value NOT NULL, PRIMARY KEY (series, time, nth)
    ) WITHOUT ROWID";

const A_TIME: &str = "a datetime, ISO 8601 or seconds since 1970";
const A_SPAN: &str = "a duration such as 1h or 30d";

pub(super) struct Point {
    series: String,
    number: Value,
    time: i64,
    keep: Option<i64>,
}

impl Point {
    pub fn new(series: String, number: Value, options: Map) -> Result<Self> {
        let options = Options::new(options, &["time", "keep"])?;
        let time = options.read("time", A_TIME, times::read_time)?;
        // As in metadata, a bare number could be meant as a count, and old points would be lost.
        options.read("keep", A_SPAN, |value| value.as_str().map(drop))?;
        Ok(Self {
            series,
            number,
            time: time.unwrap_or_else(times::now),
            keep: options.span("keep")?,
        })
    }
}

impl Database {
    pub(super) async fn record(&self, point: Point, deadline: Instant) -> Result<()> {
        let may_go_ahead = unsynced::is_asked_for() && point.series.len() <= unsynced::LONGEST_NAME;
        let last_sweep = self.last_sweep.clone();
        let record = move |connection: &Connection, quota: Quota| {
            let known = find(connection, &point.series)?;
            // Even in a full file, since a shorter `keep` is how a series makes room.
            if let Some((id, keep)) = known
                && point.keep.is_some_and(|wanted| Some(wanted) != keep)
            {
                let update = "UPDATE moonfence_series SET keep = ? WHERE id = ?";
                connection.execute(update, (point.keep, id))?;
                last_sweep.store(0, Ordering::Relaxed);
            }
            if quota.is_passed(connection)? {
                return Ok(Err(quota.refusal()));
            }
            let id = match known {
                Some((id, _)) => id,
                None => {
                    let add = "INSERT INTO moonfence_series (name, keep) VALUES (?, ?)";
                    (connection.prepare_cached(add)?).insert((&point.series, point.keep))?
                }
            };
            insert(connection, id, &point).map(Ok)
        };
        if may_go_ahead {
            return self.record_unsynced(deadline, record).await;
        }
        self.change(deadline, record).await?
    }
}

fn insert(connection: &Connection, series: i64, point: &Point) -> Outcome<()> {
    let mut statement = connection.prepare_cached(
        "INSERT INTO moonfence_points VALUES (?1, ?2,
            (SELECT coalesce(max(nth) + 1, 0) FROM moonfence_points WHERE series = ?1 AND time = ?2),
            ?3)",
    )?;
    statement.execute((series, point.time, &point.number))?;
    Ok(())
}

/// The series' id, and how long it keeps its points.
fn find(connection: &Connection, name: &str) -> Outcome<Option<(i64, Option<i64>)>> {
    let select = "SELECT id, keep FROM moonfence_series WHERE name = ?";
    let mut select = connection.prepare_cached(select)?;
    Ok(select.query_row([name], |row| row.try_into()).optional()?)
}

/// Deletes points that are older than their series keeps, and counts them.
pub(super) fn sweep(connection: &Connection, now: i64, most: usize) -> Outcome<usize> {
    // CROSS makes the series the outer loop, so that only old points are visited.
    let mut statement = connection.prepare_cached(
        "DELETE FROM moonfence_points WHERE (series, time, nth) IN (
            SELECT series, time, nth FROM moonfence_series CROSS JOIN moonfence_points
            WHERE keep IS NOT NULL AND series = id AND time < ? - keep LIMIT ?)",
    )?;
    Ok(statement.execute((now, most as i64))?)
}

/// A function's options. A null one is left unsaid.
struct Options(Map);

impl Options {
    fn new(given: Map, known: &[&str]) -> Result<Self> {
        if let Some(unknown) = given.keys().find(|key| !known.contains(key)) {
            let known_ones = known.join(", ");
            let message = format!("there is no option `{unknown}`, only {known_ones}");
            return Err(ErrorKind::BadRequest.because(message));
        }
        Ok(Self(given))
    }

    fn read<T>(
        &self,
        name: &str,
        expected: &str,
        read: impl Fn(&Value) -> Option<T>,
    ) -> Result<Option<T>> {
        let given = self.0.get(name).filter(|value| **value != Value::Null);
        let wrong = |value: &Value| {
            let shown: String = value.to_string().chars().take(80).collect();
            ErrorKind::BadRequest.because(format!("`{name}` is {expected}, not {shown}"))
        };
        (given.map(|value| read(value).ok_or_else(|| wrong(value)))).transpose()
    }

    fn span(&self, name: &str) -> Result<Option<i64>> {
        let read = |value: &Value| times::read_span(value).filter(|span| *span > 0);
        self.read(name, A_SPAN, read)
    }
}
