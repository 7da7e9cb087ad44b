//! Percent-encoding, for the values in a URL.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};

use super::one_or_many;
use crate::error::{ErrorKind, Result};
use crate::limits::describe_size;
use crate::value::{Map, Value};

/// A key is repeated for each item of its list, so a small value could make a vast query.
const MAX_QUERY_LENGTH: usize = 8 * 1024 * 1024;

/// All but RFC 3986's unreserved characters.
pub(crate) const COMPONENT: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'.')
    .remove(b'_')
    .remove(b'~');

/// Percent-encodes text so that it stays one value in any part of a URL.
pub(crate) fn encode(text: impl AsRef<[u8]>) -> String {
    percent_encode(text.as_ref(), COMPONENT).to_string()
}

/// Refuses a value, put in at one of these ascending offsets, that makes `.` or `..` of a segment
/// of the path. No encoding would help: servers read `%2E` as a dot before they resolve the path.
pub(crate) fn refuse_dot_segments(url: &str, values_at: &[usize]) -> Result<()> {
    let mut start = 0;
    let path = url.trim_end().split(['#', '?']).next().unwrap_or_default();
    for segment in path.split('/') {
        let end = start + segment.len();
        let next_value = values_at.get(values_at.partition_point(|at| *at < start));
        if matches!(segment, "." | "..") && next_value.is_some_and(|at| *at <= end) {
            return Err(ErrorKind::BadRequest.because(format!(
                "a value makes `{segment}` in the URL's path, which would lead to another path"
            )));
        }
        start = end + 1;
    }
    Ok(())
}

/// `a=1&b=2`. A list repeats its key, and a null is left out.
pub(crate) fn encode_query(parameters: &Map) -> Result<String> {
    let mut query = String::new();
    for (key, value) in parameters.iter() {
        for item in one_or_many(value)
            .iter()
            .filter(|item| **item != Value::Null)
        {
            let text = item.to_text();
            if query.len() + key.len() + text.len() > MAX_QUERY_LENGTH {
                let limit = describe_size(MAX_QUERY_LENGTH);
                return Err(ErrorKind::Limit.because(format!("the query is over {limit}")));
            }
            query.extend([&encode(key), "=", &encode(&*text), "&"]);
        }
    }
    query.pop();
    Ok(query)
}
