//! Sees one job through, from the sender's side: offers it, and watches its record.

use std::time::{Duration, Instant};

use async_nats::Subscriber;
use futures_util::StreamExt;

use super::Fleet;
use super::broker::{Broker, RECONNECT_PAUSE};
use super::payload::Payload;
use super::queue::{Kind, Ticket};
use super::record::{ABSENT, JobClaim, State};
use crate::error::{Error, ErrorKind, Result};
use crate::plan::executor::{Job, Outcome, Status};

/// The longest time between two looks at the record.
const MAX_PAUSE: Duration = Duration::from_secs(1);

/// After an outage, workers have this long to find the broker again before any time counts.
const RECONNECT_GRACE: Duration = RECONNECT_PAUSE.saturating_mul(3);

pub(super) struct Supervision<'a> {
    fleet: &'a Fleet,
    broker: &'a Broker,
    job: &'a Job,
    kind: Kind,
    news: Option<Subscriber>,
    /// The job as it was last offered.
    payload: Option<Payload>,
    /// Whether a worker may have been given the job.
    is_out: bool,
    waiting_since: Instant,
    /// The latest claim's revision, and when it was first seen.
    last_renewal: (u64, Instant),
    /// Workers that fell silent while they had the job. Each uses up one attempt.
    workers_lost: usize,
    /// Attempts that failed. The sender counts them, since a worker's count would die with it.
    failures: usize,
}

impl<'a> Supervision<'a> {
    pub fn new(fleet: &'a Fleet, job: &'a Job, kind: Kind) -> Self {
        Self {
            fleet,
            broker: &fleet.broker,
            job,
            kind,
            news: None,
            payload: None,
            is_out: false,
            waiting_since: Instant::now(),
            last_renewal: (ABSENT, Instant::now()),
            workers_lost: 0,
            failures: 0,
        }
    }

    pub async fn start(mut self) -> Outcome {
        let ending = match self.offer(ABSENT).await {
            Ok(_) => self.watch().await,
            Err(error) => Err(error),
        };
        self.conclude(ending).await
    }

    /// Goes on with a job that an earlier process sent.
    pub async fn rejoin(mut self) -> Outcome {
        self.is_out = true;
        let ending = self.catch_up().await;
        self.conclude(ending).await
    }

    async fn catch_up(&mut self) -> Result<Outcome> {
        let may_repeat = self.job.execution.may_repeat();
        let record = self.broker.record(&self.job.id).await?;
        let revision = record.as_ref().map_or(ABSENT, |it| it.revision);
        let is_to_run = match record.map(|it| it.state) {
            None if may_repeat => true,
            None => return Err(self.forgotten()),
            Some(State::Queued | State::Withdrawn) => true,
            Some(State::Running(_)) => false,
            Some(State::Done(payload)) => match self.open(&payload).await? {
                outcome if outcome.status == Status::Ok => return Ok(outcome),
                // The user has not seen this outcome yet, and only `retry` may run a job twice.
                outcome if outcome.status != Status::Unreachable && !may_repeat => {
                    return Ok(outcome);
                }
                _ => true,
            },
        };
        if is_to_run {
            self.offer(revision).await?;
        }
        self.watch().await
    }

    async fn conclude(self, ending: Result<Outcome>) -> Outcome {
        if let Some(payload) = &self.payload {
            self.broker.discard(payload).await;
        }
        let mut outcome = ending.unwrap_or_else(|error| match self.is_out {
            true => Status::Unknown.because(error),
            false => Status::Unreachable.because(error),
        });
        outcome.attempts += self.attempts_used();
        outcome
    }

    /// Queues the job, unless its record has moved on from `revision`.
    async fn offer(&mut self, revision: u64) -> Result<bool> {
        let id = &self.job.id;
        self.listen().await;
        let Some(revision) = self.broker.replace(id, revision, &State::Queued).await? else {
            return Ok(false);
        };
        if let Some(earlier) = self.payload.take() {
            self.broker.discard(&earlier).await;
        }
        let mut job = self.job.clone();
        job.execution.attempts = 1;
        let ticket = Ticket {
            id: id.clone(),
            revision,
            valid_for: self.fleet.queue_time,
            kind: self.kind,
            job: self.broker.pack(&job.to_value()).await?,
        };
        (self.payload, self.is_out) = (Some(ticket.job.clone()), true);
        self.broker.enqueue(self.location(), &ticket).await?;
        Ok(true)
    }

    /// Queues the job again after the backoff, and restarts the wait for a worker.
    async fn offer_again(&mut self, revision: u64) -> Result<bool> {
        tokio::time::sleep(self.job.execution.backoff).await;
        let is_queued = self.offer(revision).await?;
        self.waiting_since = Instant::now();
        Ok(is_queued)
    }

    fn attempts_used(&self) -> usize {
        self.workers_lost + self.failures
    }

    async fn watch(&mut self) -> Result<Outcome> {
        self.waiting_since = Instant::now();
        loop {
            self.pause().await;
            let record = self.broker.record(&self.job.id).await?;
            let record = record.ok_or_else(|| self.forgotten())?;
            let revision = record.revision;
            let ending = match record.state {
                State::Done(payload) => {
                    self.note_work();
                    self.retry_if_failed(self.open(&payload).await?, revision)
                        .await?
                }
                State::Running(claim) => self.check_on(&claim, revision).await?,
                _ if self.has_waited_enough() => self.give_up(revision).await?,
                // Its ticket expired while the workers were busy or the broker away.
                State::Withdrawn => self.offer(revision).await.map(|_| None)?,
                State::Queued => None,
            };
            if let Some(outcome) = ending {
                return Ok(outcome);
            }
        }
    }

    /// Gives the outcome back if it is the last.
    async fn retry_if_failed(
        &mut self,
        outcome: Outcome,
        revision: u64,
    ) -> Result<Option<Outcome>> {
        if outcome.status == Status::Ok || self.attempts_used() + 1 >= self.job.execution.attempts {
            return Ok(Some(outcome));
        }
        self.failures += usize::from(self.offer_again(revision).await?);
        Ok(None)
    }

    async fn check_on(&mut self, claim: &JobClaim, revision: u64) -> Result<Option<Outcome>> {
        self.note_work();
        if self.last_renewal.0 != revision {
            self.last_renewal = (revision, Instant::now());
        }
        if self.time_since(self.last_renewal.1) <= claim.ack_time {
            return Ok(None);
        }
        let (worker, location) = (&claim.worker, self.location());
        let message = format!("the worker {worker} of `{location}` fell silent midway");
        self.workers_lost += 1;
        if self.attempts_used() >= self.job.execution.attempts {
            // The claim stays, so that a worker that was only cut off can still leave its outcome.
            let error = ErrorKind::Unavailable
                .because(format!("{message}, and may or may not have done the job"))
                .with_hint("a job goes to another worker only while its tool's `retry` allows");
            return Ok(Some(Status::Unknown.because(error)));
        }
        tracing::warn!(
            step = self.job.step,
            host = self.job.host_name(),
            "{message}"
        );
        if !self.offer_again(revision).await? {
            self.workers_lost -= 1;
        }
        Ok(None)
    }

    /// `None` if a worker took the job at the last moment.
    async fn give_up(&self, revision: u64) -> Result<Option<Outcome>> {
        let withdrawal = self
            .broker
            .replace(&self.job.id, revision, &State::Withdrawn);
        let (location, time) = (self.location(), self.fleet.queue_time);
        let (status, what) = match self.workers_lost {
            0 => (Status::Unreachable, "the job"),
            _ => (Status::Unknown, "over the job of one that fell silent"),
        };
        let error = ErrorKind::Timeout
            .because(format!(
                "no worker of the location `{location}` took {what} within {time:?}"
            ))
            .with_hint(format!(
                "start `moonfence worker --location {location}`, or raise --queue-time"
            ));
        Ok(withdrawal.await?.map(|_| status.because(error)))
    }

    /// Waiting behind another job of the same sender doesn't count.
    fn has_waited_enough(&self) -> bool {
        let at_work = self.fleet.last_at_work.lock().get(self.location()).copied();
        let since = at_work.map_or(self.waiting_since, |it| it.max(self.waiting_since));
        self.time_since(since) > self.fleet.queue_time
    }

    fn note_work(&self) {
        let location = self.location().to_owned();
        self.fleet
            .last_at_work
            .lock()
            .insert(location, Instant::now());
    }

    /// The time since this moment, or since the broker's last outage if that is later.
    fn time_since(&self, moment: Instant) -> Duration {
        let regrouped = self.broker.last_trouble().map(|it| it + RECONNECT_GRACE);
        regrouped.map_or(moment, |it| it.max(moment)).elapsed()
    }

    async fn listen(&mut self) {
        if self.news.is_none() {
            self.news = self.broker.news_of(&self.job.id).await;
        }
    }

    /// Ends early on news from the worker.
    async fn pause(&mut self) {
        self.listen().await;
        let longest = MAX_PAUSE.min(self.fleet.queue_time / 4);
        match &mut self.news {
            Some(news) => drop(tokio::time::timeout(longest, news.next()).await),
            None => tokio::time::sleep(longest).await,
        }
    }

    async fn open(&self, payload: &Payload) -> Result<Outcome> {
        Outcome::read(&self.broker.unpack(payload).await?).ok_or_else(|| {
            ErrorKind::Unavailable
                .because("the worker's outcome can't be read")
                .with_hint("run the same version of moonfence everywhere")
        })
    }

    fn forgotten(&self) -> Error {
        self.broker
            .failure("has no record of the job, which may or may not have run")
            .with_hint("it keeps records for a day, in the folder that `--store_dir` names")
    }

    fn location(&self) -> &'a str {
        &self.job.execution.location
    }
}
