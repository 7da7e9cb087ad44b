//! Reads series by range and by bucket, holding no more than the answer.

use std::collections::BTreeMap;
use std::time::Instant;

use rusqlite::Connection;

use super::reduce::{Number, Reducer, Reduction};
use super::{Options, find};
use crate::database::bounds::Room;
use crate::database::{Database, Outcome, times};
use crate::error::{ErrorKind, Result};
use crate::value::{Map, Value};

#[derive(Clone, Copy)]
pub(in crate::database) struct Query {
    now: i64,
    since: i64,
    before: i64,
    last: usize,
    grouping: Grouping,
    reducer: Reducer,
}

#[derive(Clone, Copy, PartialEq)]
enum Grouping {
    EachPoint,
    Buckets(i64),
    AllPoints,
}

/// A time, and which of the points at that time.
type Place = (i64, i64);

impl Query {
    pub fn new(options: Map) -> Result<Self> {
        let options = Options::new(options, &["since", "before", "last", "every", "reduce"])?;
        let now = times::now();
        let bound = |name| {
            let ago = |value: &Value| Some(now - value.as_str().and(times::read_span(value))?);
            let read = |value: &Value| times::read_time(value).or_else(|| ago(value));
            options.read(name, "a time, or a duration back from now", read)
        };
        let count = |value: &Value| {
            let whole = value
                .as_float()
                .filter(|it| *it >= 0.0 && it.fract() == 0.0);
            whole.map(|count| count as usize)
        };
        let names = "mean, min, max, sum, count or last";
        let reducer = options.read("reduce", names, |value| value.as_str()?.parse().ok())?;
        Ok(Self {
            now,
            since: bound("since")?.unwrap_or(i64::MIN),
            before: bound("before")?.unwrap_or(i64::MAX),
            last: (options.read("last", "a count", count)?).unwrap_or(usize::MAX),
            grouping: match (options.span("every")?, reducer) {
                (Some(every), _) => Grouping::Buckets(every),
                (None, Some(_)) => Grouping::AllPoints,
                (None, None) => Grouping::EachPoint,
            },
            reducer: reducer.unwrap_or(Reducer::Mean),
        })
    }

    /// Gives each point of the answer to `found`, newest first.
    fn scan(
        self,
        connection: &Connection,
        name: &str,
        mut found: impl FnMut(Place, Value) -> Result<()>,
    ) -> Outcome<()> {
        let Some((id, keep)) = find(connection, name)? else {
            return Ok(());
        };
        // Old points are deleted only in time.
        let since = keep.map_or(self.since, |keep| self.since.max(self.now - keep));
        let mut statement = connection.prepare_cached(
            "SELECT time, nth, value FROM moonfence_points
             WHERE series = ? AND time >= ? AND time < ? ORDER BY time DESC, nth DESC",
        )?;
        let mut rows = statement.query((id, since, self.before))?;
        let mut open: Option<(Place, Reduction)> = None;
        let mut left = self.last;
        while let Some(row) = rows.next()? {
            let (time, number): (i64, Number) = (row.get(0)?, row.get(2)?);
            let (place, reducer) = match (self.grouping, &open) {
                (Grouping::EachPoint, _) => ((time, row.get(1)?), Reducer::Last),
                (Grouping::Buckets(every), _) => ((time - time.rem_euclid(every), 0), self.reducer),
                (Grouping::AllPoints, Some((newest, _))) => (*newest, self.reducer),
                (Grouping::AllPoints, None) => ((time, 0), self.reducer),
            };
            let is_new = open.as_ref().is_none_or(|(open, _)| *open != place);
            // `last` counts the points of the answer, or those that go into its only one.
            if is_new || self.grouping == Grouping::AllPoints {
                let Some(fewer) = left.checked_sub(1) else {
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
        if let Some((place, done)) = open {
            found(place, done.finish()?)?;
        }
        Ok(())
    }

    /// Rows of `time` and a column for each series, which is null where that has no point.
    fn table(self, connection: &Connection, columns: &[Column], room: Room) -> Outcome<Vec<Value>> {
        let mut rows = BTreeMap::<Place, Map>::new();
        let (mut newest, mut tally) = (i64::MIN, room.tally());
        for column in columns {
            self.scan(connection, &column.series, |mut place, value| {
                newest = newest.max(place.0);
                if self.grouping == Grouping::AllPoints {
                    place = (0, 0);
                }
                let row = rows.entry(place).or_default();
                if row.is_empty() {
                    *row = empty_row(place.0, columns);
                    row.iter().try_for_each(|(key, it)| tally.take(key, it))?;
                }
                row.insert(&column.key, value);
                Ok(())
            })?;
        }
        if let (Grouping::AllPoints, Some(only)) = (self.grouping, rows.get_mut(&(0, 0))) {
            only.insert("time", times::to_text(newest));
        }
        let surplus = rows.len().saturating_sub(self.last);
        Ok(rows.into_values().skip(surplus).map(Value::Map).collect())
    }
}

struct Column {
    series: String,
    key: String,
}

fn empty_row(time: i64, columns: &[Column]) -> Map {
    let mut row = Map::with_capacity(1 + columns.len());
    row.insert("time", times::to_text(time));
    row.extend(columns.iter().map(|it| (it.key.as_str(), Value::Null)));
    row
}

impl Database {
    pub(in crate::database) async fn series(
        &self,
        series: String,
        query: Query,
        deadline: Instant,
    ) -> Result<Value> {
        let key = "value".to_owned();
        (self.series_table(vec![Column { series, key }], query, deadline)).await
    }

    pub(in crate::database) async fn several_series(
        &self,
        names: Vec<String>,
        query: Query,
        deadline: Instant,
    ) -> Result<Value> {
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

    async fn series_table(
        &self,
        columns: Vec<Column>,
        query: Query,
        deadline: Instant,
    ) -> Result<Value> {
        self.catch_up(deadline).await?;
        let room = Room::new(&self.limits);
        let reading = (self.data).read(deadline, move |it| query.table(it, &columns, room));
        Ok(Value::List(reading.await?.unwrap_or_default()))
    }
}
