//! A job or an outcome of any size, on a broker whose messages have a limit.

use async_nats::jetstream::publish::PublishAck;
use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::broker::Broker;
use super::record::encode;
use crate::error::Result;
use crate::formats::json;
use crate::plan::random_name;
use crate::value::Value;

pub(super) const STREAM: &str = "MOONFENCE_PARTS";
pub(super) const PREFIX: &str = "moonfence.part";

/// Small enough that one part doesn't delay a worker's lease renewals on a slow link.
const MAX_PART_SIZE: usize = 128 * 1024;

/// For the headers, and the rest of a ticket or a record.
const ENVELOPE_SIZE: usize = 512;

/// A broker whose messages must be smaller is refused, as a job would take too many parts.
const MIN_PART_SIZE: usize = 256;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Payload {
    /// JSON.
    Whole(String),
    /// JSON, cut into messages of their own.
    Parts {
        name: String,
        count: usize,
        /// Their places in the stream, which only whoever packed them knows.
        #[serde(skip)]
        sequences: Vec<u64>,
    },
}

impl Broker {
    pub async fn pack(&self, value: &Value) -> Result<Payload> {
        let room = self.client.max_payload().saturating_sub(ENVELOPE_SIZE);
        let room = room.clamp(MIN_PART_SIZE, MAX_PART_SIZE);
        let text = value.to_string();
        // Quoting JSON can double it.
        if text.len() <= room / 2 {
            return Ok(Payload::Whole(text));
        }
        let (name, bytes) = (random_name()?, Bytes::from(text));
        let mut sequences = Vec::new();
        for (number, part) in bytes.chunks(room).enumerate() {
            let subject = format!("{PREFIX}.{name}.{number}");
            let stored = self.ask::<PublishAck>(&subject, None, bytes.slice_ref(part));
            match stored.await? {
                Ok(ack) => sequences.push(ack.sequence),
                Err(why) => {
                    self.delete(&sequences).await;
                    return Err(self.refusal(&why));
                }
            }
        }
        Ok(Payload::Parts {
            name,
            count: sequences.len(),
            sequences,
        })
    }

    pub async fn unpack(&self, payload: &Payload) -> Result<Value> {
        let (name, count) = match payload {
            Payload::Whole(text) => return json::parse(text.as_bytes(), usize::MAX),
            Payload::Parts { name, count, .. } => (name, *count),
        };
        let mut bytes = Vec::new();
        for number in 0..count {
            let part = self.latest(STREAM, format!("{PREFIX}.{name}.{number}"));
            let gone = || self.failure("no longer has all the parts of a large message");
            bytes.extend_from_slice(&part.await?.ok_or_else(gone)?.payload);
        }
        json::parse(&bytes, usize::MAX)
    }

    /// Frees the broker's disk sooner than its own expiry would.
    pub async fn discard(&self, payload: &Payload) {
        if let Payload::Parts { sequences, .. } = payload {
            self.delete(sequences).await;
        }
    }

    /// One by one: after a purge by subject, nats-server 2.9 still counts the space as used.
    async fn delete(&self, sequences: &[u64]) {
        for sequence in sequences {
            let api = format!("$JS.API.STREAM.MSG.DELETE.{STREAM}");
            let which = encode(&serde_json::json!({"seq": sequence, "no_erase": true}));
            let deleted = self.while_connected(self.client.request(api, which)).await;
            if !matches!(deleted, Some(Ok(_))) {
                return;
            }
        }
    }
}
