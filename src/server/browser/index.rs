//! The index: the nodes, their schedules and a search.

use std::sync::Arc;
use std::time::Duration;

use super::audience::Audience;
use super::html::{self, Document, Text};
use super::{search, tree};
use crate::error::Result;
use crate::rights::{Right, Rights};
use crate::runtime::{Runtime, ScheduleStatus};
use crate::server::request::Request;
use crate::server::response::Response;
use crate::server::{Server, base_path, catalogue};
use crate::value::{Map, Value};

const NO_NODES: &str = "<p>There are none yet. <code>moonfence init</code> writes a few.</p>";
const NO_PAGES: &str = "<p>This key may open no page.</p>";

/// How often an open index looks at the schedules again.
const REFRESH: Duration = Duration::from_secs(10);

impl Server {
    pub(in crate::server) async fn index(&self, request: &Request<'_>) -> Result<Response> {
        let query = request.lenient_query();
        let words = &search::typed(&query);
        self.runtime.catalogue().fill_index().await?;
        let rights = request.rights;
        let mut statuses = self.runtime.runs().schedule_statuses().await;
        statuses.retain(|it| rights.may(Right::Peek, &it.slug));
        let (schedules, found) = match words.trim() {
            "" => (schedules(&statuses), String::new()),
            _ if !rights.may_some(Right::Peek) => Default::default(),
            _ => (
                String::new(),
                self.search(words, query.get("limit"), rights).await,
            ),
        };
        let reader = rights.clone();
        let list = move |runtime: &Runtime| openable(runtime, &reader);
        let entries = self.runtime.off_thread(list).await;
        let note = match (entries.is_empty(), rights.is_admin()) {
            (true, true) => NO_NODES,
            (true, false) => NO_PAGES,
            (false, _) => "",
        };
        let base = base_path::get();
        let metrics = match rights.is_admin() {
            true => format!(r#" · <a href="{base}/metrics">Metrics</a>"#),
            false => String::new(),
        };
        let tree = move |_: &_| tree::to_html(&entries);
        let main = format!(
            r#"<section class="index">
<h1>Nodes</h1>{new}
<input id="filter" type="search" value="{words}" data-keep placeholder="Search" aria-label="Search the nodes">
{schedules}{tree}{found}{note}
<p class="quiet"><a href="{base}/openapi.json">OpenAPI</a>{metrics}</p>
</section>"#,
            new = self.new_node_form(rights),
            words = Text(words),
            tree = self.runtime.off_thread(tree).await,
        );
        let document = Document {
            refresh: (!statuses.is_empty()).then_some(REFRESH),
            ..Document::new("moonfence", Audience::Owner, rights, main)
        };
        Ok(document.into_response())
    }
}

/// The entries of the nodes whose pages the reader has a right to.
fn openable(runtime: &Runtime, rights: &Rights) -> Vec<Arc<Map>> {
    let entries = runtime.catalogue().descriptions().into_iter();
    let known = entries.filter_map(|entry| catalogue::narrowed(entry, rights));
    let may_open = |entry: &Arc<Map>| {
        let slug = entry.get("slug").and_then(Value::as_str);
        slug.is_some_and(|slug| Audience::of(rights, slug, runtime).is_some())
    };
    known.filter(may_open).collect()
}

/// Those that are failing come first.
fn schedules(statuses: &[ScheduleStatus]) -> String {
    let row = |it: &ScheduleStatus| {
        let next = it
            .next
            .map(|time| format!("next at {}", html::time(&time.to_string())));
        format!(
            r#"<li><a href="{path}">{slug}</a> {status} <span class="quiet">{next}</span></li>"#,
            path = html::view_path(&it.slug),
            slug = Text(&it.slug),
            status = if it.is_failing {
                r#"<span class="status failed">failing</span>"#
            } else {
                ""
            },
            next = next.unwrap_or_default(),
        )
    };
    let (failing, others): (Vec<_>, Vec<_>) = statuses.iter().partition(|it| it.is_failing);
    match failing
        .into_iter()
        .chain(others)
        .map(row)
        .collect::<String>()
    {
        rows if rows.is_empty() => rows,
        rows => format!(
            r#"<section id="schedules"><h2 class="working">Schedules</h2><ul class="panel">{rows}</ul><h2 class="working">All</h2></section>"#
        ),
    }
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
