//! Runs jobs from this machine, with its own credentials and its own connections.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Instant;

use futures_util::future::BoxFuture;
use parking_lot::Mutex;

use super::transport::{Attempt, Transports};
use super::{Job, Location, Outcome, Status};
use crate::admission::Admission;
use crate::error::{ErrorKind, Result};
use crate::limits::Limits;
use crate::plan::credentials::Credential;
use crate::plan::texts::Texts;
use crate::plan::{Credentials, Keyring};
use crate::runtime::{Detached, Runtime, entry_of};
use crate::value::Map;

/// A worker serves many plans, and keeps the runtimes of this many bundles ready.
const MAX_CACHED_RUNTIMES: usize = 8;

/// Dropping it ends its connections and workers.
pub(crate) struct Site {
    setup: Detached,
    pub(super) keyring: Arc<Keyring>,
    transports: Transports,
    /// By the digest of their bundle, the latest first.
    runtimes: Mutex<VecDeque<(String, Arc<BundleRuntime>)>>,
}

/// The runtime over one bundle.
pub(super) struct BundleRuntime {
    pub runtime: Runtime,
    /// One for each worker process. A job waits here, before its time starts to count.
    pub worker_permits: Admission,
}

impl Site {
    /// A site for so many jobs at once.
    pub fn new(mut setup: Detached, credentials: Arc<Credentials>, forks: usize) -> Self {
        let limits = setup.limits_mut();
        limits.queue = limits.queue.max(forks);
        limits.calls = limits.calls.max(forks);
        Self {
            transports: Transports::new(limits),
            setup,
            keyring: Arc::new(Keyring::new(credentials)),
            runtimes: Mutex::default(),
        }
    }

    pub(super) fn limits(&self) -> &Limits {
        self.setup.limits()
    }

    pub(super) fn bundle_runtime(&self, texts: &Texts) -> Result<Arc<BundleRuntime>> {
        let mut runtimes = self.runtimes.lock();
        if let Some((_, bundle_runtime)) = runtimes.iter().find(|row| row.0 == texts.digest) {
            return Ok(bundle_runtime.clone());
        }
        let bundle_runtime = Arc::new(BundleRuntime {
            runtime: self.setup.over(texts.to_bundle(self.limits())?),
            worker_permits: Admission::new(self.limits().python_workers),
        });
        runtimes.push_front((texts.digest.clone(), bundle_runtime.clone()));
        runtimes.truncate(MAX_CACHED_RUNTIMES);
        Ok(bundle_runtime)
    }

    /// Ends the connections and the Python workers, and waits for them.
    pub async fn close(&self) {
        self.transports.close().await;
        let runtimes = std::mem::take(&mut *self.runtimes.lock());
        for (_, bundle_runtime) in runtimes {
            bundle_runtime.runtime.shutdown().await;
        }
    }

    /// The fields of a credential, with its secrets read.
    pub(super) async fn fill(&self, chosen: Option<&Credential>) -> Result<Map> {
        let Some(chosen) = chosen.cloned() else {
            return Ok(Map::new());
        };
        self.with_keyring(move |it| it.fill(&chosen)).await
    }

    /// Reading a secret may block, so it is done on another thread.
    pub(super) async fn with_keyring<T: Send + 'static>(
        &self,
        read: impl FnOnce(&Keyring) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let keyring = self.keyring.clone();
        let outcome = tokio::task::spawn_blocking(move || read(&keyring)).await;
        outcome.map_err(|why| ErrorKind::Io.because(why.to_string()))?
    }

    /// The outcome of some work as it leaves the site: timed, and with its secrets masked.
    pub(super) async fn conclude(&self, work: impl Future<Output = Result<Outcome>>) -> Outcome {
        let started = Instant::now();
        let mut outcome = work.await.unwrap_or_else(Outcome::from);
        outcome.duration_ms = started.elapsed().as_millis() as usize;
        outcome.masked(&self.keyring.secrets())
    }

    async fn run_attempts(&self, job: &Job) -> Result<Outcome> {
        let bundle_runtime = self.bundle_runtime(&job.texts)?;
        let node = bundle_runtime.runtime.store().node(&job.tool)?;
        let fence = entry_of(&node, "")?;
        job.execution.connection.check(fence, job.host.is_some())?;
        let credentials = &self.keyring.credentials;
        let chosen = credentials.choose(&job.tool, job.host.as_deref(), &job.execution)?;
        let attempt = Attempt {
            job,
            bundle_runtime: &bundle_runtime,
            node: &node,
            fence,
            credentials: &self.fill(chosen).await?,
        };
        let mut attempts = 1;
        loop {
            let mut outcome = self.transports.run(&attempt).await;
            outcome.attempts = attempts;
            if outcome.status == Status::Ok || attempts >= job.execution.attempts {
                return Ok(outcome);
            }
            attempts += 1;
            tracing::debug!(
                step = job.step,
                host = job.host_name(),
                attempts,
                "retrying"
            );
            tokio::time::sleep(job.execution.backoff).await;
        }
    }
}

impl Location for Site {
    fn run<'a>(&'a self, job: &'a Job) -> BoxFuture<'a, Outcome> {
        Box::pin(self.conclude(self.run_attempts(job)))
    }
}
