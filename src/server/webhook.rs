//! Webhooks: a whole request goes in as `context.request`, and the result is the reply.

use std::sync::Arc;
use std::time::Instant;

use super::fence_request::FenceRequest;
use super::request::Request;
use super::response::{self, Response};
use super::{Server, node_reply};
use crate::engines::Context;
use crate::error::{Error, Result};
use crate::runtime::{Call, Intent, Reply};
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
            rights: request.rights,
            ..Call::new(slug, Vec::new())
        };
        let outcome = self.reply_by_node(request, call, TriggerLabel::Hook).await;
        outcome.map_err(|error| error.in_node(slug))
    }

    /// Makes the call of a webhook or a node's route, whose result is the response.
    pub(super) async fn reply_by_node(
        &self,
        request: &Request<'_>,
        call: Call<'_>,
        label: TriggerLabel,
    ) -> Result<Response> {
        let (slug, is_explicit, started) =
            (call.target, call.intent == Intent::Call, Instant::now());
        let outcome = call.run(&self.runtime).await;
        crate::triggers::log_prints(slug, &outcome);
        let is_heartbeat = is_explicit && outcome.as_ref().is_ok_and(Reply::is_heartbeat);
        let outcome = outcome.and_then(|reply| node_reply::finish(request, reply.into_output()));
        self.metrics.count(slug, label, started, &outcome);
        if is_heartbeat && outcome.as_ref().is_ok_and(|it| it.status().as_u16() < 400) {
            Box::pin(self.runtime.runs().note_success(slug)).await;
        }
        outcome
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
