//! The list of nodes.

use super::html::{self, Text};
use super::reader::Reader;
use crate::error::Result;
use crate::runtime::Runtime;
use crate::server::Server;
use crate::server::request::Request;
use crate::server::response::Response;
use crate::value::{Map, Value};

const NO_NODES: &str = "<p>There are none yet. <code>moonfence init</code> writes a few.</p>";

impl Server {
    pub(in crate::server) async fn index(&self, request: &Request<'_>) -> Result<Response> {
        let words = request.lenient_query().remove("q").unwrap_or_default();
        let work = move |runtime: &_| page(runtime, &words.to_text());
        Ok(self.runtime.off_thread(work).await)
    }
}

fn page(runtime: &Runtime, words: &str) -> Response {
    let entries = runtime.descriptions();
    let cards: String = entries.iter().map(|entry| card(entry)).collect();
    let main = format!(
        r#"<section class="index">
<h1>Nodes</h1>
<input id="filter" type="search" value="{words}" data-keep placeholder="Filter" aria-label="Filter the nodes">
<ul class="cards">{cards}</ul>{note}
<p class="quiet"><a href="/openapi.json">OpenAPI</a> · <a href="/metrics">Metrics</a></p>
</section>"#,
        words = Text(words),
        note = if entries.is_empty() { NO_NODES } else { "" },
    );
    html::Document::new("moonfence", Reader::Owner, main).into_response()
}

fn card(entry: &Map) -> String {
    let slug = entry.get("slug").map(Value::to_text).unwrap_or_default();
    let problem = entry.get("error").and_then(|error| error.get("message"));
    let summary = problem.or(entry.get("description")).or(entry.get("title"));
    format!(
        r#"<li><a href="{path}"><strong>{slug}</strong> <span class="quiet">{summary}</span> <span class="badges">{badges}</span></a></li>"#,
        path = html::view_path(&slug),
        slug = Text(&slug),
        summary = Text(summary.and_then(Value::as_str).unwrap_or_default()),
        badges = html::badges(labels(entry)),
    )
}

/// What a listing's entry says of a node, in a word or two each.
pub(super) fn labels(entry: &Map) -> impl Iterator<Item = &str> {
    let languages = entry.get("languages").and_then(Value::as_list);
    (languages
        .unwrap_or_default()
        .iter()
        .filter_map(Value::as_str))
    .chain(has_side_effects(entry).then_some("side effects"))
    .chain(entry.contains_key("error").then_some("broken"))
}

pub(super) fn has_side_effects(entry: &Map) -> bool {
    entry.get("side_effects") == Some(&Value::Bool(true))
}
