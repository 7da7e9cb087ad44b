//! One node's page: whole for those who may peek at it, and pared down for others.

use std::time::{Duration, Instant};

use hyper::header::HeaderName;
use hyper::{Method, StatusCode};

use super::audience::Audience;
use super::html::{self, Document, Text};
use super::markdown::{self, Conversion};
use super::{editor, faults, form, index, marks, outcome, search, surroundings, version};
use crate::error::{ErrorKind, Result};
use crate::node::{Node, Parameter, attachment_type};
use crate::rights::{Right, Rights};
use crate::runtime::{Call, Intent, Runtime, Shape, View};
use crate::server::Server;
use crate::server::access::AccessHeaders;
use crate::server::catalogue::hide_undeclared_defaults;
use crate::server::request::Request;
use crate::server::response::Response;
use crate::triggers::metrics::TriggerLabel;
use crate::value::Map;

/// By these an open page says which version it shows of the node, and of its runs and history.
const VERSION: HeaderName = HeaderName::from_static("moonfence-version");
const ACTIVITY: HeaderName = HeaderName::from_static("moonfence-activity");

/// How soon a page that shows an error is rendered again. The cause may pass with no edit, as when
/// another server was down.
const RETRY_AFTER: Duration = Duration::from_secs(10);

impl Server {
    pub(in crate::server) async fn view(&self, request: &Request<'_>) -> Result<Response> {
        let slug = request.slug;
        let audience = Audience::of(request.rights, slug, &self.runtime);
        if editor::is_asked_for(request) && audience == Some(Audience::Owner) {
            return self.editor(slug, request.rights);
        }
        if let Some(media_type) = attachment_type(slug)
            && (audience.is_none() || !self.runtime.store().exists(slug))
        {
            return self.attachment(request, media_type).await;
        }
        let audience = audience.ok_or_else(|| request.rights.refusal_of(Right::View, slug))?;
        if is_subresource(request) {
            let message = "a page can be linked to, but not loaded as a part of another";
            return Err(ErrorKind::Forbidden.because(message));
        }
        if request.head.method == Method::HEAD {
            self.runtime.store().node(slug)?;
            return Ok(html::respond(String::new()));
        }
        let version = version::of_page(&self.runtime, slug, request.rights).await;
        if request
            .header(VERSION)
            .is_some_and(|shown| shown == version)
        {
            if audience == Audience::Owner {
                let (version, activity) = self.activity(slug, request.rights).await;
                if request
                    .header(ACTIVITY)
                    .is_none_or(|shown| shown != version)
                {
                    return Ok(html::respond(activity));
                }
            }
            let mut unchanged = html::respond(String::new());
            *unchanged.status_mut() = StatusCode::NO_CONTENT;
            return Ok(unchanged);
        }
        let page = self.page_for(audience, request, &version).await;
        page.map_err(|error| match audience {
            Audience::Owner => error,
            // A key's `view` may name a page that isn't there.
            _ if error.kind() == ErrorKind::NotFound && error.slug().is_none() => error,
            _ => {
                tracing::warn!(slug, error = error.to_string(), "a public page failed");
                error.kind().because("this page can't be shown")
            }
        })
    }

    /// The version of the node's runs and history, and their HTML.
    async fn activity(&self, slug: &str, rights: &Rights) -> (String, String) {
        let html = super::activity::of(&self.runtime, slug, rights).await;
        let version = version::digest(&html);
        let html = format!(r#"<div id="activity" data-version="{version}">{html}</div>"#);
        (version, html)
    }

    async fn page_for(
        &self,
        audience: Audience,
        request: &Request<'_>,
        earlier: &str,
    ) -> Result<Response> {
        let slug = request.slug;
        // Others' queries are ignored, not refused: sites add their own to links that people share.
        let mut given = match audience {
            Audience::Owner => request.query()?,
            _ => Vec::new(),
        };
        let searched = given.extract_if(.., |(key, _)| key == search::FIND).last();
        let marked = searched.map_or(Vec::new(), |(_, words)| marks::words_of(&words));
        let view = View {
            is_public: audience != Audience::Owner,
            ..View::PUBLIC
        };
        let started = Instant::now();
        let page = view.render(&self.runtime, slug, request.rights).await;
        self.metrics.count(slug, TriggerLabel::View, started, &page);
        let (page, node) = (page?, self.runtime.store().node(slug)?);
        let has_script = audience != Audience::Public || page.has_chart();
        let logs = outcome::printed(page.logs());
        let is_quick = markdown::is_quick(&page, &self.runtime);
        let (own, rights) = (node.clone(), request.rights.clone());
        let convert = move |runtime: &Runtime| {
            let conversion = Conversion::new(own.slug(), audience, &rights, runtime);
            let body = conversion.marking(&marked).to_html(&page);
            let related = (audience == Audience::Owner)
                .then(|| surroundings::neighbours(runtime, &own, &rights));
            (body, related.unwrap_or_default(), page)
        };
        // The page holds its share of the memory budget until the reply is made.
        let (body, related, page) = match is_quick {
            true => convert(&self.runtime),
            false => self.runtime.off_thread(convert).await,
        };

        let main = if audience == Audience::Public {
            format!("<article>{body}</article>")
        } else {
            let entry = self.runtime.catalogue().describe(slug, Ok(node.clone()));
            let form = self.form_for(request, &node, &entry, &given).await;
            let faults = faults::of(
                &self.runtime,
                (&node, &entry, &page),
                audience,
                request.rights,
            )
            .await;
            // The form comes between the two, where a phone shows it without scrolling.
            let (title, body) = split_title(&body);
            match audience {
                Audience::Owner => format!(
                    r#"<div id="top"><p class="about"><code>{slug}</code>{badges}{edit}</p>{title}{faults}</div>{form}<article id="page">{body}{logs}{activity}</article><aside id="related">{related}</aside>"#,
                    slug = Text(slug),
                    badges = surroundings::badges(&node, &entry),
                    edit = self.edit_link(slug, request.rights),
                    activity = self.activity(slug, request.rights).await.1,
                ),
                _ => format!(
                    r#"<div id="top">{title}{faults}</div>{form}<article id="page">{body}</article>"#
                ),
            }
        };
        let version = version::of_page(&self.runtime, slug, request.rights).await;
        let refresh = (node.metadata().ok()).and_then(|it| it.refresh.get().ok()?.copied());
        let retry = (has_script && !page.errors().is_empty()).then_some(RETRY_AFTER);
        let document = Document {
            has_script,
            is_unsettled: version != earlier,
            version: Some(version),
            refresh: refresh.or(retry),
            ..Document::new(title_of(&node), audience, request.rights, main)
        };
        Ok(document.into_response())
    }

    /// Nothing for a node that has no `fetch`, or a reader who may not call it.
    async fn form_for(
        &self,
        request: &Request<'_>,
        node: &Node,
        entry: &Map,
        given: &[(String, String)],
    ) -> String {
        let (slug, Some(schema)) = (request.slug, entry.get("input_schema")) else {
            return String::new();
        };
        if !request.rights.may(Right::Call, slug) {
            return String::new();
        }
        // Another site's link fills in the form, and leaves the calling to the reader.
        let may_call = !given.is_empty()
            && !index::has_side_effects(entry)
            && AccessHeaders::of(request.head)
                .check_origin(self.port)
                .is_ok();
        let shown = match may_call {
            true => self.call_with_query(slug, given, request.rights).await,
            false => String::new(),
        };
        let mut schema = schema.clone();
        if !request.rights.may(Right::Peek, slug) {
            hide_undeclared_defaults(&mut schema);
        }
        form::of(node, &schema, given, &shown)
    }

    async fn call_with_query(
        &self,
        slug: &str,
        given: &[(String, String)],
        rights: &Rights,
    ) -> String {
        let as_text = |(key, text): &(String, String)| (key.into(), Parameter::Text(text.clone()));
        let call = Call {
            intent: Intent::View,
            shape: Shape::Markdown,
            rights,
            ..Call::new(slug, given.iter().map(as_text).collect())
        };
        let outcome = call.run(&self.runtime).await;
        outcome::to_html(&self.runtime, slug, rights, outcome).await
    }
}

/// Whether a browser asks for an image, or for anything else that another site's page loads unasked.
fn is_subresource(request: &Request<'_>) -> bool {
    let header = |name| request.head.headers.get(name).map(|it| it.as_bytes());
    let is_foreign = matches!(header("sec-fetch-site"), Some(b"cross-site" | b"same-site"));
    let is_document = matches!(header("sec-fetch-dest"), None | Some(b"document"));
    // Over plain HTTP, browsers send neither of those headers to any host but localhost.
    let wants_image = header("accept").is_some_and(|it| it.starts_with(b"image/"));
    wants_image || is_foreign && !is_document
}

/// The heading of level one that a page opens with, if it does, and the rest.
fn split_title(html: &str) -> (&str, &str) {
    const END: &str = "</h1>";
    let end = html.starts_with("<h1").then(|| html.find(END)).flatten();
    html.split_at(end.map_or(0, |at| at + END.len()))
}

/// A heading that needs working out would show as its source.
fn title_of(node: &Node) -> &str {
    let title = node.title().filter(|title| !title.contains("${"));
    title.unwrap_or(node.slug())
}
