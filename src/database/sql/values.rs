//! Values into a statement, and rows out of it.

use std::borrow::Cow;

use rusqlite::Statement;
use rusqlite::types::{Assign, ToSql, ValueRef};

use crate::database::bounds::ResultLimits;
use crate::database::fault::Outcome;
use crate::error::{ErrorKind, Result};
use crate::value::{Map, Value};

impl ToSql for Value {
    fn to_sql(&self, place: Assign) -> rusqlite::Result<()> {
        match self {
            Self::Null => ValueRef::Null.to_sql(place),
            Self::Bool(flag) => flag.to_sql(place),
            Self::Int(number) => number.to_sql(place),
            Self::Float(number) => number.to_sql(place),
            Self::String(text) | Self::Datetime(text) => text.to_sql(place),
            Self::List(_) | Self::Map(_) => self.to_string().into_sql(place),
        }
    }
}

/// Hands out the parameters of one text, whose statements take the items of a list in turn.
pub(super) struct Binder<'a> {
    params: &'a Value,
    used: usize,
}

impl<'a> Binder<'a> {
    pub fn new(params: &'a Value) -> Self {
        Self { params, used: 0 }
    }

    pub fn bind(&mut self, statement: &mut Statement<'_>) -> Outcome<()> {
        let items = self.params.as_list().unwrap_or_default();
        let count = statement.parameter_count();
        let is_numbered = |at| {
            statement
                .parameter_name(at)
                .is_some_and(|it| it.starts_with('?'))
        };
        // `?2` is the list's second item in every statement.
        let skipped = if (1..=count).any(is_numbered) {
            0
        } else {
            self.used
        };
        for position in 1..=count {
            let value = match statement.parameter_name(position) {
                Some(name) if !name.starts_with('?') => {
                    let known = self.params.as_map().into_iter().flat_map(Map::keys);
                    let missing = || no_value(name).suggest(&name[1..], known);
                    self.params.get(&name[1..]).ok_or_else(missing)?
                }
                _ => {
                    let number = skipped + position;
                    self.used = self.used.max(number);
                    (items.get(number - 1)).ok_or_else(|| no_value(&format!("?{number}")))?
                }
            };
            statement.raw_bind_parameter(position, value)?;
        }
        Ok(())
    }

    pub fn finish(self) -> Result<()> {
        let (given, used) = (self.params.as_list().map_or(0, <[_]>::len), self.used);
        if given > used {
            let message = format!("the SQL takes {used} of the {given} values in the list");
            return Err(ErrorKind::BadRequest.because(message));
        }
        Ok(())
    }
}

fn no_value(name: &str) -> crate::Error {
    ErrorKind::BadRequest.because(format!("the SQL parameter `{name}` has no value"))
}

/// Runs a statement that is bound, and gives its rows as maps.
pub(super) fn rows_of(statement: &mut Statement<'_>, limits: ResultLimits) -> Outcome<Value> {
    let mut size = limits.start_result();
    let (mut rows, mut found) = (statement.raw_query(), Vec::new());
    while let Some(row) = rows.next()? {
        // The names are read only now, since the first step compiles the statement again if the
        // schema has changed.
        let mut map = match found.last() {
            Some(Value::Map(previous)) => previous.with_null_values(),
            _ => blank_row(row.as_ref().column_names()),
        };
        for (column, (name, cell)) in map.iter_mut().enumerate() {
            *cell = from_column(row.get_ref(column)?, name)?;
            size.add(name, cell)?;
        }
        found.push(Value::Map(map));
    }
    Ok(Value::List(found))
}

/// A second `id` becomes `id:1`, as it does in SQLite's own subqueries.
fn blank_row<'a>(names: impl Iterator<Item = &'a str>) -> Map {
    let mut row = Map::with_capacity(names.size_hint().0);
    for name in names {
        let (mut candidate, mut number) = (Cow::from(name), 0);
        while row.insert(&candidate, Value::Null).is_some() {
            number += 1;
            candidate = format!("{name}:{number}").into();
        }
    }
    row
}

fn from_column(value: ValueRef<'_>, column: &str) -> Result<Value> {
    let unfit = |why| ErrorKind::BadResult.because(format!("the column `{column}` holds {why}"));
    match value {
        ValueRef::Null => Ok(Value::Null),
        ValueRef::Integer(number) => Ok(number.into()),
        ValueRef::Real(number) if number.is_finite() => Ok(number.into()),
        ValueRef::Real(_) => Err(unfit("an infinity")),
        ValueRef::Text(bytes) | ValueRef::Blob(bytes) => match str::from_utf8(bytes) {
            Ok(text) => Ok(text.into()),
            Err(_) => Err(unfit("bytes that aren't UTF-8").with_hint("select it through `hex()`")),
        },
    }
}
