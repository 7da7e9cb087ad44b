//! Writes rows in the layout of their table.

use std::ops::Range;

use unicode_width::UnicodeWidthStr;

use super::Record;
use crate::formats::lines::line_start;
use crate::formats::splice::Splice;
use crate::node::blocks::Table;
use crate::node::listing::inline::{PADDING, block_opening, trimmed};
use crate::node::listing::{Listing, cells};

/// How a column's cells are padded.
#[derive(Clone, Copy, Default)]
struct Column {
    /// Between the pipes; 0 if they aren't lined up.
    width: usize,
    /// How much of the padding goes on the left, in halves.
    lean: usize,
}

impl Listing<'_> {
    /// The margin of the table's lines, and its columns.
    fn layout(&self, table: &Table) -> (&str, Vec<Column>) {
        let text = self.node.text();
        let line = &text[table.rule.clone()];
        let margin = &line[..line.len() - line.trim_start_matches([' ', '\t', '>']).len()];
        let rule = cells::split(text, &(table.rule.start + margin.len()..table.rule.end));
        let last = (table.rows.last()).map(|row| cells::split(text, row));
        let head = cells::split(text, &table.head);
        let width = |cell: &Range<usize>| text[cell.clone()].width();
        let column = |(at, heading): (usize, &Range<usize>)| {
            let dashes = rule.get(at).map_or("", |cell| text[cell.clone()].trim());
            let below = [rule.get(at), last.as_ref().and_then(|row| row.get(at))];
            let is_lined_up = below
                .into_iter()
                .flatten()
                .any(|it| width(it) == width(heading));
            Column {
                width: if is_lined_up { width(heading) } else { 0 },
                lean: match (dashes.starts_with(':'), dashes.ends_with(':')) {
                    (_, false) => 0,
                    (true, true) => 1,
                    (false, true) => 2,
                },
            }
        };
        (margin, head.iter().enumerate().map(column).collect())
    }

    pub(super) fn row_updated(&self, table: &Table, at: usize, record: &Record) -> Vec<Splice> {
        let (text, row, (_, columns)) = (self.node.text(), &table.rows[at], self.layout(table));
        let cells = cells::split(text, row);
        let is_open = cells
            .last()
            .is_some_and(|it| !text[it.end..].starts_with('|'));
        let mut splices = Vec::new();
        let mut needs_closing = false;
        for ((cell, new), column) in cells.iter().zip(record).zip(&columns) {
            if text[trimmed(text, cell.clone())] == *new {
                continue;
            }
            let mut written = repadded(&text[cell.clone()], new, *column);
            // Without its outer pipes, a row could lose a cell or open a block.
            if cell.start == row.start && (new.is_empty() || block_opening(new).is_some()) {
                written.insert_str(0, "| ");
            }
            needs_closing = new.is_empty() && Some(cell) == cells.last();
            splices.push(Splice::replace(cell.clone(), written));
        }
        let filled = record.iter().rposition(|it| !it.is_empty());
        let missing = cells.len()..filled.map_or(0, |last| last + 1);
        let mut end = String::new();
        if is_open && (needs_closing || !missing.is_empty()) {
            end += " |";
        }
        end.extend(missing.map(|at| padded(&record[at], columns[at]) + "|"));
        if !end.is_empty() {
            splices.push(Splice::insert(trimmed(text, row.clone()).end, end));
        }
        splices
    }

    pub(super) fn rows_added(&self, table: &Table, records: &[Record], is_first: bool) -> Splice {
        let (margin, columns) = self.layout(table);
        let line = |record| format!("\n{margin}{}", row_of(record, &columns));
        let at = if is_first {
            table.rule.end
        } else {
            table.end()
        };
        Splice::insert(at, records.iter().map(line).collect::<String>())
    }

    pub(super) fn row_removed(&self, row: &Range<usize>) -> Splice {
        Splice::replace(line_start(self.node.text(), row.start) - 1..row.end, "")
    }

    pub(super) fn new_table(&self, record: &Record) -> String {
        let head: Record = self
            .keys
            .iter()
            .map(|key| key.replace('|', "\\|"))
            .collect();
        let width = |(one, other): (&String, &String)| one.width().max(other.width()).max(3);
        let widths: Vec<_> = head.iter().zip(record).map(width).collect();
        let rule = widths.iter().map(|width| "-".repeat(*width)).collect();
        let column = |width: &usize| Column {
            width: width + 2,
            lean: 0,
        };
        let columns: Vec<_> = widths.iter().map(column).collect();
        [&head, &rule, record]
            .map(|row| row_of(row, &columns))
            .join("\n")
    }
}

fn row_of(record: &Record, columns: &[Column]) -> String {
    let cells = record.iter().zip(columns);
    cells.fold("|".to_owned(), |row, (text, column)| {
        row + &padded(text, *column) + "|"
    })
}

fn padded(text: &str, column: Column) -> String {
    spaced(text, (1, 1), column)
}

fn spaced(text: &str, (left, right): (usize, usize), column: Column) -> String {
    let spare = column.width.saturating_sub(left + text.width() + right);
    let before = spare * column.lean / 2;
    [
        &" ".repeat(left + before),
        text,
        &" ".repeat(right + spare - before),
    ]
    .concat()
}

/// New text in an old cell, which stays as wide if it was padded or lined up.
fn repadded(old: &str, new: &str, column: Column) -> String {
    let (left, right) = match old.trim_matches(PADDING).is_empty() {
        true => (1, old.chars().count().saturating_sub(1).max(1)),
        false => (
            old.chars().take_while(|c| PADDING.contains(c)).count(),
            old.chars()
                .rev()
                .take_while(|c| PADDING.contains(c))
                .count(),
        ),
    };
    let is_padded = left > 1 || right > 1 || column.width == old.width();
    let lean = match (left > 1, right > 1) {
        (true, false) => 2,
        (false, true) if column.lean == 2 => 0,
        _ => column.lean,
    };
    // A backslash would escape the pipe.
    let needs_gap = new.ends_with('\\') || new.is_empty();
    let margins = (left.min(1), right.min(1).max(needs_gap.into()));
    let width = if is_padded && right > 0 {
        old.width()
    } else {
        0
    };
    spaced(new, margins, Column { width, lean })
}
