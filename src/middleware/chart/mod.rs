//! `ChartConfig`: which of a result's rows and columns a browser draws. It changes no data.

mod options;
mod points;

use std::borrow::Cow;

pub(crate) use options::{CHART_BLOCK, ChartOptions};
pub(crate) use points::{Axis, Series};

use super::Invocation;
use super::query::Allowance;
use super::table::{self, Columns, Markdown, Rows};
use super::table_extractor::with_rows;
use crate::error::Result;
use crate::value::Value;

/// A page carries only the end of a long table.
const MAX_TABLE_ROWS: usize = 500;
const MAX_TABLE_BYTES: usize = 40_000;

#[derive(Debug)]
pub(crate) struct Chart {
    pub is_bar: bool,
    pub title: String,
    pub unit: String,
    pub axis: Axis,
    /// In ascending order. Each series has a value for each.
    pub xs: Vec<f64>,
    pub series: Vec<Series>,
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
            let cells = columns.cells(rows, allowance)?;
            let headings: Vec<_> = columns.headings.iter().map(Cow::to_string).collect();
            let (axis, xs, series) = points::read(self, &headings, &cells)?;
            Ok(Chart {
                is_bar: self.is_bar,
                title: self.title.clone(),
                unit: self.unit.clone(),
                axis,
                xs,
                series,
                headings,
                last_rows: last_rows(&cells, rows.items.len()),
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

fn last_rows(columns: &[Vec<Cow<'_, Value>>], count: usize) -> Vec<Vec<String>> {
    /// What a cell takes beside its text.
    const MARKUP: usize = 10;
    let text = |cell: &Value| match cell {
        Value::Null => String::new(),
        _ => cell.to_text().into_owned(),
    };
    let row = |at: usize| -> Vec<_> { columns.iter().map(|cells| text(&cells[at])).collect() };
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
