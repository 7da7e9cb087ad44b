//! Runs one fence. Each type of fence is an [`Engine`], in a file of its own and a line of [`BUILT_IN`].

mod added;
mod aws;
mod http;
mod job;
mod logs;
mod lua;
mod python;
mod services;
pub(crate) mod shell;
mod signature;
mod sql;
mod state;
mod transcript;

use std::path::PathBuf;
use std::sync::Arc;

use futures_util::future::{BoxFuture, ready};

pub use added::{FenceCall, FenceFuture, FenceSource, FenceType};
pub(crate) use job::{Code, Context, Describe, Form, Host, Job, Output, Product, ReplyWriter};
pub(crate) use logs::Logs;
pub(crate) use lua::{check_module, script_of};
pub(crate) use python::awaited_here;
pub(crate) use services::Services;
pub(crate) use signature::{Answer, Argument, Effect, Parameter, Passing, Reach, Signature};
pub(crate) use state::State;
pub(crate) use transcript::Transcript;

use crate::error::{ErrorKind, Result};
use crate::node::{Dialect, Fence, FenceKind};

static BUILT_IN: &[&BuiltIn] = &[
    &lua::LUA,
    &python::PYTHON,
    &shell::SH,
    &shell::BASH,
    &shell::POWERSHELL,
    &http::HTTP,
    &aws::AWS,
    &sql::SQL,
];

/// Making one starts nothing: that waits for its first fence.
pub(crate) trait Engine: Send + Sync {
    fn run<'a>(&'a self, job: &'a Job<'a>) -> BoxFuture<'a, Result<Product>>;

    /// Whether the fence may change something, and so runs only for an explicit call.
    fn writes(&self, _code: Code<'_>) -> bool {
        false
    }

    /// Finds the faults that take no other process to find, and runs nothing.
    fn check_quickly(&self, _code: Code<'_>) -> Result<()> {
        Ok(())
    }

    /// Finds all the faults that it can, and runs nothing.
    fn check<'a>(&'a self, code: Code<'a>) -> BoxFuture<'a, Result<()>> {
        Box::pin(ready(self.check_quickly(code)))
    }

    /// Whether it reads [`Job::unbuilt`].
    fn builds_json(&self) -> bool {
        false
    }

    /// Ends its processes, and waits for them.
    fn shutdown(&self) -> BoxFuture<'_, ()> {
        Box::pin(ready(()))
    }
}

struct BuiltIn {
    dialect: Dialect,
    make: fn(&Parts) -> Arc<dyn Engine>,
}

/// What an embedder or an operator may choose of the engines.
#[derive(Clone)]
pub(crate) struct Settings {
    pub python: PathBuf,
    /// The functions that fences may call, by their numbers.
    pub functions: Arc<[Signature]>,
    pub added: Vec<Arc<dyn FenceType>>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            python: "python3".into(),
            functions: Arc::default(),
            added: Vec::new(),
        }
    }
}

/// What engines are made from.
struct Parts {
    services: Arc<Services>,
    settings: Settings,
    /// More than one engine runs in the same workers.
    workers: Arc<python::PythonEngine>,
}

/// The engines of one runtime.
pub(crate) struct Engines {
    built_in: Vec<(&'static Dialect, Arc<dyn Engine>)>,
    added: Vec<added::Added>,
}

pub(crate) fn dialect(name: &str) -> Option<&'static Dialect> {
    let mut dialects = BUILT_IN.iter().map(|engine| &engine.dialect);
    dialects.find(|dialect| dialect.names.contains(&name))
}

impl Engines {
    pub fn new(services: Arc<Services>, settings: Settings) -> Self {
        let parts = Parts {
            workers: python::PythonEngine::new(services.clone(), &settings).into(),
            services,
            settings,
        };
        let make = |engine: &&'static BuiltIn| (&engine.dialect, (engine.make)(&parts));
        Self {
            built_in: BUILT_IN.iter().map(make).collect(),
            added: parts.settings.added.into_iter().map(added::Added).collect(),
        }
    }

    /// An added type wins over a built-in one whose fences run only when they are marked to.
    pub fn of(&self, fence: &Fence) -> Result<&dyn Engine> {
        if fence.kind == FenceKind::Other
            && let Some(added) = self.added.iter().find(|added| added.serves(fence))
        {
            return Ok(added);
        }
        let is_its = |dialect| fence.dialect.is_some_and(|own| std::ptr::eq(own, dialect));
        let found = self.built_in.iter().find(|(dialect, _)| is_its(*dialect));
        found.map(|(_, engine)| &**engine).ok_or_else(|| {
            let name = fence.family();
            let names = self.built_in.iter().map(|(dialect, _)| dialect.name());
            ErrorKind::BadNode
                .because(format!(
                    "a `{name}` fence is marked to run, but nothing runs that type"
                ))
                .suggest(name, names.chain(["graphnode"]))
        })
    }

    pub async fn shutdown(&self) {
        for (_, engine) in &self.built_in {
            engine.shutdown().await;
        }
    }
}
