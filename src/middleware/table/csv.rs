//! A table as CSV that a spreadsheet shows and never runs.

use super::{Sink, with_text};
use crate::error::Result;
use crate::formats::csv;
use crate::middleware::Invocation;
use crate::value::Value;

pub(in crate::middleware) struct Csv {
    out: String,
    row_start: usize,
}

impl Csv {
    fn field(&mut self, text: &str, is_string: bool) {
        csv::write_field(&mut self.out, text, is_string, ',');
    }
}

impl Sink for Csv {
    type Output = String;

    fn new(headings: &[impl AsRef<str>], _: usize) -> Self {
        let mut table = Self {
            out: String::new(),
            row_start: 0,
        };
        for heading in headings {
            table.field(heading.as_ref(), true);
        }
        table.end_row();
        table
    }

    fn cell(&mut self, value: &Value) {
        with_text(value, |text| self.field(text, value.as_str().is_some()));
    }

    fn end_row(&mut self) {
        csv::end_row(&mut self.out, self.row_start);
        self.row_start = self.out.len();
    }

    fn size(&self) -> usize {
        self.out.len()
    }

    fn finish(mut self, _: &Invocation<'_>) -> Result<String> {
        self.out.pop();
        Ok(self.out)
    }
}
