//! The streams that a fleet keeps on its broker.

use async_nats::jetstream::ErrorCode;
use async_nats::jetstream::context::{CreateStreamError, CreateStreamErrorKind};
use async_nats::jetstream::stream::{Config, RetentionPolicy};

use super::broker::Broker;
use super::{RETENTION, parcel, queue, record};
use crate::error::Result;

/// The fewest that go on when one of their servers is lost.
const REPLICAS: usize = 3;

/// What a cluster answers when it can't place that many.
const TOO_FEW_SERVERS: [ErrorCode; 3] = [
    ErrorCode::CLUSTER_NO_PEERS,
    ErrorCode::INSUFFICIENT_RESOURCES,
    ErrorCode::STREAM_REPLICAS_NOT_SUPPORTED,
];

impl Broker {
    /// A stream that is there already is left as its operator has it.
    pub async fn make_streams(&self) -> Result<()> {
        for (name, prefix, retention, max_messages_per_subject) in [
            (queue::STREAM, queue::PREFIX, RetentionPolicy::WorkQueue, -1),
            (record::STREAM, record::PREFIX, RetentionPolicy::Limits, 1),
            (parcel::STREAM, parcel::PREFIX, RetentionPolicy::Limits, 1),
        ] {
            let config = Config {
                name: name.to_owned(),
                subjects: vec![format!("{prefix}.>")],
                retention,
                max_messages_per_subject,
                max_age: RETENTION,
                ..Config::default()
            };
            self.make_stream(config).await.map_err(|why| {
                self.failure(format_args!("can't keep the stream {name}: {why}"))
                    .with_hint(remedy(&why))
            })?;
        }
        Ok(())
    }

    async fn make_stream(&self, config: Config) -> Result<(), CreateStreamError> {
        if self.client.server_info().cluster.is_some() {
            let replicated = Config {
                num_replicas: REPLICAS,
                ..config.clone()
            };
            match self.jetstream.get_or_create_stream(replicated).await {
                Err(why) if code_of(&why).is_some_and(|it| TOO_FEW_SERVERS.contains(&it)) => {
                    let name = &config.name;
                    tracing::warn!("{name} gets one replica, not {REPLICAS}: {why}");
                }
                made => return made.map(drop),
            }
        }
        self.jetstream.get_or_create_stream(config).await.map(drop)
    }
}

fn code_of(why: &CreateStreamError) -> Option<ErrorCode> {
    match why.kind() {
        CreateStreamErrorKind::JetStream(refusal) => Some(refusal.error_code()),
        _ => None,
    }
}

fn remedy(why: &CreateStreamError) -> &'static str {
    match code_of(why) {
        Some(ErrorCode::STREAM_OFFLINE | ErrorCode::CLUSTER_NOT_AVAILABLE) => {
            "too few of the cluster's servers are up"
        }
        Some(ErrorCode::STREAM_MAX_BYTES_REQUIRED) => {
            "make the three streams yourself, with a `max_bytes`: the manual's fleets.md lists them"
        }
        _ => "it needs JetStream (`nats-server -js`), and this user needs `$JS.API.>`",
    }
}
