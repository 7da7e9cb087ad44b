//! The runtime: calls, peeks, pokes and pages over one set of nodes.
//!
//! [`Runtime`] only holds the parts: the [`Store`] of nodes, the
//! [`Checker`], the [`Catalogue`], [`Pokes`] and [`Runs`]. A [`Call`], a [`Peek`] or a [`View`] is run
//! against the runtime as one request, whose steps are methods of `Scope`.

mod call;
mod catalogue;
mod checker;
mod dependencies;
mod detached;
mod functions;
mod level;
mod mocks;
mod options;
mod peek;
mod poke;
mod render;
mod runs;
mod scope;
mod secrets;
mod viewer;

use std::sync::Arc;

pub(crate) use call::concurrency::{NodeSemaphores, Permits, concurrency_of};
pub(crate) use call::parameters::Parameters;
pub use call::reply::Reply;
pub(crate) use call::{Call, Intent, Shape, entry_of};
pub(crate) use catalogue::cron::Cron;
pub(crate) use catalogue::fences::slug_of_fence;
pub(crate) use catalogue::routes::{Binding, Matched, PathCheck, Routes};
pub(crate) use catalogue::timetable::Timetable;
pub(crate) use checker::{compile_template, faults_in_running};
pub(crate) use dependencies::Dependency;
pub(crate) use detached::{Detached, config_for};
pub use level::Level;
pub(crate) use mocks::Mocks;
pub use options::Options;
pub(crate) use peek::{Peek, PeekFormat};
pub(crate) use poke::batch::{Batch, By, take_text};
pub use poke::request::Poke;
pub(crate) use poke::{Author, Write};
pub(crate) use render::View;
pub(crate) use render::annotations::Annotation;
pub(crate) use render::figure::Figure;
pub(crate) use render::memory::PageMemory;
pub use render::page::Page;
pub(crate) use runs::{Attempt, Concluded, QueueEvent, ScheduleStatus, message_parameters};
pub(crate) use secrets::Secrets;
use viewer::Viewer;

use crate::engines::{Engines, Services, dialect};
use crate::error::Result;
use crate::folder::{Folder, Store, Watcher};
use crate::limits::Limits;
use crate::middleware::Pipeline;
use crate::node::Parameter;
use crate::rights::Rights;
use crate::system::blocking;
use crate::value::{Map, Value};
use call::cache::Cache;
use catalogue::Catalogue;
use checker::Checker;
use options::Policy;
use poke::Pokes;
use runs::Runs;

/// Runs the nodes of one folder. Clones share their VMs, workers, cache and `state`.
///
/// Its futures need a tokio runtime with I/O and timers enabled.
#[derive(Clone)]
pub struct Runtime(Arc<Shared>);

struct Shared {
    store: Arc<Store>,
    services: Arc<Services>,
    policy: Arc<Policy>,
    /// Those that fences call: the built-in ones, and then an embedder's.
    functions: Vec<functions::Function>,
    engines: Arc<Engines>,
    pipeline: Arc<Pipeline>,
    cache: Cache,
    semaphores: NodeSemaphores,
    checker: Arc<Checker>,
    catalogue: Arc<Catalogue>,
    pokes: Arc<Pokes>,
    runs: Arc<Runs>,
}

impl Runtime {
    /// A runtime over the folder that the options name. Nothing is read or started until a node
    /// is used.
    pub fn new(options: Options) -> Self {
        let mut folder = Folder::new(options.nodes.clone(), options.limits.clone(), dialect);
        folder.overrides.clone_from(&options.overrides);
        Self::over(Store::Folder(Arc::new(folder)), options)
    }

    fn over(store: Store, mut options: Options) -> Self {
        options.policy.secrets.add_variables(&options.permissions);
        let library = std::path::absolute(&options.nodes).map(|nodes| nodes.join("lib"));
        let library = library.ok().filter(|_| matches!(store, Store::Folder(_)));
        let store = Arc::new(store);
        let mut services = Services {
            store: Some(store.clone()),
            python_library: library.and_then(|path| path.into_os_string().into_string().ok()),
            database: options.database(),
            ..Services::new(options.limits, options.permissions)
        };
        let mut functions = functions::built_in();
        functions.extend(options.functions);
        if let Some(mocks) = &options.policy.mocks {
            services.http.interceptor = Some(mocks.clone());
            functions = functions::for_tests(functions);
        }
        let services = Arc::new(services);
        options.engines.functions = functions.iter().map(|it| it.signature.clone()).collect();
        let signatures = options.engines.functions.clone();

        let policy = Arc::new(options.policy);
        let engines = Arc::new(Engines::new(services.clone(), options.engines));
        let pipeline = Arc::new(Pipeline::new(options.middleware));
        let (database, limits) = (&services.database, &services.limits);
        let checker = Arc::new(Checker {
            store: store.clone(),
            engines: engines.clone(),
            pipeline: pipeline.clone(),
            signatures,
            limits: limits.clone(),
        });
        let catalogue = Arc::new(Catalogue {
            store: store.clone(),
            checker: checker.clone(),
            limits: limits.clone(),
        });
        let pokes = Arc::new(Pokes {
            store: store.clone(),
            checker: checker.clone(),
            database: database.clone(),
            policy: policy.clone(),
            limits: limits.clone(),
        });
        let runs = Arc::new(Runs::new(
            store.clone(),
            database.clone(),
            policy.clone(),
            pipeline.clone(),
            limits.clone(),
        ));
        Self(Arc::new(Shared {
            cache: Cache::new(limits.cache_size),
            semaphores: NodeSemaphores::default(),
            store,
            services,
            policy,
            functions,
            engines,
            pipeline,
            checker,
            catalogue,
            pokes,
            runs,
        }))
    }

    /// Calls `slug` or `slug:section`. The parameters may hold middleware blocks, and the options
    /// `_persist` and `_format`.
    pub async fn call(&self, target: &str, params: Map) -> Result<Reply> {
        Call::new(target, Parameter::all_of(params)).run(self).await
    }

    /// Reads `slug:path`, running what it takes to do so.
    pub async fn peek(&self, address: &str) -> Result<Value> {
        let peek = Peek::new(self.store().address(address)?, None, None)?;
        Ok(peek.read(self, &Rights::ALL).await?.value)
    }

    /// Reads `slug:path` at a level.
    pub async fn peek_at(&self, address: &str, level: Level) -> Result<Value> {
        let peek = Peek {
            address: self.store().address(address)?,
            level,
            format: PeekFormat::Json,
        };
        Ok(peek.read(self, &Rights::ALL).await?.value)
    }

    /// Changes the value at `slug:path`, and returns once that is on disk. An increment gives its
    /// sum. Like a poke from a fence, it changes code only under [`Options::allow_code`].
    pub async fn poke(&self, address: &str, poke: Poke) -> Result<Option<Value>> {
        let write = poke.at(self.store().split_address(address))?;
        let saving = self.pokes().apply(write, self.limits().deadline());
        Ok(saving.await?.sum)
    }

    /// Renders a node's page. What fails inside the page is shown in place and listed.
    pub async fn render(&self, slug: &str, level: Level) -> Result<Page> {
        let view = View {
            level,
            ..View::default()
        };
        view.render(self, slug, &Rights::ALL).await
    }

    /// Every slug, sorted.
    pub fn slugs(&self) -> Vec<String> {
        self.store().slugs()
    }

    /// Stops the Python workers and waits for them, and closes the data folder's files.
    pub async fn shutdown(&self) {
        self.0.engines.shutdown().await;
        self.database().close().await;
    }

    pub(crate) fn database(&self) -> &Arc<crate::database::Database> {
        &self.0.services.database
    }

    pub(crate) fn limits(&self) -> &Limits {
        &self.0.services.limits
    }

    pub(crate) fn policy(&self) -> &Policy {
        &self.0.policy
    }

    pub(crate) fn store(&self) -> &Store {
        &self.0.store
    }

    pub(crate) fn checker(&self) -> &Checker {
        &self.0.checker
    }

    pub(crate) fn catalogue(&self) -> &Arc<Catalogue> {
        &self.0.catalogue
    }

    pub(crate) fn pokes(&self) -> &Arc<Pokes> {
        &self.0.pokes
    }

    pub(crate) fn runs(&self) -> &Arc<Runs> {
        &self.0.runs
    }

    pub(crate) fn semaphores(&self) -> &NodeSemaphores {
        &self.0.semaphores
    }

    fn pipeline(&self) -> &Pipeline {
        &self.0.pipeline
    }

    /// Watches for changes to the nodes that have a schedule, a subscription or a route. `None` if
    /// there is no folder, or if fences may not run.
    pub(crate) fn watcher(&self) -> Option<Watcher> {
        let watcher = self
            .policy()
            .runs_fences()
            .then(|| self.store().watcher())?;
        watcher.unwrap_or_else(|error| {
            tracing::error!(
                error = error.to_string(),
                "no schedule, subscription or route will run"
            );
            None
        })
    }

    /// Does work that may block for long on a thread where it holds up no request.
    pub(crate) async fn off_thread<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Self) -> T + Send + 'static,
    ) -> T {
        let runtime = self.clone();
        blocking::off_thread(move || work(&runtime)).await
    }
}
