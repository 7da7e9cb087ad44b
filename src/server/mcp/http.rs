//! The Streamable HTTP transport, with no session and no stream: each POST gets one JSON reply.

use hyper::StatusCode;
use hyper::header::HeaderName;

use super::message::{self, Fault, METHOD_NOT_FOUND, Message};
use super::protocol::{REVISION_KEY, check_revision, names_current_revision};
use super::{ToolServer, ToolSet};
use crate::error::Result;
use crate::runtime::Intent;
use crate::server::Server;
use crate::server::access::Rights;
use crate::server::request::{Request, malformed};
use crate::server::response::{self, Body, Response};
use crate::value::{Map, Value};

const HEADER_MISMATCH: i32 = -32020;
const REVISION_HEADER: &str = "mcp-protocol-version";

impl Server {
    pub(in crate::server) async fn mcp(&self, request: &Request<'_>) -> Result<Response> {
        let mut tools = ToolServer::unlimited(self.runtime.clone(), self.offer.clone());
        tools.metrics = Some(self.metrics.clone());
        if request.rights < Rights::Full {
            tools.offer.retain(|set| *set == ToolSet::Nodes);
            tools.intent = Intent::Call;
        }
        let (messages, is_batch) = message::read_line(&request.body, request.limits);
        if messages.is_empty() {
            return Err(malformed("the request's body must be a JSON-RPC message"));
        }
        let (mut status, mut replies) = (StatusCode::ACCEPTED, Vec::new());
        // One after another, since they share the request's turn.
        for message in messages {
            let (id, answered) = match message {
                Message::Request { id, method, params } => {
                    (id, tools.answer_post(request, &method, params).await)
                }
                Message::Invalid { id, fault } => (id, (StatusCode::BAD_REQUEST, Err(fault))),
                Message::Cancellation { .. } | Message::Ignored => continue,
            };
            status = if is_batch { StatusCode::OK } else { answered.0 };
            replies.push(message::reply(id, answered.1));
        }
        let mut response = match &replies[..] {
            [] => Response::new(Body::Whole(Default::default())),
            [only] if !is_batch => response::json(only),
            _ => response::json(&replies.into()),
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
    ) -> (StatusCode, Result<Map, Fault>) {
        let checked = check_headers(request, method, &params);
        let is_current = match checked.and_then(|()| names_current_revision(&params)) {
            Ok(is_current) => is_current,
            Err(fault) => return (StatusCode::BAD_REQUEST, Err(fault)),
        };
        match self.answer(method, params).await {
            // To an earlier client, 404 would mean that its session has ended.
            Err(fault) if is_current && fault.has_code(METHOD_NOT_FOUND) => {
                (StatusCode::NOT_FOUND, Err(fault))
            }
            outcome => (StatusCode::OK, outcome),
        }
    }
}

/// A gateway may go by the headers that repeat the body, so those that are sent must agree with it.
fn check_headers(request: &Request<'_>, method: &str, params: &Map) -> Result<(), Fault> {
    let header = |name| request.header(HeaderName::from_static(name));
    let revision = params.get("_meta").and_then(|meta| meta.get(REVISION_KEY));
    for (name, in_body) in [
        (REVISION_HEADER, revision.and_then(Value::as_str)),
        ("mcp-method", Some(method)),
        ("mcp-name", params.get("name").and_then(Value::as_str)),
    ] {
        if header(name)
            .zip(in_body)
            .is_some_and(|(sent, meant)| sent != meant)
        {
            let message = format!("the header `{name}` disagrees with the body");
            return Err(Fault::new(HEADER_MISMATCH, message));
        }
    }
    // A handshake is where the revision is agreed on.
    let revision = header(REVISION_HEADER).filter(|_| method != "initialize");
    revision.map_or(Ok(()), |asked| check_revision(&asked))
}
