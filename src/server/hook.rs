//! Webhooks: a whole request goes in as `context.request`, and the result is the reply.

use std::time::Instant;

use base64::Engine;
use hyper::header::{
    CONTENT_SECURITY_POLICY, Entry, HeaderName, HeaderValue, X_CONTENT_TYPE_OPTIONS,
};
use hyper::{HeaderMap, StatusCode};

use super::Server;
use super::request::Request;
use super::response::{self, Body, Response};
use crate::engines::Context;
use crate::error::{Error, ErrorKind, Result};
use crate::runtime::{Call, Intent};
use crate::triggers::metrics::Trigger;
use crate::value::{Map, Value};

const TEXT: HeaderValue = HeaderValue::from_static("text/plain; charset=utf-8");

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
            request: describe(request),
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

fn describe(request: &Request<'_>) -> Map {
    let head = request.head;
    let joined = |name: &HeaderName| {
        let values = head.headers.get_all(name).iter();
        let texts = values.map(|value| String::from_utf8_lossy(value.as_bytes()));
        (name.clone(), texts.collect::<Vec<_>>().join(", "))
    };
    let text = std::str::from_utf8(&request.body).ok();
    let mut described = map! {
        "method" => head.method.as_str(),
        "headers" => head.headers.keys().map(joined).collect::<Map>(),
        "query" => request.lenient_query(),
        "body" => text,
    };
    // A value's strings are UTF-8, and a mended body would no longer fit its signature.
    if text.is_none() {
        let encoded = base64::engine::general_purpose::STANDARD.encode(&request.body);
        described.insert("body_base64", encoded);
    }
    described
}

/// A result with none of `status`, `headers` and `body` is itself the body.
fn reply_from(result: Value, slug: &str) -> Result<Response> {
    let is_part = |key: &str| matches!(key, "status" | "headers" | "body");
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
    let mut response = match take("body") {
        Value::Null => Response::new(Body::Whole(Default::default())),
        Value::String(text) => response::with_type(TEXT, text),
        other => response::json(&other),
    };
    *response.status_mut() = status_from(&take("status"))?;
    let headers = response.headers_mut();
    headers.insert(X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    // A page that echoes its request must not get to script the API, whose origin it shares.
    headers.insert(CONTENT_SECURITY_POLICY, HeaderValue::from_static("sandbox"));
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
        "a webhook's `result.{part}` must be {expected}, not {found}"
    ))
}
