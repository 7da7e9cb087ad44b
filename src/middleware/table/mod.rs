//! Rows and columns, and the four ways to write them.

mod columns;
mod csv;
mod html;
mod json;
mod markdown;

use std::borrow::Cow;

pub(super) use columns::Columns;
pub(super) use csv::Csv;
pub(super) use html::Html;
pub(super) use json::Json;
pub(super) use markdown::Markdown;
pub(crate) use markdown::markdown_table;

use super::Invocation;
use super::query::Allowance;
use crate::error::Result;
use crate::value::Value;

/// How many cells are written between two checks of the deadline.
const CELLS_PER_CHECK: usize = 4096;

/// A table being written, one cell after another.
pub(super) trait Sink {
    type Output;

    /// `rows` is how many are to come.
    fn new(headings: &[impl AsRef<str>], rows: usize) -> Self;
    /// A null is a blank cell.
    fn cell(&mut self, value: &Value);
    fn end_row(&mut self);
    /// At least how many bytes the table has so far.
    fn size(&self) -> usize;
    fn finish(self, call: &Invocation<'_>) -> Result<Self::Output>;
}

/// A list, or the two parts of `{headers, rows}`.
#[derive(Default)]
pub(super) struct Rows<'a> {
    headers: Option<&'a [Value]>,
    pub items: &'a [Value],
}

impl<'a> Rows<'a> {
    pub fn only(item: &'a Value) -> Self {
        let (headers, items) = (None, std::slice::from_ref(item));
        Self { headers, items }
    }

    pub fn of(data: &'a Value) -> Option<Self> {
        let (headers, items) = match data {
            Value::List(items) => (None, items.as_slice()),
            _ => (
                Some(data.get("headers")?.as_list()?),
                data.get("rows")?.as_list()?,
            ),
        };
        Some(Self { headers, items })
    }
}

pub(super) fn write<S: Sink>(
    rows: &Rows<'_>,
    columns: &Columns<'_>,
    allowance: &Allowance<'_>,
) -> Result<S::Output> {
    let call = allowance.call;
    // Every cell takes a byte at least, so a vast table of blanks is refused before it is begun.
    call.check_size(rows.items.len().saturating_mul(columns.headings.len()))?;
    let mut sink = S::new(&columns.headings, rows.items.len());
    let mut cells = 0;
    for row in rows.items {
        for source in &columns.sources {
            match source.find(row, rows, allowance)? {
                Cow::Borrowed(value) => sink.cell(value),
                Cow::Owned(value) => sink.cell(&value),
            }
            call.check_size(sink.size())?;
            cells += 1;
            if cells % CELLS_PER_CHECK == 0 {
                call.check_time()?;
            }
        }
        sink.end_row();
    }
    sink.finish(call)
}

/// A table for `{headers, rows}` or a list of maps.
pub(super) fn present<S: Sink>(data: &Value, call: &Invocation<'_>) -> Result<Option<S::Output>> {
    let is_map = |row: &Value| row.as_map().is_some();
    let is_table = |rows: &Rows<'_>| {
        rows.headers.is_some() || !rows.items.is_empty() && rows.items.iter().all(is_map)
    };
    let Some(rows) = Rows::of(data).filter(is_table) else {
        return Ok(None);
    };
    let allowance = Allowance::new(data, call);
    write::<S>(&rows, &Columns::all(&rows), &allowance).map(Some)
}

/// Hands over a cell's text: a string as it is, nothing for a null, and else compact JSON.
fn with_text(value: &Value, take: impl FnOnce(&str)) {
    match value {
        Value::Null => take(""),
        Value::String(text) | Value::Datetime(text) => take(text),
        Value::Int(number) => take(itoa::Buffer::new().format(*number)),
        Value::Bool(flag) => take(if *flag { "true" } else { "false" }),
        other => take(&other.to_string()),
    }
}

/// What stands for a character that HTML, inside markdown or not, would act on.
fn entity(character: char) -> Option<&'static str> {
    match character {
        '<' => Some("&lt;"),
        '>' => Some("&gt;"),
        '&' => Some("&amp;"),
        '\n' | '\r' => Some("<br>"),
        _ => None,
    }
}

/// The characters of a text, with each CRLF as one line break.
fn characters(text: &str) -> impl Iterator<Item = char> {
    text.char_indices()
        .filter(|&(at, character)| character != '\r' || !text[at..].starts_with("\r\n"))
        .map(|(_, character)| character)
}
