//! What a route is, and how a request finds its own. The routes themselves are in [`table`].

mod reserved;
mod table;

use futures_util::future::BoxFuture;
use hyper::Method;

pub(crate) use reserved::check_node_path;
pub(super) use reserved::is_reserved;
pub(super) use table::ROUTES;

use super::Server;
use super::openapi::Operation;
use super::request::Request;
use super::response::Response;
use crate::error::Result;
use crate::rights::Right;

const GET: &[Method] = &[Method::GET, Method::HEAD];
const POST: &[Method] = &[Method::POST];
const DELETE: &[Method] = &[Method::DELETE];
const ANY: &[Method] = &[];

/// These two stand for all the routes that nodes give themselves with `route:`.
pub(super) static OF_NODE: Route =
    Route::new(ANY, "", Access::OwnRoute, Handler::Routed).same_origin();
pub(super) static OF_WEBHOOK: Route = Route::new(ANY, "", Access::Webhook, Handler::Routed);

/// Stands for a path that no route has, so that a stranger can't tell it from one that needs a token.
pub(super) static UNKNOWN: Route = Route::new(ANY, "", Access::AnyKey, Handler::Routed);

/// One operation of the server. Routing, access checks and the OpenAPI document all read this.
pub(super) struct Route {
    /// With at most one parameter, as in `/api/runs/{id}/cancel`. A parameter may hold slashes.
    pub path: &'static str,
    /// The path up to its parameter.
    prefix: &'static str,
    /// The path after its parameter, if it has one.
    suffix: Option<&'static str>,
    /// Empty if any will do.
    pub methods: &'static [Method],
    pub access: Access,
    pub handler: Handler,
    pub operation: fn() -> Operation,
    pub reads_body: bool,
    /// Whether any query is refused. Otherwise it is the handler's to read or ignore.
    pub refuses_query: bool,
    /// Whether another site's page is refused.
    pub is_same_origin: bool,
    /// Whether it counts against `--max-calls`, and so may wait in the request queue.
    pub needs_permit: bool,
    /// Whether it is answered past `--max-connections`, and through a proxy without a token.
    pub is_probe: bool,
    /// Whether a browser is shown its errors as pages.
    pub is_page: bool,
}

/// What a route needs. An admin has all of it.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Access {
    Anyone,
    /// Anyone, from anywhere, if the node is a webhook. The sender is told no error's cause.
    Webhook,
    /// Any key. The handler leaves out what that key has no right to.
    AnyKey,
    /// This right to any node at all. The handler leaves out the others.
    SomeNode(Right),
    /// One of these rights to the node that the path names.
    Node(&'static [Right], Subject),
    /// A page that the caller may see, or a file that such a page may show.
    Page,
    /// A page that the caller sees with its buttons.
    Buttons,
    /// `call`, to the node whose `route:` it is.
    OwnRoute,
    Admin,
}

/// How a path's parameter names its node.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Subject {
    Slug,
    /// `slug` or `slug:section`, to be called.
    Target,
    /// A fence's id.
    Fence,
}

type BoxedHandler = for<'a> fn(&'a Server, &'a Request<'a>) -> BoxFuture<'a, Result<Response>>;

pub(super) enum Handler {
    /// These four are awaited in place: boxing a future of their size costs a tenth of a peek.
    Call,
    Peek,
    Hook,
    Routed,
    /// With the function that adds the keys of its query to its operation.
    Boxed(BoxedHandler, fn(Operation) -> Operation),
}

impl Route {
    const fn new(
        methods: &'static [Method],
        path: &'static str,
        access: Access,
        handler: Handler,
    ) -> Self {
        let (prefix, rest) = path.split_at(position(path, b'{'));
        Self {
            path,
            prefix,
            suffix: match rest.is_empty() {
                true => None,
                false => Some(rest.split_at(position(rest, b'}') + 1).1),
            },
            methods,
            access,
            handler,
            operation: Operation::default,
            reads_body: true,
            refuses_query: false,
            is_same_origin: matches!(path.as_bytes(), [b'/', b'a', b'p', b'i', b'/', ..]),
            needs_permit: true,
            is_probe: false,
            is_page: false,
        }
    }

    const fn get(path: &'static str, access: Access, handler: Handler) -> Self {
        let mut route = Self::new(GET, path, access, handler);
        route.reads_body = false;
        route
    }

    const fn post(path: &'static str, access: Access, handler: Handler) -> Self {
        Self::new(POST, path, access, handler)
    }

    const fn without_query(mut self) -> Self {
        self.refuses_query = true;
        self
    }

    const fn describe(mut self, operation: fn() -> Operation) -> Self {
        self.operation = operation;
        self
    }

    const fn same_origin(mut self) -> Self {
        self.is_same_origin = true;
        self
    }

    const fn without_permit(mut self) -> Self {
        self.needs_permit = false;
        self
    }

    const fn probe(mut self) -> Self {
        self.is_probe = true;
        self.without_permit()
    }

    const fn page(mut self) -> Self {
        self.is_page = true;
        self
    }

    /// The name in the path's braces.
    pub fn parameter_name(&self) -> Option<&'static str> {
        let rest = self.path.strip_prefix(self.prefix)?.strip_prefix('{')?;
        Some(rest.split_once('}')?.0)
    }

    pub fn takes(&self, method: &Method) -> bool {
        self.methods.is_empty() || self.methods.contains(method)
    }

    /// The methods of all the routes that have this one's path.
    pub fn methods_of_path(&self) -> Vec<Method> {
        let routes = ROUTES.iter().filter(|it| it.path == self.path);
        routes.flat_map(|it| it.methods).cloned().collect()
    }

    /// A request's route, and its path's parameter, still percent-encoded. If no route of the path
    /// takes the method, this gives the first, so that access is checked before the 405.
    pub fn find<'p>(method: &Method, path: &'p str) -> Option<(&'static Self, &'p str)> {
        let in_api = (path.strip_prefix("/api/oculus/")).or_else(|| path.strip_prefix("/api/"));
        let (first, parameter) = ROUTES.iter().find_map(|route| {
            let rest = match in_api {
                Some(path) => path.strip_prefix(route.prefix.strip_prefix("/api/")?)?,
                None => path.strip_prefix(route.prefix)?,
            };
            // The routes for programs allow a last slash, and no empty parameter.
            let is_api = route.is_same_origin;
            let parameter = match route.suffix {
                Some(suffix) => (rest.strip_suffix(suffix)).filter(|it| !(is_api && it.is_empty())),
                None => (rest.is_empty() || (is_api && rest == "/")).then_some(""),
            };
            Some((route, parameter?))
        })?;
        let fits = |route: &&Self| route.takes(method) && route.path == first.path;
        Some((ROUTES.iter().find(fits).unwrap_or(first), parameter))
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_route_is_reachable_and_closed_to_nodes() {
        for route in ROUTES {
            let method = route.methods.first().unwrap_or(&Method::PUT);
            let (found, _) = Route::find(method, route.path).unwrap();
            assert!(std::ptr::eq(found, route), "{method} {}", route.path);
            assert!(is_reserved(route.path), "{}", route.path);
        }
    }
}
