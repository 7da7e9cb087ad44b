//! A table as HTML, with no blank line in it, so that markdown takes it as one block.

use super::{Sink, characters, entity, with_text};
use crate::error::Result;
use crate::middleware::Invocation;
use crate::value::Value;

pub(in crate::middleware) struct Html {
    out: String,
    in_row: bool,
}

impl Html {
    fn element(&mut self, tag: &str, text: &str) {
        if !std::mem::replace(&mut self.in_row, true) {
            self.out.push_str("<tr>");
        }
        self.out.extend(["<", tag, ">"]);
        for character in characters(text) {
            match entity(character) {
                Some(replacement) => self.out.push_str(replacement),
                None => self.out.push(character),
            }
        }
        self.out.extend(["</", tag, ">"]);
    }
}

impl Sink for Html {
    type Output = String;

    fn new(headings: &[impl AsRef<str>], _: usize) -> Self {
        let mut table = Self {
            out: "<table>\n<thead>\n".into(),
            in_row: false,
        };
        for heading in headings {
            table.element("th", heading.as_ref());
        }
        table.end_row();
        table.out.push_str("</thead>\n<tbody>\n");
        table
    }

    fn cell(&mut self, value: &Value) {
        with_text(value, |text| self.element("td", text));
    }

    fn end_row(&mut self) {
        if std::mem::take(&mut self.in_row) {
            self.out.push_str("</tr>\n");
        }
    }

    fn size(&self) -> usize {
        self.out.len()
    }

    fn finish(self, call: &Invocation<'_>) -> Result<String> {
        let html = self.out + "</tbody>\n</table>";
        call.check_size(html.len()).map(|()| html)
    }
}
