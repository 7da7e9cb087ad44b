//! Runs, as rows under a node's page, and one by itself as the outcome of a form or a button.

use super::excerpt::{end_of, start_of, text_of, with_caller};
use super::html::{self, Text};
use super::outcome;
use crate::database::runs::Status;
use crate::database::runs::history::{Filter, no_such_run};
use crate::error::{Error, Result};
use crate::rights::{Right, Rights};
use crate::runtime::Runtime;
use crate::server::request::Request;
use crate::server::response::{self, Response};
use crate::server::{Server, base_path, names};
use crate::value::{Map, Value};

/// The characters of a run's parameters that its row shows.
const MAX_PARAMETERS: usize = 200;

impl Server {
    pub(in crate::server) async fn outcome_of_run(
        &self,
        request: &Request<'_>,
    ) -> Result<Response> {
        let html = as_outcome(&self.runtime, request.slug, request.rights).await?;
        Ok(html::respond(html))
    }

    pub(in crate::server) async fn cancel_own_run(
        &self,
        request: &Request<'_>,
    ) -> Result<Response> {
        own_run(&self.runtime, request.slug, request.rights).await?;
        let run = self.runtime.runs().cancel(request.slug).await?;
        let reply = map! {"status" => &*text_of(&run, "status")};
        Ok(response::json(&reply.into()))
    }
}

/// To a key, a run that another started doesn't exist.
async fn own_run(runtime: &Runtime, id: &str, rights: &Rights) -> Result<Map> {
    let run = runtime.runs().get(id, Default::default()).await?;
    let is_own = (rights.name()).is_some_and(|name| text_of(&run, "caller") == name);
    match is_own || rights.is_admin() {
        true => Ok(run),
        false => Err(no_such_run(id)),
    }
}

/// The script asks for this again, at its `data-source`, until the run has ended.
pub(super) async fn as_outcome(runtime: &Runtime, id: &str, rights: &Rights) -> Result<String> {
    let run = own_run(runtime, id, rights).await?;
    let path = format!("/api/outcome/{}", names::in_url(id));
    let (live, cancel) = match is_live(&run) {
        true => (" data-live", cancel_button(&format!("{path}/cancel"))),
        false => Default::default(),
    };
    Ok(format!(
        r#"<div class="run" data-source="{path}"{live}><p class="heading">{}</p>{}{cancel}</div>"#,
        heading(&run),
        output(&run, rights),
    ))
}

/// The newest runs, below those that are running, which a long queue must not push out of view.
pub(super) async fn rows(
    runtime: &Runtime,
    slug: &str,
    most: u32,
    rights: &Rights,
) -> Result<String> {
    let list = |status| {
        runtime.runs().list(Filter {
            slug: Some(slug.to_owned()),
            status,
            limit: Some(most),
            before: None,
        })
    };
    let newest = list(None).await?;
    let mut runs = match newest.len() < most as usize {
        true => Vec::new(),
        false => list(Some(Status::Running)).await?,
    };
    runs.retain(|run| newest.iter().all(|it| it.get("id") != run.get("id")));
    runs.extend(newest);
    runs.sort_by_key(|run| text_of(run, "status") != "running");
    Ok(runs.iter().map(|run| row(run, rights)).collect())
}

/// Retry has a place of its own, so that a late tap on Cancel can't hit it.
fn row(run: &Map, rights: &Rights) -> String {
    let id = text_of(run, "id");
    let path = format!("/api/runs/{}", names::in_url(&id));
    let (mut cancel, mut retry, mut link) = (String::new(), String::new(), String::new());
    if rights.is_admin() {
        let url = base_path::public(&path);
        link = format!(r#"<p><a href="{url}">The whole run, as JSON</a></p>"#);
        if is_live(run) {
            cancel = cancel_button(&format!("{path}/cancel"));
        } else if text_of(run, "trigger") != "webhook" {
            retry = html::button("Retry", &format!("{path}/retry"), "");
        }
    }
    format!(
        r#"<li id="r-{id}"{live}><details{open}><summary>{heading}</summary>{output}{link}</details><p class="parameters"><span class="quiet">{parameters}</span>{retry}</p>{cancel}</li>"#,
        id = Text(&id),
        live = if is_live(run) { " data-live" } else { "" },
        open = if is_live(run) { " open" } else { "" },
        heading = heading(run),
        output = output(run, rights),
        parameters = Text(&parameters(run)),
    )
}

fn is_live(run: &Map) -> bool {
    matches!(&*text_of(run, "status"), "queued" | "running")
}

fn cancel_button(path: &str) -> String {
    html::button("Cancel", path, "")
}

fn heading(run: &Map) -> String {
    let seconds = run.get("seconds").and_then(Value::as_float);
    let attempts = run.get("attempts").and_then(Value::as_int);
    let facts = [
        (attempts.filter(|count| *count > 0)).map(|count| format!("attempt {count}")),
        seconds.map(duration),
        Some(with_caller(run, "trigger")),
    ];
    format!(
        r#"<span class="status {status}">{status}</span> {time} <span class="quiet">{facts}</span>"#,
        status = text_of(run, "status"),
        time = html::time(&text_of(run, "time")),
        facts = Text(&Vec::from_iter(facts.into_iter().flatten()).join(" · ")),
    )
}

fn parameters(run: &Map) -> String {
    let given = run.get("params").and_then(Value::as_map);
    let pairs = given.into_iter().flat_map(Map::iter);
    let pairs: Vec<_> = pairs
        .map(|(key, it)| format!("{key}={}", it.to_text()))
        .collect();
    let text = pairs.join(", ");
    match text.char_indices().nth(MAX_PARAMETERS) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text,
    }
}

/// Its logs, its error and its data. The logs are for those who may read the node's source.
fn output(run: &Map, rights: &Rights) -> String {
    let mut html = String::new();
    let logs = run.get("logs").and_then(Value::as_list).unwrap_or_default();
    if !logs.is_empty() && rights.may(Right::Peek, &text_of(run, "slug")) {
        let logs = Vec::from_iter(logs.iter().map(Value::to_text)).join("\n");
        let logs = outcome::without_colours(&end_of(&logs)).into_owned();
        html += &format!(r#"<pre class="logs"><code>{}</code></pre>"#, Text(&logs));
    }
    let error = run.get("error").and_then(Value::as_map);
    let error = error.filter(|_| text_of(run, "status") != "cancelled");
    if let Some(error) = error.and_then(Error::from_map) {
        html += &outcome::problem(&rights.redact(error));
    }
    if let Some(data) = run.get("data").filter(|data| **data != Value::Null) {
        let data = start_of(&outcome::without_colours(&format!("{data:#}")));
        html += &format!("<pre><code>{}</code></pre>", Text(&data));
    }
    html
}

fn duration(seconds: f64) -> String {
    match seconds {
        ..1.0 => format!("{:.0} ms", (seconds * 1000.0).ceil()),
        ..120.0 => format!("{seconds:.1} s"),
        _ => format!("{:.0} min", seconds / 60.0),
    }
}
