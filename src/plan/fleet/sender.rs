//! The side that has jobs to be run.

use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};

use futures_util::future::{BoxFuture, join_all};
use parking_lot::Mutex;

use super::Access;
use super::broker::Broker;
use super::queue::Kind;
use super::record::State;
use super::supervision::Supervision;
use crate::error::{ErrorKind, Result};
use crate::plan::executor::{Job, Location, Outcome, Status};

/// A sender that was told to stop doesn't wait out an outage. Its tickets expire by themselves.
const WITHDRAWAL_TIME: Duration = Duration::from_secs(3);

/// The workers of every location, as one place to run jobs.
pub(crate) struct Fleet {
    pub(super) broker: Broker,
    pub(super) queue_time: Duration,
    /// When each location was last seen at work on a job from here.
    pub(super) last_at_work: Mutex<HashMap<String, Instant>>,
    /// The ids of the jobs that have no outcome yet.
    open: Mutex<HashSet<String>>,
}

impl Fleet {
    /// The times are for a worker to take a job, and for the broker to come back.
    pub async fn connect(
        access: &Access,
        queue_time: Duration,
        outage_time: Duration,
    ) -> Result<Self> {
        Ok(Self {
            broker: Broker::connect(access, outage_time).await?,
            queue_time,
            last_at_work: Mutex::default(),
            open: Mutex::default(),
        })
    }

    /// Runs what [`super::job_of_call`] made.
    pub async fn call(&self, job: &Job) -> Outcome {
        self.track(job, Supervision::new(self, job, Kind::Call).start())
            .await
    }

    async fn track(&self, job: &Job, running: impl Future<Output = Outcome>) -> Outcome {
        self.open.lock().insert(job.id.clone());
        let outcome = running.await;
        self.open.lock().remove(&job.id);
        outcome
    }

    async fn withdraw_if_queued(&self, id: &str) -> Result<()> {
        let record = self.broker.record(id).await?;
        if let Some(record) = record.filter(|it| it.state == State::Queued) {
            let withdrawal = self.broker.replace(id, record.revision, &State::Withdrawn);
            withdrawal.await?;
        }
        Ok(())
    }
}

impl Location for Fleet {
    fn run<'a>(&'a self, job: &'a Job) -> BoxFuture<'a, Outcome> {
        Box::pin(self.track(job, Supervision::new(self, job, Kind::Step).start()))
    }

    fn keeps_records(&self) -> bool {
        true
    }

    fn rejoin<'a>(&'a self, job: &'a Job) -> BoxFuture<'a, Outcome> {
        Box::pin(self.track(job, Supervision::new(self, job, Kind::Step).rejoin()))
    }

    fn cut_off(&self) -> Outcome {
        let error = ErrorKind::Unavailable
            .because("the plan was stopped; if a worker has taken the job, it will finish it")
            .with_hint("--resume collects its outcome, or sends it again if it never started");
        Status::Unknown.because(error)
    }

    fn withdraw(&self) -> BoxFuture<'_, ()> {
        Box::pin(async {
            let abandoned = std::mem::take(&mut *self.open.lock());
            let withdrawals = abandoned.iter().map(|id| self.withdraw_if_queued(id));
            let _best_effort = tokio::time::timeout(WITHDRAWAL_TIME, join_all(withdrawals)).await;
        })
    }
}
