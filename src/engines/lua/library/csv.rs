//! `csv`: rows to and from what spreadsheets save.

use std::io::Read;

use ::csv::{ReaderBuilder, StringRecord};
use encoding_rs::{Encoding, UTF_8};

use super::{Arguments, Functions, Reply};
use crate::error::{Error, ErrorKind, Result};
use crate::formats::csv::{end_row, write_field};
use crate::formats::read_names;
use crate::value::{Map, Value};

pub(super) const FUNCTIONS: Functions = &[("decode", decode), ("encode", encode)];

/// The reader lets an open quote swallow the rest of the text. It then swallows this last row too.
const END_MARK: &str = "\n\0";
/// What the reader keeps for each field of a row.
const FIELD_COST: usize = 2 * size_of::<usize>();

struct Options {
    separator: Option<u8>,
    columns: Option<Vec<String>>,
    has_headers: bool,
    encoding: Option<&'static Encoding>,
}

fn options(arguments: &mut Arguments) -> Result<Options> {
    let [separator, columns, headers, encoding] =
        arguments.options(2, ["separator", "columns", "headers", "encoding"])?;
    let wrong = |why| arguments.bad(2, why);
    Ok(Options {
        separator: match (&separator, separator.as_str().map(str::as_bytes)) {
            (Value::Null, _) => None,
            (_, Some(&[byte])) if !b"\"\r\n\0".contains(&byte) => Some(byte),
            _ => return Err(wrong("`separator` is one ASCII character")),
        },
        columns: match columns {
            Value::Null => None,
            names => {
                Some(read_names("", &names).map_err(|_| wrong("`columns` is a list of names"))?)
            }
        },
        has_headers: match headers {
            Value::Null => true,
            other => other
                .as_bool()
                .ok_or_else(|| wrong("`headers` is true or false"))?,
        },
        encoding: match encoding {
            Value::Null => None,
            name => Some(
                Encoding::for_label(name.to_text().as_bytes())
                    .ok_or_else(|| wrong("`encoding` is a name such as \"windows-1252\""))?,
            ),
        },
    })
}

fn decode(arguments: &mut Arguments) -> Result<Reply> {
    let options = options(arguments)?;
    let encoding = options.encoding.unwrap_or(UTF_8);
    let bytes = arguments.bytes(1)?;
    if encoding != UTF_8 {
        arguments.afford(bytes.len().saturating_mul(3))?;
    }
    let (text, encoding, is_damaged) = encoding.decode(bytes);
    if is_damaged {
        let hint = "name its encoding, as in {encoding = \"windows-1252\"}";
        return Err(fault(format!("the CSV is not {}", encoding.name())).with_hint(hint));
    }
    let (separator, text) = find_separator(&text, options.separator);
    let widest = text
        .lines()
        .map(|line| line.matches(char::from(separator)).count())
        .max();
    let watch = arguments.stack.watch();
    let mut loan = watch.loan();
    loan.grow(widest.unwrap_or(0) * FIELD_COST)?;
    let mut reader = (ReaderBuilder::new().has_headers(false).flexible(true))
        .delimiter(separator)
        .from_reader(text.as_bytes().chain(END_MARK.as_bytes()));

    let mut names = options.columns.clone().filter(|_| !options.has_headers);
    let (mut rows, mut record) = (Vec::new(), StringRecord::new());
    while reader
        .read_record(&mut record)
        .map_err(|why| fault(why.to_string()))?
    {
        watch.pace()?;
        let start = record.position().map_or(0, |it| it.byte() as usize);
        let on_row = |why: String| {
            let rest = text
                .get(start..)
                .unwrap_or_default()
                .trim_start_matches(['\r', '\n']);
            let line = text[..text.len() - rest.len()].matches('\n').count() + 1;
            fault(format!("in line {line} of the CSV, {why}"))
        };
        if reader.position().byte() as usize > text.len() + 1 {
            match record.as_slice() == &END_MARK[1..] {
                true => break,
                false => return Err(on_row("a quote is never closed".into())),
            }
        }
        // A spreadsheet saves an empty row as its separators.
        let width = names.as_ref().map_or(0, Vec::len).max(record.len());
        if width > 1 && record.as_slice().trim().is_empty() {
            continue;
        }
        loan.grow(record.len() * size_of::<Value>())?;
        let row = match &names {
            None if options.has_headers => {
                names = Some(headings(&record, options.columns.as_deref()).map_err(on_row)?);
                continue;
            }
            None => record.iter().collect(),
            Some(names) => {
                let only = options.columns.as_deref().filter(|_| options.has_headers);
                named(&record, names, only).map_err(on_row)?
            }
        };
        loan.grow(row.footprint())?;
        rows.push(row);
    }
    Ok(Reply::value(rows))
}

/// The one given, else that of Excel's `sep=;` line, else the one that the first row has most of.
fn find_separator(text: &str, given: Option<u8>) -> (u8, &str) {
    let first = text
        .split(['\r', '\n'])
        .find(|line| !line.is_empty())
        .unwrap_or_default();
    if let [b's', b'e', b'p', b'=', named] = first.as_bytes()
        && let Some(rest) = text.strip_prefix(first)
    {
        return (given.unwrap_or(*named), rest);
    }
    (given.unwrap_or_else(|| likeliest_separator(text)), text)
}

fn likeliest_separator(text: &str) -> u8 {
    const SIGNS: [u8; 3] = [b',', b';', b'\t'];
    let bytes = text.trim_start_matches(['\r', '\n']).as_bytes();
    // A sign before a space may be a heading's own, as in `Price, net`, and only settles a tie.
    let mut counts = [(0_usize, 0_usize); SIGNS.len()];
    let mut is_quoted = false;
    for (at, byte) in bytes.iter().enumerate() {
        is_quoted ^= *byte == b'"';
        match SIGNS.iter().position(|sign| sign == byte) {
            _ if is_quoted => {}
            Some(sign) if bytes.get(at + 1) == Some(&b' ') => counts[sign].1 += 1,
            Some(sign) => counts[sign].0 += 1,
            None if matches!(byte, b'\r' | b'\n') => break,
            None => {}
        }
    }
    let best = (0..SIGNS.len()).rev().max_by_key(|sign| counts[*sign]);
    SIGNS[best.unwrap_or(0)]
}

fn headings(record: &StringRecord, wanted: Option<&[String]>) -> Result<Vec<String>, String> {
    let mut seen = std::collections::HashSet::new();
    let names: Vec<_> = record.iter().map(|name| name.trim().to_owned()).collect();
    if let Some(name) = names
        .iter()
        .find(|name| !name.is_empty() && !seen.insert(*name))
    {
        return Err(format!(
            "the column `{name}` is repeated: use `headers = false`"
        ));
    }
    match wanted
        .unwrap_or_default()
        .iter()
        .find(|name| !seen.contains(name))
    {
        Some(name) => Err(format!("there is no column `{name}`")),
        None => Ok(names),
    }
}

/// A cell that is missing is empty. One that has no column must be, since it would be lost.
fn named(
    record: &StringRecord,
    names: &[String],
    only: Option<&[String]>,
) -> Result<Value, String> {
    if record.iter().skip(names.len()).any(|cell| !cell.is_empty()) {
        return Err(format!(
            "there are {} cells for {} columns",
            record.len(),
            names.len()
        ));
    }
    let mut row = Map::new();
    for (at, name) in names.iter().enumerate() {
        let cell = record.get(at).unwrap_or_default();
        let is_padding = name.is_empty() && cell.is_empty();
        if !is_padding && row.insert(name, cell).is_some() {
            return Err("two cells have no column's name".into());
        }
    }
    Ok(match only {
        Some(only) => (only
            .iter()
            .map(|name| (name, row.get(name).cloned()))
            .collect::<Map>())
        .into(),
        None => row.into(),
    })
}

fn encode(arguments: &mut Arguments) -> Result<Reply> {
    let options = options(arguments)?;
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
    let columns = options.columns.unwrap_or_else(|| match table {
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
    let headings = options.has_headers.then(|| Value::from(columns.clone()));
    let separator = char::from(options.separator.unwrap_or(b','));
    let mut out = String::new();
    for row in headings.iter().chain(rows) {
        let start = out.len();
        let mut write = |cell: Option<&Value>| {
            let cell = cell.filter(|it| **it != Value::Null);
            let is_string = cell.is_some_and(|it| it.as_str().is_some());
            write_field(
                &mut out,
                &cell.map(Value::to_text).unwrap_or_default(),
                is_string,
                separator,
            );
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
        arguments.stack.watch().pace()?;
    }
    Ok(Reply::Bytes(out.into()))
}

fn fault(message: String) -> Error {
    ErrorKind::FenceError.because(message)
}
