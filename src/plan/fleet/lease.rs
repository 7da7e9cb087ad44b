//! One job from the worker's side: claims it, renews the claim while it runs, records the outcome.

use std::sync::Arc;

use async_nats::jetstream::Message;
use tokio::task::JoinSet;

use super::broker::Broker;
use super::payload::Payload;
use super::queue::{Kind, Ticket};
use super::record::{JobClaim, State};
use super::worker::WorkerContext;
use super::{RETENTION, is_name};
use crate::error::{ErrorKind, Result};
use crate::plan::executor::{Job, Location, Outcome, Status};
use crate::plan::random_name;
use crate::value::Value;

/// A claim is renewed this many times in each `--ack-time`, so a few late renewals don't lose it.
const RENEWALS: u32 = 4;

/// A claim that this worker holds.
struct Lease<'a> {
    broker: &'a Broker,
    id: String,
    claim: State,
    revision: u64,
}

/// Runs the ticket's job, if it is still to be had.
pub(super) async fn run_ticket(place: Arc<WorkerContext>, message: Message) -> Result<()> {
    let ticket = serde_json::from_slice::<Ticket>(&message.payload).ok();
    let Some(ticket) = ticket.filter(|ticket| is_name(&ticket.id)) else {
        place.broker.while_connected(message.ack()).await;
        return Err(ErrorKind::BadRequest.because("dropped a message that is not a ticket"));
    };
    let lease = Lease::take(&place, &ticket).await?;
    place.broker.while_connected(message.ack()).await;
    let Some(mut lease) = lease else {
        return Ok(());
    };
    if lease.came_too_late(&ticket, &message).await? {
        return lease.end(State::Withdrawn).await;
    }

    // A task of its own, so that neither it nor the renewals wait for the other.
    let mut work = JoinSet::new();
    work.spawn(perform(place.clone(), ticket));
    let period = place.options.ack_time / RENEWALS;
    let ended = loop {
        match tokio::time::timeout(period, work.join_next()).await {
            Ok(ended) => break ended.and_then(Result::ok),
            Err(_) if lease.renew().await => {}
            Err(_) => {
                tracing::warn!(
                    job = lease.id,
                    "stopped a job that was given to another worker"
                );
                return Ok(());
            }
        }
    };
    let broke_off = || ErrorKind::Unavailable.because(format!("the job {} broke off", lease.id));
    let payload = ended.ok_or_else(broke_off)??;
    lease.end(State::Done(payload)).await
}

impl<'a> Lease<'a> {
    async fn take(place: &'a WorkerContext, ticket: &Ticket) -> Result<Option<Self>> {
        let claim = State::Running(JobClaim {
            worker: place.name.clone(),
            token: random_name()?,
            ack_time: place.options.ack_time,
        });
        let broker = &place.broker;
        let revision = broker.replace(&ticket.id, ticket.revision, &claim).await?;
        Ok(revision.map(|revision| Self {
            broker,
            id: ticket.id.clone(),
            claim,
            revision,
        }))
    }

    /// Both times are the broker's, so no two clocks need agree.
    async fn came_too_late(&self, ticket: &Ticket, message: &Message) -> Result<bool> {
        let record = self.broker.record(&self.id).await?;
        let ours = record.filter(|record| record.revision == self.revision);
        let queued = message.info().ok().map(|info| info.published);
        let valid_for = ticket.valid_for.min(RETENTION);
        Ok(ours
            .zip(queued)
            .is_none_or(|(claim, queued)| claim.written > queued + valid_for))
    }

    /// False if the sender has queued the job again. Nothing else is a reason to stop it midway.
    async fn renew(&mut self) -> bool {
        match self
            .broker
            .replace(&self.id, self.revision, &self.claim)
            .await
        {
            Ok(Some(revision)) => self.revision = revision,
            Ok(None) => return !matches!(self.broker.record(&self.id).await, Ok(Some(_))),
            Err(error) => tracing::warn!(job = self.id, "{error}"),
        }
        true
    }

    async fn end(self, state: State) -> Result<()> {
        match self.broker.replace(&self.id, self.revision, &state).await? {
            Some(_) => self.broker.announce(&self.id).await,
            None => tracing::warn!(job = self.id, "the job is no longer this worker's"),
        }
        Ok(())
    }
}

async fn perform(place: Arc<WorkerContext>, ticket: Ticket) -> Result<Payload> {
    let WorkerContext { broker, site, .. } = &*place;
    let job = broker.unpack(&ticket.job).await;
    let outcome = match job.and_then(|job| Job::read(&job)) {
        Ok(job) => {
            let outcome = match ticket.kind {
                Kind::Step => site.run(&job).await,
                Kind::Call => site.call(&job).await,
            };
            let (host, status) = (job.host_name(), outcome.status.name());
            tracing::info!(step = job.step, tool = job.tool, host, status, "ran a job");
            outcome
        }
        Err(error) => error.context("the worker can't read the job").into(),
    };
    match broker.pack(&outcome.to_map().into()).await {
        Ok(payload) => Ok(payload),
        // The status is `unknown`, since `--resume` would run a `failed` job again.
        Err(error) => {
            let status = outcome.status.name();
            let error = error.context(format_args!("it ended `{status}`, but its outcome is lost"));
            let lost = Outcome {
                attempts: outcome.attempts,
                ..Status::Unknown.because(error)
            };
            Ok(Payload::Whole(Value::from(lost.to_map()).to_string()))
        }
    }
}
