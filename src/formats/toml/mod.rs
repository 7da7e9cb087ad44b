//! TOML as values. Dates and times are strings, as they are in YAML.

mod arrays;
mod patch;

use toml_edit::{Document, Item, TableLike, Value as Toml};

pub(crate) use patch::patch;

use super::lines::count_lines;
use crate::error::{ErrorKind, Result};
use crate::value::{Map, Value};

/// Parses a document that starts on `first_line` of a file. Any fault is `bad_node`.
pub(crate) fn read(text: &str, first_line: usize) -> Result<Value> {
    let fault = |message: &str, offset: usize| {
        let line = first_line + count_lines(&text.as_bytes()[..offset.min(text.len())]);
        (ErrorKind::BadNode.because(format!("this is not valid TOML: {message}"))).on_line(line)
    };
    let document = Document::parse(text)
        .map_err(|why| fault(why.message(), why.span().map_or(0, |span| span.start)))?;
    Ok(of_item(document.as_item()))
}

fn of_item(item: &Item) -> Value {
    match item {
        Item::None => Value::Null,
        Item::Value(value) => of_value(value),
        Item::Table(table) => of_table(table),
        Item::ArrayOfTables(tables) => tables.iter().map(|table| of_table(table)).collect(),
    }
}

fn of_table(table: &dyn TableLike) -> Value {
    let entries = table.iter().map(|(key, item)| (key, of_item(item)));
    entries.collect::<Map>().into()
}

fn of_value(value: &Toml) -> Value {
    match value {
        Toml::String(text) => text.value().as_str().into(),
        Toml::Integer(number) => (*number.value()).into(),
        Toml::Float(number) if number.value().is_finite() => (*number.value()).into(),
        Toml::Float(number) => number.display_repr().into_owned().into(),
        Toml::Boolean(flag) => (*flag.value()).into(),
        Toml::Datetime(moment) => moment.value().to_string().into(),
        Toml::Array(items) => items.iter().map(of_value).collect(),
        Toml::InlineTable(table) => of_table(table),
    }
}
