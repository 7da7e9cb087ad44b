//! The runtime: calls, peeks, pokes and pages over one set of nodes.

mod call;
mod catalogue;
mod detached;
mod functions;
mod level;
mod options;
mod peek;
mod poke;
mod render;
mod runs;
mod scope;
mod secrets;
mod viewer;

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;

pub(crate) use call::concurrency::{NodeSemaphores, Permits};
pub(crate) use call::parameters::{Given, is_reserved};
pub use call::reply::Reply;
pub(crate) use call::{Call, Intent, Shape};
pub(crate) use catalogue::cron::Cron;
pub(crate) use catalogue::routes::{Binding, Matched, Routes};
pub(crate) use catalogue::timetable::ScheduleStatus;
pub(crate) use catalogue::timetable::Timetable;
pub(crate) use detached::Detached;
pub use level::Level;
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
pub(crate) use runs::{Attempt, Concluded, QueueEvent, message_parameters};
pub(crate) use secrets::Secrets;
use viewer::Viewer;

use crate::engines::{Engines, Services, dialect};
use crate::error::Result;
use crate::folder::{Folder, Store};
use crate::limits::Limits;
use crate::middleware::Pipeline;
use crate::node::Parameter;
use crate::value::{Map, Value};
use call::cache::Cache;
use options::Policy;

/// Runs the nodes of one folder. Clones share their VMs, workers, cache and `state`.
///
/// Its futures need a tokio runtime with I/O and timers enabled.
#[derive(Clone)]
pub struct Runtime(Arc<Shared>);

struct Shared {
    store: Store,
    services: Arc<Services>,
    policy: Policy,
    /// Those that fences call: the built-in ones, and then an embedder's.
    functions: Vec<functions::Function>,
    engines: Engines,
    pipeline: Pipeline,
    cache: Cache,
    semaphores: NodeSemaphores,
    runs: runs::Runs,
    /// What `.last` gives, by slug.
    last_runs: Mutex<HashMap<String, Value>>,
}

impl Runtime {
    /// A runtime over the folder that the options name. Nothing is read or started until a node
    /// is used.
    pub fn new(options: Options) -> Self {
        let folder = Folder::new(options.nodes.clone(), options.limits.clone(), dialect);
        Self::over(Store::Folder(Arc::new(folder)), options)
    }

    fn over(store: Store, mut options: Options) -> Self {
        let library = std::path::absolute(&options.nodes).map(|nodes| nodes.join("lib"));
        let library = library.ok().filter(|_| matches!(store, Store::Folder(_)));
        let services = Arc::new(Services {
            python_library: library.and_then(|path| path.into_os_string().into_string().ok()),
            database: options.database(),
            ..Services::new(options.limits, options.permissions)
        });
        let mut functions = functions::built_in();
        functions.extend(options.functions);
        options.engines.functions = functions.iter().map(|it| it.signature.clone()).collect();
        Self(Arc::new(Shared {
            store,
            functions,
            policy: options.policy,
            engines: Engines::new(services.clone(), options.engines),
            pipeline: Pipeline::new(options.middleware),
            cache: Cache::new(services.limits.cache_size),
            semaphores: NodeSemaphores::default(),
            runs: runs::Runs::new(services.database.clone()),
            last_runs: Mutex::default(),
            services,
        }))
    }

    /// Calls `slug` or `slug:section`. The parameters may hold middleware blocks, and the options
    /// `_persist` and `_format`.
    pub async fn call(&self, target: &str, params: Map) -> Result<Reply> {
        self.call_node(Call::new(target, Parameter::all_of(params)))
            .await
    }

    /// Reads `slug:path`, running what it takes to do so.
    pub async fn peek(&self, address: &str) -> Result<Value> {
        let peek = Peek::new(self.address(address)?, None, None)?;
        Ok(self.peek_value(&peek).await?.value)
    }

    /// Reads `slug:path` at a level.
    pub async fn peek_at(&self, address: &str, level: Level) -> Result<Value> {
        let peek = Peek {
            address: self.address(address)?,
            level,
            format: PeekFormat::Json,
        };
        Ok(self.peek_value(&peek).await?.value)
    }

    /// Changes the value at `slug:path`, and returns once that is on disk. An increment gives its
    /// sum. Like a poke from a fence, it changes code only under [`Options::allow_code`].
    pub async fn poke(&self, address: &str, poke: Poke) -> Result<Option<Value>> {
        let write = poke.at(self.split_address(address))?;
        Ok(self.poke_value(write).await?.sum)
    }

    /// Renders a node's page. What fails inside the page is shown in place and listed.
    pub async fn render(&self, slug: &str, level: Level) -> Result<Page> {
        let view = View {
            level,
            ..View::default()
        };
        self.render_page(slug, view).await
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

    pub(crate) fn runs_fences(&self) -> bool {
        !self.0.policy.no_run
    }

    pub(crate) fn check_runs_fences(&self) -> Result<()> {
        match self.runs_fences() {
            true => Ok(()),
            false => Err(crate::ErrorKind::Forbidden.because("no fence runs under --no-run")),
        }
    }

    pub(crate) fn persists(&self) -> bool {
        self.0.policy.persist
    }

    pub(crate) fn allows_code(&self) -> bool {
        self.0.policy.allow_code
    }

    /// Sets what `slug:.last` gives.
    pub(crate) fn record_last_run(
        &self,
        slug: &str,
        outcome: Result<Value>,
        time: jiff::Timestamp,
    ) {
        let run = Value::from(map! {
            "error" => outcome.as_ref().err().map(|error| error.to_map()),
            "data" => outcome.ok(),
            "time" => time.strftime("%Y-%m-%dT%H:%M:%S%.6f+00:00").to_string(),
        });
        self.0.last_runs.lock().insert(slug.to_owned(), run);
    }
}
