//! The cells of a table's row.

use std::collections::HashMap;
use std::ops::Range;

use super::inline::PADDING;
use crate::node::blocks::Table;
use crate::node::extensions::link_bars;

/// What lies between a row's pipes, padding included. A bar inside a `[[link]]` ends no cell.
pub(in crate::node) fn split(text: &str, row: &Range<usize>) -> Vec<Range<usize>> {
    let line = text[row.clone()].trim_end_matches([' ', '\t']);
    let mut cells = Vec::new();
    let mut start = usize::from(line.starts_with('|'));
    let in_links = link_bars(line);
    for pipe in memchr::memchr_iter(b'|', line.as_bytes()) {
        if pipe >= start && !line[..pipe].ends_with('\\') && in_links.binary_search(&pipe).is_err()
        {
            cells.push(row.start + start..row.start + pipe);
            start = pipe + 1;
        }
    }
    if start < line.len() {
        cells.push(row.start + start..row.start + line.len());
    }
    cells
}

/// The headings. One that comes again is numbered: `Note`, `Note 2`.
pub(in crate::node) fn keys(text: &str, table: &Table) -> Vec<String> {
    let mut uses = HashMap::new();
    let key_of = |cell: Range<usize>| {
        let heading = text[cell].trim_matches(PADDING).replace("\\|", "|");
        let mut key = heading.clone();
        while uses.contains_key(&key) {
            let count = uses.entry(heading.clone()).or_insert(1_usize);
            *count += 1;
            key = format!("{heading} {count}").trim_start().to_owned();
        }
        uses.insert(key.clone(), 1);
        key
    };
    split(text, &table.head).into_iter().map(key_of).collect()
}
