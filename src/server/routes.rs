//! Finds a request's route, checks its access, and hands it on.

use hyper::body::Incoming;
use hyper::header::ALLOW;
use hyper::http::request::Parts;
use hyper::{Method, StatusCode};

use super::access::{Claims, Rights};
use super::connection::Activity;
use super::request::{Request, decode, malformed};
use super::response::{self, Response};
use super::{Server, browser, hook};
use crate::error::{Error, ErrorKind, Result};
use crate::features::{BROWSER, OPENAPI, PLANS};
use crate::runtime::flag;

/// A route, with the part of the path that names a node, still percent-encoded.
#[derive(Clone, Copy)]
enum Route<'a> {
    Call(&'a str),
    Peek(&'a str),
    Poke { slug: &'a str, is_oculus: bool },
    Node(&'a str),
    Nodes,
    Plan,
    Apply,
    Job,
    Hook(&'a str),
    Index,
    View(&'a str),
    Health,
    Metrics,
    OpenApi,
}

impl<'a> Route<'a> {
    fn of(path: &'a str) -> Option<Self> {
        if let Some(api) = path.strip_prefix("/api/") {
            return Self::of_api(api);
        }
        let path = path.strip_prefix('/')?;
        Some(match (path, path.split_once('/')) {
            ("", _) => Self::Index,
            ("healthz", _) => Self::Health,
            ("metrics", _) => Self::Metrics,
            ("openapi.json", _) => Self::OpenApi,
            (_, Some(("hook", slug))) => Self::Hook(slug),
            (_, Some(("view", slug))) => Self::View(slug),
            _ => return None,
        })
    }

    fn of_api(path: &'a str) -> Option<Self> {
        let oculus = path.strip_prefix("oculus/");
        let path = oculus.unwrap_or(path);
        Some(match path.split_once('/').unwrap_or((path, "")) {
            ("nodes", "") => Self::Nodes,
            ("plan", "") => Self::Plan,
            ("apply", "") => Self::Apply,
            ("job", "") => Self::Job,
            (_, "") => return None,
            ("call", target) => Self::Call(target),
            ("peek", slug) => Self::Peek(slug),
            ("poke", slug) => Self::Poke {
                slug,
                is_oculus: oculus.is_some(),
            },
            ("node", slug) => Self::Node(slug),
            _ => return None,
        })
    }

    /// `None` if any will do.
    fn methods(self) -> Option<&'static [Method]> {
        match self {
            Self::Hook(_) => None,
            Self::Call(_) => Some(&[Method::POST, Method::GET, Method::HEAD]),
            Self::Poke { .. } | Self::Plan | Self::Apply | Self::Job => Some(&[Method::POST]),
            _ => Some(&[Method::GET, Method::HEAD]),
        }
    }

    /// Liveness and metrics are answered even when the server is at its capacity.
    fn waits_its_turn(self) -> bool {
        !matches!(self, Self::Health | Self::Metrics)
    }
}

impl Server {
    pub(super) async fn respond(
        &self,
        request: hyper::Request<Incoming>,
        activity: &Activity,
    ) -> Response {
        let (head, body) = request.into_parts();
        let route = Route::of(head.uri.path());
        let outcome = self.answer(route, &head, body, activity).await;
        let response = outcome.unwrap_or_else(|error| {
            log_failure(&head, route, &error);
            match route {
                Some(Route::Hook(_)) => hook::failure(&error),
                Some(Route::Index | Route::View(_)) if BROWSER.is_on() => {
                    browser::failure(&head, &error)
                }
                _ => response::error(&error),
            }
        });
        tracing::debug!(method = %head.method, path = head.uri.path(), status = response.status().as_u16(), "answered");
        response
    }

    async fn answer(
        &self,
        route: Option<Route<'_>>,
        head: &Parts,
        body: Incoming,
        activity: &Activity,
    ) -> Result<Response> {
        let rights = self.check_access(route, head)?;
        let route = route.ok_or_else(|| {
            ErrorKind::NotFound.because(format!("there is no route `{}`", head.uri.path()))
        })?;
        if let Some(allowed) = route.methods()
            && !allowed.contains(&head.method)
        {
            return Ok(wrong_method(head, allowed));
        }
        let request = &Request::read(head, body, self.runtime.limits()).await?;
        activity.set_working(true);
        let _turn = match route.waits_its_turn() {
            true => Some(self.admission.acquire().await?),
            false => None,
        };
        // The rarer ones are boxed, so that their size isn't copied about on a call's path.
        match route {
            Route::Call(target) => self.call(&decode(target)?, request, rights).await,
            Route::Peek(slug) => self.peek(&decode(slug)?, request).await,
            Route::Poke { slug, is_oculus } => {
                Box::pin(self.poke(&decode(slug)?, request, is_oculus)).await
            }
            Route::Node(slug) => Box::pin(self.page(&decode(slug)?, request)).await,
            Route::Nodes => Ok(response::json(&Box::pin(self.runtime.listing()).await)),
            Route::Plan => PLANS.run(|| self.plan(request)).await,
            Route::Apply => PLANS.run(|| self.apply(request)).await,
            Route::Job => PLANS.run(|| self.job(request)).await,
            Route::Hook(slug) => self.hook(&decode(slug)?, request).await,
            Route::Index => BROWSER.run(|| async { Ok(self.index().await) }).await,
            Route::View(slug) => {
                let slug = decode(slug)?;
                BROWSER.run(|| self.view(&slug, request, rights)).await
            }
            Route::Health => Ok(response::json(&map! {"status" => "ok"}.into())),
            Route::Metrics => Ok(self.exposition()),
            Route::OpenApi => OPENAPI.run(|| async { Ok(self.openapi().await) }).await,
        }
    }

    /// What the request may do, if that is enough for its route. Its body has not been read yet.
    fn check_access(&self, route: Option<Route<'_>>, head: &Parts) -> Result<Rights> {
        if let Some(Route::Hook(slug)) = route {
            return match self.is_open(slug, "webhook") {
                true => Ok(Rights::None),
                false => Err(ErrorKind::NotFound.because("there is no such webhook")),
            };
        }
        let claims = Claims::of(&head.headers);
        if !self.tokens.are_set() {
            claims.check_host()?;
        }
        if head.uri.path().starts_with("/api/") {
            claims.check_origin()?;
        }
        let rights = self.tokens.rights_of(&claims);
        rights.require(match route {
            Some(Route::Call(_) | Route::Nodes | Route::OpenApi) | None => Rights::ListAndCall,
            Some(Route::Health) => Rights::None,
            Some(Route::View(slug)) if rights < Rights::Full && self.is_open(slug, "public") => {
                Rights::None
            }
            Some(_) => Rights::Full,
        })?;
        Ok(rights)
    }

    /// Whether a metadata key opens a node to strangers. To them, a node that is closed, one that
    /// is broken and one that is absent look the same.
    fn is_open(&self, encoded_slug: &str, key: &str) -> bool {
        let opens = |slug: &str| {
            let node = self.runtime.find_node(slug)?;
            node.map_or(Ok(false), |node| Ok(flag(node.metadata()?, key)))
        };
        // With a colon, the call would go to a section of another node.
        let is_node = |slug: &str| !slug.contains(':');
        decode(encoded_slug).is_ok_and(|slug| {
            is_node(&slug)
                && opens(&slug).unwrap_or_else(|error: Error| {
                    if self.runtime.has_node(&slug) {
                        let error = error.to_string();
                        tracing::warn!(error, "can't tell whether `{key}` is set");
                    }
                    false
                })
        })
    }
}

fn wrong_method(head: &Parts, allowed: &[Method]) -> Response {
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

/// A caller's own mistakes, and `busy` under overload, would flood the log. A webhook's sender is
/// told no cause, so whatever its node raised is logged.
fn log_failure(head: &Parts, route: Option<Route<'_>>, error: &Error) {
    let (path, kind) = (head.uri.path(), error.kind());
    let is_hidden = matches!(route, Some(Route::Hook(_))) && error.slug().is_some();
    let is_ours = kind == ErrorKind::BadNode || kind.status() >= 500;
    if (is_hidden || is_ours) && kind != ErrorKind::Busy {
        tracing::warn!(
            path,
            kind = kind.name(),
            error = error.to_string(),
            "failed"
        );
    }
}
