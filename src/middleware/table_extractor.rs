//! Turns a list in the result into a table, as `TableConfig` describes it.

use strum::{EnumString, VariantNames};

use super::query::{Budget, Query};
use super::table::{self, Columns, Csv, Html, Json, Markdown, Rows};
use super::{Invocation, Middleware, code_block, xml_parser};
use crate::error::{Error, ErrorKind, Result};
use crate::value::Value;

pub(crate) const TABLE_BLOCK: &str = "TableConfig";
const OPTIONS: [&str; 3] = ["array_path", "columns", "format"];

pub(super) struct TableExtractor;

impl Middleware for TableExtractor {
    fn name(&self) -> &str {
        "TableExtractor"
    }

    fn pattern(&self) -> &str {
        "*"
    }

    fn block(&self) -> Option<&str> {
        Some(TABLE_BLOCK)
    }

    fn transform(&self, data: Value, call: &Invocation<'_>) -> Result<Value> {
        tabulate(&data, call)
    }

    fn present(&self, data: &Value, call: &Invocation<'_>) -> Result<Option<String>> {
        match (Options::read(call)?.format, data.as_str()) {
            (Format::Csv, Some(text)) => Ok(Some(code_block("csv", text))),
            (_, Some(text)) => Ok(Some(text.to_owned())),
            (_, None) => table::present(data, call),
        }
    }
}

fn tabulate(data: &Value, call: &Invocation<'_>) -> Result<Value> {
    let options = Options::read(call)?;
    let budget = Budget::new(data, call);
    with_rows(data, options.array_path, TABLE_BLOCK, &budget, |rows| {
        let columns = match options.columns {
            Some(described) => Columns::described(described, rows)?,
            None => Columns::all(rows),
        };
        match options.format {
            Format::Markdown => table::write::<Markdown>(rows, &columns, &budget),
            Format::Csv => table::write::<Csv>(rows, &columns, &budget),
            Format::Html => table::write::<Html>(rows, &columns, &budget),
            Format::Json => table::write::<Json>(rows, &columns, &budget),
        }
    })
}

/// Hands over the list that a block's `array_path` finds in the data.
pub(super) fn with_rows<T>(
    data: &Value,
    array_path: Option<&str>,
    block: &str,
    budget: &Budget<'_>,
    work: impl FnOnce(&Rows<'_>) -> Result<T>,
) -> Result<T> {
    let Some(path) = array_path else {
        return work(&default_rows(data, block)?);
    };
    let selected = match data.get(path) {
        Some(literal) => std::borrow::Cow::Borrowed(literal),
        None => Query::parse(path)?.search(data, budget)?,
    };
    // XML can't tell a list of one item from that item.
    let is_item = *selected != Value::Null && xml_parser::may_have_made(budget.call);
    let rows = Rows::of(&selected).or_else(|| is_item.then(|| Rows::only(&selected)));
    work(&rows.ok_or_else(|| no_list_at(path, &selected, data))?)
}

#[derive(Clone, Copy, Default, EnumString, VariantNames)]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
enum Format {
    #[default]
    Markdown,
    Csv,
    Html,
    Json,
}

#[derive(Default)]
struct Options<'a> {
    array_path: Option<&'a str>,
    columns: Option<&'a Value>,
    format: Format,
}

impl<'a> Options<'a> {
    fn read(call: &Invocation<'a>) -> Result<Self> {
        let mut options = Self::default();
        let block = match call.block(TABLE_BLOCK) {
            Some(Value::Map(block)) => block,
            None | Some(Value::Null) => return Ok(options),
            // An empty Lua table arrives as a list.
            Some(Value::List(items)) if items.is_empty() => return Ok(options),
            Some(other) => return Err(refuse(format!("must be a map, not {}", other.describe()))),
        };
        for (name, value) in block.iter() {
            match (name, value) {
                (_, Value::Null) if OPTIONS.contains(&name) => {}
                ("array_path", Value::String(path)) => {
                    options.array_path = Some(path.as_str()).filter(|path| !path.is_empty());
                }
                ("array_path", _) => return Err(refuse("needs a string as its `array_path`")),
                ("columns", _) => options.columns = Some(value),
                ("format", _) => options.format = format_named(&value.to_text())?,
                _ => {
                    return Err(refuse(format!("has no option `{name}`"))
                        .with_hint("the options are array_path, columns and format")
                        .suggest(name, OPTIONS));
                }
            }
        }
        Ok(options)
    }
}

fn format_named(name: &str) -> Result<Format> {
    name.parse().map_err(|_| {
        refuse(format!("has no format `{name}`"))
            .with_hint("the formats are markdown, csv, html and json")
            .suggest(name, Format::VARIANTS)
    })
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

fn refuse(complaint: impl std::fmt::Display) -> Error {
    ErrorKind::BadRequest.because(format!("{TABLE_BLOCK} {complaint}"))
}
