//! Which columns a table has, and where each finds its cell in a row.

use std::borrow::Cow;
use std::collections::HashSet;

use super::Rows;
use crate::error::{ErrorKind, Result};
use crate::middleware::query::{self, Allowance, Query};
use crate::value::{Map, Value};

static BLANK: Value = Value::Null;

#[derive(Default)]
pub(in crate::middleware) struct Columns<'a> {
    pub headings: Vec<Cow<'a, str>>,
    pub(super) sources: Vec<Source<'a>>,
}

pub(super) enum Source<'a> {
    Key(Cow<'a, str>),
    /// Names joined by dots, unless a row has the whole as one key.
    Path(&'a str, Vec<&'a str>),
    /// A place in a row that is a list, or the header's key in one that is a map.
    Position(usize, Cow<'a, str>),
    /// A row that is not a map, itself.
    Whole,
    Query(Query<'a>),
}

impl<'a> Columns<'a> {
    /// The given headers, or every key of every row, in the order of their first appearance.
    pub fn all(rows: &Rows<'a>) -> Self {
        let mut columns = Self::default();
        let lists = || rows.items.iter().map(Value::as_list);
        let positional = rows.headers.is_some() || lists().all(|row| row.is_some());
        if positional {
            let headers = rows.headers.unwrap_or_default();
            let longest = lists().flatten().map(<[_]>::len).max().unwrap_or(0);
            for at in 0..longest.max(headers.len()) {
                let numbered = || (at + 1).to_string().into();
                let heading = headers.get(at).map_or_else(numbered, Value::to_text);
                columns.add(heading.clone(), Source::Position(at, heading));
            }
            return columns;
        }
        let mut seen = HashSet::new();
        for row in rows.items.iter().filter_map(Value::as_map) {
            for (at, key) in row.keys().enumerate() {
                // Rows mostly share their keys and their order, which saves hashing them.
                let expected = columns.headings.get(at).is_some_and(|known| known == key);
                if !expected && seen.insert(key) {
                    columns.add(key.into(), Source::Key(key.into()));
                }
            }
        }
        let is_bare = |row: &Value| !matches!(row, Value::Map(_) | Value::Null);
        if rows.items.iter().any(is_bare) {
            columns.add("value".into(), Source::Whole);
        }
        columns
    }

    /// Each column's cells.
    pub fn cells<'v>(
        &self,
        rows: &Rows<'v>,
        allowance: &Allowance<'_>,
    ) -> Result<Vec<Vec<Cow<'v, Value>>>> {
        /// What a cell is taken to weigh, so that a vast table of blanks is refused.
        const CELL_SIZE: usize = 8;
        (allowance.call).check_size(
            rows.items
                .len()
                .saturating_mul(CELL_SIZE * self.sources.len()),
        )?;
        let column = |source: &Source<'_>| {
            allowance.call.check_time()?;
            rows.items
                .iter()
                .map(|row| source.find(row, rows, allowance))
                .collect()
        };
        self.sources.iter().map(column).collect()
    }

    /// From TableConfig's `columns`: a map of heading to source, or a list of sources.
    pub fn described(description: &'a Value, rows: &Rows<'a>) -> Result<Self> {
        let mut columns = Self::default();
        match description {
            Value::Map(sources) => {
                for (heading, source) in sources.iter() {
                    columns.add(heading.into(), Source::parse(source, rows)?);
                }
            }
            Value::List(sources) => {
                for source in sources {
                    columns.add(source.to_text(), Source::parse(source, rows)?);
                }
            }
            other => {
                return Err(ErrorKind::BadRequest.because(format!(
                    "TableConfig's `columns` must be a map or a list, not {}",
                    other.describe()
                )));
            }
        }
        if columns.sources.is_empty() {
            return Ok(Self::all(rows));
        }
        Ok(columns)
    }

    fn add(&mut self, heading: Cow<'a, str>, source: Source<'a>) {
        self.headings.push(heading);
        self.sources.push(source);
    }
}

impl<'a> Source<'a> {
    fn parse(source: &'a Value, rows: &Rows<'a>) -> Result<Self> {
        if !matches!(source, Value::String(_) | Value::Int(_)) {
            return Err(ErrorKind::BadRequest.because(format!(
                "each of TableConfig's `columns` must be a key or a JMESPath expression, not {}",
                source.describe()
            )));
        }
        let key = source.to_text();
        let mut headers = rows.headers.unwrap_or_default().iter();
        if let Some(at) = headers.position(|header| header.to_text() == key) {
            return Ok(Self::Position(at, key));
        }
        let Some(text) = source.as_str().filter(|text| !query::is_name(text)) else {
            return Ok(Self::Key(key));
        };
        if rows.headers.is_none() && query::is_path(text) {
            return Ok(Self::Path(text, text.split('.').collect()));
        }
        // `Price (USD)` would parse, as a call.
        let has_suffix = text.split('(').next().is_some_and(|it| it.ends_with(' '))
            && !text.contains(['[', '|', '&']);
        if has_suffix || rows.items.iter().any(|row| row.get(text).is_some()) {
            return Ok(Self::Key(key));
        }
        match Query::parse(text) {
            Ok(query) => Ok(Self::Query(query)),
            Err(error) if text.contains(['[', '(', '|']) && !rows.items.is_empty() => Err(error),
            Err(_) => Ok(Self::Key(key)),
        }
    }

    #[inline]
    pub fn find<'v>(
        &self,
        row: &'v Value,
        rows: &Rows<'_>,
        allowance: &Allowance<'_>,
    ) -> Result<Cow<'v, Value>> {
        let found = match (self, row) {
            (Self::Key(key), _) | (Self::Position(_, key), Value::Map(_)) => row.get(key),
            (Self::Path(whole, names), _) => row
                .get(whole)
                .or_else(|| names.iter().try_fold(row, |inner, name| inner.get(name))),
            (Self::Position(at, _), Value::List(cells)) => cells.get(*at),
            (Self::Position(at, _), _) => (*at == 0).then_some(row),
            (Self::Whole, _) => row.as_map().is_none().then_some(row),
            (Self::Query(query), _) => return search(query, row, rows, allowance),
        };
        Ok(Cow::Borrowed(found.unwrap_or(&BLANK)))
    }
}

/// Under headers, an expression sees a row as a map from header to cell.
fn search<'v>(
    query: &Query<'_>,
    row: &'v Value,
    rows: &Rows<'_>,
    allowance: &Allowance<'_>,
) -> Result<Cow<'v, Value>> {
    let named = rows.headers.zip(row.as_list());
    let Some((headers, cells)) = named.filter(|_| !query.starts_with_index()) else {
        return query.search(row, allowance);
    };
    let names = headers.iter().map(Value::to_text);
    let row = Value::Map(names.zip(cells.iter().cloned()).collect::<Map>());
    Ok(Cow::Owned(query.search(&row, allowance)?.into_owned()))
}
