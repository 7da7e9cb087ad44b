//! Presents a map as a table with a row for each key.

use super::Invocation;
use super::table::{Markdown, Sink as _};
use crate::error::Result;
use crate::value::Value;

pub(super) fn present(data: &Value, call: &Invocation<'_>) -> Result<Option<String>> {
    let Some(map) = data.as_map().filter(|map| !map.is_empty()) else {
        return Ok(None);
    };
    let mut table = Markdown::new(&["Key", "Value"], map.len());
    for (key, value) in map.iter() {
        table.text(key);
        table.cell(value);
        table.end_row();
        call.check_size(table.size())?;
    }
    Ok(Some(table.into_text()))
}
