//! The Streamable HTTP transport, with no session and no stream: each POST gets one JSON reply.

use base64::prelude::{BASE64_STANDARD, Engine};
use hyper::StatusCode;
use hyper::header::HeaderName;

use super::ToolServer;
use super::message::{self, Answer, INVALID_REQUEST, METHOD_NOT_FOUND, Message, RpcError};
use super::protocol::{CURRENT_REVISION, REVISION_KEY, check_revision, names_current_revision};
use crate::error::Result;
use crate::runtime::Intent;
use crate::server::Server;
use crate::server::request::{Request, malformed};
use crate::server::response::{self, Body, Response};
use crate::value::{Map, Value};

const HEADER_MISMATCH: i32 = -32020;
const REVISION_HEADER: &str = "mcp-protocol-version";

impl Server {
    pub(in crate::server) async fn mcp(&self, request: &Request<'_>) -> Result<Response> {
        let mut tools = ToolServer::unlimited(self.runtime.clone(), self.offer.clone());
        tools.metrics = Some(self.metrics.clone());
        tools.rights = request.rights.clone();
        if !request.rights.is_admin() {
            tools.intent = Intent::Call;
        }
        let (messages, is_batch) = message::read_line(&request.body, request.limits);
        if messages.is_empty() {
            return Err(malformed("the request's body must be a JSON-RPC message"));
        }
        let (mut status, mut replies) = (StatusCode::ACCEPTED, Vec::new());
        // One after another, since they share the request's one permit.
        for message in messages {
            let (id, answered) = match message {
                Message::Request { id, method, params } => (
                    id,
                    tools.answer_post(request, &method, params, is_batch).await,
                ),
                Message::Invalid { id, error } => (id, (StatusCode::BAD_REQUEST, Err(error))),
                Message::Cancellation { .. } | Message::Ignored => continue,
            };
            status = if is_batch { StatusCode::OK } else { answered.0 };
            replies.push(message::reply(id, answered.1));
        }
        let mut response = match message::joined(replies, is_batch) {
            Some(json) => response::json_bytes(json),
            None => Response::new(Body::Whole(Default::default())),
        };
        *response.status_mut() = status;
        Ok(response)
    }
}

impl ToolServer {
    async fn answer_post(
        &self,
        request: &Request<'_>,
        method: &str,
        params: Map,
        is_in_batch: bool,
    ) -> (StatusCode, Result<Answer, RpcError>) {
        let is_current = match check_headers(request, method, &params) {
            Ok(true) if is_in_batch => {
                let message = format!("the revision {CURRENT_REVISION} has no batches");
                let error = RpcError::new(INVALID_REQUEST, message);
                return (StatusCode::BAD_REQUEST, Err(error));
            }
            Ok(is_current) => is_current,
            Err(error) => return (StatusCode::BAD_REQUEST, Err(error)),
        };
        match self.answer(method, params).await {
            // To an earlier client, 404 would mean that its session has ended.
            Err(error) if is_current && error.has_code(METHOD_NOT_FOUND) => {
                (StatusCode::NOT_FOUND, Err(error))
            }
            outcome => (StatusCode::OK, outcome),
        }
    }
}

/// Checks the headers that repeat parts of the body, and says if the request is of the current
/// revision. A gateway may go by these headers, so that revision needs them all, and in any
/// revision those that are sent must agree with the body.
fn check_headers(request: &Request<'_>, method: &str, params: &Map) -> Result<bool, RpcError> {
    let header = |name| request.list(HeaderName::from_static(name));
    let mismatch =
        |name, error| RpcError::new(HEADER_MISMATCH, format!("the header `{name}` {error}"));
    let revision = params.get("_meta").and_then(|meta| meta.get(REVISION_KEY));
    let tool = params.get("name").filter(|_| method == "tools/call");
    let repeated = [
        (
            REVISION_HEADER,
            header(REVISION_HEADER),
            revision.and_then(Value::as_str),
        ),
        ("mcp-method", header("mcp-method"), Some(method)),
        (
            "mcp-name",
            header("mcp-name").map(decode_name),
            tool.and_then(Value::as_str),
        ),
    ];
    for (name, sent, in_body) in &repeated {
        if (sent.as_deref().zip(*in_body)).is_some_and(|(sent, in_body)| sent != in_body) {
            return Err(mismatch(*name, "disagrees with the body"));
        }
    }
    // A handshake is where the revision is agreed on.
    let announced = header(REVISION_HEADER).filter(|_| method != "initialize");
    announced.as_deref().map_or(Ok(()), check_revision)?;
    if !names_current_revision(params)? {
        return match announced.as_deref() {
            Some(CURRENT_REVISION) => Err(RpcError::invalid_params(format!(
                "`_meta` needs `{REVISION_KEY}`"
            ))),
            _ => Ok(false),
        };
    }
    match (repeated.iter()).find(|(_, sent, in_body)| sent.is_none() && in_body.is_some()) {
        Some((name, ..)) => Err(mismatch(*name, "is missing")),
        None => Ok(true),
    }
}

/// A name that a header can't hold is sent as `=?base64?…?=`.
fn decode_name(sent: String) -> String {
    let decode = || {
        let encoded = sent.strip_prefix("=?base64?")?.strip_suffix("?=")?;
        String::from_utf8(BASE64_STANDARD.decode(encoded).ok()?).ok()
    };
    decode().unwrap_or(sent)
}
