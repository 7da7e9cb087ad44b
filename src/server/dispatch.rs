//! Finds a request's route, checks its access, and hands it on.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use bytes::Bytes;
use hyper::body::{Body as _, Incoming};
use hyper::header::{ALLOW, CONNECTION, CONTENT_TYPE, HeaderValue};
use hyper::http::request::Parts;
use hyper::{Method, StatusCode};

use super::access::{AccessHeaders, Rights};
use super::connection_state::ConnectionState;
use super::request::{Request, decode, malformed};
use super::response::{self, Body, Response};
use super::routes::{self, Access, Handler, Route};
use super::{Server, body, browser, webhook};
use crate::budget::{self, Budget, Claim, Share};
use crate::error::{Error, ErrorKind, Result};
use crate::formats::form::FormKind;
use crate::node::Metadata;
use crate::runtime::Matched;

/// A reply up to this size isn't counted against the memory budget, since it goes into the
/// connection's buffer at once.
const SMALL_REPLY: usize = 64 * 1024;

/// A route, with its parameter, still percent-encoded.
type Found<'a> = Option<(&'static Route, &'a str)>;

impl Server {
    pub(super) async fn respond(
        &self,
        request: hyper::Request<Incoming>,
        state: &Arc<ConnectionState>,
    ) -> Response {
        let (head, mut body) = request.into_parts();
        state.has_unread_body.store(!body.is_end_stream(), Relaxed);
        let mut found = Route::find(&head.method, head.uri.path());
        let mut matched = None;
        if found.is_none() {
            matched = self.routes.find(&head).await;
            found = matched.as_ref().map(|it| (it.route(), ""));
        }
        let outcome = match self
            .cors
            .is_on()
            .then(|| self.cors.preflight(&head))
            .flatten()
        {
            Some(permission) => Ok(permission),
            None => {
                self.answer(found, matched.as_ref(), &head, &mut body, state)
                    .await
            }
        };
        let mut response = outcome.unwrap_or_else(|error| failure(found, &head, &error));
        if let Body::Whole(bytes) = response.body_mut()
            && bytes.len() > SMALL_REPLY
            && let Err(error) = self.reserve_for_reply(bytes, state)
        {
            response = failure(found, &head, &error);
        }
        if self.cors.is_on() && !found.is_some_and(|(route, _)| route.is_page) {
            self.cors.add_headers(&head, &mut response);
        }
        // The unread body stands where the next request would start, so the connection must end.
        if state.has_unread_body.load(Relaxed) {
            response = response::with_header(response, CONNECTION, "close");
        }
        tracing::debug!(method = %head.method, path = head.uri.path(), status = response.status().as_u16(), "answered");
        response
    }

    /// Counts a large reply against the memory budget until it is sent. This fails at once if the
    /// budget is used up, since the reply would keep its memory while it waited.
    #[cold]
    fn reserve_for_reply(&self, reply: &mut Bytes, state: &Arc<ConnectionState>) -> Result<()> {
        let (budget, mut share) = (Budget::of(self.runtime.limits()), Share::default());
        if !share.try_grow(reply.len().min(budget.whole()), budget, Claim::Urgent) {
            return Err(budget.refusal(Claim::Work));
        }
        *reply = budget::keeping(std::mem::take(reply), (share, state.hold_memory()));
        Ok(())
    }

    async fn answer(
        &self,
        found: Found<'_>,
        matched: Option<&Matched>,
        head: &Parts,
        incoming: &mut Incoming,
        state: &Arc<ConnectionState>,
    ) -> Result<Response> {
        if state.is_over_limit && !found.is_some_and(|(route, _)| route.is_probe) {
            return Err(ErrorKind::Busy
                .because("the server has too many connections")
                .with_hint("try again, or raise --max-connections"));
        }
        let Some((route, slug)) = found else {
            self.check_access(&routes::UNKNOWN, "", head, false)?;
            return Err(no_route(head));
        };
        let rights = self.check_access(route, slug, head, matched.is_some())?;
        if !route.takes(&head.method) {
            return Ok(wrong_method(head, &route.methods_of_path()));
        }
        let limits = self.runtime.limits();
        let claim = match rights {
            Rights::None => Claim::StrangersBody,
            _ => Claim::Body,
        };
        let mut body = match incoming.is_end_stream() || !route.reads_body {
            true => Bytes::new(),
            false => {
                let body = body::read(incoming, limits, state, claim).await?;
                state.has_unread_body.store(false, Relaxed);
                body
            }
        };
        state.set_working(true);
        let _permit = match route.needs_permit {
            true => Some(self.admission.acquire().await?),
            false => None,
        };
        if body::is_gzip(&head.headers, &body) {
            body = Box::pin(body::unpack(&body, limits)).await?;
        }
        let is_form = |kind: &HeaderValue| kind.to_str().is_ok_and(|it| FormKind::of(it).is_some());
        let is_parsed = || {
            !matches!(route.handler, Handler::Hook)
                || head.headers.get(CONTENT_TYPE).is_some_and(is_form)
        };
        let _memory = match body.len() > body::SMALL {
            true => Box::pin(body::reserve_for_values(&body, is_parsed(), limits)).await?,
            false => Share::default(),
        };
        let slug = &decode(slug)?;
        let request = &Request {
            head,
            slug,
            rights,
            body,
            limits,
            connection: state,
        };
        match route.handler {
            Handler::Call => self.call(request).await,
            Handler::Peek => self.peek(request).await,
            Handler::Hook => self.hook(request).await,
            Handler::Routed => match matched {
                Some(matched) => self.routed(request, matched).await,
                None => Err(no_route(head)),
            },
            Handler::Boxed(handler) => handler(self, request).await,
        }
    }

    /// What the request may do, if that is enough for its route. Its body has not been read yet.
    fn check_access(
        &self,
        route: &Route,
        slug: &str,
        head: &Parts,
        is_routed: bool,
    ) -> Result<Rights> {
        let needed = match route.access {
            Access::Token(needed) => needed,
            Access::FullUnlessPublic => Rights::Full,
            Access::Webhook if is_routed || self.is_open(slug, "webhook", |it| it.webhook) => {
                return Ok(Rights::None);
            }
            Access::Webhook => return Err(ErrorKind::NotFound.because("there is no such webhook")),
        };
        let mut headers = AccessHeaders::of(head);
        if !self.tokens.are_set() {
            if !route.is_probe {
                headers.check_not_proxied()?;
            }
            headers.check_host()?;
        }
        if self.cors.is_on() {
            headers.admit(&self.cors, self.port);
        }
        if route.is_same_origin {
            headers.check_origin(self.port)?;
        }
        let rights = self.tokens.rights_of(headers.authorization);
        let is_public = || {
            self.is_open(slug, "public", |it| it.public)
                || (rights > Rights::None && self.is_open(slug, "call_page", |it| it.call_page))
                || crate::node::attachment_type(slug).is_some()
        };
        if rights < needed && !(route.access == Access::FullUnlessPublic && is_public()) {
            return Err(rights.refusal());
        }
        Ok(rights)
    }

    /// Whether a metadata key opens a node to strangers. To them, a node that is closed, one that
    /// is broken and one that is absent look the same.
    fn is_open(&self, encoded_slug: &str, key: &str, is_on: fn(&Metadata) -> bool) -> bool {
        let opens = |slug: &str| {
            let node = self.runtime.store().find(slug)?;
            node.map_or(Ok(false), |node| Ok(is_on(node.metadata()?)))
        };
        // With a colon, the call would go to a section of another node.
        let is_node = |slug: &str| !slug.contains(':');
        decode(encoded_slug).is_ok_and(|slug| {
            is_node(&slug)
                && opens(&slug).unwrap_or_else(|error: Error| {
                    if self.runtime.store().exists(&slug) {
                        let error = error.to_string();
                        tracing::warn!(error, "can't tell whether `{key}` is set");
                    }
                    false
                })
        })
    }
}

fn no_route(head: &Parts) -> Error {
    ErrorKind::NotFound.because(format!("there is no route `{}`", head.uri.path()))
}

pub(super) fn wrong_method(head: &Parts, allowed: &[Method]) -> Response {
    let allowed = allowed
        .iter()
        .map(Method::as_str)
        .collect::<Vec<_>>()
        .join(", ");
    let mut response = response::error(&malformed(format!(
        "this route takes {allowed}, not {}",
        head.method
    )));
    *response.status_mut() = StatusCode::METHOD_NOT_ALLOWED;
    response::with_header(response, ALLOW, &allowed)
}

/// The response for an error. Only the server's and the nodes' faults are logged: callers' mistakes
/// and `busy` would flood the log. Any error of a webhook's node is logged too, since its sender is
/// not told the cause.
fn failure(found: Found<'_>, head: &Parts, error: &Error) -> Response {
    let (path, kind) = (head.uri.path(), error.kind());
    let is_hook = found.is_some_and(|(route, _)| route.access == Access::Webhook);
    let is_hidden = is_hook && error.slug().is_some();
    let is_ours = kind == ErrorKind::BadNode || kind.status() >= 500;
    if (is_hidden || is_ours) && kind != ErrorKind::Busy {
        let hint = error.hint().filter(|_| is_hook);
        let (kind, error) = (kind.name(), error.to_string());
        tracing::warn!(path, kind, error, hint, "failed");
    }
    match found {
        _ if is_hook => webhook::failure(error),
        Some((route, _)) if route.is_page => browser::failure(head, error),
        _ => response::error(error),
    }
}
