//! One node's run for one message, and the wait for a node that is broken.

use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::sync::OwnedSemaphorePermit;

use crate::database::PendingSync;
use crate::database::runs::queue::Ending;
use crate::database::runs::{Cause, Status, messages};
use crate::error::{Error, ErrorKind, Result};
use crate::folder::NodeRef;
use crate::limits::RUN_RESULT_SIZE;
use crate::runtime::{Attempt, Runtime};
use crate::triggers::Runner;

/// How often a broken node is checked while messages wait for it.
const CHECK_INTERVAL: Duration = Duration::from_secs(1);

pub(super) struct Delivery {
    pub client_id: Arc<str>,
    pub slug: Arc<str>,
    pub number: i64,
    pub size: usize,
    /// `None` if they are on disk only.
    pub parameters: Option<Arc<str>>,
    /// A node that no longer subscribes isn't waited for if it is broken.
    pub is_subscribed: bool,
}

pub(super) enum Outcome {
    /// The node is done with the message, well or not.
    Ran(Box<Run>),
    /// The server stopped first, and the message runs again after the next start.
    Interrupted(Box<Run>),
    /// The node can't run until it is edited. The try is recorded only if its start has been.
    Broken(Error, Option<Box<Run>>),
    /// A broken node has changed, and is worth another try.
    Changed,
    /// The node has this slug now, and its messages are to follow it.
    Moved(Arc<str>),
    /// The data folder no longer has the message.
    Missing,
}

/// A run that is still to be recorded.
pub(super) struct Run {
    pub number: i64,
    pub ending: Ending,
    /// Its writes to `db`, which may not be on disk yet.
    pub writes: PendingSync,
    /// A failed run holds its message, so a large one counts as in memory until it is recorded.
    _memory: Option<OwnedSemaphorePermit>,
}

impl Delivery {
    pub async fn run(self, runner: &Runner) -> Outcome {
        // A message that can't be read is kept, and tried again as one for a broken node is.
        (self.try_run(runner).await).unwrap_or_else(|error| Outcome::Broken(error, None))
    }

    async fn try_run(&self, runner: &Runner) -> Result<Outcome> {
        let (runtime, slug) = (&runner.runtime, &*self.slug);
        let _exclusive = runner.exclusive(slug, Cause::Message).await;
        let memory = runner.permits.acquire_memory(self.size).await;
        let Some(parameters) = self.load(runner).await? else {
            return Ok(Outcome::Missing);
        };
        let node_before = runtime.store().node(slug).ok();
        if node_before.is_none()
            && let Some(new) = moved_to(runtime, slug).await?
        {
            return Ok(Outcome::Moved(new.into()));
        }
        let (writes, mut failure) = (PendingSync::default(), None);
        let running = Attempt::run_for_message(
            runtime,
            (slug, parameters),
            &writes,
            || runner.permits.acquire(runtime, slug, 0),
            runner.cut_off(),
            |started: Instant, outcome: &Result<_>| {
                runner.observe(slug, Cause::Message, started, outcome);
                failure = outcome.as_ref().err().cloned();
            },
        );
        let ending = running.await?;
        let status = ending.run.status;
        let mut run = Box::new(Run {
            number: self.number,
            _memory: memory.filter(|_| ending.run.is_held),
            ending,
            writes,
        });
        // A run that failed because its node moved under it is left to the node's new name.
        if status == Status::Failed
            && !run.ending.was_started_on_disk
            && let Ok(Some(new)) = moved_to(runtime, slug).await
        {
            return Ok(Outcome::Moved(new.into()));
        }
        if let (Status::Failed, Some(failure), true) = (status, failure, self.is_subscribed)
            && let Err(fault) = blame_node(runtime, slug, node_before, failure).await
        {
            (run.ending.run.is_held, run.ending.verdict) = (false, None);
            return Ok(Outcome::Broken(
                fault,
                run.ending.was_started_on_disk.then_some(run),
            ));
        }
        Ok(match status {
            Status::Interrupted => Outcome::Interrupted(run),
            _ => Outcome::Ran(run),
        })
    }

    async fn load(&self, runner: &Runner) -> Result<Option<Arc<str>>> {
        if self.parameters.is_some() {
            return Ok(self.parameters.clone());
        }
        let (file, client, number) = (
            &runner.runtime.database().runs,
            self.client_id.clone(),
            self.number,
        );
        let load = move |it: &rusqlite::Connection| messages::load(it, &client, number);
        match (self.size <= RUN_RESULT_SIZE).then(|| file.try_read(&load)) {
            Some(Some(found)) => Ok(found),
            _ => Ok(file
                .read(runner.runtime.limits().deadline(), load)
                .await?
                .flatten()),
        }
    }
}

/// The slug that a node which is gone has been moved to.
async fn moved_to(runtime: &Runtime, slug: &str) -> Result<Option<String>> {
    if runtime.store().exists(slug) {
        return Ok(None);
    }
    let (file, deadline) = (&runtime.database().runs, runtime.limits().deadline());
    let later = file.later_slugs(slug.to_owned(), deadline).await?;
    Ok(later.into_iter().find(|it| runtime.store().exists(it)))
}

/// Gives the node's fault, if a run's failure was due to that and not to its message.
async fn blame_node(
    runtime: &Runtime,
    slug: &str,
    before: Option<NodeRef>,
    failure: Error,
) -> Result<()> {
    runtime
        .checker()
        .check_can_run(slug, failure.kind())
        .await?;
    // It may have been mended just after it failed.
    let now = runtime.store().node(slug)?;
    let is_edited = before.is_none_or(|before| before.text() != now.text());
    match failure.kind() {
        ErrorKind::BadNode | ErrorKind::NotFound if is_edited => Err(failure),
        _ => Ok(()),
    }
}

/// Returns once the node no longer has this fault, or no longer subscribes.
pub(super) async fn await_change(
    runner: &Runner,
    slug: &str,
    fault: Error,
    is_subscribed: impl Fn() -> bool,
) -> Outcome {
    let checking = async {
        loop {
            tokio::time::sleep(CHECK_INTERVAL).await;
            let checked = runner
                .runtime
                .checker()
                .check_can_run(slug, fault.kind())
                .await;
            if checked.err().as_ref() != Some(&fault) || !is_subscribed() {
                return;
            }
        }
    };
    tokio::select! {
        () = checking => {}
        () = runner.stopped() => {}
    }
    Outcome::Changed
}
