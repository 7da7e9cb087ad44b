//! Sends an open file: whole, in part, or not at all if the client has it.

use std::fs::{File, Metadata};
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;
use std::os::unix::fs::MetadataExt;

use hyper::StatusCode;
use hyper::header::{self, HeaderValue};

use super::request::Request;
use super::response::{self, Body, Response, with_header};

/// A file up to this size is read whole on the request's own thread, and a larger one is streamed.
const SMALL: u64 = 64 * 1024;

/// The caller adds `Content-Type` and `Cache-Control`.
pub(super) fn reply(request: &Request<'_>, file: File, about: &Metadata) -> io::Result<Response> {
    // The ETag uses ctime, since some build tools give every version of a file the same mtime.
    let (size, seconds, nanoseconds) = (about.len(), about.ctime(), about.ctime_nsec());
    let etag = format!("\"{size:x}-{seconds:x}.{nanoseconds:x}\"");
    let mut response = content(request, file, size, &etag)?;
    let headers = response.headers_mut();
    headers.insert(header::ACCEPT_RANGES, HeaderValue::from_static("bytes"));
    headers.insert(
        header::X_CONTENT_TYPE_OPTIONS,
        HeaderValue::from_static("nosniff"),
    );
    Ok(with_header(response, header::ETAG, &etag))
}

fn content(request: &Request<'_>, mut file: File, size: u64, etag: &str) -> io::Result<Response> {
    // The comparison is strong, so a weak tag never fits.
    let is_wanted = |tags: String| tags == "*" || tags.split(',').any(|tag| tag.trim() == etag);
    if !request.list(header::IF_MATCH).is_none_or(is_wanted) {
        return Ok(response::empty(StatusCode::PRECONDITION_FAILED));
    }
    let is_known = |tags: String| tags == "*" || tags.contains(etag);
    if request.list(header::IF_NONE_MATCH).is_some_and(is_known) {
        return Ok(response::empty(StatusCode::NOT_MODIFIED));
    }
    let is_current = |_: &_| {
        request
            .header(header::IF_RANGE)
            .is_none_or(|tag| tag == etag)
    };
    let asked = request.header(header::RANGE).filter(is_current);
    let (mut response, length) = match asked.and_then(|text| read_range(&text, size)) {
        None => (response::empty(StatusCode::OK), size),
        Some(range) if range.is_empty() => {
            let refusal = response::empty(StatusCode::RANGE_NOT_SATISFIABLE);
            return Ok(with_header(
                refusal,
                header::CONTENT_RANGE,
                &format!("bytes */{size}"),
            ));
        }
        Some(Range { start, end }) => {
            file.seek(SeekFrom::Start(start))?;
            let (part, span) = (
                StatusCode::PARTIAL_CONTENT,
                format!("bytes {start}-{}/{size}", end - 1),
            );
            (
                with_header(response::empty(part), header::CONTENT_RANGE, &span),
                end - start,
            )
        }
    };
    if length > SMALL {
        return Ok(response::with_file(response, file.take(length)));
    }
    let mut bytes = vec![0; length as usize];
    file.read_exact(&mut bytes)?;
    *response.body_mut() = Body::Whole(bytes.into());
    Ok(response)
}

/// `None` for several ranges, or nonsense, which get the whole file. Empty if it is past the end.
fn read_range(text: &str, size: u64) -> Option<Range<u64>> {
    let (first, last) = text.strip_prefix("bytes=")?.trim().split_once('-')?;
    let number = |text: &str| text.parse::<u64>().ok();
    Some(match (first, last) {
        ("", count) => size.saturating_sub(number(count)?)..size,
        (first, "") => number(first)?..size,
        (first, last) => {
            let (first, last) = (number(first)?, number(last)?);
            (first <= last).then_some(first..last.saturating_add(1).min(size))?
        }
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::value::generate::config(512))]

        #[test]
        fn a_range_lies_within_its_file(text in "bytes=[0-9]{0,3}-?[0-9,-]{0,21}", size in 0..500_u64) {
            prop_assert!(read_range(&text, size).is_none_or(|it| it.is_empty() || it.end <= size));
        }
    }
}
