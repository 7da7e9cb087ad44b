//! Webhooks: a whole request goes in as `context.request`, and the result is the reply.

use std::sync::Arc;
use std::time::Instant;

use super::fence_request::FenceRequest;
use super::request::Request;
use super::response::{self, Response};
use super::{Server, node_reply};
use crate::engines::Context;
use crate::error::{Error, Result};
use crate::runtime::{Call, Intent};
use crate::triggers::metrics::TriggerLabel;

impl Server {
    pub(super) async fn hook(&self, request: &Request<'_>) -> Result<Response> {
        let slug = request.slug;
        let context = Context {
            request: Some(Arc::new(FenceRequest::of(request, self))),
            ..Context::default()
        };
        let call = Call {
            intent: Intent::Call,
            context: &context,
            ..Call::new(slug, Vec::new())
        };
        let started = Instant::now();
        let outcome = call.run(&self.runtime).await;
        crate::triggers::log_prints(slug, &outcome);
        let outcome = outcome.and_then(|reply| node_reply::finish(request, reply.into_output()));
        self.metrics
            .count(slug, TriggerLabel::Hook, started, &outcome);
        outcome.map_err(|error| error.in_node(slug))
    }
}

/// The sender is a stranger, and learns only the kind.
pub(super) fn failure(error: &Error) -> Response {
    let body = map! {"error" => map! {"kind" => error.kind().name()}};
    response::as_failure(response::json(&body.into()), error.kind())
}

/// A fault in the sender's own fields, which it is told so that it can mend them.
pub(super) fn refusal(error: &Error) -> Response {
    response::error(&error.restated(error.message().to_owned()))
}
