//! Turns a list in the result into a table, as `TableConfig` describes it.

use serde::Deserialize;
use strum::{EnumString, VariantNames};

use super::query::{Allowance, Query};
use super::table::{self, Columns, Csv, Html, Json, Markdown, Rows, Sink};
use super::{Invocation, code_block, xml_parser};
use crate::error::{Error, ErrorKind, Result};
use crate::value::Value;

pub(crate) const TABLE_BLOCK: &str = "TableConfig";

#[derive(Deserialize)]
struct Options<'a> {
    array_path: Option<&'a str>,
    columns: Option<Value>,
    format: Option<&'a str>,
}

#[derive(Clone, Copy, EnumString, VariantNames)]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
enum Format {
    Markdown,
    Csv,
    Html,
    Json,
}

/// Replaces the data with its table. If that is markdown, it returns the data that the table was
/// made from, which a browser needs for a table of its own.
pub(super) fn tabulate(data: &mut Value, call: &Invocation<'_>) -> Result<Option<Value>> {
    let options: Options<'_> = call.options(TABLE_BLOCK)?;
    *data = match options.format()? {
        Format::Markdown => {
            let markdown = options.write::<Markdown>(data, call)?;
            return Ok(Some(std::mem::replace(data, markdown.into())));
        }
        Format::Csv => options.write::<Csv>(data, call)?.into(),
        Format::Html => options.write::<Html>(data, call)?.into(),
        Format::Json => options.write::<Json>(data, call)?,
    };
    Ok(None)
}

/// The markdown for what [`tabulate`] made.
pub(super) fn present(table: &Value, call: &Invocation<'_>) -> Result<Option<String>> {
    let options: Options<'_> = call.options(TABLE_BLOCK)?;
    match (options.format()?, table.as_str()) {
        (Format::Csv, Some(text)) => Ok(Some(code_block("csv", text))),
        (_, Some(text)) => Ok(Some(text.to_owned())),
        (_, None) => table::present::<Markdown>(table, call),
    }
}

/// The HTML for what [`tabulate`] made and returned. `None` for a format that is shown as code.
pub(super) fn to_html(
    table: &Value,
    untabulated: Option<&Value>,
    call: &Invocation<'_>,
) -> Result<Option<String>> {
    let Some(data) = untabulated else {
        return table::present::<Html>(table, call);
    };
    let options: Options<'_> = call.options(TABLE_BLOCK)?;
    options.write::<Html>(data, call).map(Some)
}

impl Options<'_> {
    fn format(&self) -> Result<Format> {
        let name = self.format.unwrap_or("markdown");
        name.parse().map_err(|_| {
            ErrorKind::BadRequest
                .because(format!("{TABLE_BLOCK} has no format `{name}`"))
                .with_hint("the formats are markdown, csv, html and json")
                .suggest(name, Format::VARIANTS)
        })
    }

    fn write<S: Sink>(&self, data: &Value, call: &Invocation<'_>) -> Result<S::Output> {
        let allowance = Allowance::new(data, call);
        let array_path = self.array_path.filter(|path| !path.is_empty());
        with_rows(data, array_path, TABLE_BLOCK, &allowance, |rows| {
            let columns = match &self.columns {
                Some(described) => Columns::described(described, rows)?,
                None => Columns::all(rows),
            };
            table::write::<S>(rows, &columns, &allowance)
        })
    }
}

/// Hands over the list that a block's `array_path` finds in the data.
pub(super) fn with_rows<T>(
    data: &Value,
    array_path: Option<&str>,
    block: &str,
    allowance: &Allowance<'_>,
    work: impl FnOnce(&Rows<'_>) -> Result<T>,
) -> Result<T> {
    let Some(path) = array_path else {
        return work(&default_rows(data, block)?);
    };
    let selected = match data.get(path) {
        Some(literal) => std::borrow::Cow::Borrowed(literal),
        None => Query::parse(path)?.search(data, allowance)?,
    };
    // XML can't tell a list of one item from that item.
    let is_item = *selected != Value::Null && xml_parser::may_have_made(allowance.call);
    let rows = Rows::of(&selected).or_else(|| is_item.then(|| Rows::only(&selected)));
    work(&rows.ok_or_else(|| no_list_at(path, &selected, data))?)
}

/// The data itself, or its only list.
fn default_rows<'a>(data: &'a Value, block: &str) -> Result<Rows<'a>> {
    if let Some(rows) = Rows::of(data) {
        return Ok(rows);
    }
    let names: Vec<&str> = lists_in(data).take(10).collect();
    match names[..] {
        [only] => data.get(only).and_then(Rows::of),
        _ => None,
    }
    .ok_or_else(|| {
        let error = ErrorKind::BadRequest;
        if names.is_empty() {
            let found = data.describe();
            return error
                .because(format!("a table needs a list, and the result is {found}"))
                .with_hint(format!("give {block} the `array_path` of a list inside it"));
        }
        let names = names.join("`, `");
        error
            .because(format!("the result has several lists: `{names}`"))
            .with_hint(format!("choose one with {block}'s `array_path`"))
    })
}

fn lists_in(data: &Value) -> impl Iterator<Item = &str> {
    let entries = data.as_map().into_iter().flat_map(|map| map.iter());
    entries.filter_map(|(key, value)| value.as_list().map(|_| key))
}

fn no_list_at(path: &str, found: &Value, data: &Value) -> Error {
    let found = match found {
        Value::Null => "nothing",
        other => other.describe(),
    };
    ErrorKind::BadRequest
        .because(format!("the array_path `{path}` finds {found}, not a list"))
        .suggest(path, lists_in(data))
}
