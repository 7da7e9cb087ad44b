//! The one record that the broker keeps of each job.

use std::time::Duration;

use async_nats::datetime::DateTime;
use async_nats::header::NATS_EXPECTED_LAST_SUBJECT_SEQUENCE;
use async_nats::jetstream::ErrorCode;
use async_nats::jetstream::message::StreamMessage;
use async_nats::jetstream::publish::PublishAck;
use async_nats::jetstream::stream::RawMessage;
use async_nats::{HeaderMap, Subscriber};
use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::broker::Broker;
use super::payload::Payload;
use crate::error::Result;
use crate::formats::json;

pub(super) const STREAM: &str = "MOONFENCE_RECORDS";
pub(super) const PREFIX: &str = "moonfence.record";

/// The subjects that tell a sender that a record has changed. No stream stores these messages:
/// a sender that misses one sees the change at its next poll.
const NEWS_PREFIX: &str = "moonfence.news";

/// The revision of a record that isn't there.
pub(super) const ABSENT: u64 = 0;

#[derive(Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum State {
    Queued,
    Running(JobClaim),
    Done(Payload),
    /// Nobody took it in time, and its tickets are void.
    Withdrawn,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct JobClaim {
    /// The worker's name, for messages.
    pub worker: String,
    /// Tells apart two claims by one worker.
    pub token: String,
    /// The worker renews the claim well within this time.
    pub ack_time: Duration,
}

pub(super) struct Record {
    pub state: State,
    pub revision: u64,
    /// By the broker's clock.
    pub written: DateTime,
}

#[derive(Deserialize)]
struct Found {
    message: RawMessage,
}

pub(super) fn encode(value: &impl Serialize) -> Bytes {
    let mut bytes = Vec::new();
    json::write(&mut bytes, value);
    bytes.into()
}

impl Broker {
    pub async fn record(&self, id: &str) -> Result<Option<Record>> {
        let Some(message) = self.latest(STREAM, format!("{PREFIX}.{id}")).await? else {
            return Ok(None);
        };
        let state = serde_json::from_slice(&message.payload).map_err(|why| {
            self.failure(format_args!("has a record that can't be read: {why}"))
                .with_hint("run the same version of moonfence everywhere")
        })?;
        Ok(Some(Record {
            state,
            revision: message.sequence,
            written: message.time,
        }))
    }

    /// Gives the new revision, or `None` if the record is no longer at `revision`.
    pub async fn replace(&self, id: &str, revision: u64, state: &State) -> Result<Option<u64>> {
        let mut headers = HeaderMap::new();
        headers.insert(NATS_EXPECTED_LAST_SUBJECT_SEQUENCE, revision.to_string());
        let subject = format!("{PREFIX}.{id}");
        match self.ask(&subject, Some(headers), encode(state)).await? {
            Ok(PublishAck { sequence, .. }) => Ok(Some(sequence)),
            Err(why) if why.error_code() == ErrorCode::STREAM_WRONG_LAST_SEQUENCE => {
                // The other writer may be an earlier try of this one, whose reply was lost.
                let record = self.record(id).await?;
                let ours = record.filter(|it| encode(&it.state) == encode(state));
                Ok(ours.map(|record| record.revision))
            }
            Err(why) => Err(self.refusal(&why)),
        }
    }

    /// The last message on a subject, from the stream's leader, so never a stale one.
    pub async fn latest(&self, stream: &str, subject: String) -> Result<Option<StreamMessage>> {
        let api = format!("$JS.API.STREAM.MSG.GET.{stream}");
        let query = encode(&map! {"last_by_subj" => subject});
        let absences = [ErrorCode::NO_MESSAGE_FOUND, ErrorCode::STREAM_NOT_FOUND];
        match self.ask(&api, None, query).await? {
            Ok(Found { message }) => StreamMessage::try_from(message)
                .map(Some)
                .map_err(|why| self.failure(format_args!("gave a strange message: {why}"))),
            Err(why) if absences.contains(&why.error_code()) => Ok(None),
            Err(why) => Err(self.refusal(&why)),
        }
    }

    /// Tells the job's sender to look at the record.
    pub async fn announce(&self, id: &str) {
        let subject = format!("{NEWS_PREFIX}.{id}");
        self.while_connected(self.client.publish(subject, Bytes::new()))
            .await;
    }

    /// `None` during an outage.
    pub async fn news_of(&self, id: &str) -> Option<Subscriber> {
        let subscribing = self.client.subscribe(format!("{NEWS_PREFIX}.{id}"));
        self.while_connected(subscribing).await?.ok()
    }
}
