//! Presents a map as a table with a row for each key.

use super::Invocation;
use super::table::Sink;
use crate::error::Result;
use crate::value::Value;

pub(super) fn present<S: Sink>(data: &Value, call: &Invocation<'_>) -> Result<Option<S::Output>> {
    let Some(map) = data.as_map().filter(|map| !map.is_empty()) else {
        return Ok(None);
    };
    let mut table = S::new(&["Key", "Value"], map.len());
    for (key, value) in map.iter() {
        table.cell(&key.into());
        table.cell(value);
        table.end_row();
        call.check_size(table.size())?;
    }
    table.finish(call).map(Some)
}
