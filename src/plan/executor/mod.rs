//! Runs a plan. Nothing here can reach the nodes folder: fences run in a [`Detached`] runtime over
//! the plan's own bundle.
//!
//! A plan becomes [`Job`]s, one for each step on each target. The schedule hands each to a
//! [`Location`]: this machine's [`Site`], or one elsewhere.
//!
//! [`Detached`]: crate::runtime::Detached

mod job;
mod journal;
mod outcome;
mod preflight;
mod report;
mod schedule;
mod site;
mod transport;
mod worker_site;

use std::path::PathBuf;
use std::pin::pin;
use std::sync::Arc;

use futures_util::future::BoxFuture;

pub(crate) use job::Job;
pub(crate) use outcome::{Outcome, Status};
pub(crate) use site::Site;
pub(crate) use transport::answer_ssh_prompt;
pub(super) use worker_site::call_as_inputs;

use super::{Inventory, Plan};
use crate::error::{ErrorKind, Result};
use crate::value::Value;
use journal::{History, Journal};
use schedule::{Progress, Schedule};

pub(crate) const DEFAULT_FORKS: usize = 16;

/// Each running job may hold processes and descriptors.
pub(crate) const MAX_FORKS: usize = 4_096;

/// A place where jobs run.
pub(crate) trait Location: Send + Sync {
    /// Runs the job, with all its attempts, and gives an outcome whose secrets are masked. If the
    /// future is dropped, the job's outcome is `unknown`.
    fn run<'a>(&'a self, job: &'a Job) -> BoxFuture<'a, Outcome>;

    /// Whether a job goes on without the process that started it, and can be found by its id.
    fn keeps_records(&self) -> bool {
        false
    }

    /// Waits for a job that an earlier process started. Only a location that keeps records can.
    fn rejoin<'a>(&'a self, _job: &'a Job) -> BoxFuture<'a, Outcome> {
        Box::pin(async { self.cut_off() })
    }

    /// The outcome of a job whose future was dropped.
    fn cut_off(&self) -> Outcome {
        journal::cut_off()
    }

    /// Takes back the jobs whose futures were dropped before they started.
    fn withdraw(&self) -> BoxFuture<'_, ()> {
        Box::pin(async {})
    }
}

/// One application of one plan.
pub(crate) struct Executor<'a> {
    pub plan: &'a Plan,
    pub inventory: &'a Inventory,
    /// For the steps that need a target and name none.
    pub targets: &'a [String],
    /// How many jobs run at once.
    pub forks: usize,
    pub site: Arc<Site>,
    /// Takes the jobs of every `execution_location` but the default.
    pub elsewhere: Option<Arc<dyn Location>>,
    pub journal: Option<PathBuf>,
    /// Whether to go on from what the journal holds.
    pub resume: bool,
}

impl Executor<'_> {
    /// What would run where. No secret is read, and nothing is written.
    pub fn dry_run(&self) -> Result<Value> {
        let steps = self.prepare()?;
        let history = match &self.journal {
            Some(path) if self.resume => History::of(path, &self.plan.digest)?,
            _ => History::default(),
        };
        Ok(report::of_dry_run(&steps, &history))
    }

    /// An error means that nothing ran. After `stop`, what was running is `unknown` and what hadn't
    /// started is `skipped`.
    pub async fn apply(
        &self,
        stop: impl Future<Output = ()>,
        progress: &Progress,
    ) -> Result<Value> {
        let mut stop = pin!(stop);
        let steps = self.prepare()?;
        tokio::select! {
            unlocked = self.unlock(&steps) => unlocked?,
            () = &mut stop => {
                return Err(ErrorKind::Unavailable.because("stopped before the first step"));
            }
        }
        let open = |path| Journal::open(path, &self.plan.digest, self.resume);
        let (journal, history) = self.journal.as_deref().map(open).transpose()?.unzip();
        let history = history.unwrap_or_default();
        let schedule = Schedule::new(self, &steps, journal, history, progress)?;
        let outcomes = schedule.run(stop).await;
        if let Some(elsewhere) = &self.elsewhere {
            elsewhere.withdraw().await;
        }
        Ok(report::of_run(&steps, outcomes))
    }
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::path::Path;

    fn sources(folder: &Path) -> Vec<String> {
        let paths = fs::read_dir(folder)
            .unwrap()
            .map(|entry| entry.unwrap().path());
        let read = |path: std::path::PathBuf| match path.is_dir() {
            true => sources(&path),
            false => vec![fs::read_to_string(path).unwrap()],
        };
        paths.flat_map(read).collect()
    }

    /// The executor must not reach the nodes folder, so its source may name nothing that opens one.
    #[test]
    fn the_executor_names_nothing_that_leads_to_the_nodes_folder() {
        let sources = sources(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src/plan/executor"));
        assert!(sources.len() > 5);
        for source in &sources {
            let code = source.split("#[cfg(test)]").next().unwrap();
            for word in code.split(|c: char| !c.is_alphanumeric()) {
                assert!(
                    !["Options", "Folder", "Store", "planner"].contains(&word),
                    "{word}"
                );
            }
        }
    }
}
