//! The values of the metadata keys that say how a node runs.

use super::Node;
use crate::error::{Error, ErrorKind, Result};
use crate::formats::read_boolean;
use crate::value::Value;

impl Node {
    /// Whether it has a runnable `fetch`, or a broken one. Other files' front matter starts nothing.
    pub(crate) fn is_meant_to_run(&self) -> bool {
        let is_absent = |error: Error| error.kind() == ErrorKind::NotFound;
        self.has_section("fetch") && !self.entry("fetch").is_err_and(is_absent)
    }
}

pub(super) fn read_switch(key: &str, value: &Value) -> Result<bool> {
    read_boolean(&value.to_text()).ok_or_else(|| wrong(key, "true or false", value))
}

pub(super) fn read_count(key: &str, value: &Value) -> Result<u32> {
    let count = value.to_text().parse().ok().filter(|count| *count > 0);
    count.ok_or_else(|| wrong(key, "a whole number above 0", value))
}

fn wrong(key: &str, expected: &str, found: &Value) -> Error {
    ErrorKind::BadNode.because(format!("`{key}` must be {expected}, not {found}"))
}
