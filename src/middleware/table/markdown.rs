//! A table as markdown, with its columns lined up for a terminal.

use unicode_width::UnicodeWidthStr;

use super::{Sink, characters, entity, with_text};
use crate::error::Result;
use crate::middleware::Invocation;
use crate::value::Value;

/// Cells are padded no further than this, or one long cell would lengthen every row.
const WIDEST_PADDING: usize = 40;
/// The widest padding, and what follows it.
const CELL_END: &str = "                                         |";
/// The `---` under a heading.
const NARROWEST: usize = 3;
/// The most cells for which room is made ahead.
const ROOM: usize = 4096;

/// A markdown table of plain text, with no line end after it. A short row is filled with blanks.
pub(crate) fn markdown_table<Row: IntoIterator<Item: AsRef<str>>>(
    headings: &[impl AsRef<str>],
    rows: impl IntoIterator<Item = Row>,
) -> String {
    let mut table = Markdown::new(headings, 0);
    for row in rows {
        let cells = row.into_iter().take(headings.len());
        cells.for_each(|cell| table.text(cell.as_ref()));
        table.end_row();
    }
    table.into_text()
}

pub(in crate::middleware) struct Markdown {
    /// Every cell, escaped, each after a space.
    escaped: String,
    cells: Vec<Cell>,
    widths: Vec<usize>,
    column: usize,
}

struct Cell {
    end: usize,
    width: usize,
}

impl Markdown {
    #[inline]
    fn text(&mut self, text: &str) {
        self.escaped.push(' ');
        let width = if is_plain(text) {
            self.escaped.push_str(text);
            text.len()
        } else {
            let start = self.escaped.len();
            escape(text, &mut self.escaped);
            self.escaped[start..].width()
        };
        let end = self.escaped.len();
        self.cells.push(Cell { end, width });
        if let Some(widest) = self.widths.get_mut(self.column) {
            *widest = width.min(WIDEST_PADDING).max(*widest);
        }
        self.column += 1;
    }

    fn into_text(self) -> String {
        if self.widths.is_empty() {
            return String::new();
        }
        let rows = self.cells.chunks(self.widths.len());
        let line: usize = self.widths.iter().map(|width| width + 3).sum();
        let mut out = String::with_capacity((rows.len() + 1) * (line + 2));
        let mut start = 0;
        for (number, row) in rows.enumerate() {
            out.push_str(if number == 0 { "|" } else { "\n|" });
            for (cell, width) in row.iter().zip(&self.widths) {
                let padding = width.saturating_sub(cell.width);
                out.push_str(&self.escaped[start..cell.end]);
                out.push_str(&CELL_END[WIDEST_PADDING - padding..]);
                start = cell.end;
            }
            if number == 0 {
                self.underline(&mut out);
            }
        }
        out
    }

    fn underline(&self, out: &mut String) {
        out.push_str("\n|");
        for width in &self.widths {
            out.push(' ');
            out.extend(std::iter::repeat_n('-', *width));
            out.push_str(" |");
        }
    }
}

impl Sink for Markdown {
    type Output = String;

    fn new(headings: &[impl AsRef<str>], rows: usize) -> Self {
        let room = headings.len().saturating_mul(rows + 1).min(ROOM);
        let mut table = Self {
            escaped: String::with_capacity(room * 8),
            cells: Vec::with_capacity(room),
            widths: vec![NARROWEST; headings.len()],
            column: 0,
        };
        for heading in headings {
            table.text(heading.as_ref());
        }
        table.end_row();
        table
    }

    #[inline]
    fn cell(&mut self, value: &Value) {
        with_text(value, |text| self.text(text));
    }

    fn end_row(&mut self) {
        while self.column < self.widths.len() {
            self.text("");
        }
        self.column = 0;
    }

    fn size(&self) -> usize {
        (self.escaped.len() + self.cells.len() * " |".len()).max(self.cells.len() * NARROWEST * 2)
    }

    fn finish(self, call: &Invocation<'_>) -> Result<String> {
        let text = self.into_text();
        call.check_size(text.len()).map(|()| text)
    }
}

/// Whether each byte stands for itself and is one column wide.
#[inline(always)]
fn is_plain(text: &str) -> bool {
    static IS_PLAIN: [bool; 256] = {
        let mut table = [false; 256];
        let mut byte = b' ';
        while byte <= b'{' {
            table[byte as usize] = !matches!(byte, b'<' | b'>' | b'&');
            byte += 1;
        }
        table
    };
    for &byte in text.as_bytes() {
        if !IS_PLAIN[usize::from(byte)] {
            return false;
        }
    }
    true
}

fn escape(text: &str, out: &mut String) {
    let mut backslashes = 0;
    for character in characters(text) {
        match entity(character).or((character == '|').then_some("\\|")) {
            Some(replacement) => {
                // Doubled, or the last of them would undo the escape.
                out.extend(std::iter::repeat_n('\\', backslashes));
                out.push_str(replacement);
            }
            None => out.push(character),
        }
        backslashes = if character == '\\' {
            backslashes + 1
        } else {
            0
        };
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use pulldown_cmark::{Event, Options, Parser, Tag};

    use super::*;
    use crate::value::generate;

    #[test]
    fn columns_line_up_in_any_script() {
        let table = markdown_table(&["a", "b"], [vec!["日本", "x"], vec!["é"]]);
        let expected = "| a    | b   |\n| ---- | --- |\n| 日本 | x   |\n| é    |     |";
        assert_eq!(table, expected);
    }

    proptest! {
        #![proptest_config(generate::config(512))]

        #[test]
        fn no_text_leaves_its_cell_or_becomes_html(
            text in prop_oneof![generate::text(), "[\\\\|<>&`\r\nb]{0,8}"],
        ) {
            let table = markdown_table(&["a", "b"], [[text.as_str(), "last"]]);
            let events: Vec<_> = Parser::new_ext(&table, Options::ENABLE_TABLES).collect();
            let last_cell = [Event::Start(Tag::TableCell), Event::Text("last".into())];
            prop_assert!(events.windows(2).any(|pair| pair == last_cell), "{}", table);
            for event in events {
                if let Event::Html(html) | Event::InlineHtml(html) = event {
                    prop_assert_eq!(&*html, "<br>");
                }
            }
        }
    }
}
