//! From a poke's value to the fields of a row or an item.

use super::Record;
use crate::error::Result;
use crate::formats::{decimals, read_boolean};
use crate::node::Parameter;
use crate::node::edit::{Edit, Operation, refuse};
use crate::node::interpolation::{Part, split, unescape};
use crate::node::listing::{Kind, Listing, MARK, WORDS, is_done};
use crate::node::parameters::{misfit, read_json, read_number};
use crate::value::Value;

impl Listing<'_> {
    /// Text is JSON where only a row or a whole list will do.
    pub(super) fn value_of(&self, edit: &Edit) -> Result<Value> {
        let text = match &edit.value {
            Parameter::Value(value) => return Ok(value.clone()),
            Parameter::Text(text) => text,
        };
        let is_json = |value: &Value| match value {
            Value::Map(_) => self.kind == Kind::Rows,
            Value::List(_) => edit.operation == Operation::Set,
            _ => false,
        };
        let json = read_json(text, self.node.bounds.nesting)?.filter(is_json);
        Ok(json.unwrap_or_else(|| text.as_str().into()))
    }

    /// The keys of the row that starts a table.
    pub(super) fn headings_for(&self, edit: &Edit) -> Result<Vec<String>> {
        let value = self.value_of(edit)?;
        let Some(row) = value.as_map().filter(|row| !row.is_empty()) else {
            return Err(not_a_row(&value));
        };
        let stays = |key: &&str| {
            self.node.write_inline(key, Kind::Tasks, false) == *key && !key.contains('\0')
        };
        match row.keys().find(|key| !stays(key)) {
            Some(key) => Err(refuse(format!(
                "`{}` can't be a heading",
                key.escape_debug()
            ))),
            None => Ok(row.keys().map(str::to_owned).collect()),
        }
    }

    pub(super) fn column(&self, key: &str) -> Result<usize> {
        self.keys.iter().position(|it| it == key).ok_or_else(|| {
            let what = if self.kind == Kind::Rows {
                "the table has no heading"
            } else {
                "a task has no key"
            };
            refuse(format!("{what} `{key}`"))
                .with_hint(format!("it has {}", self.keys.join(", ")))
                .suggest(key, &self.keys)
        })
    }

    /// The record for a value, in place of the one `at` that index, or else new.
    pub(super) fn record_of(
        &self,
        value: &Value,
        at: Option<usize>,
        edit: &Edit,
    ) -> Result<Record> {
        let mut record = match (self.kind, at) {
            (Kind::Rows, _) => vec![String::new(); self.keys.len()],
            (_, Some(at)) => self.written(at),
            (Kind::Tasks, None) => ["", " ", ""].map(String::from).into(),
            (Kind::Items, None) => ["", "", ""].map(String::from).into(),
        };
        match (self.kind, value) {
            (Kind::Rows | Kind::Tasks, Value::Map(map)) => {
                let is_mark = |key: &str| self.kind == Kind::Tasks && key == "mark";
                for (key, value) in map.iter().filter(|(key, _)| !is_mark(key)) {
                    let column = self.column(key)?;
                    record[column] = self.field_of(value, column, at, edit)?;
                }
                // A caller that ticks a task which it has read sends the old mark along.
                if let Some(mark) = map.get("mark").filter(|_| self.kind == Kind::Tasks) {
                    let mark = mark_of(mark)?;
                    if !map.contains_key("done") || is_done(&mark) == is_done(&record[MARK]) {
                        record[MARK] = mark;
                    }
                }
            }
            (Kind::Rows, _) => return Err(not_a_row(value)),
            _ => record[WORDS] = self.field_of(value, WORDS, at, edit)?,
        }
        Ok(record)
    }

    /// How a value is written. One that is there already stays as it was.
    pub(super) fn field_of(
        &self,
        value: &Value,
        column: usize,
        at: Option<usize>,
        edit: &Edit,
    ) -> Result<String> {
        let text = match value {
            Value::Null => "".into(),
            Value::List(_) | Value::Map(_) => {
                return Err(refuse(format!(
                    "a cell or an item takes text, not {}",
                    value.describe()
                )));
            }
            Value::Float(number) if !number.is_finite() => {
                return Err(refuse("a number must be finite"));
            }
            _ => value.to_text(),
        };
        if text.contains('\0') {
            return Err(refuse("markdown can't hold a NUL character"));
        }
        let old = at.map(|at| {
            (
                self.field(at, column),
                self.node.text[self.span_of(at, column)].to_owned(),
            )
        });
        if self.kind == Kind::Tasks && column == MARK {
            let done = read_boolean(&text).ok_or_else(|| misfit(&text, "true or false"))?;
            let same = old.filter(|(old, _)| *old == done.to_string());
            return Ok(same.map_or_else(|| if done { "x" } else { " " }.to_owned(), |it| it.1));
        }
        Ok(match old {
            Some((old, written)) if !edit.raw && unescape(&old) == text => written,
            _ => self.node.write_inline(&text, self.kind, edit.raw),
        })
    }

    fn span_of(&self, at: usize, column: usize) -> std::ops::Range<usize> {
        self.fields(at).swap_remove(column)
    }

    /// One field's value, as text that is yet to be substituted into.
    fn field(&self, at: usize, column: usize) -> String {
        let span = self.span_of(at, column);
        match (self.kind, column) {
            (Kind::Tasks, MARK) => is_done(&self.node.text[span]).to_string(),
            _ => self.node.read_inline(span, self.kind, false),
        }
    }

    /// What an operation makes of one field, and the sum if it is an increment.
    pub(super) fn outcome_of(
        &self,
        at: usize,
        column: usize,
        edit: &Edit,
    ) -> Result<(Value, Option<Value>)> {
        let given = match &edit.value {
            Parameter::Value(value) => value.clone(),
            Parameter::Text(text) => text.as_str().into(),
        };
        let old = self.field(at, column);
        let value = match edit.operation {
            Operation::Set | Operation::Delete => given,
            Operation::Increment => {
                let digits = sum_of(&old, &edit.amount()?)?;
                return Ok((digits.as_str().into(), read_number(&digits)));
            }
            _ if !edit.raw
                && split(&old)
                    .iter()
                    .any(|part| matches!(part, Part::Live(..))) =>
            {
                return Err(refuse(
                    "the text holds a substitution, so it can only be set as a whole",
                ));
            }
            operation => {
                let old = if edit.raw { old } else { unescape(&old) };
                let mut parts = [old, edit.lines()?];
                parts.rotate_left(usize::from(operation == Operation::Prepend));
                parts.concat().into()
            }
        };
        Ok((value, None))
    }
}

/// The character between a task's brackets. Null is the mark of an open task.
pub(super) fn mark_of(value: &Value) -> Result<String> {
    let mark = match value {
        Value::Null => " ".to_owned(),
        value => value.to_text().into_owned(),
    };
    match mark.chars().count() == 1 && !mark.contains(char::is_control) {
        true => Ok(mark),
        false => Err(misfit(&mark, "one character")),
    }
}

/// With as many decimals as either had, so that `2.10` and `0.2` make `2.30`.
pub(super) fn sum_of(cell: &str, amount: &Value) -> Result<String> {
    let number = read_number(if cell.is_empty() { "0" } else { cell });
    let number = number.ok_or_else(|| misfit(cell, "a number"))?;
    let sum = decimals::sum(&number, amount).map_err(refuse)?;
    let digits = [cell, &amount.to_string()].map(|old| decimals::written_like(&sum, old));
    Ok(digits
        .into_iter()
        .max_by_key(String::len)
        .unwrap_or_default())
}

fn not_a_row(value: &Value) -> crate::Error {
    refuse(format!(
        "a row is a map of one heading or more, not {}",
        value.describe()
    ))
    .with_hint(r#"write it as JSON: {"Item": "tea", "Left": 3}"#)
}
