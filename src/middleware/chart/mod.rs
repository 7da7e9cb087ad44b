//! `ChartConfig`: which of a result's rows and columns a browser draws. It changes no data.

mod options;
mod points;

use std::borrow::Cow;

pub(crate) use options::{CHART_BLOCK, ChartOptions, Until};
pub(crate) use points::{Axis, Series};

use super::Invocation;
use super::query::Allowance;
use super::table::{self, Columns, Markdown, Rows};
use super::table_extractor::with_rows;
use crate::error::Result;
use crate::value::Value;
use points::{Column, Points};

/// A page carries only the end of a long table.
const MAX_TABLE_ROWS: usize = 500;
const MAX_TABLE_BYTES: usize = 40_000;

#[derive(Debug)]
pub(crate) struct Chart {
    pub is_bar: bool,
    pub title: String,
    pub unit: String,
    pub until: Option<Until>,
    pub axis: Axis,
    /// The IANA name of the zone that times are shown in, if that is not the reader's.
    pub zone: Option<String>,
    /// In ascending order. Each series has a value for each.
    pub xs: Vec<f64>,
    pub series: Vec<Series>,
    /// Whether the rows hold more than one series, drawn or not.
    pub series_share_rows: bool,
    /// The table's, with that of x first.
    pub headings: Vec<String>,
    /// The last of the table's rows, and how many it has in all.
    pub last_rows: Vec<Vec<String>>,
    pub row_count: usize,
}

impl Chart {
    /// About how many bytes it holds.
    pub fn footprint(&self) -> usize {
        let cells = self.last_rows.iter().flatten().map(String::len);
        self.xs.len() * (1 + self.series.len()) * size_of::<f64>() + cells.sum::<usize>()
    }
}

impl ChartOptions {
    /// The chart as markdown.
    pub fn table(&self, data: &Value, call: &Invocation<'_>) -> Result<String> {
        self.with_rows(data, call, |rows, allowance| match rows.items.is_empty() {
            true => Ok("No points.".to_owned()),
            false => table::write::<Markdown>(rows, &Columns::all(rows), allowance),
        })
    }

    pub fn chart(&self, data: &Value, call: &Invocation<'_>) -> Result<Chart> {
        self.with_rows(data, call, |rows, allowance| {
            let columns = Columns::all(rows);
            let mut cells = columns.cells(rows, allowance)?;
            let mut headings: Vec<_> = columns.headings.iter().map(Cow::to_string).collect();
            let Points {
                axis,
                xs,
                series,
                x_column,
                series_share_rows,
            } = points::read(self, &headings, &cells)?;
            if let Some(x) = x_column {
                headings[..=x].rotate_right(1);
                cells[..=x].rotate_right(1);
            }
            Ok(Chart {
                is_bar: self.is_bar,
                title: self.title.clone(),
                unit: self.unit.clone(),
                until: self.until,
                last_rows: last_rows(&cells, rows.items.len(), axis == Axis::Time),
                axis,
                zone: None,
                xs,
                series,
                series_share_rows,
                headings,
                row_count: rows.items.len(),
            })
        })
    }

    fn with_rows<T>(
        &self,
        data: &Value,
        call: &Invocation<'_>,
        work: impl FnOnce(&Rows<'_>, &Allowance<'_>) -> Result<T>,
    ) -> Result<T> {
        let allowance = Allowance::new(data, call);
        // A fence that has found nothing yet may say so in any of these ways.
        if *data == Value::Null || data.as_map().is_some_and(|map| map.is_empty()) {
            return work(&Rows::default(), &allowance);
        }
        let path = self.array_path.as_deref();
        with_rows(data, path, CHART_BLOCK, &allowance, |rows| {
            work(rows, &allowance)
        })
    }
}

/// A number as a person would write it. One of up to ten digits stays, without the error that
/// arithmetic left in it. Any other keeps six digits, and two decimals at least.
pub(crate) fn without_noise(number: f64) -> f64 {
    if number.fract() == 0.0 {
        return number;
    }
    let rounded = |digits: usize| {
        format!("{number:.*e}", digits - 1)
            .parse()
            .unwrap_or(number)
    };
    let short: f64 = rounded(10);
    if short == rounded(14) {
        return short;
    }
    let whole_digits = number.abs().log10().floor().max(0.0) as usize + 1;
    rounded((whole_digits + 2).max(6))
}

/// With `is_timed`, the first column is given as times in UTC, whatever form it has.
fn last_rows(columns: &[Column<'_>], count: usize, is_timed: bool) -> Vec<Vec<String>> {
    /// The bytes of HTML around a cell's text.
    const MARKUP: usize = 10;
    let text = |column: usize, cell: &Value| match cell {
        _ if is_timed && column == 0 => {
            points::instant(cell).map_or_else(String::new, |time| time.to_string())
        }
        Value::Null => String::new(),
        Value::Float(number) => Value::Float(without_noise(*number)).to_text().into_owned(),
        _ => cell.to_text().into_owned(),
    };
    let row = |at: usize| -> Vec<_> {
        let cells = columns.iter().enumerate();
        cells.map(|(column, all)| text(column, &all[at])).collect()
    };
    let mut bytes = 0;
    let fits = |row: &Vec<String>| {
        bytes += row.iter().map(|cell| cell.len() + MARKUP).sum::<usize>();
        bytes <= MAX_TABLE_BYTES
    };
    let from_the_end = (0..count).rev().take(MAX_TABLE_ROWS).map(row);
    let mut rows: Vec<_> = from_the_end.take_while(fits).collect();
    rows.reverse();
    rows
}
