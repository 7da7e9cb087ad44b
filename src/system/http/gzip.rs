//! Asks for compressed replies, and unpacks them within a limit.

use std::io::{self, Write};

use flate2::write::MultiGzDecoder;
use hyper::header::{self, HeaderMap, HeaderValue};
use hyper::{Method, StatusCode};

use super::Response;
use crate::budget::Intake;

/// How many bytes are unpacked before other tasks get the thread. They expand to 4 MB at most.
pub(super) const STRIDE: usize = 4096;

/// Gzip is asked for, except in a `HEAD` or for a range, whose lengths would count compressed bytes.
pub(super) fn is_offered(method: &Method, headers: &HeaderMap) -> bool {
    method != Method::HEAD && !headers.contains_key(header::RANGE)
}

pub(super) fn is_compressed(reply: &Response) -> bool {
    is_declared(reply) && !reply.body.is_empty()
}

/// Whether the head says that the body is gzip, and whole.
pub(super) fn is_declared(reply: &Response) -> bool {
    let is_gzip = |coding: &HeaderValue| {
        let is_named = |name: &str| coding.as_bytes().eq_ignore_ascii_case(name.as_bytes());
        is_named("gzip") || is_named("x-gzip")
    };
    (reply.headers.get(header::CONTENT_ENCODING)).is_some_and(is_gzip)
        && reply.status != StatusCode::PARTIAL_CONTENT
}

/// The reply as it would have come unpacked, or `None` if that is over the limit.
pub(super) async fn unpack(
    mut reply: Response,
    limit: usize,
    mut intake: Intake,
) -> io::Result<Option<Response>> {
    let mut decoder = MultiGzDecoder::new(Vec::new());
    for piece in reply.body.chunks(STRIDE) {
        decoder.write_all(piece)?;
        if decoder.get_ref().len() > limit {
            return Ok(None);
        }
        let room = intake.expect(decoder.get_ref().len()).await;
        room.map_err(io::Error::other)?;
        if piece.len() == STRIDE {
            tokio::task::yield_now().await;
        }
    }
    reply.body = intake.keep_with(decoder.finish()?);
    reply.headers.remove(header::CONTENT_ENCODING);
    reply.headers.remove(header::CONTENT_LENGTH);
    Ok((reply.body.len() <= limit).then_some(reply))
}
