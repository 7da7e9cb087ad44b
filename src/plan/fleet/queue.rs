//! The tickets that wait for the workers of each location.

use std::time::Duration;

use async_nats::jetstream::consumer::{AckPolicy, PullConsumer, pull};
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

use super::RETENTION;
use super::broker::Broker;
use super::payload::Payload;
use super::record::encode;
use crate::error::Result;

pub(super) const STREAM: &str = "MOONFENCE_QUEUE";
pub(super) const PREFIX: &str = "moonfence.queue";

/// A ticket is acknowledged as soon as its job is claimed, and a second delivery does no harm. So
/// this only bounds the delay when a ticket goes to a worker that has just left.
const REDELIVERY_TIME: Duration = Duration::from_secs(2);

/// Each idle worker has one request waiting, and the broker's default allows 512.
const MAX_WORKERS: i64 = 65_536;

/// The right to claim a job, for as long as its record stays at one revision.
#[derive(Serialize, Deserialize)]
pub(super) struct Ticket {
    pub id: String,
    pub revision: u64,
    /// After this long in the queue it is void, even if its sender is no longer there to say so.
    pub valid_for: Duration,
    pub kind: Kind,
    pub job: Payload,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Kind {
    Step,
    Call,
}

impl Broker {
    pub async fn enqueue(&self, location: &str, ticket: &Ticket) -> Result<()> {
        let subject = format!("{PREFIX}.{location}");
        let stored = self
            .ask::<IgnoredAny>(&subject, None, encode(ticket))
            .await?;
        stored.map(drop).map_err(|why| self.refusal(&why))
    }

    /// The consumer that a location's workers share. The broker drops it once they have all gone.
    pub async fn queue(&self, location: &str) -> Result<PullConsumer> {
        let config = pull::Config {
            durable_name: Some(location.to_owned()),
            filter_subject: format!("{PREFIX}.{location}"),
            ack_policy: AckPolicy::Explicit,
            ack_wait: REDELIVERY_TIME,
            max_waiting: MAX_WORKERS,
            inactive_threshold: RETENTION,
            ..pull::Config::default()
        };
        let made = self.jetstream.create_consumer_on_stream(config, STREAM);
        made.await
            .map_err(|why| self.failure(format_args!("can't keep a queue for `{location}`: {why}")))
    }
}
