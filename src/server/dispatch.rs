//! Finds a request's route, checks its access, and hands it on.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use bytes::Bytes;
use hyper::body::{Body as _, Incoming};
use hyper::header::{ALLOW, CONNECTION, CONTENT_TYPE, HeaderValue, LOCATION, ORIGIN, RETRY_AFTER};
use hyper::http::request::Parts;
use hyper::{Method, StatusCode, Version};

use super::connection_state::ConnectionState;
use super::reply_stream::ReplyStream;
use super::request::{Request, decode, malformed};
use super::response::{self, Body, Response};
use super::routes::{self, Access, Handler, Route};
use super::{Server, base_path, body, browser, webhook};
use crate::budget::{self, Budget, Claim, Share};
use crate::error::{Error, ErrorKind, Result};
use crate::formats::form::FormKind;
use crate::rights::Rights;
use crate::runtime::Matched;

/// A reply up to this size isn't counted against the memory budget, since it goes into the
/// connection's buffer at once.
const SMALL_REPLY: usize = 64 * 1024;

/// A route, with its parameter, still percent-encoded.
type Found<'a> = Option<(&'static Route, &'a str)>;

impl Server {
    pub(super) async fn respond(
        self: &Arc<Self>,
        request: hyper::Request<Incoming>,
        state: &Arc<ConnectionState>,
    ) -> Response {
        let (mut head, body) = request.into_parts();
        state.has_unread_body.store(!body.is_end_stream(), Relaxed);
        if let Some(response) = enter_base_path(&mut head) {
            return closing_if_unread(response, state);
        }
        match Route::find(&head.method, head.uri.path()) {
            found @ Some((route, _)) if route.access != Access::Webhook => {
                self.respond_to(found, &head, body, state, None).await
            }
            found => {
                let is_hook = found.is_some();
                self.respond_for_fence(is_hook, head, body, state).await
            }
        }
    }

    /// The fence of a webhook or a node's route may write its reply in parts. The response is then
    /// given as soon as it starts, and the call goes on beside the connection.
    async fn respond_for_fence(
        self: &Arc<Self>,
        is_hook: bool,
        head: Parts,
        body: Incoming,
        state: &Arc<ConnectionState>,
    ) -> Response {
        let origin = self.cors.is_on().then(|| head.headers.get(ORIGIN).cloned());
        let is_http_10 = head.version == Version::HTTP_10;
        let (stream, started) = ReplyStream::new(state.clone(), self.runtime.limits().output_size);
        let (server, own_state, stream) = (self.clone(), state.clone(), Arc::new(stream));
        let mut call = Box::pin(async move {
            let found = is_hook.then(|| Route::find(&head.method, head.uri.path()));
            let responding =
                server.respond_to(found.flatten(), &head, body, &own_state, Some(&stream));
            responding.await
        });
        let mut response = tokio::select! {
            biased;
            response = &mut call => return response,
            Ok(response) = started => response,
        };
        state.is_http_10.store(is_http_10, Relaxed);
        state.adopt(async move { drop(call.await) });
        if let Some(origin) = origin {
            self.cors.add_headers(origin.as_ref(), &mut response);
        }
        response
    }

    /// `found` is the server's own route for the request. Without one, it may be for a node's.
    async fn respond_to(
        &self,
        mut found: Found<'_>,
        head: &Parts,
        body: Incoming,
        state: &Arc<ConnectionState>,
        reply: Option<&Arc<ReplyStream>>,
    ) -> Response {
        let started = tracing::enabled!(tracing::Level::DEBUG).then(Instant::now);
        let mut rights = Rights::NONE;
        let mut matched = None;
        if found.is_none() {
            matched = self.routes.find(head).await;
            found = matched.as_ref().map(|it| (it.route(), ""));
        }
        let outcome = match self
            .cors
            .is_on()
            .then(|| self.cors.preflight(head))
            .flatten()
        {
            Some(permission) => Ok(permission),
            None => {
                self.answer(
                    found,
                    matched.as_ref(),
                    head,
                    (body, reply),
                    state,
                    &mut rights,
                )
                .await
            }
        };
        let mut response = outcome.unwrap_or_else(|error| {
            // That is how most streams of events end, so it isn't logged as a failure.
            match error.kind() == ErrorKind::Unavailable
                && reply.is_some_and(|it| it.is_abandoned())
            {
                true => response::error(&error),
                false => self.failure(found, head, &rights, error),
            }
        });
        if let Body::Whole(bytes) = response.body_mut()
            && bytes.len() > SMALL_REPLY
            && let Err(error) = self.reserve_for_reply(bytes, state)
        {
            response = self.failure(found, head, &rights, error);
        }
        if self.cors.is_on() && !found.is_some_and(|(route, _)| route.is_page) {
            self.cors
                .add_headers(head.headers.get(ORIGIN), &mut response);
        }
        if let Some(started) = started {
            let (path, status) = (head.uri.path(), response.status().as_u16());
            let ms = started.elapsed().as_micros() as f64 / 1000.0;
            tracing::debug!(method = %head.method, path, status, caller = rights.name(), ms, "answered");
        }
        closing_if_unread(response, state)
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

    /// Sets `rights` as soon as the caller is known, since they decide how an error is shown.
    async fn answer(
        &self,
        found: Found<'_>,
        matched: Option<&Matched>,
        head: &Parts,
        (mut incoming, reply): (Incoming, Option<&Arc<ReplyStream>>),
        state: &Arc<ConnectionState>,
        rights: &mut Rights,
    ) -> Result<Response> {
        if state.is_over_limit && !found.is_some_and(|(route, _)| route.is_probe) {
            return Err(ErrorKind::Busy
                .because("the server has too many connections")
                .with_hint("try again, or raise --max-connections"));
        }
        let (route, slug) = found.unwrap_or((&routes::UNKNOWN, ""));
        self.identify(route, head, rights)?;
        let rights = &*rights;
        self.authorize((route, slug), matched, head, rights)?;
        if found.is_none() {
            return Err(no_route(head));
        }
        if !route.takes(&head.method) {
            return Ok(wrong_method(head, &route.methods_of_path()));
        }
        let limits = self.runtime.limits();
        let claim = match rights.is_stranger() {
            true => Claim::StrangersBody,
            false => Claim::Body,
        };
        let mut body = match incoming.is_end_stream() || !route.reads_body {
            true => Bytes::new(),
            false => {
                let body = body::read(&mut incoming, limits, state, claim).await?;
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
            reply,
        };
        if route.refuses_query {
            request.refuse_query()?;
        }
        match route.handler {
            Handler::Call => self.call(request).await,
            Handler::Peek => self.peek(request).await,
            Handler::Hook => self.hook(request).await,
            Handler::Routed => match matched {
                Some(matched) => self.routed(request, matched).await,
                None => Err(no_route(head)),
            },
            Handler::Boxed(handler, _) => handler(self, request).await,
        }
    }

    /// The response for an error. Only the server's and the nodes' faults are logged: callers'
    /// mistakes and `busy` would flood the log. Any error of a webhook's node is logged too, since
    /// its sender is not told the cause.
    #[cold]
    fn failure(&self, found: Found<'_>, head: &Parts, rights: &Rights, error: Error) -> Response {
        let (path, kind) = (head.uri.path(), error.kind());
        let is_hook = found.is_some_and(|(route, _)| route.access == Access::Webhook);
        let is_hidden = is_hook && error.slug().is_some();
        let is_ours = kind == ErrorKind::BadNode || kind.status() >= 500;
        if (is_hidden || is_ours) && kind != ErrorKind::Busy {
            let hint = error.hint().filter(|_| is_hook);
            let (kind, error) = (kind.name(), error.to_string());
            tracing::warn!(path, kind, caller = rights.name(), error, hint, "failed");
        }
        if is_hook {
            return webhook::failure(&error);
        }
        let (error, is_page) = (rights.redact(error), found.is_some_and(|it| it.0.is_page));
        let response = match browser::is_browser(head) {
            true => self.failure_for_browser(head, is_page, rights, &error),
            false => response::error(&error),
        };
        match error.retry_after() {
            Some(seconds) => response::with_header(response, RETRY_AFTER, &seconds.to_string()),
            None => response,
        }
    }
}

/// Takes the base path off the request. Gives the response to one that isn't under it.
fn enter_base_path(head: &mut Parts) -> Option<Response> {
    if base_path::get().is_empty() || base_path::strip(&mut head.uri) {
        return None;
    }
    if head.uri.path() == base_path::get() {
        let query = head
            .uri
            .query()
            .map_or(String::new(), |it| format!("?{it}"));
        let moved = response::empty(StatusCode::TEMPORARY_REDIRECT);
        return Some(response::with_header(
            moved,
            LOCATION,
            &base_path::public(format_args!("/{query}")),
        ));
    }
    let is_probe = Route::find(&head.method, head.uri.path()).is_some_and(|it| it.0.is_probe);
    (!is_probe).then(|| response::error(&no_route(head)))
}

/// An unread body stands where the next request would start, so the connection must end.
fn closing_if_unread(response: Response, state: &ConnectionState) -> Response {
    match state.has_unread_body.load(Relaxed) {
        true => response::with_header(response, CONNECTION, "close"),
        false => response,
    }
}

pub(super) fn no_route(head: &Parts) -> Error {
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
