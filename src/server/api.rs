//! The routes that call, read and change nodes, and those that tell of the server.

use std::time::Instant;

use bytes::Bytes;
use futures_util::stream;
use hyper::header::{ACCEPT, ETAG, HeaderName, HeaderValue, IF_MATCH, IF_NONE_MATCH};
use hyper::{Method, StatusCode};

use super::openapi::schema::{boolean, integer, list, string, words};
use super::openapi::schemas;
use super::query::query;
use super::request::{Request, malformed};
use super::response::{self, Response, with_header};
use super::{Server, browser, catalogue};
use crate::error::Result;
use crate::formats::{json, read_boolean};
use crate::runtime::{Batch, By, Call, Intent, Level, Page, Peek, Runtime, Shape, View};
use crate::triggers::metrics::TriggerLabel;
use crate::value::{Map, Value};

query! {
    pub(super) struct PeekQuery {
        path: Option<String> = string().about("The place in the node, such as config.name"),
        level: Option<String> = schemas::level(),
        format: Option<String> = words(&["json", "text", "yaml", "markdown"]),
    }
}

query! {
    pub(super) struct HistoryQuery {
        slug: Option<String> = string(),
        by: Option<String> = schemas::by(),
        since: Option<String> = string().about("A time, or a duration back from now"),
        limit: Option<String> = integer().with("default", 100),
    }
}

query! {
    pub(super) struct FindQuery {
        q: Vec<String> = string().about("Words that must all occur"),
        tag: Vec<String> = list(string()),
        r#where: Vec<String> = list(string()).about("key=value, or the same with !=, <, <=, > or >="),
        limit: Option<String> = integer().with("minimum", 1).with("default", 50),
    }
}

query! {
    pub(super) struct PageQuery {
        level: Option<String> = schemas::level(),
    }
}

query! {
    pub(super) struct SqlQuery {
        sql: String = string().about("A SELECT of graph.notes, graph.tasks, graph.links or graph.tags"),
        params: Option<String> = string().about("The values of :name, as a JSON map"),
    }
}

query! {
    pub(super) struct RemoveQuery {
        dry_run: Option<String> = boolean().about("Change nothing"),
    }
}

impl Server {
    pub(super) async fn call(&self, request: &Request<'_>) -> Result<Response> {
        let target = request.slug;
        let intent = match request.head.method {
            Method::POST => request.explicit_intent(),
            _ => Intent::Read,
        };
        let (body, params) = request.parameters()?;
        let call = Call {
            body: body.as_ref(),
            intent,
            shape: Shape::Json,
            rights: request.rights,
            ..Call::new(target, params)
        };
        let started = Instant::now();
        let outcome = call.run(&self.runtime).await;
        self.metrics
            .count(target, TriggerLabel::Api, started, &outcome);
        if is_from_form(request) {
            let fragment = browser::fragment(&self.runtime, target, request.rights, outcome);
            return Ok(Box::pin(fragment).await);
        }
        Ok(response::of_call(&outcome?))
    }

    pub(super) async fn peek(&self, request: &Request<'_>) -> Result<Response> {
        let slug = request.slug;
        let PeekQuery {
            path,
            level,
            format,
        } = request.read_query()?;
        let path = path.as_deref().unwrap_or("content");
        let peek = Peek::new(
            (self.runtime.store()).address_for(&[slug, ":", path].concat(), request.rights)?,
            level.as_deref(),
            format.as_deref(),
        )?;
        let peeked = peek.read(&self.runtime, request.rights).await?;
        let node = &peeked.node;
        if let Some(tags) = request.list(IF_MATCH) {
            node.check_etag(&tags)?;
        }
        let is_known = |tags: String| node.is_named_by(&tags);
        let response =
            match peeked.is_of_file_alone && request.list(IF_NONE_MATCH).is_some_and(is_known) {
                true => response::empty(StatusCode::NOT_MODIFIED),
                false => response::json_bytes(peeked.to_json(path, peek.format)),
            };
        Ok(with_header(response, ETAG, node.etag()))
    }

    pub(super) async fn poke(&self, request: &Request<'_>) -> Result<Response> {
        let is_oculus = request.head.uri.path().starts_with("/api/oculus/");
        let mut batch = Batch::read(request.slug, request.json_map()?, By::Http, is_oculus)?;
        batch.if_match = request.list(IF_MATCH);
        batch.caller = request.rights.name().map(String::from);
        Ok(with_its_etag(
            self.runtime.pokes().apply_batch(batch).await?,
        ))
    }

    pub(super) async fn undo(&self, request: &Request<'_>) -> Result<Response> {
        let fields = match request.body.is_empty() {
            true => Map::new(),
            false => request.json_map()?,
        };
        let pokes = self.runtime.pokes();
        let undoing = pokes.undo(request.slug, fields, By::Http, request.rights);
        Ok(with_its_etag(undoing.await?))
    }

    pub(super) async fn move_node(&self, request: &Request<'_>) -> Result<Response> {
        let (pokes, fields) = (self.runtime.pokes(), request.json_map()?);
        let moving = pokes.move_node(request.slug, fields, By::Http, request.rights);
        Ok(response::json(&moving.await?.into()))
    }

    /// A `dry_run` in a body counts too, since to ignore it would remove the node.
    pub(super) async fn remove_node(
        &self,
        request: &Request<'_>,
        query: RemoveQuery,
    ) -> Result<Response> {
        let mut fields = match request.body.is_empty() {
            true => Map::new(),
            false => request.json_map()?,
        };
        if request.head.uri.query().is_some_and(|it| !it.is_empty()) {
            let flag = query.dry_run.as_deref().and_then(read_boolean);
            let flag = flag.ok_or_else(|| malformed("`dry_run` is true or false"))?;
            fields.insert("dry_run", flag);
        }
        let pokes = self.runtime.pokes();
        let removing = pokes.remove_node(request.slug, fields, By::Http, request.rights);
        Ok(response::json(&removing.await?.into()))
    }

    pub(super) async fn query_graph(
        &self,
        request: &Request<'_>,
        query: SqlQuery,
    ) -> Result<Response> {
        let read = |text: String| json::parse(text.as_bytes(), self.runtime.limits().nesting);
        let params = query.params.map(read).transpose();
        let params = params.map_err(|error| error.context("`params`"))?;
        let fields = map! {"sql" => query.sql, "params" => params};
        let rows = self
            .runtime
            .catalogue()
            .query(fields, request.rights)
            .await?;
        Ok(response::json(&rows))
    }

    pub(super) async fn history(
        &self,
        request: &Request<'_>,
        query: HistoryQuery,
    ) -> Result<Response> {
        let query = [query.slug, query.by, query.since, query.limit];
        let pokes = self.runtime.pokes().history(query, request.rights).await?;
        Ok(response::json(&map! {"history" => pokes}.into()))
    }

    pub(super) async fn nodes(&self, request: &Request<'_>) -> Result<Response> {
        self.runtime.catalogue().fill_index().await?;
        let rights = request.rights.clone();
        let list = move |runtime: &Runtime| {
            let nodes: Value = catalogue::entries(runtime, &rights).collect();
            response::json(&map! {"nodes" => nodes}.into())
        };
        Ok(self.runtime.off_thread(list).await)
    }

    pub(super) async fn find(&self, request: &Request<'_>, query: FindQuery) -> Result<Response> {
        let fields = vec![
            ("q".into(), query.q.into()),
            ("tag".into(), query.tag.into()),
            ("where".into(), query.r#where.into()),
            ("limit".into(), query.limit.into()),
        ];
        let finding = self.runtime.catalogue().find_reply(fields, request.rights);
        Ok(response::json(&finding.await?))
    }

    pub(super) async fn health(&self, _: &Request<'_>) -> Result<Response> {
        Ok(response::json(&map! {"status" => "ok"}.into()))
    }

    pub(super) async fn exposition(&self, _: &Request<'_>) -> Result<Response> {
        let format = HeaderValue::from_static("text/plain; version=0.0.4; charset=utf-8");
        let pieces = self
            .metrics
            .exposition(self.admission.load())
            .chain(Some(self.metrics.exposition_of_runs().await))
            .map(Bytes::from);
        Ok(response::streamed(format, Box::pin(stream::iter(pieces))))
    }

    pub(super) async fn page(&self, request: &Request<'_>, query: PageQuery) -> Result<Response> {
        let view = View {
            level: (query.level).map_or(Ok(Level::default()), |level| level.parse())?,
            ..View::default()
        };
        let page = view
            .render(&self.runtime, request.slug, request.rights)
            .await?;
        let response = response::markdown(page.text());
        Ok(match page.errors().len() {
            0 => response,
            count => with_header(
                response,
                HeaderName::from_static(Page::FAILURES_HEADER),
                &count.to_string(),
            ),
        })
    }
}

/// The browser view's form asks for markdown, and accepts it only as HTML.
fn is_from_form(request: &Request<'_>) -> bool {
    request.head.uri.query() == Some("_format=markdown")
        && request
            .header(ACCEPT)
            .is_some_and(|types| types == "text/html")
}

fn with_its_etag(reply: Map) -> Response {
    let reply = Value::from(reply);
    match reply.get("etag").and_then(Value::as_str) {
        Some(etag) => with_header(response::json(&reply), ETAG, etag),
        None => response::json(&reply),
    }
}
