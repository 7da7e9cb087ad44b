//! Builds replies.

use std::fs::File;
use std::io::{self, Read, Take};

use bytes::Bytes;
use futures_util::StreamExt;
use futures_util::stream::{self, BoxStream};
use hyper::StatusCode;
use hyper::header::{
    CONTENT_LENGTH, CONTENT_TYPE, HeaderName, HeaderValue, RETRY_AFTER, WWW_AUTHENTICATE,
    X_CONTENT_TYPE_OPTIONS,
};

use crate::error::{Error, ErrorKind};
use crate::value::Value;

pub(super) type Response = hyper::Response<Body>;

pub(super) enum Body {
    Whole(Bytes),
    /// Each piece is produced when the client can take it. A shutdown waits for the last piece, and
    /// an error cuts the connection.
    Streamed(BoxStream<'static, io::Result<Bytes>>),
}

const BEARER: &str = r#"Bearer realm="moonfence""#;
const JSON: HeaderValue = HeaderValue::from_static("application/json");
const MARKDOWN: HeaderValue = HeaderValue::from_static("text/markdown; charset=utf-8");

pub(super) fn with_type(content_type: HeaderValue, body: impl Into<Bytes>) -> Response {
    let mut response = Response::new(Body::Whole(body.into()));
    response.headers_mut().insert(CONTENT_TYPE, content_type);
    response
}

pub(super) fn empty(status: StatusCode) -> Response {
    let mut response = Response::new(Body::Whole(Bytes::new()));
    *response.status_mut() = status;
    response
}

pub(super) fn streamed(content_type: HeaderValue, pieces: BoxStream<'static, Bytes>) -> Response {
    with_type(content_type, "").map(|_| Body::Streamed(pieces.map(Ok).boxed()))
}

/// Makes the file the body. It is read piece by piece, on other threads.
pub(super) fn with_file(mut response: Response, file: Take<File>) -> Response {
    const PIECE: u64 = 64 * 1024;
    let next_piece = |mut rest: Take<File>| async {
        let reading = tokio::task::spawn_blocking(move || {
            let mut piece = Vec::with_capacity(PIECE as usize);
            let count = rest.by_ref().take(PIECE).read_to_end(&mut piece).ok()?;
            (count > 0).then(|| (piece.into(), rest))
        });
        reading.await.ok()?
    };
    (response.headers_mut()).insert(CONTENT_LENGTH, file.limit().into());
    response.map(|_| Body::Streamed(stream::unfold(file, next_piece).map(Ok).boxed()))
}

/// hyper copies what it is given into a buffer that the connection keeps, and stops asking for more
/// when that is full. So a large body is given piece by piece.
pub(super) fn in_pieces(mut response: Response) -> Response {
    const PIECE: usize = 32 * 1024;
    let mut rest = match response.body_mut() {
        Body::Whole(bytes) if bytes.len() > PIECE => std::mem::take(bytes),
        _ => return response,
    };
    (response.headers_mut()).insert(CONTENT_LENGTH, rest.len().into());
    let next = move || (!rest.is_empty()).then(|| rest.split_to(rest.len().min(PIECE)));
    response.map(|_| Body::Streamed(stream::iter(std::iter::from_fn(next).map(Ok)).boxed()))
}

pub(super) fn json_bytes(body: Vec<u8>) -> Response {
    with_type(JSON, body)
}

pub(super) fn json(body: &Value) -> Response {
    let mut bytes = Vec::with_capacity(128);
    crate::formats::json::write(&mut bytes, body);
    json_bytes(bytes)
}

pub(super) fn of_call(reply: &crate::Reply) -> Response {
    if let Some(text) = reply.markdown() {
        return markdown(text);
    }
    let mut response = json_bytes(reply.to_json());
    if reply.is_queued() {
        *response.status_mut() = StatusCode::ACCEPTED;
    }
    response
}

pub(super) fn markdown(text: &str) -> Response {
    let response = with_type(MARKDOWN, text.to_owned());
    with_header(response, X_CONTENT_TYPE_OPTIONS, "nosniff")
}

/// Adds a header whose text is the server's own.
pub(super) fn with_header(mut response: Response, name: HeaderName, text: &str) -> Response {
    if let Ok(value) = HeaderValue::from_str(text) {
        response.headers_mut().append(name, value);
    }
    response
}

pub(super) fn error(error: &Error) -> Response {
    as_failure(json(&error.to_reply()), error.kind())
}

/// Gives a reply the status and headers of this kind of error.
pub(super) fn as_failure(mut response: Response, kind: ErrorKind) -> Response {
    *response.status_mut() =
        StatusCode::from_u16(kind.status()).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
    match kind {
        ErrorKind::Busy => with_header(response, RETRY_AFTER, "1"),
        ErrorKind::Unauthorized => {
            let response = with_header(
                response,
                WWW_AUTHENTICATE,
                r#"Basic realm="moonfence", charset="UTF-8""#,
            );
            with_header(response, WWW_AUTHENTICATE, BEARER)
        }
        _ => response,
    }
}

/// Keeps a browser from asking for a password in a dialog of its own, which has no way to sign out.
pub(super) fn without_password_prompt(mut response: Response) -> Response {
    if response.status() == StatusCode::UNAUTHORIZED {
        (response.headers_mut()).insert(WWW_AUTHENTICATE, HeaderValue::from_static(BEARER));
    }
    response
}
