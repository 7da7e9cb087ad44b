//! A table as `{"headers": […], "rows": [[…]]}`, whose cells keep their types.

use super::{Sink, with_text};
use crate::error::Result;
use crate::middleware::Invocation;
use crate::value::Value;

pub(in crate::middleware) struct Json {
    headers: Vec<Value>,
    rows: Vec<Value>,
    row: Vec<Value>,
    size: usize,
}

impl Sink for Json {
    type Output = Value;

    fn new(headings: &[impl AsRef<str>], rows: usize) -> Self {
        Self {
            headers: headings.iter().map(|text| text.as_ref().into()).collect(),
            rows: Vec::with_capacity(rows),
            row: Vec::with_capacity(headings.len()),
            size: 0,
        }
    }

    fn cell(&mut self, value: &Value) {
        match value {
            Value::Null => self.size += "null,".len(),
            _ => with_text(value, |text| self.size += text.len() + 1),
        }
        self.row.push(value.clone());
    }

    fn end_row(&mut self) {
        let next = Vec::with_capacity(self.headers.len());
        let row = std::mem::replace(&mut self.row, next);
        self.rows.push(Value::List(row));
    }

    fn size(&self) -> usize {
        self.size
    }

    fn finish(self, _: &Invocation<'_>) -> Result<Value> {
        Ok(map! {"headers" => Value::List(self.headers), "rows" => Value::List(self.rows)}.into())
    }
}
