//! The table of routes. A new one is an entry here, its handler, and its part of `openapi.json`.

use futures_util::future::BoxFuture;
use hyper::Method;

use super::Server;
use super::access::Rights::{self, Full, ListAndCall};
use super::request::Request;
use super::response::Response;
use crate::error::Result;
use Access::{FullUnlessPublic, Token, Webhook};

/// The entry for a method of [`Server`], which a build without the feature refuses.
macro_rules! handler {
    ($method:ident) => {
        Handler::Boxed(|server, request| Box::pin(server.$method(request)))
    };
    ($method:ident, $feature:literal) => {
        Handler::Boxed(|server, request| Box::pin(async { server.$method(request).await }))
    };
}

const GET: &[Method] = &[Method::GET, Method::HEAD];
const POST: &[Method] = &[Method::POST];
const POST_OR_GET: &[Method] = &[Method::POST, Method::GET, Method::HEAD];
const ANY: &[Method] = &[];

/// The first that fits a path answers, so the busiest come first.
#[rustfmt::skip]
static ROUTES: &[Route] = &[
    route("/api/call/{slug}", POST_OR_GET, Token(ListAndCall), Handler::Call),
    route("/api/peek/{slug}", GET, Token(Full), Handler::Peek),
    route("/hook/{slug}", ANY, Webhook, Handler::Hook),
    route("/api/poke/{slug}", POST, Token(Full), handler!(poke)),
    route("/api/undo/{slug}", POST, Token(Full), handler!(undo, "database")),
    route("/api/history", GET, Token(Full), handler!(history, "database")),
    route("/api/node/{slug}", GET, Token(Full), handler!(page)),
    route("/api/nodes", GET, Token(ListAndCall), handler!(nodes)),
    route("/api/find", GET, Token(Full), handler!(find, "find")),
    route("/api/nodes/{slug}/fences", GET, Token(ListAndCall), handler!(fences, "fences")),
    route("/api/fences", GET, Token(ListAndCall), handler!(fences, "fences")),
    route("/api/fences/{id}/params", GET, Token(ListAndCall), handler!(fence_parameters, "fences")),
    route("/api/fences/{id}/execute", POST, Token(ListAndCall), handler!(execute_fence, "fences")),
    route("/api/fences/{id}", GET, Token(Full), handler!(fence, "fences")),
    route("/mcp", POST, Token(ListAndCall), handler!(mcp, "mcp")),
    route("/api/watch", GET, Token(Full), handler!(watch, "watch")).without_turn(),
    route("/api/runs", GET, Token(Full), handler!(runs, "database")),
    route("/api/runs/{id}/cancel", POST, Token(Full), handler!(cancel_run, "database")).without_turn(),
    route("/api/runs/{id}/retry", POST, Token(Full), handler!(retry_run, "database")),
    route("/api/runs/{id}", GET, Token(ListAndCall), handler!(run, "database")).without_turn(),
    route("/api/plan", POST, Token(Full), handler!(plan, "plans")),
    route("/api/apply", POST, Token(Full), handler!(apply, "plans")),
    route("/api/job", POST, Token(Full), handler!(job, "plans")),
    route("/api/press/{slug}", POST, Token(ListAndCall), handler!(press, "browser")),
    route("/", GET, Token(Full), handler!(index, "browser")).for_browsers(),
    route("/view/{slug}", GET, FullUnlessPublic, handler!(view, "browser")).for_browsers(),
    route("/static/{path}", GET, Token(Rights::None), handler!(static_file, "routes")).without_turn(),
    route("/static", GET, Token(Rights::None), handler!(static_file, "routes")).without_turn(),
    route("/healthz", GET, Token(Rights::None), handler!(health)).without_turn(),
    route("/metrics", GET, Token(Full), handler!(exposition)).without_turn(),
    route("/openapi.json", GET, Token(ListAndCall), handler!(openapi, "openapi")),
];

/// These stand for the routes that nodes have.
pub(super) static OF_NODE: Route = route("", ANY, Token(ListAndCall), Handler::Routed);
pub(super) static OF_WEBHOOK: Route = route("", ANY, Webhook, Handler::Routed);

pub(super) struct Route {
    /// The path up to its parameter, and the rest if it has one. A parameter may hold slashes.
    start: &'static str,
    end: Option<&'static str>,
    /// Empty if any will do.
    pub methods: &'static [Method],
    pub access: Access,
    pub handler: Handler,
    pub takes_turn: bool,
    pub is_page: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Access {
    Token(Rights),
    /// A page that is `public` or a `call_page`, or a file that such a page may show.
    FullUnlessPublic,
    /// Anyone, from anywhere, if the node is a webhook. The sender is told no error's cause.
    Webhook,
}

pub(super) enum Handler {
    /// These four are awaited in place: boxing a future of their size costs a tenth of a peek.
    Call,
    Peek,
    Hook,
    Routed,
    Boxed(for<'a> fn(&'a Server, &'a Request<'a>) -> BoxFuture<'a, Result<Response>>),
}

const fn route(
    path: &'static str,
    methods: &'static [Method],
    access: Access,
    handler: Handler,
) -> Route {
    let (start, rest) = path.split_at(position(path, b'{'));
    let end = match rest.is_empty() {
        true => None,
        false => Some(rest.split_at(position(rest, b'}') + 1).1),
    };
    Route {
        start,
        end,
        methods,
        access,
        handler,
        takes_turn: true,
        is_page: false,
    }
}

/// Where the byte first is, or else the text's length.
const fn position(text: &str, byte: u8) -> usize {
    let mut at = 0;
    while at < text.len() && text.as_bytes()[at] != byte {
        at += 1;
    }
    at
}

impl Route {
    /// It is answered even when the server is at its capacity.
    const fn without_turn(mut self) -> Self {
        self.takes_turn = false;
        self
    }

    /// A browser is shown its errors as pages.
    const fn for_browsers(mut self) -> Self {
        self.is_page = true;
        self
    }

    /// Whether it is for programs, so that another site's page may not use it.
    pub fn is_api(&self) -> bool {
        self.start.starts_with("/api/") || self.start == "/mcp"
    }

    pub fn takes_body(&self) -> bool {
        self.methods.first() != Some(&Method::GET) || self.methods.len() > GET.len()
    }

    /// The route of a path, and its parameter, still percent-encoded.
    pub fn find(path: &str) -> Option<(&'static Self, &str)> {
        let in_api = (path.strip_prefix("/api/oculus/")).or_else(|| path.strip_prefix("/api/"));
        let is_api = in_api.is_some();
        ROUTES.iter().find_map(|route| {
            let rest = match in_api {
                Some(path) => path.strip_prefix(route.start.strip_prefix("/api/")?)?,
                None => path.strip_prefix(route.start)?,
            };
            // The API allows a last slash, and no empty parameter.
            let parameter = match route.end {
                Some(end) => rest
                    .strip_suffix(end)
                    .filter(|it| !(is_api && it.is_empty())),
                None => (rest.is_empty() || (route.is_api() && rest == "/")).then_some(""),
            };
            Some((route, parameter?))
        })
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn the_table_and_the_openapi_document_have_the_same_routes() {
        let document: serde_json::Value = include_str!("openapi.json").parse().unwrap();
        let mut undocumented: BTreeSet<_> = ROUTES.iter().map(|it| (it.start, it.end)).collect();
        for (path, operations) in document["paths"].as_object().unwrap() {
            let (route, _) = Route::find(path).expect(path);
            assert!(crate::node::route::is_servers_own(path), "{path}");
            assert!(undocumented.remove(&(route.start, route.end)), "{path}");
            let methods = if route.methods == ANY {
                POST
            } else {
                route.methods
            };
            let methods = methods.iter().filter(|it| **it != Method::HEAD);
            let names = methods.map(|it| it.as_str().to_lowercase());
            assert!(
                names.eq(operations.as_object().unwrap().keys().cloned()),
                "{path}"
            );
        }
        assert_eq!(undocumented, BTreeSet::new());
    }
}
