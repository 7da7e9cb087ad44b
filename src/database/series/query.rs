//! Reads series by range and by bucket, holding no more than the answer.

use std::sync::Arc;
use std::time::Instant;

use rusqlite::{Connection, OptionalExtension};

use super::buckets::{Buckets, Period};
use super::options::{CallZone, read};
use super::reduce::{Number, Reducer, Reduction};
use super::tables::find;
use crate::budget::Share;
use crate::database::bounds::{ResultLimits, ResultSize};
use crate::database::data::{CallContext, DataFile};
use crate::database::fault::Outcome;
use crate::database::times::{self, SECOND};
use crate::error::{ErrorKind, Result};
use crate::formats::read_options;
use crate::value::{Map, Value};

/// A window that is given as a duration ends this far ahead, for sensors whose clocks are fast.
const CLOCK_SKEW: i64 = 60 * SECOND;

/// A read of up to this many points doesn't wait for memory.
const FEW_POINTS: usize = 1000;
/// What a point takes as it is read, and as a row.
const BYTES_PER_POINT: usize = 300;

#[derive(serde::Deserialize, Default)]
#[serde(default)]
struct Options {
    since: Value,
    before: Value,
    last: Value,
    every: Value,
    reduce: Value,
    zone: Option<String>,
}

pub(crate) struct Query {
    now: i64,
    since: i64,
    before: i64,
    last: usize,
    grouping: Grouping,
    reducer: Reducer,
}

enum Grouping {
    EachPoint,
    Buckets(Buckets),
    AllPoints,
}

/// A time, and which of the points at that time.
type Place = (i64, i64);

impl Query {
    pub fn new(options: Map, caller: CallContext<'_>) -> Result<Self> {
        let options: Options = read_options("`db.series`", &options)?;
        let (zone, now) = (
            CallZone::new(options.zone.as_deref(), caller)?,
            times::now(),
        );
        let ago = |value: &Value| Some(now - value.as_str().and(times::read_span(value))?);
        let bound = |name, value| match ago(value) {
            Some(time) => Ok(Some(time)),
            None => zone.read_time(name, value, "a time, or a duration back from now"),
        };
        let usual_end = ago(&options.since).map_or(i64::MAX, |_| now + CLOCK_SKEW);
        let count = |value: &Value| {
            let whole = value
                .as_float()
                .filter(|it| *it >= 0.0 && it.fract() == 0.0);
            whole.map(|count| count as usize)
        };
        let lengths = "a duration such as 1h, or 1w or 1mo";
        let every = read("every", &options.every, lengths, Period::read)?;
        let names = "mean, min, max, sum, count, first, last or increase";
        let reducer = read("reduce", &options.reduce, names, |it| {
            it.as_str()?.parse().ok()
        })?;
        Ok(Self {
            now,
            since: bound("since", &options.since)?.unwrap_or(i64::MIN),
            before: bound("before", &options.before)?.unwrap_or(usual_end),
            last: read("last", &options.last, "a count", count)?.unwrap_or(usize::MAX),
            grouping: match (every, reducer) {
                (Some(period), _) => Grouping::Buckets(Buckets {
                    period,
                    zone: zone.get()?,
                }),
                (None, Some(_)) => Grouping::AllPoints,
                (None, None) => Grouping::EachPoint,
            },
            reducer: reducer.unwrap_or(Reducer::Mean),
        })
    }

    /// The order of magnitude of the time that it covers, which tells an hour's read from a year's.
    fn rough_length(&self) -> Option<u32> {
        (self.before.min(self.now).saturating_sub(self.since)).checked_ilog2()
    }

    /// Gives each point of the answer to `found`, newest first.
    fn scan(
        &self,
        connection: &Connection,
        name: &str,
        mut found: impl FnMut(Place, Value) -> Result<()>,
    ) -> Outcome<()> {
        let Some((id, keep)) = find(connection, name)? else {
            return Ok(());
        };
        // Points that have expired may not have been deleted yet.
        let kept_since = keep.map_or(i64::MIN, |keep| self.now - keep);
        let since = self.since.max(kept_since);
        let mut statement = connection.prepare_cached(
            "SELECT time, nth, value FROM moonfence_points
             WHERE series = ? AND time >= ? AND time < ? ORDER BY time DESC, nth DESC",
        )?;
        let mut rows = statement.query((id, since, self.before))?;
        let mut open: Option<(Place, Reduction)> = None;
        let (mut left, mut is_cut_short) = (self.last, false);
        while let Some(row) = rows.next()? {
            let (time, number): (i64, Number) = (row.get(0)?, row.get(2)?);
            let (place, reducer) = match (&self.grouping, &open) {
                (Grouping::EachPoint, _) => ((time, row.get(1)?), Reducer::Last),
                (Grouping::Buckets(_), Some((open, _))) if time >= open.0 => (*open, self.reducer),
                (Grouping::Buckets(buckets), _) => ((buckets.start_of(time)?, 0), self.reducer),
                (Grouping::AllPoints, Some((newest, _))) => (*newest, self.reducer),
                (Grouping::AllPoints, None) => ((time, 0), self.reducer),
            };
            let is_new = open.as_ref().is_none_or(|(open, _)| *open != place);
            if let (true, Some((_, reduction))) = (is_new, &mut open) {
                reduction.follow(number);
            }
            // `last` counts the points of the answer, or those that go into its only one.
            if is_new || matches!(self.grouping, Grouping::AllPoints) {
                let Some(fewer) = left.checked_sub(1) else {
                    is_cut_short = true;
                    break;
                };
                left = fewer;
            }
            if let (false, Some((_, reduction))) = (is_new, &mut open) {
                reduction.add(number);
            } else if let Some((place, done)) =
                open.replace((place, Reduction::new(reducer, number)))
            {
                found(place, done.finish()?)?;
            }
        }
        if let Some((place, mut done)) = open {
            if self.reducer == Reducer::Increase && !is_cut_short {
                drop(rows);
                let previous = statement.query_row((id, kept_since, since), |row| row.get(2));
                if let Some(previous) = previous.optional()? {
                    done.follow(previous);
                }
            }
            found(place, done.finish()?)?;
        }
        Ok(())
    }

    /// The points of the answer, or only their count if there are more than `room`.
    fn points(
        &self,
        connection: &Connection,
        columns: &[Column],
        room: usize,
        limits: ResultLimits,
    ) -> Outcome<Found> {
        let (mut points, mut count) = (Vec::new(), 0);
        for (column, Column { series, .. }) in columns.iter().enumerate() {
            self.scan(connection, series, |place, value| {
                count += 1;
                if count <= room {
                    points.push(Point {
                        place,
                        column,
                        value,
                    });
                }
                limits.check_memory(count * size_of::<Point>())
            })?;
        }
        Ok(if count <= room {
            Found::Points(points)
        } else {
            Found::TooMany(count)
        })
    }

    /// Rows of `time` and a column for each series, which is null where that has no point.
    fn rows(
        &self,
        mut points: Vec<Point>,
        columns: &[Column],
        size: &mut ResultSize,
    ) -> Result<Value> {
        points.sort_unstable_by_key(|point| std::cmp::Reverse(point.place));
        let is_one_row = matches!(self.grouping, Grouping::AllPoints);
        let newest_first = points.chunk_by(|one, other| is_one_row || one.place == other.place);
        let mut rows = Vec::new();
        for points in newest_first.take(self.last) {
            let mut row = empty_row(self.time_as_text(points[0].place.0), columns);
            row.iter().try_for_each(|(key, it)| size.add(key, it))?;
            row.extend(
                points
                    .iter()
                    .map(|it| (&columns[it.column].key, it.value.clone())),
            );
            rows.push(Value::Map(row));
        }
        rows.reverse();
        Ok(Value::List(rows))
    }

    fn time_as_text(&self, time: i64) -> String {
        match &self.grouping {
            Grouping::Buckets(buckets) => times::to_text_in(time, &buckets.zone),
            _ => times::to_text(time),
        }
    }
}

#[derive(Hash)]
struct Column {
    series: String,
    key: String,
}

struct Point {
    place: Place,
    column: usize,
    value: Value,
}

enum Found {
    Points(Vec<Point>),
    TooMany(usize),
}

fn empty_row(time: String, columns: &[Column]) -> Map {
    let mut row = Map::with_capacity(1 + columns.len());
    row.insert("time", time);
    row.extend(columns.iter().map(|it| (it.key.as_str(), Value::Null)));
    row
}

impl DataFile {
    /// The rows, and their share of the memory budget, which must be kept as long as they are.
    pub async fn series(
        &self,
        series: String,
        query: Query,
        deadline: Instant,
    ) -> Result<(Value, Share)> {
        let key = "value".to_owned();
        (self.series_table(vec![Column { series, key }], query, deadline)).await
    }

    pub async fn several_series(
        &self,
        names: Vec<String>,
        query: Query,
        deadline: Instant,
    ) -> Result<(Value, Share)> {
        if names.iter().any(|name| name == "time") {
            let message = "a series named `time` can't be read with others: each row has that key";
            return Err(ErrorKind::BadRequest.because(message));
        }
        let column = |key: String| Column {
            series: key.clone(),
            key,
        };
        let columns = names.into_iter().map(column).collect();
        self.series_table(columns, query, deadline).await
    }

    /// A reader's thread can't wait for memory. So a long read first only counts its points, and is
    /// repeated once the budget has room for them.
    async fn series_table(
        &self,
        columns: Vec<Column>,
        query: Query,
        deadline: Instant,
    ) -> Result<(Value, Share)> {
        let limits = ResultLimits::new(&self.limits);
        let id = (self.file.quick_queries).id((&columns, query.last, query.rough_length()));
        let (query, columns) = (Arc::new(query), Arc::new(columns));
        let (mut size, mut room) = (limits.start_result(), FEW_POINTS);
        loop {
            let read = {
                let (query, columns) = (query.clone(), columns.clone());
                move |connection: &Connection| query.points(connection, &columns, room, limits)
            };
            match self.file.query(id, deadline, read).await? {
                None => return Ok((Value::List(Vec::new()), size.into_share())),
                Some(Found::Points(points)) => {
                    return Ok((query.rows(points, &columns, &mut size)?, size.into_share()));
                }
                // More may be recorded before the next read.
                Some(Found::TooMany(count)) => room = count + FEW_POINTS,
            }
            size.reserve(room * BYTES_PER_POINT, deadline).await?;
        }
    }
}
