//! The fence that is calling a function. Every call of one passes through here.

use std::borrow::Cow;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use futures_util::future::ready;

use super::entry::{Body, Function, Pending};
use crate::database;
use crate::engines::{Answer, Argument, Context, Effect, Host, Reach, Services, Signature};
use crate::error::Result;
use crate::folder::NodeRef;
use crate::node::Module;
use crate::runtime::Runtime;
use crate::runtime::scope::Scope;
use crate::runtime::viewer::write_refusal;
use crate::trace::Trace;

pub(in crate::runtime) struct Caller<'a> {
    pub node: &'a NodeRef,
    pub context: &'a Context,
    pub scope: Scope<'a>,
    pub database: database::CallContext<'a>,
    /// The memory of the longest series that the fence has read. The rows exist until its engine
    /// has taken them in, which may have to wait for memory of its own.
    pub series_memory: parking_lot::Mutex<crate::budget::Share>,
    pub streams: super::streams::OpenStreams,
}

impl Host for Caller<'_> {
    fn call_at_once(&self, number: usize, arguments: &mut Vec<Argument>) -> Option<Result<Answer>> {
        let Function {
            signature, body, ..
        } = &self.runtime().0.functions[number];
        if self.is_stopped_by(signature) {
            return None;
        }
        match body {
            Body::Sync(body) => Some(
                self.sync_before(signature)
                    .and_then(|()| body(self, signature, std::mem::take(arguments))),
            ),
            Body::Async(_, shortcut) => Some(Ok((*shortcut)?(self, arguments)?.into())),
        }
    }

    fn call(&self, number: usize, arguments: Vec<Argument>) -> Pending<'_> {
        let Function {
            signature, body, ..
        } = &self.runtime().0.functions[number];
        if self.is_stopped_by(signature) {
            return Box::pin(ready(Err(write_refusal(signature))));
        }
        match body {
            Body::Sync(body) => {
                let synced = self.sync_before(signature);
                Box::pin(ready(
                    synced.and_then(|()| body(self, signature, arguments)),
                ))
            }
            // The call's writes to `db` must be on disk before anything else can learn of them.
            Body::Async(body, _)
                if signature.reach != Reach::Database && self.database.pending_sync.is_due() =>
            {
                Box::pin(async move {
                    self.database.pending_sync.wait().await?;
                    body(self, signature, arguments).await
                })
            }
            Body::Async(body, _) => body(self, signature, arguments),
        }
    }

    fn direct_callee(&self, target: &str) -> Option<(NodeRef, usize)> {
        self.scope.direct_callee(&self.qualify(target))
    }

    fn module(&self, name: &str) -> Result<Arc<Module>> {
        self.runtime().store().module(name)
    }

    fn trace(&self) -> Option<&Trace> {
        self.scope.trace
    }

    fn record_http_status(&self, status: u16) {
        if let Some(run) = &self.scope.request.run {
            run.last_http_status.store(status, Ordering::Relaxed);
        }
    }
}

impl<'a> Caller<'a> {
    /// Holds the thread until the call's writes are on disk, for a function that reaches outside
    /// and can't wait.
    fn sync_before(&self, signature: &Signature) -> Result<()> {
        match signature.reach {
            Reach::Outside => self.database.pending_sync.wait_blocking(),
            _ => Ok(()),
        }
    }

    /// The one check that keeps a view from writing.
    fn is_stopped_by(&self, signature: &Signature) -> bool {
        signature.effect == Effect::Writes && self.scope.forbids_writes()
    }

    pub(super) fn runtime(&self) -> &'a Runtime {
        self.scope.runtime()
    }

    pub(super) fn services(&self) -> &'a Services {
        &self.runtime().0.services
    }

    pub(super) fn hide_url_paths(&self, error: crate::Error) -> crate::Error {
        (self.scope.request.rights).hide_url_paths(error, self.node.slug())
    }

    pub(super) fn qualify<'t>(&self, address: &'t str) -> Cow<'t, str> {
        qualify(address, self.node.slug())
    }

    /// The scope of a call or a peek that the fence makes. Code may recurse on purpose, so the
    /// trail that finds cycles starts afresh.
    pub(super) fn inner_scope(&self) -> Result<Scope<'a>> {
        let inner = Scope {
            nested: true,
            registers: None,
            trail: None,
            ..self.scope
        };
        inner.deeper()
    }
}

/// Puts a node's own slug before an address that starts with a colon.
pub(in crate::runtime) fn qualify<'a>(address: &'a str, own_slug: &str) -> Cow<'a, str> {
    match address.starts_with(':') {
        true => format!("{own_slug}{address}").into(),
        false => address.into(),
    }
}
