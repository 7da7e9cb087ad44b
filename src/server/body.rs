//! Reads a request's body, within its limit and the process's budget of memory.

use std::io::Read;
use std::sync::Arc;

use bytes::Bytes;
use flate2::bufread::MultiGzDecoder;
use http_body_util::BodyExt;
use hyper::HeaderMap;
use hyper::body::{Body, Incoming};
use hyper::header::CONTENT_ENCODING;

use super::connection_state::ConnectionState;
use super::request::malformed;
use crate::budget::{Budget, Claim, Share};
use crate::error::{Error, ErrorKind, Result};
use crate::formats::without_bom;
use crate::limits::{KIB, Limits, describe_size};

/// A body up to this size isn't counted against the memory budget.
pub(super) const SMALL: usize = 16 * KIB;

/// Up to this size, a parsed body is assumed to take `TYPICAL_GROWTH` times its length in memory.
/// A larger one is scanned, for a closer estimate.
const MAX_UNCOUNTED: usize = 128 * KIB;
const TYPICAL_GROWTH: usize = 16;

/// Refuses a body that is too large by its `Content-Length`, before any of it is read.
pub(super) async fn read(
    incoming: &mut Incoming,
    limits: &Limits,
    state: &Arc<ConnectionState>,
    claim: Claim,
) -> Result<Bytes> {
    if incoming.size_hint().lower() > limits.body_size as u64 {
        return Err(too_large(limits));
    }
    // Most bodies come in one piece, which is used where it lies.
    let first = next_piece(incoming).await?.unwrap_or_default();
    if incoming.is_end_stream() {
        return Ok(first);
    }
    Box::pin(read_rest(first, incoming, limits, state, claim)).await
}

/// Reserves memory for the whole body at once. If each body reserved piece by piece, several
/// half-read ones could fill the budget and wait for each other.
async fn read_rest(
    first: Bytes,
    incoming: &mut Incoming,
    limits: &Limits,
    state: &Arc<ConnectionState>,
    claim: Claim,
) -> Result<Bytes> {
    let announced = (incoming.size_hint().exact()).map(|rest| first.len() + rest as usize);
    let (mut body, mut share, mut holding) = (Vec::new(), Share::default(), None);
    let mut next = Some(first);
    while let Some(piece) = next {
        let length = body.len() + piece.len();
        if length > limits.body_size {
            return Err(too_large(limits));
        }
        if length > SMALL && holding.is_none() {
            let (most, budget) = (announced.unwrap_or(limits.body_size), Budget::of(limits));
            state.set_working(true);
            share.grow(most, budget, claim, limits.timeout).await?;
            state.set_working(false);
            holding = Some(state.hold_memory());
            body.reserve_exact(announced.unwrap_or(length) - body.len());
        }
        body.extend_from_slice(&piece);
        state.moved(piece.len());
        next = next_piece(incoming).await?;
    }
    share.shrink(body.len());
    Ok(share.keep_with(body))
}

async fn next_piece(incoming: &mut Incoming) -> Result<Option<Bytes>> {
    if incoming.is_end_stream() {
        return Ok(None);
    }
    match incoming.frame().await {
        Some(Ok(frame)) => Ok(Some(frame.into_data().unwrap_or_default())),
        Some(Err(why)) => Err(malformed(format!("can't read the request's body: {why}"))),
        None => Ok(None),
    }
}

pub(super) fn is_gzip(headers: &HeaderMap, body: &[u8]) -> bool {
    let is_named = |coding: &[u8]| {
        coding.eq_ignore_ascii_case(b"gzip") || coding.eq_ignore_ascii_case(b"x-gzip")
    };
    !body.is_empty() && (headers.get(CONTENT_ENCODING)).is_some_and(|it| is_named(it.as_bytes()))
}

/// Unpacks a gzip body, which may then be as large as any other, and no larger.
pub(super) async fn unpack(packed: &[u8], limits: &Limits) -> Result<Bytes> {
    let mut decoder = MultiGzDecoder::new(packed);
    let (mut body, mut share) = (Vec::new(), Share::default());
    loop {
        let piece = decoder.by_ref().take(SMALL as u64).read_to_end(&mut body);
        let count = piece
            .map_err(|why| malformed(format!("can't unpack the request's gzip body: {why}")))?;
        if body.len() > limits.body_size {
            return Err(too_large(limits));
        }
        if count < SMALL {
            share.shrink(body.len());
            return Ok(share.keep_with(body));
        }
        // The size isn't known until the end, so memory is reserved for the largest allowed.
        (share.grow(
            limits.body_size,
            Budget::of(limits),
            Claim::Work,
            limits.timeout,
        ))
        .await?;
        tokio::task::yield_now().await;
    }
}

fn too_large(limits: &Limits) -> Error {
    let limit = describe_size(limits.body_size);
    ErrorKind::TooLarge
        .because(format!("the request's body is over {limit}"))
        .with_hint("raise --max-body")
}

/// Reserves memory for what will be made of a body: a few copies, and its values if it is parsed.
pub(super) async fn reserve_for_values(
    body: &[u8],
    is_parsed: bool,
    limits: &Limits,
) -> Result<Share> {
    let bytes = match body.len() {
        length if !is_parsed => 3 * length,
        length @ ..=MAX_UNCOUNTED => TYPICAL_GROWTH * length,
        length => 2 * length + estimate_values(body),
    };
    let (budget, mut share) = (Budget::of(limits), Share::default());
    let most = budget.whole() - limits.lua_memory;
    if bytes > most && body.len() > MAX_UNCOUNTED {
        return Err(ErrorKind::TooLarge
            .because("the request's body has more values than there is memory for")
            .with_hint("send it in parts, or raise --max-memory"));
    }
    (share.grow(bytes.min(most), budget, Claim::Work, limits.timeout)).await?;
    Ok(share)
}

/// Estimates the bytes that parsed JSON or a parsed form takes beyond its text, from its punctuation.
fn estimate_values(body: &[u8]) -> usize {
    const FIELD: usize = 240;
    if !matches!(without_bom(body).trim_ascii_start(), [b'{' | b'[', ..]) {
        return FIELD * memchr::memchr_iter(b'&', body).count();
    }
    let (mut bytes, mut in_string, mut weight) = (body.iter(), false, 0);
    while let Some(byte) = bytes.next() {
        weight += match byte {
            b'"' => {
                in_string = !in_string;
                8
            }
            b'\\' => bytes.next().map_or(0, |_| 0),
            _ if in_string => 0,
            b',' => 48,
            b':' => 48,
            b'[' => 112,
            b'{' => 176,
            _ => 0,
        };
    }
    weight
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_stands_in_a_string_weighs_nothing() {
        let plain = estimate_values(br#"{"a":"","b":[1,2]}"#);
        assert_eq!(estimate_values(br#"{"a":",[\",{\\","b":[1,2]}"#), plain);
        assert!(estimate_values(br#"{"a":"","b":[1,2,3]}"#) > plain);
    }
}
