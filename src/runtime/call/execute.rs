//! Hands one fence to its engine.

use std::sync::Arc;

use futures_util::future::BoxFuture;

use super::Source;
use super::host::FenceHost;
use crate::engines::{Code, Context, Form, Job, Output, aws, http, shell};
use crate::error::{Error, ErrorKind, Result};
use crate::folder::NodeRef;
use crate::formats::Tape;
use crate::node::{Fence, FenceKind, Language, Node, Parameter};
use crate::runtime::scope::{Expansion, Scope};
use crate::runtime::{Call, FenceCall, FenceType, Intent, Runtime, Shape};
use crate::value::{Map, Value};

/// A fence, and what it runs on.
pub(in crate::runtime) struct Task<'a> {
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
}

/// A fence's result, before middleware.
#[derive(Clone)]
pub(in crate::runtime) struct Executed {
    pub output: Output,
    pub content_type: Option<String>,
    pub callee: Option<Arc<Source>>,
}

impl From<Output> for Executed {
    fn from(output: Output) -> Self {
        Self {
            output,
            content_type: None,
            callee: None,
        }
    }
}

impl Runtime {
    pub(in crate::runtime) async fn execute(
        &self,
        task: Task<'_>,
        scope: Scope<'_>,
    ) -> Result<Executed> {
        let (node, fence) = (task.node, task.fence);
        check_side_effects(node, fence, scope)?;
        let options = fence
            .options
            .as_ref()
            .map_err(|error| place(error.clone(), node, fence))?;
        match options.cache {
            Some(lifetime) if task.context.is_empty() => {
                Box::pin(self.execute_cached(task, lifetime, scope)).await
            }
            _ => self.dispatch(task, scope).await,
        }
    }

    /// Lua runs in this future; the rest are boxed, so that they don't make it large.
    pub(in crate::runtime) async fn dispatch(
        &self,
        task: Task<'_>,
        scope: Scope<'_>,
    ) -> Result<Executed> {
        let host = FenceHost {
            runtime: self,
            slug: task.node.slug(),
            scope,
        };
        let job = Job {
            code: code_of(task.node, task.fence),
            config: task.registers,
            unbuilt: task.input.unbuilt,
            context: task.context,
            mode: scope.level.name(),
            deadline: scope.deadline,
            nested: scope.nested,
            form: task.form,
            logs: &scope.session.logs,
            host: &host,
        };
        let output = match &task.fence.kind {
            FenceKind::Code(Language::Lua) => self.0.lua.run(&job).await,
            FenceKind::Code(Language::Python) => Box::pin(self.0.python.run(&job)).await,
            FenceKind::Code(language) => {
                Box::pin(shell::run(language.name(), &job, self.limits())).await
            }
            _ => return self.run_declared(task, &job, scope).await,
        };
        output
            .map(Executed::from)
            .map_err(|error| place(error, task.node, task.fence))
    }

    /// Runs a fence whose body is not code of a built-in language.
    fn run_declared<'a>(
        &'a self,
        task: Task<'a>,
        job: &'a Job<'a>,
        scope: Scope<'a>,
    ) -> BoxFuture<'a, Result<Executed>> {
        Box::pin(async move {
            let Task {
                node,
                fence,
                input,
                registers,
                ..
            } = task;
            let here = |error| place(error, node, fence);
            if matches!(fence.kind, FenceKind::Other) {
                return self.run_added(fence, job, scope).await.map_err(here);
            }
            let body = match input.body {
                Some(body) => body,
                None => {
                    let scope = Scope {
                        registers: Some(registers),
                        ..scope
                    };
                    self.body_of(node, fence, &Expansion::default(), scope)
                        .await?
                }
            };
            match &fence.kind {
                FenceKind::Call { target } => {
                    let called = self.run_call(target, fence, body, job, scope).await;
                    called.map_err(|error| error.at(node.slug(), fence.line))
                }
                FenceKind::Http { method } => {
                    let client = &self.0.services.http;
                    let fetched = http::run_fence(client, method, &body, job)
                        .await
                        .map_err(here)?;
                    let (output, content_type) = (Output::Tree(fetched.data), fetched.content_type);
                    Ok(Executed {
                        output,
                        content_type,
                        callee: None,
                    })
                }
                FenceKind::Aws { service, method } => {
                    let output = aws::run(&self.0.python, service, method, &body, job).await;
                    output.map(Executed::from).map_err(here)
                }
                _ => Err(here(ErrorKind::NotFound.because("this fence doesn't run"))),
            }
        })
    }

    async fn run_call(
        &self,
        target: &str,
        fence: &Fence,
        body: Value,
        job: &Job<'_>,
        scope: Scope<'_>,
    ) -> Result<Executed> {
        let params = match body {
            Value::Null => Vec::new(),
            Value::Map(params) => Parameter::all_of(params),
            other => {
                let message = format!(
                    "a call fence holds a map of parameters, not {}",
                    other.describe()
                );
                return Err(ErrorKind::BadNode.because(message));
            }
        };
        let target = super::host::qualify(target, job.code.slug);
        let call = Call {
            intent: match fence.options.as_ref().is_ok_and(|options| options.persist) {
                true => Intent::Persist,
                false => Intent::CallOrPersist,
            },
            shape: if job.form == Form::Json {
                Shape::Json
            } else {
                Shape::Value
            },
            context: job.context,
            ..Call::new(&target, params)
        };
        let (outcome, markdown) = self.call_within(call, scope.deeper()?).await?;
        Ok(match markdown {
            Some(markdown) => Output::Tree(markdown.into()).into(),
            None => Executed {
                callee: Some(Arc::new(outcome.source)),
                ..outcome.output.into()
            },
        })
    }

    async fn run_added(&self, fence: &Fence, job: &Job<'_>, scope: Scope<'_>) -> Result<Executed> {
        let fence_type = fence.type_name.as_str();
        let added = self.added_type(fence)?;
        let data = scope
            .within(added.run(FenceCall { job, fence_type }))
            .await?;
        Ok(Output::Tree(data).into())
    }

    pub(in crate::runtime) fn added_type(&self, fence: &Fence) -> Result<&dyn FenceType> {
        let name = fence.type_name.split(':').next().unwrap_or_default();
        let found = self
            .0
            .fence_types
            .iter()
            .find(|added| added.name().eq_ignore_ascii_case(name));
        found.map(Arc::as_ref).ok_or_else(|| unknown_type(name))
    }
}

fn unknown_type(name: &str) -> Error {
    ErrorKind::BadNode
        .because(format!(
            "a `{name}` fence is marked to run, but nothing runs that type"
        ))
        .suggest(
            name,
            [
                "lua",
                "python",
                "sh",
                "bash",
                "powershell",
                "graphnode",
                "http",
                "aws",
            ],
        )
}

/// Refuses, outside an explicit call, a fence that may change something.
pub(in crate::runtime) fn check_side_effects(
    node: &Node,
    fence: &Fence,
    scope: Scope<'_>,
) -> Result<()> {
    // Read in every case: metadata that doesn't parse may have meant to declare them.
    let metadata = node
        .metadata()
        .map_err(|error| error.in_node(node.slug()))?;
    if scope.explicit {
        return Ok(());
    }
    let (subject, hint) = if crate::runtime::catalogue::declares_side_effects(metadata) {
        (
            format!("`{}` has side effects, so it", node.slug()),
            "use `moonfence call`, or a POST",
        )
    } else if crate::runtime::catalogue::is_write(fence) {
        (
            format!(
                "this `{}` fence may change something, so it",
                fence.type_name
            ),
            "mark it `safe=true` if it only reads",
        )
    } else {
        return Ok(());
    };
    let error = ErrorKind::Forbidden.because(format!("{subject} runs only for an explicit call"));
    Err(place(error.with_hint(hint), node, fence))
}

pub(in crate::runtime) fn code_of<'a>(node: &'a Node, fence: &'a Fence) -> Code<'a> {
    Code {
        id: fence.id,
        slug: node.slug(),
        text: &fence.body,
        first_line: fence.line + 1,
    }
}

/// Points an error that has no line yet at the fence.
pub(in crate::runtime) fn place(error: Error, node: &Node, fence: &Fence) -> Error {
    match error.line() {
        Some(_) => error.in_node(node.slug()),
        None if error.callers().next().is_some() => error,
        None => error.at(node.slug(), fence.line),
    }
}
