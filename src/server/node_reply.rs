//! Turns the result of a webhook or a node's route into the HTTP response.

use base64::Engine;
use base64::engine::general_purpose::STANDARD_PAD_INDIFFERENT;
use hyper::header::{
    CONTENT_SECURITY_POLICY, Entry, HeaderName, HeaderValue, LOCATION, SET_COOKIE,
    X_CONTENT_TYPE_OPTIONS,
};
use hyper::{HeaderMap, StatusCode};

use super::base_path;
use super::browser::mentions_cookie;
use super::request::Request;
use super::response::{self, Response};
use crate::engines::Output;
use crate::error::{Error, ErrorKind, Result};
use crate::formats::read_options;
use crate::value::{Map, Value};

const TEXT: HeaderValue = HeaderValue::from_static("text/plain; charset=utf-8");
const BYTES: HeaderValue = HeaderValue::from_static("application/octet-stream");

const PARTS: [&str; 4] = ["status", "headers", "body", "body_base64"];

/// The headers that say where a reply ends, or what becomes of its connection.
const FRAMING: [&str; 8] = [
    "connection",
    "content-length",
    "keep-alive",
    "proxy-connection",
    "te",
    "trailer",
    "transfer-encoding",
    "upgrade",
];

/// The response of a call that has succeeded. If its fence has written the reply itself, this ends
/// that, and the result is not used.
pub(super) fn finish(request: &Request<'_>, output: Output) -> Result<Response> {
    match request.reply.and_then(|stream| stream.complete()) {
        Some(status) => Ok(response::empty(status)),
        None => from_output(output),
    }
}

/// The head of a reply that is written in parts, from the options of `reply.start`.
pub(super) fn head_of_stream(options: &Map) -> Result<Response> {
    #[derive(serde::Deserialize)]
    struct Head {
        status: Option<Value>,
        headers: Option<Map>,
    }
    let Head { status, headers } = read_options("`reply.start`", options)?;
    let status = status.map_or(Some(StatusCode::OK), |status| status_from(&status));
    let mut response = sandboxed(response::with_type(TEXT, ""));
    *response.status_mut() =
        status.ok_or_else(|| ErrorKind::BadRequest.because("`status` must be from 200 to 599"))?;
    // nginx would otherwise collect the parts before it passes them on.
    (response.headers_mut()).insert("x-accel-buffering", HeaderValue::from_static("no"));
    add_headers(response.headers_mut(), &headers.unwrap_or_default())?;
    Ok(response)
}

/// A result that the engine wrote as JSON goes out unparsed, unless it may name a reply's parts.
fn from_output(output: Output) -> Result<Response> {
    let may_have_parts = |json: &[u8]| {
        let has = |key: &&[u8]| memchr::memmem::find(json, key).is_some();
        [&b"\"status\""[..], b"\"headers\"", b"\"body"]
            .iter()
            .any(has)
    };
    match output {
        Output::Json(json)
            if json.starts_with(b"[") || (json.starts_with(b"{") && !may_have_parts(&json)) =>
        {
            Ok(sandboxed(response::json_bytes(json)))
        }
        output => match output.into_value()? {
            Value::Map(parts) if are_parts(&parts)? => from_parts(parts),
            data => Ok(sandboxed(with_body(data))),
        },
    }
}

/// Whether a map describes the reply, or is data that may happen to have a key such as `body`.
fn are_parts(result: &Map) -> Result<bool> {
    let others: Vec<_> = result.keys().filter(|key| !PARTS.contains(key)).collect();
    if others.is_empty() {
        return Ok(!result.is_empty() && result.iter().all(|(key, value)| fits(key, value)));
    }
    // Sent as data, a 403 with a stray key beside it would reach the client as a 200.
    let part = match (result.get("status"), result.get("headers")) {
        (Some(status), _) if status_from(status).is_some() => "status",
        (_, Some(Value::Map(_))) => "headers",
        _ => return Ok(false),
    };
    let others = others.join("`, `");
    Err(ErrorKind::BadResult
        .because(format!(
            "the result has `{others}` beside a reply's `{part}`"
        ))
        .with_hint("wrap the data in `body`, as in {status = 200, body = data}"))
}

fn fits(part: &str, value: &Value) -> bool {
    match (part, value) {
        (_, Value::Null) | ("body", _) => true,
        ("headers", Value::Map(_)) | ("body_base64", Value::String(_)) => true,
        // Lua's `{}`.
        ("headers", Value::List(items)) => items.is_empty(),
        ("status", _) => status_from(value).is_some(),
        _ => false,
    }
}

fn from_parts(mut parts: Map) -> Result<Response> {
    let mut take = |key| parts.remove(key).unwrap_or_default();
    let mut response = sandboxed(match (take("body"), take("body_base64")) {
        (Value::Null, Value::String(mut text)) => {
            // The `base64` command breaks its output into lines.
            text.retain(|letter| !letter.is_ascii_whitespace());
            let bytes = STANDARD_PAD_INDIFFERENT.decode(text);
            let bytes = bytes.map_err(|_| unfit("body_base64", "Base64", "other text"))?;
            response::with_type(BYTES, bytes)
        }
        (body, Value::Null) => with_body(body),
        _ => return Err(unfit("body_base64", "in place of `body`", "beside it")),
    });
    *response.status_mut() = status_from(&take("status")).unwrap_or_default();
    if let Value::Map(given) = take("headers") {
        add_headers(response.headers_mut(), &given)?;
    }
    Ok(response)
}

fn with_body(body: Value) -> Response {
    match body {
        Value::Null => response::empty(StatusCode::OK),
        Value::String(text) => response::with_type(TEXT, text),
        other => response::json(&other),
    }
}

/// A page that echoes its request must not get to script the API, whose origin it shares.
fn sandboxed(mut response: Response) -> Response {
    let headers = response.headers_mut();
    headers.insert(X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    headers.insert(CONTENT_SECURITY_POLICY, HeaderValue::from_static("sandbox"));
    response
}

fn status_from(status: &Value) -> Option<StatusCode> {
    (status.as_float())
        .filter(|code| code.fract() == 0.0 && (200.0..600.0).contains(code))
        .and_then(|code| StatusCode::from_u16(code as u16).ok())
}

/// Each replaces a default of the same name. A list gives a line for each item.
fn add_headers(headers: &mut HeaderMap, given: &Map) -> Result<()> {
    let too_many = |_| ErrorKind::BadResult.because("`result.headers` has too many entries");
    for (key, value) in given.iter() {
        let name = HeaderName::try_from(key)
            .map_err(|_| unfit("headers", "keyed by headers' names", &format!("{key:?}")))?;
        if FRAMING.contains(&name.as_str()) {
            continue;
        }
        if let Ok(Entry::Occupied(default)) = headers.try_entry(&name) {
            default.remove_entry_mult();
        }
        for item in value.as_list().unwrap_or(std::slice::from_ref(value)) {
            let line = match item {
                Value::Null => continue,
                Value::List(_) | Value::Map(_) => None,
                Value::String(target) if name == LOCATION => {
                    HeaderValue::from_bytes(base_path::resolve(target).as_bytes()).ok()
                }
                _ => HeaderValue::from_bytes(item.to_text().as_bytes()).ok(),
            };
            let line = line.ok_or_else(|| {
                let message = format!("`result.headers.{key}` must be one line of text");
                ErrorKind::BadResult.because(message)
            })?;
            // Otherwise a fence could sign its visitor out, or in with another key.
            if name != SET_COOKIE || !mentions_cookie(line.as_bytes()) {
                headers.try_append(&name, line).map_err(too_many)?;
            }
        }
    }
    Ok(())
}

fn unfit(part: &str, expected: &str, found: &str) -> Error {
    ErrorKind::BadResult.because(format!(
        "a reply's `result.{part}` must be {expected}, not {found}"
    ))
}
