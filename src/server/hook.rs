//! Webhooks: a whole request goes in as `context.request`, and the result is the reply.

use std::sync::Arc;
use std::time::Instant;

use base64::Engine;
use base64::engine::general_purpose::STANDARD_PAD_INDIFFERENT;
use hyper::header::{
    CONTENT_SECURITY_POLICY, Entry, HeaderName, HeaderValue, X_CONTENT_TYPE_OPTIONS,
};
use hyper::{HeaderMap, StatusCode};

use super::Server;
use super::described::Described;
use super::request::Request;
use super::response::{self, Response};
use crate::engines::{Context, Output};
use crate::error::{Error, ErrorKind, Result};
use crate::runtime::{Call, Intent};
use crate::triggers::metrics::Trigger;
use crate::value::{Map, Value};

const TEXT: HeaderValue = HeaderValue::from_static("text/plain; charset=utf-8");
const BYTES: HeaderValue = HeaderValue::from_static("application/octet-stream");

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

impl Server {
    pub(super) async fn hook(&self, request: &Request<'_>) -> Result<Response> {
        let slug = request.slug;
        let context = Context {
            request: Some(Arc::new(Described::of(request, &self.proxies))),
            ..Context::default()
        };
        let call = Call {
            intent: Intent::Call,
            context: &context,
            ..Call::new(slug, Vec::new())
        };
        let started = Instant::now();
        let outcome = self.runtime.call_node(call).await;
        crate::triggers::log_prints(slug, &outcome);
        let outcome = outcome.and_then(|reply| reply_from(reply.try_into_data()?, slug));
        self.metrics.count(slug, Trigger::Hook, started, &outcome);
        outcome.map_err(|error| error.in_node(slug))
    }
}

/// The sender is a stranger, and learns only the kind.
pub(super) fn failure(error: &Error) -> Response {
    let body = map! {"error" => map! {"kind" => error.kind().name()}};
    response::as_failure(response::json(&body.into()), error.kind())
}

/// [`reply_from`], for a result that may be JSON already, which then goes out as it is if it can.
pub(super) fn reply_from_output(output: Output, slug: &str) -> Result<Response> {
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
            Ok(guarded(response::json_bytes(json)))
        }
        output => reply_from(output.into_value()?, slug),
    }
}

fn guarded(mut response: Response) -> Response {
    let headers = response.headers_mut();
    headers.insert(X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    // A page that echoes its request must not get to script the API, whose origin it shares.
    headers.insert(CONTENT_SECURITY_POLICY, HeaderValue::from_static("sandbox"));
    response
}

fn body_from(body: Value, encoded: Value) -> Result<Response> {
    Ok(match (body, encoded) {
        (Value::Null, Value::Null) => response::empty(StatusCode::OK),
        (Value::String(text), Value::Null) => response::with_type(TEXT, text),
        (other, Value::Null) => response::json(&other),
        (Value::Null, Value::String(mut text)) => {
            // The `base64` command breaks its output into lines.
            text.retain(|letter| !letter.is_ascii_whitespace());
            let bytes = STANDARD_PAD_INDIFFERENT.decode(text);
            let bytes = bytes.map_err(|_| unfit("body_base64", "Base64", "other text"))?;
            response::with_type(BYTES, bytes)
        }
        (Value::Null, other) => return Err(unfit("body_base64", "a string", other.describe())),
        _ => return Err(unfit("body_base64", "in place of `body`", "beside it")),
    })
}

/// A result with none of a reply's keys is itself the body.
fn reply_from(result: Value, slug: &str) -> Result<Response> {
    let is_part = |key: &str| matches!(key, "status" | "headers" | "body" | "body_base64");
    let mut parts = match result {
        Value::Map(parts) if parts.keys().any(is_part) => parts,
        body => map! {"body" => body},
    };
    if !parts.keys().all(is_part) {
        let keys: Vec<_> = parts.keys().filter(|key| !is_part(key)).collect();
        let keys = keys.join(", ");
        tracing::warn!(
            slug,
            keys,
            "a webhook's reply leaves out these keys: put them in `body`"
        );
    }
    let mut take = |key| parts.remove(key).unwrap_or_default();
    let mut response = guarded(body_from(take("body"), take("body_base64"))?);
    *response.status_mut() = status_from(&take("status"))?;
    let headers = response.headers_mut();
    match take("headers") {
        Value::Map(given) => add_headers(headers, &given)?,
        Value::Null => {}
        // Lua's `{}`.
        Value::List(items) if items.is_empty() => {}
        other => return Err(unfit("headers", "a map", other.describe())),
    }
    Ok(response)
}

fn status_from(status: &Value) -> Result<StatusCode> {
    if *status == Value::Null {
        return Ok(StatusCode::OK);
    }
    (status.as_float())
        .filter(|code| code.fract() == 0.0 && (200.0..600.0).contains(code))
        .and_then(|code| StatusCode::from_u16(code as u16).ok())
        .ok_or_else(|| unfit("status", "an integer from 200 to 599", &status.to_string()))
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
                _ => HeaderValue::from_bytes(item.to_text().as_bytes()).ok(),
            };
            let line = line.ok_or_else(|| {
                let message = format!("`result.headers.{key}` must be one line of text");
                ErrorKind::BadResult.because(message)
            })?;
            headers.try_append(&name, line).map_err(too_many)?;
        }
    }
    Ok(())
}

fn unfit(part: &str, expected: &str, found: &str) -> Error {
    ErrorKind::BadResult.because(format!(
        "a reply's `result.{part}` must be {expected}, not {found}"
    ))
}
