//! One node's page: whole for those who hold the token, and pared down for the public.

use std::time::Instant;

use super::html::{self, Text};
use super::markdown::{self, Reader};
use super::{form, index, outcome};
use crate::error::Result;
use crate::folder::NodeRef;
use crate::node::{Node, Parameter};
use crate::runtime::{Call, Intent, Page, Shape, View};
use crate::server::Server;
use crate::server::access::{Claims, Rights};
use crate::server::request::Request;
use crate::server::response::Response;
use crate::triggers::metrics::Trigger;
use crate::value::{Map, Value};

impl Server {
    pub(in crate::server) async fn view(&self, request: &Request<'_>) -> Result<Response> {
        let slug = request.slug;
        if request.rights == Rights::Full {
            return self.whole_view(slug, request).await;
        }
        // The query is ignored, not refused: sites add their own to the links that people share.
        self.public_view(slug).await.map_err(|error| {
            tracing::warn!(slug, error = error.to_string(), "a public page failed");
            error.kind().because("this page can't be shown")
        })
    }

    async fn public_view(&self, slug: &str) -> Result<Response> {
        let (page, node) = self.render(slug, View::PUBLIC).await?;
        let body = self.to_html(slug, page, Reader::Public).await;
        let main = format!("<article>{body}</article>");
        Ok(html::document(title_of(&node), &main, Reader::Public))
    }

    async fn render(&self, slug: &str, view: View) -> Result<(Page, NodeRef)> {
        let started = Instant::now();
        let page = self.runtime.render_page(slug, view).await;
        self.metrics.count(slug, Trigger::View, started, &page);
        Ok((page?, self.runtime.node(slug)?))
    }

    async fn whole_view(&self, slug: &str, request: &Request<'_>) -> Result<Response> {
        let given = request.query()?;
        let view = View {
            without_metadata: true,
            ..View::default()
        };
        let (page, node) = self.render(slug, view).await?;
        let entry = self.runtime.describe(slug, Ok(node.clone()));

        let mut aside = String::new();
        if let Some(schema) = entry.get("input_schema") {
            // Another site's link fills in the form, and leaves the calling to the reader.
            let may_call = !given.is_empty()
                && !index::has_side_effects(&entry)
                && Claims::of(&request.head.headers)
                    .check_origin(self.port)
                    .is_ok();
            let shown = match may_call {
                true => self.call_with_query(slug, &given).await,
                false => String::new(),
            };
            aside += &form::of(slug, schema, &given, &shown);
        }
        aside += &self.neighbours(&node).await;
        let fault = node.metadata().err();
        let main = format!(
            r#"<article><p class="about"><code>{slug}</code>{badges}</p>{problem}{body}{logs}</article><aside>{aside}</aside>"#,
            slug = Text(slug),
            badges = badges(&node, &entry),
            problem = fault.as_ref().map(outcome::problem).unwrap_or_default(),
            logs = outcome::printed(page.logs()),
            body = self.to_html(slug, page, Reader::Owner).await,
        );
        Ok(html::document(title_of(&node), &main, Reader::Owner))
    }

    async fn call_with_query(&self, slug: &str, given: &[(String, String)]) -> String {
        let as_text = |(key, text): &(String, String)| (key.into(), Parameter::Text(text.clone()));
        let call = Call {
            intent: Intent::Read,
            shape: Shape::Markdown,
            ..Call::new(slug, given.iter().map(as_text).collect())
        };
        outcome::to_html(&self.runtime, slug, self.runtime.call_node(call).await).await
    }

    /// A page may be many megabytes, so it is converted where it holds up no request.
    async fn to_html(&self, slug: &str, page: Page, reader: Reader) -> String {
        let slug = slug.to_owned();
        let convert = move |runtime: &_| markdown::to_html(page.text(), &slug, reader, runtime);
        self.runtime.off_thread(convert).await
    }

    /// The slots, calls and includes of a node, and the nodes that point to it.
    async fn neighbours(&self, node: &Node) -> String {
        let (links, backlinks) = (node.links(), self.runtime.backlinks(node.slug()).await);
        let edges = (links.edges().filter(|(kind, _)| *kind != "links"))
            .chain(backlinks.iter().map(|slug| ("backlinks", slug.as_str())));
        let (mut rows, mut heading) = (String::new(), "");
        for (kind, slug) in edges {
            if std::mem::replace(&mut heading, kind) != kind {
                rows += &format!("<dt>{kind}</dt>");
            }
            let class = if self.runtime.has_node(slug) {
                ""
            } else {
                "missing"
            };
            let (path, slug) = (html::view_path(slug), Text(slug));
            rows += &format!(r#"<dd><a class="{class}" href="{path}">{slug}</a></dd>"#);
        }
        if rows.is_empty() {
            return rows;
        }
        format!(r#"<nav class="panel" aria-label="Related nodes"><dl>{rows}</dl></nav>"#)
    }
}

/// A heading that needs working out would show as its source.
fn title_of(node: &Node) -> &str {
    let title = node.title().filter(|title| !title.contains("${"));
    title.unwrap_or(node.slug())
}

fn badges(node: &Node, entry: &Map) -> String {
    let Ok(metadata) = node.metadata() else {
        return html::badges(index::labels(entry));
    };
    let every = (metadata.every.written.as_ref()).filter(|every| **every != Value::Null);
    let every = every.map(|every| format!("every {}", every.to_text()));
    let flags = [
        metadata.webhook.then_some("webhook"),
        metadata.public.then_some("public"),
    ];
    let flags = flags.into_iter().flatten();
    html::badges(index::labels(entry).chain(flags).chain(every.as_deref()))
}
