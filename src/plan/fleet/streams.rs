//! The streams that a fleet keeps on its broker.

use async_nats::jetstream::ErrorCode;
use async_nats::jetstream::context::{CreateStreamError, CreateStreamErrorKind};
use async_nats::jetstream::stream::{Config, RetentionPolicy};

use super::broker::Broker;
use super::{RETENTION, payload, queue, record};
use crate::error::Result;

impl Broker {
    /// A stream that is there already is left as its operator has it. Replicas are the operator's
    /// choice, since some servers let two writers win one compare-and-set on a replicated stream.
    pub async fn make_streams(&self) -> Result<()> {
        for (name, prefix, retention, max_messages_per_subject) in [
            (queue::STREAM, queue::PREFIX, RetentionPolicy::WorkQueue, -1),
            (record::STREAM, record::PREFIX, RetentionPolicy::Limits, 1),
            (payload::STREAM, payload::PREFIX, RetentionPolicy::Limits, 1),
        ] {
            let config = Config {
                name: name.to_owned(),
                subjects: vec![format!("{prefix}.>")],
                retention,
                max_messages_per_subject,
                max_age: RETENTION,
                ..Config::default()
            };
            let made = self.jetstream.get_or_create_stream(config).await;
            made.map_err(|why| {
                self.failure(format_args!("can't keep the stream {name}: {why}"))
                    .with_hint(remedy(&why))
            })?;
        }
        Ok(())
    }
}

fn remedy(why: &CreateStreamError) -> &'static str {
    let code = match why.kind() {
        CreateStreamErrorKind::JetStream(refusal) => Some(refusal.error_code()),
        _ => None,
    };
    match code {
        Some(ErrorCode::STREAM_OFFLINE | ErrorCode::CLUSTER_NOT_AVAILABLE) => {
            "a server that it needs is down: the manual's fleets.md says how to outlast that"
        }
        Some(ErrorCode::STREAM_MAX_BYTES_REQUIRED) => {
            "make the three streams yourself, with a `max_bytes`: the manual's fleets.md lists them"
        }
        _ => "it needs JetStream (`nats-server -js`), and this user needs `$JS.API.>`",
    }
}
