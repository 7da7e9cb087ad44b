//! What a runtime is made from.

use std::borrow::Cow;
use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use super::functions::Function;
use super::{Mocks, Secrets};
use crate::database::Database;
use crate::engines::{Context, Effect, FenceType, Settings};
use crate::error::{ErrorKind, Result};
use crate::limits::Limits;
use crate::middleware::Middleware;
use crate::node::Override;
use crate::system::Permissions;
use crate::value::{Map, Value};

/// The settings and extensions of a [`Runtime`](super::Runtime).
#[derive(Clone)]
#[must_use]
pub struct Options {
    pub(crate) nodes: PathBuf,
    pub(super) data: Option<PathBuf>,
    /// One that is open already, which all the jobs of a plan share.
    pub(super) database: Option<Arc<Database>>,
    pub(crate) limits: Limits,
    pub(super) overrides: Vec<Override>,
    pub(super) engines: Settings,
    pub(super) functions: Vec<Function>,
    pub(super) permissions: Permissions,
    pub(super) policy: Policy,
    pub(super) middleware: Vec<Arc<dyn Middleware>>,
}

/// What the operator has allowed, forbidden and provided.
#[derive(Clone, Default)]
pub(crate) struct Policy {
    pub read_only: bool,
    pub no_run: bool,
    pub persist: bool,
    pub no_history: bool,
    pub allow_code: bool,
    /// The notifier of nodes that name none.
    pub alert: Option<String>,
    pub broker: Option<Arc<crate::system::mqtt::Broker>>,
    pub mail_server: Option<Arc<crate::system::mail::MailServer>>,
    /// `context.credentials`, by slug.
    pub credentials: HashMap<String, Map>,
    pub secrets: Secrets,
    /// The pages that the server's keys may `view`. Like public pages, they open the files that they link to.
    pub viewed_pages: Arc<parking_lot::RwLock<crate::rights::Patterns>>,
    /// A call or run that takes longer is logged with its trace.
    pub slow: Option<Duration>,
    pub mocks: Option<Arc<Mocks>>,
}

impl Policy {
    pub fn runs_fences(&self) -> bool {
        !self.no_run
    }

    pub fn check_runs_fences(&self) -> Result<()> {
        match self.runs_fences() {
            true => Ok(()),
            false => Err(ErrorKind::Forbidden.because("no fence runs under --no-run")),
        }
    }

    pub fn is_viewed(&self, slug: &str) -> bool {
        self.viewed_pages.read().matches(slug)
    }

    /// A node's own credentials stand in where the caller brought none.
    pub fn context_for<'a>(&self, slug: &str, given: &'a Context) -> Cow<'a, Context> {
        match self.credentials.get(slug) {
            Some(own) if given.credentials.is_empty() => Cow::Owned(Context {
                credentials: own.clone(),
                ..given.clone()
            }),
            _ => Cow::Borrowed(given),
        }
    }
}

impl Options {
    /// The defaults, for the nodes in this folder.
    pub fn new(nodes: impl Into<PathBuf>) -> Self {
        Self {
            nodes: nodes.into(),
            data: None,
            database: None,
            limits: Limits::default(),
            overrides: Vec::new(),
            engines: Settings::default(),
            functions: Vec::new(),
            permissions: Permissions::default(),
            policy: Policy::default(),
            middleware: Vec::new(),
        }
    }

    /// Names the data folder, which is otherwise `.moonfence` in the nodes folder. The first write
    /// makes it.
    pub fn data(mut self, folder: impl Into<PathBuf>) -> Self {
        self.data = Some(folder.into());
        self
    }

    pub(crate) fn database(&self) -> Arc<Database> {
        let folder = (self.data.clone()).unwrap_or_else(|| self.nodes.join(".moonfence"));
        (self.database.clone()).unwrap_or_else(|| self.database_in(Some(folder)))
    }

    pub(super) fn database_in(&self, folder: Option<PathBuf>) -> Arc<Database> {
        let (limits, read_only) = (self.limits.clone(), self.policy.read_only);
        Arc::new(Database::new(folder, &self.nodes, limits, read_only))
    }

    /// Replaces the limits. A timeout of `Duration::MAX` is as good as none.
    pub fn limits(mut self, limits: Limits) -> Self {
        self.limits = limits.within_ceilings();
        self
    }

    /// Names the Python interpreter, which is otherwise the `python3` of the PATH.
    pub fn python(mut self, interpreter: impl Into<PathBuf>) -> Self {
        self.engines.python = interpreter.into();
        self
    }

    /// Refuses every write.
    pub fn read_only(mut self, on: bool) -> Self {
        self.policy.read_only = on;
        self
    }

    /// Runs no fence. A page or a peek gives its source, and a call is `forbidden`.
    pub fn no_run(mut self, on: bool) -> Self {
        self.policy.no_run = on;
        self
    }

    /// Writes the parameters of every explicit call to the node's `config`.
    pub fn persist(mut self, on: bool) -> Self {
        self.policy.persist = on;
        self
    }

    /// Leaves the pokes of commands, requests and agents out of the history.
    pub(crate) fn no_history(mut self, on: bool) -> Self {
        self.policy.no_history = on;
        self
    }

    /// Lets pokes change code, templates, live substitutions and metadata.
    pub fn allow_code(mut self, on: bool) -> Self {
        self.policy.allow_code = on;
        self
    }

    /// Lets Lua read this file, or the files under this folder.
    pub fn allow_read(mut self, path: impl Into<PathBuf>) -> Self {
        self.permissions.paths.push(path.into());
        self
    }

    /// Lets Lua and `${env:NAME}` read this variable.
    pub fn allow_env(mut self, name: impl Into<String>) -> Self {
        self.permissions.variables.push(name.into());
        self
    }

    /// Lets Lua and `http:` fences reach this host. Until one is named, they reach all.
    pub fn allow_net(mut self, host: impl Into<String>) -> Self {
        self.permissions.hosts.push(host.into());
        self
    }

    /// Adds a type of fence.
    pub fn fence_type(mut self, fence_type: impl FenceType) -> Self {
        self.engines.added.push(Arc::new(fence_type));
        self
    }

    /// Adds middleware.
    pub fn middleware(mut self, middleware: impl Middleware) -> Self {
        self.middleware.push(Arc::new(middleware));
        self
    }

    /// Adds a global function to Lua. It runs on the call's thread and can't be interrupted, so it
    /// should be quick. It counts as writing, so a page stops a fence that calls it.
    pub fn lua_function(
        mut self,
        name: impl Into<String>,
        function: impl Fn(Vec<Value>) -> Result<Value> + Send + Sync + 'static,
    ) -> Self {
        (self.functions).push(Function::embedded(name.into(), Effect::Writes, function));
        self
    }

    /// Adds a global function that changes nothing, so that pages and read-only tools may call it.
    pub fn read_only_lua_function(
        mut self,
        name: impl Into<String>,
        function: impl Fn(Vec<Value>) -> Result<Value> + Send + Sync + 'static,
    ) -> Self {
        (self.functions).push(Function::embedded(name.into(), Effect::Reads, function));
        self
    }

    pub(crate) fn broker(mut self, broker: crate::system::mqtt::Broker) -> Self {
        self.policy.broker = Some(Arc::new(broker));
        self
    }

    /// Names the server that `mail.send` uses.
    pub(crate) fn mail_server(mut self, server: crate::system::mail::MailServer) -> Self {
        self.policy.mail_server = Some(Arc::new(server));
        self
    }

    pub(crate) fn overrides(mut self, overrides: Vec<Override>) -> Self {
        self.overrides = overrides;
        self
    }

    pub(crate) fn slow(mut self, limit: Option<Duration>) -> Self {
        self.policy.slow = limit;
        self
    }

    /// Makes it a runtime for suites.
    pub(crate) fn mocks(mut self, mocks: Mocks) -> Self {
        self.policy.mocks = Some(Arc::new(mocks));
        self
    }

    pub(crate) fn alert(mut self, notifier: Option<String>) -> Self {
        self.policy.alert = notifier;
        self
    }

    /// Gives nodes, by slug, their `context.credentials`; the secrets are masked in errors and logs.
    pub(crate) fn credentials(mut self, by_slug: HashMap<String, Map>, secrets: Secrets) -> Self {
        self.policy.credentials = by_slug;
        self.policy.secrets = secrets;
        self
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{ErrorKind, Runtime};

    #[tokio::test]
    async fn an_endless_timeout_does_not_overflow_the_deadline() {
        let folder = tempfile::tempdir().unwrap();
        let limits = Limits {
            timeout: Duration::MAX,
            ..Limits::default()
        };
        let runtime = Runtime::new(Options::new(folder.path()).limits(limits));
        let error = runtime.call("absent", Map::new()).await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::NotFound);
    }
}
