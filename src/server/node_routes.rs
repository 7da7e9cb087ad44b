//! The URLs that nodes give themselves with `route:`.

use std::collections::HashSet;
use std::sync::Arc;

use hyper::Method;
use hyper::header::AUTHORIZATION;
use hyper::http::request::Parts;
use parking_lot::RwLock;
use tokio::sync::SetOnce;

use super::dispatch::wrong_method;
use super::fence_request::FenceRequest;
use super::request::{Request, decode, malformed};
use super::response::Response;
use super::routes::{OF_NODE, OF_WEBHOOK, Route, check_node_path, is_reserved};
use super::{Server, webhook};
use crate::engines::Context;
use crate::error::{Error, ErrorKind, Result};
use crate::folder::{Summary, are_same};
use crate::node::Parameter;
use crate::node::route::{canonical_path, is_option_or_block};
use crate::rights::Right;
use crate::runtime::{Binding, Call, Intent, Matched, Parameters, Routes, Shape};
use crate::triggers::metrics::TriggerLabel;

/// The current routes of all nodes. A request waits until the folder has first been indexed.
#[derive(Default)]
pub(super) struct NodeRoutes(SetOnce<RwLock<Arc<Routes>>>);

impl NodeRoutes {
    pub async fn now(&self) -> Arc<Routes> {
        self.0.wait().await.read().clone()
    }

    pub async fn find(&self, head: &Parts) -> Option<Matched> {
        let path = &canonical_path(head.uri.path());
        if is_reserved(path) {
            return None;
        }
        let routes = match self.0.get() {
            Some(routes) => routes,
            None => Box::pin(self.0.wait()).await,
        };
        routes.read().find(head.method.as_str(), path)
    }

    pub fn replace(&self, routes: Routes) {
        let routes = Arc::new(routes);
        match self.0.get() {
            Some(old) => drop(std::mem::replace(&mut *old.write(), routes)),
            None => drop(self.0.set(routes.into())),
        }
    }
}

impl Matched {
    pub(super) fn slugs(&self) -> impl Iterator<Item = &str> {
        let all = match self {
            Self::One(binding) => std::slice::from_ref(binding),
            Self::Clash(all) | Self::WrongMethod(all) => all,
        };
        all.iter().map(|binding| &*binding.slug)
    }

    /// The server's route whose access rules apply.
    pub(super) fn route(&self) -> &'static Route {
        let is_open = match self {
            Self::One(binding) => binding.is_webhook,
            Self::Clash(all) | Self::WrongMethod(all) => all.iter().all(|it| it.is_webhook),
        };
        if is_open { &OF_WEBHOOK } else { &OF_NODE }
    }
}

impl Server {
    pub(super) async fn keep_routes(self: Arc<Self>) {
        let Some(mut watcher) = self.runtime.watcher() else {
            return self.routes.replace(Routes::default());
        };
        let (mut known, mut faults) = (None::<Vec<_>>, HashSet::new());
        loop {
            let mut nodes = watcher.changed().await.to_vec();
            nodes.retain(|node| (node.metadata.iter()).any(|it| it.route.written.is_some()));
            if !known.as_ref().is_some_and(|known| are_same(known, &nodes)) {
                let routes = Routes::of(&nodes, check_node_path);
                faults = report(&routes, &nodes, &faults);
                self.routes.replace(routes);
                known = Some(nodes);
            }
        }
    }

    pub(super) async fn routed(
        &self,
        request: &Request<'_>,
        matched: &Matched,
    ) -> Result<Response> {
        let callable = |all: &[Arc<Binding>]| {
            let may_call =
                |it: &&Arc<Binding>| it.is_webhook || request.rights.may(Right::Call, &it.slug);
            Vec::from_iter(all.iter().filter(may_call).cloned())
        };
        let binding = match matched {
            Matched::One(binding) => binding,
            Matched::Clash(all) => return Err(clash(&callable(all))),
            Matched::WrongMethod(all) => {
                return Ok(wrong_method(request.head, &methods_of(&callable(all))));
            }
        };
        let slug = &*binding.slug;
        let node = self.runtime.store().node(slug)?;
        let metadata = node.metadata().map_err(|error| error.in_node(slug))?;
        // The routes may be a moment behind the file, but removing `webhook` must work at once.
        if binding.is_webhook && !metadata.webhook {
            return Err(ErrorKind::NotFound.because("there is no such webhook"));
        }
        let takes_fields = metadata.params.get().is_ok_and(|it| it.is_some());
        let params = match parameters(request, binding, takes_fields) {
            Err(error) if binding.is_webhook => return Ok(webhook::refusal(&error)),
            params => params?,
        };
        let mut for_fence = FenceRequest::of(request, self);
        if !binding.is_webhook {
            // Whatever it holds was meant for the server or its proxy, and not for the fence.
            for_fence.headers.remove(AUTHORIZATION);
        }
        let context = Context {
            request: Some(Arc::new(for_fence)),
            ..Context::default()
        };
        let only_reads =
            !binding.is_webhook && matches!(request.head.method, Method::GET | Method::HEAD);
        let call = Call {
            intent: if only_reads {
                Intent::Read
            } else {
                Intent::Call
            },
            shape: Shape::Json,
            context: &context,
            rights: request.rights,
            ..Call::new(slug, params)
        };
        let outcome = self.reply_by_node(request, call, TriggerLabel::Route).await;
        // A fence can fail with `bad_request` too. Binding again shows whose fault it was.
        let is_in_fields = |error: &Error| {
            let bind = || {
                node.bind(
                    node.config()?.value,
                    parameters(request, binding, takes_fields)?,
                )
            };
            error.kind() == ErrorKind::BadRequest
                && bind().is_err_and(|it| it.message() == error.message())
        };
        match outcome {
            Err(error) if binding.is_webhook && is_in_fields(&error) => {
                Ok(webhook::refusal(&error))
            }
            outcome => outcome.map_err(|error| error.in_node(slug)),
        }
    }
}

fn parameters(request: &Request<'_>, binding: &Binding, takes_fields: bool) -> Result<Parameters> {
    let mut given = match takes_fields {
        true => request.fields(binding.is_webhook)?,
        false => Parameters::new(),
    };
    if let Some((key, _)) = given.iter().find(|(key, _)| is_option_or_block(key)) {
        return Err(malformed(format!(
            "a route takes no options or middleware blocks, such as `{key}`"
        )));
    }
    for (name, value) in binding.pattern.values_in(request.head.uri.path()) {
        given.retain(|(key, _)| key.split('.').next() != Some(name));
        given.push((name.into(), Parameter::Text(decode(value)?.into_owned())));
    }
    Ok(given)
}

fn clash(all: &[Arc<Binding>]) -> Error {
    let slugs: Vec<_> = all.iter().map(|it| format!("`{}`", it.slug)).collect();
    ErrorKind::Ambiguous.because(format!("this route is that of {}", slugs.join(" and of ")))
}

fn methods_of(all: &[Arc<Binding>]) -> Vec<Method> {
    let mut names: Vec<_> = all.iter().filter_map(|it| it.pattern.method).collect();
    names.extend(names.contains(&"GET").then_some("HEAD"));
    names.sort_unstable_by_key(|name| (*name != "GET", *name));
    names.dedup();
    names.into_iter().flat_map(str::parse).collect()
}

/// Gives the errors of the routes that can't be served, and logs those that aren't in `old`.
fn report(routes: &Routes, nodes: &[Arc<Summary>], old: &HashSet<String>) -> HashSet<String> {
    let misread = nodes
        .iter()
        .filter(|node| node.may_be_triggered)
        .filter_map(|node| {
            let patterns = Routes::patterns_of(node.metadata.as_ref().ok()?, check_node_path);
            Some(patterns.err()?.in_node(&node.slug))
        });
    let clashes = routes
        .bindings()
        .filter_map(|it| routes.clash(&it.slug, &it.pattern));
    let faults: HashSet<_> = misread.chain(clashes).map(|it| it.to_string()).collect();
    for error in faults.difference(old) {
        tracing::warn!(error, "can't serve a node's route");
    }
    faults
}
