//! What a server's queue and schedules ask of the runs.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use jiff::{SignedDuration, Timestamp};
use strum::VariantNames;
use tokio::sync::mpsc;

use super::ending::End;
use super::{Attempt, Runs};
use crate::database::runs::queue::{self, Queued, Work};
use crate::database::runs::{Cause, Run, Status, history, schedules};
use crate::error::Result;
use crate::runtime::{Runtime, Secrets};

/// What a process tells its own queue, so that this needn't wait for its next poll.
pub(crate) enum QueueEvent {
    Added(Queued),
    /// Something may have become due, so the queue is worth reading again.
    Changed,
}

/// The figures of `/metrics`.
pub(crate) struct RunCounts {
    pub queued: Option<i64>,
    pub running: usize,
    /// The runs that this process has ended, by status.
    pub ended: Vec<(&'static str, u64)>,
}

impl Runs {
    /// Marks this process as a server, and gives the events that its queue is to follow.
    pub(crate) fn serve(&self) -> mpsc::UnboundedReceiver<QueueEvent> {
        let (sender, queue_events) = mpsc::unbounded_channel();
        self.queue_events.get_or_init(|| sender);
        queue_events
    }

    /// Ends all waits for runs.
    pub(crate) fn stop_serving(&self) {
        self.is_stopping.send_replace(true);
    }

    /// Ends the runs whose process is gone, and gives what is queued.
    pub(crate) async fn find_work(self: &Arc<Self>) -> Result<Work> {
        if !self.file().may_exist() {
            return Ok(Work::default());
        }
        let owner = self.owner.clone();
        let reading = self.read(move |it| queue::find_work(it, &owner));
        let mut work = reading.await?;
        let recordings = work.orphans.drain(..).map(|run| {
            let ending = self.ending(run, End::Interrupted, &Secrets::default());
            self.record(ending, true).recording
        });
        let recordings = futures_util::future::join_all(recordings);
        // An end that couldn't be written is tried again at the queue's next poll.
        let _may_be_unwritable = tokio::time::timeout(self.limits.timeout, recordings).await;
        Ok(work)
    }

    /// The time after which a node with `catch_up` has missed its times.
    pub(crate) async fn caught_up_to(&self, slug: &str) -> Option<Timestamp> {
        let slug = slug.to_owned();
        let writing = self.write(move |it| schedules::caught_up_to(it, &slug));
        let report = |error: &_| self.file().report(error);
        writing.await.inspect_err(report).ok()
    }

    /// Applies `keep` to every node. The end of a run does so too, but only for its own node.
    pub(crate) async fn prune(&self) -> Result<()> {
        let file = self.file();
        for slug in self.read(history::slugs).await? {
            while let Some(keep) = self.keep_of(&slug) {
                let slug = slug.clone();
                let batch = file.write_unsynced(self.limits.deadline(), move |it| {
                    history::prune(it, &slug, keep, false)
                });
                if !batch.await? {
                    break;
                }
            }
        }
        Ok(())
    }

    pub(crate) async fn counts(&self) -> RunCounts {
        let backlog = self.read(queue::backlog).await;
        let counts = self.changes_by_status.iter();
        let counts = Status::VARIANTS
            .iter()
            .zip(counts)
            .skip(Status::Ok as usize);
        RunCounts {
            queued: backlog.ok().map(|(count, _)| count),
            running: self.live.lock().len(),
            ended: counts
                .map(|(name, count)| (*name, count.load(Ordering::Relaxed)))
                .collect(),
        }
    }
}

impl Attempt {
    /// Puts the run's start on disk. `None` if it is no longer in the queue.
    pub(crate) async fn take_queued(runtime: &Runtime, queued: Queued) -> Result<Option<Self>> {
        let runs = runtime.runs();
        let owner = runs.owner.clone();
        let taking = runs.write(move |it| queue::take(it, &queued, &owner));
        Ok(taking.await?.map(|(run, given)| {
            runs.announce(&run, Status::Running);
            Self::new(runtime, run, given.into())
        }))
    }

    /// Begins a run of a frequent schedule, whose record is written later.
    pub(crate) fn begin_unwritten(runtime: &Runtime, slug: &str) -> Result<Self> {
        Ok(Self::new(
            runtime,
            Run::new(slug, Cause::Schedule)?,
            "[]".into(),
        ))
    }

    /// Begins a scheduled run on disk. `None` if this time of `cron` is among those remembered,
    /// as when another server has taken it.
    pub(crate) async fn begin_scheduled(
        runtime: &Runtime,
        slug: &str,
        time: Option<Timestamp>,
        memory: SignedDuration,
    ) -> Result<Option<Self>> {
        let (mut attempt, own_slug) = (Self::begin_unwritten(runtime, slug)?, slug.to_owned());
        let writing = attempt.write_start(runtime.limits().deadline(), move |connection| {
            time.map_or(Ok(true), |time| {
                schedules::take_time(connection, &own_slug, time, memory)
            })
        });
        if writing.await {
            return Ok(Some(attempt));
        }
        // `.last` is now the other server's to give.
        runtime.runs().last_runs.lock().remove(slug);
        Ok(None)
    }
}
