//! A call's outcome, as it is shown under the form or a button.

use std::borrow::Cow;
use std::sync::LazyLock;
use std::time::Instant;

use jiff::Timestamp;
use regex::Regex;

use super::audience::Audience;
use super::html::{self, Text};
use super::{markdown, runs};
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

/// It is dated, since the page around it goes on changing.
pub(super) async fn to_html(
    runtime: &Runtime,
    slug: &str,
    rights: &Rights,
    outcome: Result<Reply>,
) -> String {
    match outcome {
        Ok(reply) if reply.is_queued() => {
            let id = reply
                .into_data()
                .get("id")
                .map(|id| id.to_text().into_owned());
            let run = runs::as_outcome(runtime, &id.unwrap_or_default(), rights).await;
            // With `keep: 0`, a quick run is gone already.
            run.unwrap_or_else(|_| format!("{}<p>Started in the background.</p>", now()))
        }
        outcome => now() + &result(runtime, slug, rights, outcome).await,
    }
}

fn now() -> String {
    let time = html::time(&format!("{:.0}", Timestamp::now()));
    format!(r#"<div class="when quiet">{time}</div>"#)
}

async fn result(runtime: &Runtime, slug: &str, rights: &Rights, outcome: Result<Reply>) -> String {
    let audience = match rights.may(Right::Peek, slug) {
        true => Audience::Owner,
        false => Audience::Staff,
    };
    let printed = move |logs: &[String]| match audience {
        Audience::Owner => printed(logs),
        _ => String::new(),
    };
    let reply = match outcome {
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
            Ok(page) => markdown::Conversion::new(&slug, audience, &rights, runtime).to_html(&page),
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
        message = Text(&without_colours(&error.to_string())),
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
        Text(&without_colours(text))
    )
}

/// Takes out a terminal's escape sequences, also where JSON spells their first character `\u001b`.
pub(super) fn without_colours(text: &str) -> Cow<'_, str> {
    static SEQUENCE: LazyLock<Option<Regex>> =
        LazyLock::new(|| Regex::new(r"(\x1b|\\u001b)(\[[0-?]*[ -/]*[@-~]|\(B)").ok());
    (SEQUENCE.as_ref()).map_or(text.into(), |sequence| sequence.replace_all(text, ""))
}
