//! A node's latest runs and pokes, with the buttons that cancel, retry and undo them.

use super::html::{self, Text};
use super::outcome;
use crate::error::{Error, Result};
use crate::rights::{Right, Rights};
use crate::runtime::Runtime;
use crate::server::{base_path, names};
use crate::value::{Map, Value};

const MAX_ROWS: u32 = 10;
/// Bytes of a run's logs or data, or of a diff. This part is sent again whenever it changes.
const LONGEST_TEXT: usize = 16 * 1024;

pub(super) async fn of(runtime: &Runtime, slug: &str, rights: &Rights) -> String {
    let runs = runtime.runs().list(crate::database::runs::history::Filter {
        slug: Some(slug.to_owned()),
        limit: Some(MAX_ROWS),
        ..Default::default()
    });
    let runs = runs.await;
    let query = [slug, "", "", &MAX_ROWS.to_string()].map(|it| Some(it.to_owned()));
    let pokes = runtime.pokes().history(query, rights).await;
    let may_undo = rights.may(Right::Poke, slug);
    list("Runs", runs, |entry| run(entry, rights.is_admin()))
        + &list("History", pokes, |entry| poke(slug, entry, may_undo))
}

fn list(title: &str, entries: Result<Vec<Map>>, row: impl Fn(&Map) -> String) -> String {
    let content = match entries {
        Ok(entries) if entries.is_empty() => return String::new(),
        Ok(entries) => format!(
            r#"<ul class="panel">{}</ul>"#,
            entries.iter().map(row).collect::<String>()
        ),
        Err(error) => outcome::problem(&error),
    };
    let id = title.to_lowercase();
    format!(r#"<section id="{id}"><h2 class="working">{title}</h2>{content}</section>"#)
}

fn run(run: &Map, is_admin: bool) -> String {
    let (id, status) = (text_of(run, "id"), text_of(run, "status"));
    let is_live = matches!(&*status, "queued" | "running");
    let path = format!("/api/runs/{}", names::in_url(&id));
    let action = match (is_live, &*text_of(run, "trigger")) {
        _ if !is_admin => String::new(),
        (true, _) => button("Cancel", &format!("{path}/cancel"), ""),
        (false, "webhook") => String::new(),
        (false, _) => button("Retry", &format!("{path}/retry"), ""),
    };
    let whole = match is_admin {
        true => format!(
            r#"<p><a href="{}">The whole run, as JSON</a></p>"#,
            base_path::public(&path)
        ),
        false => String::new(),
    };
    let error = run
        .get("error")
        .filter(|_| status != "cancelled")
        .and_then(Value::as_map)
        .and_then(Error::from_map);
    let logs = run.get("logs").and_then(Value::as_list).unwrap_or_default();
    let logs: Vec<_> = logs.iter().map(Value::to_text).collect();
    let data = run.get("data").filter(|data| **data != Value::Null);
    format!(
        r#"<li id="r-{id}"><details{open}><summary><span class="status {status}">{status}</span> {time} <span class="quiet">{duration}{trigger}</span></summary>{logs}{error}{data}{whole}</details>{action}</li>"#,
        id = Text(&id),
        open = if is_live { " open" } else { "" },
        time = html::time(&text_of(run, "time")),
        duration = run
            .get("seconds")
            .and_then(Value::as_float)
            .map(duration)
            .unwrap_or_default(),
        trigger = Text(&with_caller(run, "trigger")),
        logs = match logs.join("\n") {
            logs if logs.is_empty() => logs,
            logs => format!(
                r#"<pre class="logs"><code>{}</code></pre>"#,
                Text(&end_of(&logs))
            ),
        },
        error = error.as_ref().map(outcome::problem).unwrap_or_default(),
        data = data.map_or_else(String::new, |data| {
            format!(
                "<pre><code>{}</code></pre>",
                Text(&start_of(&format!("{data:#}")))
            )
        }),
    )
}

fn poke(slug: &str, entry: &Map, may_undo: bool) -> String {
    let id = entry.get("id").cloned().unwrap_or_default();
    let body = Value::from(map! {"id" => id.clone()}).to_string();
    let diff = start_of(&text_of(entry, "diff"));
    let lines = diff
        .lines()
        .skip_while(|line| !line.starts_with("@@"))
        .map(|line| {
            let tag = match line.bytes().next() {
                Some(b'+') => "ins",
                Some(b'-') => "del",
                _ => "span",
            };
            format!("<{tag}>{}\n</{tag}>", Text(line))
        });
    format!(
        r#"<li id="h-{id}"><details><summary>{operation} <code>{path}</code> {time} <span class="quiet">{by}</span></summary><p>{context}</p><pre class="diff"><code>{diff}</code></pre></details>{undo}</li>"#,
        id = Text(&id.to_text()),
        operation = Text(&text_of(entry, "operation")),
        path = Text(&text_of(entry, "path")),
        time = html::time(&text_of(entry, "time")),
        by = Text(&with_caller(entry, "by")),
        context = Text(&text_of(entry, "context")),
        diff = lines.collect::<String>(),
        undo = match entry.get("undone") {
            Some(Value::Bool(true)) => r#"<span class="undone quiet">undone</span>"#.to_owned(),
            _ if !may_undo => String::new(),
            _ => button("Undo", &format!("/api/undo/{}", names::in_url(slug)), &body),
        },
    )
}

fn button(words: &str, path: &str, body: &str) -> String {
    let body = Text(body);
    format!(
        r#"<button type="button" class="minor" data-path="{path}" data-body="{body}">{words}</button>"#
    )
}

fn text_of(entry: &Map, key: &str) -> String {
    let value = entry.get(key).filter(|value| **value != Value::Null);
    value.map(Value::to_text).unwrap_or_default().into_owned()
}

/// A field that says what started something, with the name of the key if there was one.
fn with_caller(entry: &Map, key: &str) -> String {
    match entry.get("caller").and_then(Value::as_str) {
        Some(caller) => format!("{} · {caller}", text_of(entry, key)),
        None => text_of(entry, key),
    }
}

fn duration(seconds: f64) -> String {
    match seconds {
        ..1.0 => format!("{:.0} ms · ", (seconds * 1000.0).ceil()),
        ..120.0 => format!("{seconds:.1} s · "),
        _ => format!("{:.0} min · ", seconds / 60.0),
    }
}

fn start_of(text: &str) -> String {
    match text.floor_char_boundary(LONGEST_TEXT) {
        end if end < text.len() => format!("{}…", &text[..end]),
        _ => text.to_owned(),
    }
}

fn end_of(text: &str) -> String {
    match text.ceil_char_boundary(text.len().saturating_sub(LONGEST_TEXT)) {
        0 => text.to_owned(),
        start => format!("…{}", &text[start..]),
    }
}
