//! Hands one fence to its engine.

use std::sync::Arc;

use futures_util::future::BoxFuture;

use super::Source;
use crate::database::{self, PendingSync};
use crate::engines::{Code, Context, Form, Job, Output, Product};
use crate::error::{Error, ErrorKind, Result};
use crate::folder::NodeRef;
use crate::formats::Tape;
use crate::node::{Fence, FenceKind, Node, Parameter};
use crate::runtime::functions::{Caller, qualify};
use crate::runtime::peek::Reader;
use crate::runtime::scope::{Expansion, Scope};
use crate::runtime::{Call, Intent, Shape};
use crate::value::{Map, Value};

/// A fence, and what it runs on.
pub(super) struct Task<'a> {
    pub node: &'a NodeRef,
    pub fence: &'a Fence,
    pub input: Input<'a>,
    pub registers: &'a Map,
    pub context: &'a Context,
    pub form: Form,
}

/// What has been prepared for a fence, beside its registers.
pub(in crate::runtime) struct Input<'a> {
    /// The fence's YAML, if it has been substituted into already.
    pub body: Option<Value>,
    /// See [`Job::unbuilt`].
    pub unbuilt: Option<&'a Tape<'a>>,
    /// Whether the caller gave any, so that the registers aren't just the node's defaults.
    pub has_parameters: bool,
}

/// A fence's result, before middleware.
#[derive(Clone)]
pub(super) struct Executed {
    pub product: Product,
    pub callee: Option<Arc<Source>>,
}

impl<'a> Scope<'a> {
    pub(super) async fn execute(self, task: &mut Task<'_>) -> Result<Executed> {
        let (node, fence) = (task.node, task.fence);
        check_side_effects(node, fence, self)?;
        let scope = self.entering(fence);
        let here = |error: &Error| place(error.clone(), node, fence);
        match fence.options.as_ref().map_err(here)?.cache {
            _ if (node.metadata()).is_ok_and(|it| it.concurrency.written.is_some()) => {
                Box::pin(scope.execute_with_permit(task)).await
            }
            Some(lifetime) if task.context.is_empty() => {
                Box::pin(scope.execute_cached(task, lifetime)).await
            }
            _ => scope.dispatch(task).await,
        }
    }

    pub(super) async fn dispatch(self, task: &mut Task<'_>) -> Result<Executed> {
        let (node, fence) = (task.node, task.fence);
        let body = match task.input.body.take() {
            None if fence.kind.is_request() => {
                let registers = Some(task.registers);
                let (scope, expansion) = (Scope { registers, ..self }, Expansion::default());
                Box::pin(Reader::new(node, &expansion, scope).body_of(fence)).await?
            }
            body => body.unwrap_or_default(),
        };
        if let FenceKind::Call { target } = &fence.kind {
            let called = self.run_call(target, body, task).await;
            return called.map_err(|error| error.at(node.slug(), fence.line));
        }
        let own_sync = PendingSync::default();
        // What waits for an inner fence may act on its result, so only the outermost joins a batch.
        let batch_sync = self.request.batch_sync.filter(|_| self.depth == 0);
        let pending_sync = batch_sync.unwrap_or(&own_sync);
        let database = database::CallContext {
            deadline: self.deadline,
            pending_sync,
            default_time: self.request.received,
            zone: (node.metadata().ok()).and_then(|it| it.timezone.written.as_ref()),
        };
        let host = Caller {
            series_memory: Default::default(),
            streams: Default::default(),
            node,
            context: task.context,
            scope: self,
            database,
        };
        let job = Job {
            code: Code::of(node, fence),
            body: &body,
            config: task.registers,
            unbuilt: task.input.unbuilt,
            context: task.context,
            mode: self.level.name(),
            key_name: self.request.rights.name(),
            deadline: self.deadline,
            nested: self.nested,
            form: task.form,
            logs: &self.request.logs,
            host: &host,
            caller: database,
        };
        let here = |error| place(self.explain_timeout(error), node, fence);
        let engine = self.runtime().0.engines.of(fence).map_err(here)?;
        let mut product = engine.run(&job).await;
        if fence.kind == FenceKind::Request {
            product =
                product.map_err(|error| self.request.rights.hide_url_paths(error, node.slug()));
        }
        if own_sync.is_due() || pending_sync.has_failed() {
            Box::pin(pending_sync.wait()).await.map_err(here)?;
        }
        Ok(Executed {
            product: product.or_else(|error| excuse_missing_result(here(error), task))?,
            callee: None,
        })
    }

    fn run_call(
        self,
        target: &'a str,
        body: Value,
        task: &'a Task<'a>,
    ) -> BoxFuture<'a, Result<Executed>> {
        Box::pin(async move {
            let params = match body {
                Value::Null => Vec::new(),
                Value::Map(params) => Parameter::all_of(params),
                other => {
                    let found = other.describe();
                    let message = format!("a call fence holds a map of parameters, not {found}");
                    return Err(ErrorKind::BadNode.because(message));
                }
            };
            let target = qualify(target, task.node.slug());
            let call = Call {
                intent: match task.fence.readable_options().persist {
                    true => Intent::Persist,
                    false => Intent::CallOrPersist,
                },
                shape: match task.form {
                    Form::Json => Shape::Json,
                    Form::Tree | Form::Flat => Shape::Value,
                },
                context: task.context,
                ..Call::new(&target, params)
            };
            let (outcome, markdown) = self.deeper()?.call(call).await?;
            let (output, callee) = match markdown {
                Some(markdown) => (Output::Tree(markdown.into()), None),
                None => (outcome.output, Some(Arc::new(outcome.source))),
            };
            let product = output.into();
            Ok(Executed { product, callee })
        })
    }
}

/// A fence that has written its reply needs no `result`. One that it calls still does.
#[cold]
fn excuse_missing_result(error: Error, task: &Task<'_>) -> Result<Product> {
    let is_own = error.slug() == Some(task.node.slug()) && error.callers().next().is_none();
    let has_replied = task
        .context
        .reply()
        .is_some_and(|reply| reply.has_started());
    match error.kind() == ErrorKind::NoResult && is_own && has_replied {
        true => Ok(Output::Tree(Value::Null).into()),
        false => Err(error),
    }
}

/// Refuses, outside an explicit call, a fence that may change something.
pub(in crate::runtime) fn check_side_effects(
    node: &Node,
    fence: &Fence,
    scope: Scope<'_>,
) -> Result<()> {
    (scope.runtime().policy().check_runs_fences()).map_err(|error| place(error, node, fence))?;
    // Read in every case: metadata that doesn't parse may have meant to declare them.
    let metadata = node
        .metadata()
        .map_err(|error| error.in_node(node.slug()))?;
    if scope.explicit {
        return Ok(());
    }
    (scope.check_viewable(node, fence)).map_err(|error| place(error, node, fence))?;
    let (subject, hint) = if metadata.side_effects {
        let subject = format!("`{}` has side effects", node.slug());
        (subject, "use `moonfence call`, or a POST")
    } else if scope.runtime().checker().is_write(node, fence) {
        let subject = format!("this `{}` fence may change something", fence.type_name);
        (subject, "mark it `safe=true` if it only reads")
    } else {
        return Ok(());
    };
    let message = format!("{subject}, so it runs only for an explicit call");
    let error = scope.needing_a_call(ErrorKind::Forbidden.because(message));
    Err(place(error.with_hint(hint), node, fence))
}

/// Points an error that has no line yet at the fence.
pub(in crate::runtime) fn place(error: Error, node: &Node, fence: &Fence) -> Error {
    match error.line() {
        Some(_) => error.in_node(node.slug()),
        None if error.callers().next().is_some() => error,
        None => error.at(node.slug(), fence.line),
    }
}
