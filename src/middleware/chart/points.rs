//! From a table's columns to points.

use std::borrow::Cow;

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;

use super::options::{ChartOptions, MAX_SERIES};
use crate::error::{ErrorKind, Result};
use crate::value::Value;

/// What an x stands for.
#[derive(Debug, PartialEq)]
pub(crate) enum Axis {
    /// Milliseconds since 1970.
    Time,
    /// Milliseconds too, but of dates and times that name no zone, which are shown as written.
    WallClock,
    Number,
    /// An index into these names.
    Names(Vec<String>),
}

#[derive(Debug)]
pub(crate) struct Series {
    pub name: String,
    pub values: Vec<Option<f64>>,
}

pub(super) struct Points {
    pub axis: Axis,
    pub xs: Vec<f64>,
    pub series: Vec<Series>,
    /// `None` if x is the row's number.
    pub x_column: Option<usize>,
    pub series_share_rows: bool,
}

pub(super) type Column<'v> = Vec<Cow<'v, Value>>;

pub(super) fn read(
    options: &ChartOptions,
    headings: &[String],
    columns: &[Column<'_>],
) -> Result<Points> {
    let Some(count) = columns.first().map(Vec::len).filter(|count| *count > 0) else {
        return Ok(Points {
            axis: Axis::Number,
            xs: Vec::new(),
            series: Vec::new(),
            x_column: None,
            series_share_rows: false,
        });
    };
    let position = |key: &str| headings.iter().position(|it| it == key);
    let absent = |key: &str| {
        let error =
            ErrorKind::BadRequest.because(format!("no row of the chart has the key `{key}`"));
        error.suggest(key, headings)
    };
    let x = match &options.x {
        Some(key) => Some(position(key).ok_or_else(|| absent(key))?),
        None => position("time").or_else(|| columns.iter().position(|it| !holds_numbers(it))),
    };
    let numeric =
        || (0..columns.len()).filter(move |at| Some(*at) != x && holds_numbers(&columns[*at]));
    let mut ys: Vec<_> = options.y.iter().filter_map(|key| position(key)).collect();
    match options.y.first() {
        // A key that no row has is an error only if all are: one sensor may have been silent.
        Some(key) if ys.is_empty() => return Err(absent(key)),
        Some(_) => {}
        None => ys.extend(numeric().take(MAX_SERIES)),
    }
    let (axis, xs) = match x {
        Some(at) => read_axis(&headings[at], &columns[at]),
        None => (
            Axis::Number,
            (1..=count).map(|it| Some(it as f64)).collect(),
        ),
    };
    let mut order: Vec<_> = (0..count).filter_map(|row| Some((xs[row]?, row))).collect();
    order.sort_by(|one, other| one.0.total_cmp(&other.0));
    let series = |at: usize| Series {
        name: headings[at].clone(),
        values: order
            .iter()
            .map(|(_, row)| number(&columns[at][*row]))
            .collect(),
    };
    Ok(Points {
        axis,
        xs: order.iter().map(|(x, _)| *x).collect(),
        series: ys.into_iter().map(series).collect(),
        x_column: x,
        series_share_rows: numeric().nth(1).is_some(),
    })
}

fn read_axis(key: &str, cells: &Column<'_>) -> (Axis, Vec<Option<f64>>) {
    let all = |read: fn(&Value) -> Option<f64>| {
        let place = |cell: &Cow<'_, Value>| {
            if is_blank(cell) {
                Some(None)
            } else {
                read(cell).map(Some)
            }
        };
        cells.iter().map(place).collect::<Option<Vec<_>>>()
    };
    if let Some(xs) = all(epoch_time).filter(|_| key.to_lowercase().contains("time")) {
        (Axis::Time, xs)
    } else if let Some(xs) = all(|cell| cell.as_float().and(number(cell))) {
        (Axis::Number, xs)
    } else if let Some(xs) = all(time) {
        (Axis::Time, xs)
    } else if let Some(xs) = all(wall_clock) {
        (Axis::WallClock, xs)
    } else {
        let name = |cell: &Cow<'_, Value>| {
            if is_blank(cell) {
                String::new()
            } else {
                cell.to_text().into()
            }
        };
        let places = (0..cells.len()).map(|at| Some(at as f64));
        (
            Axis::Names(cells.iter().map(name).collect()),
            places.collect(),
        )
    }
}

fn is_blank(cell: &Value) -> bool {
    *cell == Value::Null || cell.as_str() == Some("")
}

/// Text counts too, as a markdown table's `2.50` is text. Larger numbers are left out, since their
/// differences would overflow.
fn number(cell: &Value) -> Option<f64> {
    let number = cell.as_float().or_else(|| cell.as_str()?.parse().ok());
    number.filter(|number| number.abs() < 1e300)
}

fn holds_numbers(cells: &Column<'_>) -> bool {
    cells.iter().any(|cell| cell.as_float().is_some())
        || cells
            .iter()
            .all(|cell| is_blank(cell) || number(cell).is_some())
}

/// A cell of an [`Axis::Time`].
pub(super) fn instant(cell: &Value) -> Option<Timestamp> {
    Timestamp::from_millisecond(epoch_time(cell).or_else(|| time(cell))? as i64).ok()
}

/// Seconds or milliseconds since 1970, told apart by their size. That works from 1973 on.
fn epoch_time(cell: &Value) -> Option<f64> {
    match cell.as_float()? {
        seconds @ 1e8..1e11 => Some(seconds * 1000.0),
        milliseconds @ 1e11..1e14 => Some(milliseconds),
        _ => None,
    }
}

fn time(cell: &Value) -> Option<f64> {
    let time: Timestamp = cell.as_str()?.parse().ok()?;
    Some(time.as_millisecond() as f64)
}

fn wall_clock(cell: &Value) -> Option<f64> {
    let written: DateTime = cell.as_str().filter(|it| it.contains('-'))?.parse().ok()?;
    Some(TimeZone::UTC.to_timestamp(written).ok()?.as_millisecond() as f64)
}
