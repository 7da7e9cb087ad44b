//! Runs an `http:` fence.

use std::sync::Arc;

use futures_util::future::BoxFuture;
use hyper::StatusCode;

use super::{BuiltIn, Code, Engine, Job, Output, Product};
use crate::error::{Error, ErrorKind, Result};
use crate::formats::{Tape, json};
use crate::node::{self, Body, Dialect};
use crate::system::http::{Client, Request, RequestName, Response};
use crate::trace::Span;
use crate::value::Value;

const METHODS: [&str; 7] = ["get", "head", "post", "put", "patch", "delete", "options"];

pub(super) static HTTP: BuiltIn = BuiltIn {
    dialect: Dialect::new(&["http"], Body::Request(REQUEST)),
    make: |parts| Arc::new(parts.services.http.clone()),
};

const REQUEST: node::Request = node::Request {
    form: "http:method",
    spell: |method| {
        let is_word = !method.is_empty() && method.bytes().all(|byte| byte.is_ascii_alphabetic());
        (method.to_lowercase(), is_word)
    },
    url_key: Some("url"),
};

impl Engine for Client {
    fn run<'a>(&'a self, job: &'a Job<'a>) -> BoxFuture<'a, Result<Product>> {
        Box::pin(fetch(self, job))
    }

    fn writes(&self, code: Code<'_>) -> bool {
        !matches!(code.operation(), "get" | "head")
    }
}

/// Sends the request that the fence's body describes. The data is the reply's JSON, else its text.
async fn fetch(client: &Client, job: &Job<'_>) -> Result<Product> {
    let mut request = describe(&job.code.operation().to_uppercase(), job.body)?
        .on_behalf_of(&job.context.credentials, &job.context.target);
    request.is_nested = job.nested;
    let asked = request.name()?;
    let _span = Span::start(job.host.trace(), || request.summary());
    let reply = client.send(request, job.deadline).await;
    let reply = reply.inspect_err(|error| job.host.record_http_failure(error))?;
    job.host.record_http_status(reply.status);
    if reply.status >= 400 {
        return Err(refusal(&asked, &reply));
    }
    let content_type = reply.header("content-type").map(String::from);
    let (media_type, nesting) = (content_type.as_deref(), client.limits.nesting);
    let data = reply
        .text()
        .and_then(|text| interpret(text.into(), media_type, job.body, nesting))
        .map_err(|error| asked.explain(error))?;
    let output = Output::Tree(data);
    Ok(Product {
        output,
        content_type,
    })
}

fn describe(method: &str, body: &Value) -> Result<Request> {
    if !METHODS.contains(&method.to_ascii_lowercase().as_str()) {
        let error = ErrorKind::BadNode.because(format!("`{method}` is not an HTTP method"));
        return Err(error.suggest(method, METHODS));
    }
    let (Some(options), Some(Value::String(url))) = (body.as_map(), body.get("url")) else {
        return Err(ErrorKind::BadNode
            .because("an `http:` fence needs a `url`")
            .with_hint("its body is YAML, such as `url: https://example.com/`"));
    };
    let mut options = options.clone();
    options.remove("url");
    options.remove("big_integers");
    Request::new(method, url).with_options(&options)
}

/// The start of the body usually says why. It is cut after a whole word, because part of an echoed
/// secret would escape masking.
fn refusal(asked: &RequestName, reply: &Response) -> Error {
    let status = StatusCode::from_u16(reply.status).ok();
    let reason = status.and_then(|status| status.canonical_reason());
    let mut message = format!("{asked} answered {}", reply.status);
    if let Some(reason) = reason {
        message = format!("{message} {reason}");
    }
    let text = reply.text().unwrap_or_default();
    let text = text.trim();
    let excerpt = match text.char_indices().nth(300) {
        Some((end, _)) => text[..end].rsplit_once([' ', '\n', '"']).unzip().0,
        None => Some(text),
    };
    if let Some(excerpt) = excerpt.filter(|excerpt| !excerpt.is_empty()) {
        message = format!("{message}: {excerpt}");
    }
    ErrorKind::FenceError.because(message).with_url(asked.url())
}

/// Many servers send JSON under another content type, so a map or a list is parsed under any.
fn interpret(
    text: String,
    content_type: Option<&str>,
    options: &Value,
    nesting: usize,
) -> Result<Value> {
    let declared = content_type.is_some_and(|name| name.to_ascii_lowercase().contains("json"));
    if !declared && !text.trim_start().starts_with(['{', '[']) {
        return Ok(text.into());
    }
    let quoted = options.get("big_integers");
    let quoted = quoted.map(|option| json::quote_big_integers(text.as_bytes(), option));
    let quoted = quoted.transpose()?;
    match json::parse(quoted.as_deref().unwrap_or(text.as_bytes()), nesting) {
        Err(_) if !Tape::is_json(text.as_bytes()) => Ok(text.into()),
        Err(error) if error.kind() == ErrorKind::BadRequest => {
            let error = json::offer_big_integers(error, "add `big_integers: string` to the fence");
            Err(error.with_kind(ErrorKind::BadResult))
        }
        parsed => parsed,
    }
}
