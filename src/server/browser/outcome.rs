//! A call's outcome, as it is shown under the form or a button.

use std::time::Instant;

use super::audience::Audience;
use super::html::{self, Text};
use super::markdown;
use crate::budget::Claim;
use crate::error::{Error, Result};
use crate::node::Parameter;
use crate::rights::{Right, Rights};
use crate::runtime::{Call, Intent, Page, PageMemory, Reply, Runtime};
use crate::server::Server;
use crate::server::openapi::schema::string;
use crate::server::query::query;
use crate::server::request::{Request, malformed};
use crate::server::response::{self, Response};
use crate::triggers::metrics::TriggerLabel;

query! {
    pub(in crate::server) struct PressQuery {
        button: String = string().about("As the page gives it"),
    }
}

impl Server {
    pub(in crate::server) async fn press(
        &self,
        request: &Request<'_>,
        query: PressQuery,
    ) -> Result<Response> {
        let id = u64::from_str_radix(&query.button, 16).ok();
        let id = id.ok_or_else(|| malformed("`button` is the id that the page gives"))?;
        let (runtime, rights) = (&self.runtime, request.rights);
        let (target, mut call) = match Call::of_button(runtime, request.slug, id, rights).await {
            Ok(found) => found,
            Err(error) => return Ok(fragment(runtime, request.slug, rights, Err(error)).await),
        };
        if call.intent == Intent::Call {
            call.intent = request.explicit_intent();
        }
        let (target, started) = (target.as_str(), Instant::now());
        let outcome = Call { target, ..call }.run(runtime).await;
        self.metrics
            .count(target, TriggerLabel::Api, started, &outcome);
        Ok(fragment(runtime, target, rights, outcome).await)
    }
}

/// The reply to the call of a form or a button.
pub(in crate::server) async fn fragment(
    runtime: &Runtime,
    target: &str,
    rights: &Rights,
    outcome: Result<Reply>,
) -> Response {
    let failure = outcome.as_ref().err().map(Error::kind);
    let (slug, _) = runtime.store().split_address(target);
    let response = html::respond(to_html(runtime, slug, rights, outcome).await);
    match failure {
        Some(kind) => response::as_failure(response, kind),
        None => response,
    }
}

pub(super) async fn to_html(
    runtime: &Runtime,
    slug: &str,
    rights: &Rights,
    outcome: Result<Reply>,
) -> String {
    let audience = match rights.may(Right::Peek, slug) {
        true => Audience::Owner,
        false => Audience::Staff,
    };
    let printed = move |logs: &[String]| match audience {
        Audience::Owner => printed(logs),
        _ => String::new(),
    };
    let reply = match outcome {
        Ok(reply) if reply.is_queued() => return "Started in the background.".to_owned(),
        Ok(reply) => reply,
        Err(error) => {
            let error = rights.redact(error);
            return problem(&error) + &printed(error.logs());
        }
    };
    let (slug, memory) = (slug.to_owned(), PageMemory::default());
    let bytes = PageMemory::for_markdown(reply.markdown().unwrap_or_default());
    if let Err(error) = memory.draw(bytes, Claim::Work, runtime.limits()).await {
        return problem(&error.with_hint("the call itself succeeded"));
    }
    let rights = rights.clone();
    let convert = move |runtime: &Runtime| {
        let presented = match Page::of_reply(&reply, runtime) {
            Ok(page) => markdown::to_html(&page, &slug, audience, &rights, runtime),
            Err(error) => problem(&error),
        };
        let logs = printed(reply.logs());
        let data = folded("JSON", &format!("{:#}", reply.into_data()));
        format!(r#"<div class="presented">{presented}</div>{logs}{data}"#)
    };
    runtime.off_thread(convert).await
}

pub(super) fn problem(error: &Error) -> String {
    // The script repeats such a message at its field.
    let field = Parameter::refused_by(error).map(|name| {
        let (name, message) = (Text(name), Text(error.message()));
        format!(r#" data-parameter="{name}" data-message="{message}""#)
    });
    format!(
        r#"<div class="problem"{field}><strong>{kind}</strong> <p>{message}</p><p class="quiet">{hint}</p></div>"#,
        field = field.unwrap_or_default(),
        kind = error.kind().name(),
        message = Text(&error.to_string()),
        hint = Text(error.hint().unwrap_or_default()),
    )
}

pub(super) fn printed(logs: &[String]) -> String {
    match logs {
        [] => String::new(),
        _ => folded("Printed", &logs.join("\n")),
    }
}

pub(super) fn folded(summary: &str, text: &str) -> String {
    format!(
        "<details><summary>{summary}</summary><pre><code>{}</code></pre></details>",
        Text(text)
    )
}
