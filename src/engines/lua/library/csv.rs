//! `csv`: rows to and from what spreadsheets save.

use encoding_rs::{Encoding, UTF_8};
use serde::Deserialize;

use super::{Arguments, Functions, Return};
use crate::error::{ErrorKind, Result};
use crate::formats::csv::{self, Layout, end_row, write_field};
use crate::formats::{json, read_names};
use crate::value::{Map, Value};

pub(super) const FUNCTIONS: Functions = &[("decode", decode), ("encode", encode)];

#[derive(Deserialize)]
struct Options {
    separator: Option<Separator>,
    columns: Option<Names>,
    headers: Option<bool>,
    encoding: Option<String>,
}

#[derive(Deserialize)]
#[serde(try_from = "String")]
struct Separator(u8);

impl TryFrom<String> for Separator {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        match *text.as_bytes() {
            [byte] if !b"\"\r\n\0".contains(&byte) => Ok(Self(byte)),
            _ => Err("must be one ASCII character"),
        }
    }
}

#[derive(Deserialize)]
#[serde(try_from = "Value")]
struct Names(Vec<String>);

impl TryFrom<Value> for Names {
    type Error = &'static str;

    fn try_from(names: Value) -> Result<Self, Self::Error> {
        (read_names("", &names).map(Self)).map_err(|_| "must be a list of names")
    }
}

fn decode(arguments: &mut Arguments) -> Result<Return> {
    let options: Options = arguments.options(2)?;
    let label = options.encoding.as_deref().unwrap_or("utf-8");
    let encoding = Encoding::for_label(label.as_bytes())
        .ok_or_else(|| arguments.bad(2, "`encoding` is a name such as \"windows-1252\""))?;
    let bytes = arguments.bytes(1)?;
    if encoding != UTF_8 {
        arguments.afford(bytes.len().saturating_mul(3))?;
    }
    let (text, encoding, is_damaged) = encoding.decode(bytes);
    if is_damaged {
        let error = ErrorKind::FenceError.because(format!("the CSV is not {}", encoding.name()));
        return Err(error.with_hint("name its encoding, as in {encoding = \"windows-1252\"}"));
    }
    let layout = Layout {
        separator: options.separator.map(|it| it.0),
        columns: options.columns.as_ref().map(|names| names.0.as_slice()),
        has_headings: options.headers.unwrap_or(true),
    };
    let watch = arguments.stack.watch();
    let mut reservation = watch.reserve();
    let mut spend = |bytes: usize| -> Result<()> {
        watch.checkpoint()?;
        Ok(reservation.grow(bytes)?)
    };
    let (mut records, columns) = csv::read(&text, &layout, &mut spend)?;
    arguments.stack.with_layouts(|stack, layouts| {
        let (rows, mut count) = (stack.push_table(0, 0), 0);
        while let Some(record) = records.next(columns.as_ref(), &mut spend)? {
            match &columns {
                Some(columns) => layouts.push(stack, columns.cells(record))?,
                None => stack.push_list(record.iter(), |cell, it| Ok(it.push_bytes(cell)))?,
            };
            count += 1;
            stack.set_item(rows, count);
        }
        Ok(rows)
    })?;
    Ok(Return::Pushed)
}

fn encode(arguments: &mut Arguments) -> Result<Return> {
    let options: Options = arguments.options(2)?;
    if options.encoding.is_some() {
        return Err(arguments.bad(2, "`encoding` is for `decode`: CSV is written as UTF-8"));
    }
    let data = arguments.value(1, "rows")?;
    let table = data.get("rows").filter(|_| data.get("headers").is_some());
    let Some(rows) = table.unwrap_or(&data).as_list() else {
        return Err(arguments.bad(
            1,
            &format!("a list of rows expected, got {}", data.describe()),
        ));
    };
    let columns = options
        .columns
        .map(|it| it.0)
        .unwrap_or_else(|| match table {
            Some(_) => data
                .items("headers")
                .iter()
                .map(|it| it.to_text().into())
                .collect(),
            None => {
                let keys = rows.iter().filter_map(Value::as_map).flat_map(Map::keys);
                let mut sorted: Vec<_> = keys.collect();
                sorted.sort_unstable();
                sorted.dedup();
                sorted.into_iter().map(str::to_owned).collect()
            }
        });
    let headings = options
        .headers
        .unwrap_or(true)
        .then(|| Value::from(columns.clone()));
    let separator = char::from(options.separator.map_or(b',', |it| it.0));
    let (mut out, mut as_json) = (String::new(), Vec::new());
    for row in headings.iter().chain(rows) {
        let start = out.len();
        let mut write = |cell: Option<&Value>| {
            let (text, is_string) = match cell.unwrap_or(&Value::Null) {
                Value::Null => ("", false),
                Value::String(text) | Value::Datetime(text) => (text.as_str(), true),
                other => {
                    as_json.clear();
                    json::write(&mut as_json, other);
                    (str::from_utf8(&as_json).unwrap_or_default(), false)
                }
            };
            write_field(&mut out, text, is_string, separator);
            arguments.afford(out.len())
        };
        match row {
            Value::Map(map) => columns.iter().try_for_each(|name| write(map.get(name)))?,
            // Lua's `{}`.
            Value::List(cells) if cells.is_empty() => {
                columns.iter().try_for_each(|_| write(None))?
            }
            Value::List(cells) => cells.iter().try_for_each(|cell| write(Some(cell)))?,
            other => return Err(arguments.bad(1, &format!("a row is {}", other.describe()))),
        }
        end_row(&mut out, start);
        arguments.stack.watch().checkpoint()?;
    }
    Ok(Return::Bytes(out.into()))
}
