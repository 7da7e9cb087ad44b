//! The index's nodes, as cards in a tree of folders.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::html::{self, Text};
use super::{index, version};
use crate::value::{Map, Value};

/// With more nodes than this, the folders start out closed.
const MAX_IN_SIGHT: usize = 40;

#[derive(Default)]
struct Folder<'a> {
    /// By their names in lower case, and then as they are.
    folders: BTreeMap<(String, &'a str), Folder<'a>>,
    cards: String,
    /// The nodes in it, at any depth.
    count: usize,
}

/// The entries are those of the listing.
pub(super) fn to_html(entries: &[Arc<Map>]) -> String {
    let mut root = Folder::default();
    for entry in entries {
        let slug = entry
            .get("slug")
            .and_then(Value::as_str)
            .unwrap_or_default();
        let (mut folder, mut names) = (&mut root, slug.split('/'));
        let own = names.next_back().unwrap_or_default();
        for name in names {
            folder = folder
                .folders
                .entry((name.to_lowercase(), name))
                .or_default();
            folder.count += 1;
        }
        folder.cards += &card(entry, slug, own);
    }
    let mut html = String::from(r#"<div id="tree">"#);
    root.write(&mut html, "", entries.len() <= MAX_IN_SIGHT);
    html + "</div>"
}

impl Folder<'_> {
    fn write(&self, html: &mut String, path: &str, is_open: bool) {
        for ((_, name), folder) in &self.folders {
            let path = format!("{path}{name}/");
            *html += &format!(
                r#"<details id="d-{id}" class="folder"{open}><summary>{name} <span class="quiet">{count}</span></summary>"#,
                id = version::digest(&path),
                open = if is_open { " open" } else { "" },
                name = Text(name),
                count = folder.count,
            );
            folder.write(html, &path, is_open);
            *html += "</details>";
        }
        if !self.cards.is_empty() {
            html.extend([r#"<ul class="cards">"#, &self.cards, "</ul>"]);
        }
    }
}

fn card(entry: &Map, slug: &str, name: &str) -> String {
    let problem = entry.get("error").and_then(|error| error.get("message"));
    // A heading that needs working out would show as its source.
    let title = entry.get("title").filter(|it| !it.to_text().contains("${"));
    let summary = problem.or(entry.get("description")).or(title);
    format!(
        r#"<li data-slug="{slug}"><a href="{path}"><strong>{name}</strong> <span class="quiet">{summary}</span> <span class="badges">{badges}</span></a></li>"#,
        path = html::view_path(slug),
        slug = Text(slug),
        name = Text(name),
        summary = Text(summary.and_then(Value::as_str).unwrap_or_default()),
        badges = html::badges(index::labels(entry)),
    )
}
