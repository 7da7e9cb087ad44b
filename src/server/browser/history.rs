//! The latest pokes of a node and of those that it includes, as rows under its page.

use std::cmp::Reverse;

use super::excerpt::{start_of, text_of, with_caller};
use super::html::{self, Text};
use crate::error::Result;
use crate::rights::{Right, Rights};
use crate::runtime::Runtime;
use crate::server::names;
use crate::value::{Map, Value};

pub(super) async fn rows(
    runtime: &Runtime,
    slug: &str,
    most: u32,
    rights: &Rights,
) -> Result<String> {
    let nodes = runtime.catalogue().with_includes(slug);
    let mut slugs: Vec<_> = nodes.map(|node| node.slug().to_owned()).collect();
    // An included node's history also tells of its parts that this page doesn't show.
    slugs.retain(|slug| rights.may(Right::Peek, slug));
    let mut pokes = Vec::new();
    for slug in &slugs {
        let query = [slug.as_str(), "", "", &most.to_string()].map(|it| Some(it.to_owned()));
        pokes.extend(runtime.pokes().history(query, rights).await?);
    }
    if slugs.len() > 1 {
        pokes.sort_by_key(|poke| Reverse(poke.get("id").and_then(Value::as_int)));
    }
    let newest = pokes.iter().take(most as usize);
    Ok(newest.map(|poke| row(poke, &slugs[0], rights)).collect())
}

fn row(poke: &Map, page: &str, rights: &Rights) -> String {
    let id = poke.get("id").cloned().unwrap_or_default();
    let (slug, diff) = (text_of(poke, "slug"), start_of(&text_of(poke, "diff")));
    let lines: Vec<_> = diff
        .lines()
        .skip_while(|it| !it.starts_with("@@"))
        .collect();
    let mut change = tick_in(&lines).unwrap_or_else(|| {
        let (operation, path) = (text_of(poke, "operation"), text_of(poke, "path"));
        format!("{} <code>{}</code>", Text(&operation), Text(&path))
    });
    if slug != page {
        change += &format!(
            r#" in <a href="{}">{}</a>"#,
            html::view_path(&slug),
            Text(&slug)
        );
    }
    let marked = |line: &&str| {
        let tag = match line.bytes().next() {
            Some(b'+') => "ins",
            Some(b'-') => "del",
            _ => "span",
        };
        format!("<{tag}>{}\n</{tag}>", Text(line))
    };
    let undo = match poke.get("undone") {
        Some(Value::Bool(true)) => r#"<span class="undone quiet">undone</span>"#.to_owned(),
        _ if !rights.may(Right::Poke, &slug) => String::new(),
        _ => {
            let body = Value::from(map! {"id" => id.clone()}).to_string();
            html::button(
                "Undo",
                &format!("/api/undo/{}", names::in_url(&slug)),
                &body,
            )
        }
    };
    format!(
        r#"<li id="h-{id}"><details><summary>{change} {time} <span class="quiet">{by}</span></summary><p>{context}</p><pre class="diff"><code>{diff}</code></pre></details>{undo}</li>"#,
        id = Text(&id.to_text()),
        time = html::time(&text_of(poke, "time")),
        by = Text(&with_caller(poke, "by")),
        context = Text(&text_of(poke, "context")),
        diff = lines.iter().map(marked).collect::<String>(),
    )
}

/// If a diff only ticks or unticks one task: that, with the task's words, as HTML.
fn tick_in(diff: &[&str]) -> Option<String> {
    let changed: Vec<_> = diff
        .iter()
        .filter(|it| it.starts_with(['-', '+']))
        .collect();
    let [old, new] = changed[..] else {
        return None;
    };
    let parts = |line: &str, sign: char| {
        let (start, words) = line.strip_prefix(sign)?.split_once("] ")?;
        let (marker, mark) = start.split_once(" [")?;
        let is_task = mark.chars().count() == 1 && !marker.contains(char::is_alphabetic);
        is_task.then(|| (mark.to_owned(), words.to_owned()))
    };
    let ((_, old_words), (mark, words)) = (parts(old, '-')?, parts(new, '+')?);
    let verb = match &*mark {
        "x" | "X" => "ticked",
        " " => "unticked",
        _ => return None,
    };
    (old_words == words).then(|| format!("{verb} <q>{}</q>", Text(&words)))
}
