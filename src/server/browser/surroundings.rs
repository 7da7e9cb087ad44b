//! What the owner sees around a node's page: its badges, and its neighbours.

use super::html::{self, Text};
use super::index;
use crate::folder::NodeRef;
use crate::node::Node;
use crate::rights::{Right, Rights};
use crate::runtime::Runtime;
use crate::value::{Map, Value};

/// The slots, calls and includes of a node, and the nodes that point to it. It blocks.
pub(super) fn neighbours(runtime: &Runtime, node: &NodeRef, rights: &Rights) -> String {
    let store = runtime.store();
    // If the folder can't be read in time, the page is still worth showing.
    let backlinks = store.backlinks(node.slug(), runtime.limits().deadline());
    let (links, backlinks) = (store.links_of(node), backlinks.unwrap_or_default());
    let edges = (links.edges().filter(|(kind, _)| *kind != "links"))
        .chain(backlinks.iter().map(|slug| ("backlinks", slug.as_str())))
        .filter(|(_, slug)| rights.may(Right::Peek, slug));
    let (mut rows, mut heading) = (String::new(), "");
    for (kind, slug) in edges {
        if std::mem::replace(&mut heading, kind) != kind {
            rows += &format!("<dt>{kind}</dt>");
        }
        let is_there = kind == "backlinks" || store.exists(slug);
        let class = if is_there { "" } else { "missing" };
        let (path, slug) = (html::view_path(slug), Text(slug));
        rows += &format!(r#"<dd><a class="{class}" href="{path}">{slug}</a></dd>"#);
    }
    if rows.is_empty() {
        return rows;
    }
    format!(r#"<nav class="panel" aria-label="Related nodes"><dl>{rows}</dl></nav>"#)
}

pub(super) fn badges(node: &Node, entry: &Map) -> String {
    let Ok(metadata) = node.metadata() else {
        return html::badges(index::labels(entry));
    };
    let every = (metadata.every.written.as_ref()).filter(|every| **every != Value::Null);
    let every = every.map(|every| format!("every {}", every.to_text()));
    let topics = metadata
        .subscribe
        .get()
        .ok()
        .flatten()
        .into_iter()
        .flatten();
    let flags = [
        metadata.webhook.then_some("webhook"),
        metadata.public.then_some("public"),
        metadata.call_page.then_some("call page"),
    ];
    let flags = (flags.into_iter().flatten()).chain(topics.map(|it| it.filter.as_str()));
    html::badges(index::labels(entry).chain(flags).chain(every.as_deref()))
}
