//! The connection to the broker, and requests that outlast its outages.

use std::sync::Arc;
use std::time::{Duration, Instant};

use async_nats::connection::State;
use async_nats::jetstream::response::Response;
use async_nats::jetstream::{self, ErrorCode};
use async_nats::{Client, Event, HeaderMap, Request, RequestErrorKind};
use bytes::Bytes;
use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use tokio::sync::watch;

use super::Access;
use crate::error::{Error, ErrorKind, Result};

/// A connection that a NAT has forgotten is noticed after three of these.
const PING_INTERVAL: Duration = Duration::from_secs(5);

/// The longest pause between two tries to reconnect.
pub(super) const RECONNECT_PAUSE: Duration = Duration::from_secs(1);

pub(super) const RETRY_PAUSE: Duration = Duration::from_millis(200);

/// Errors that are worth a retry. With the second one, a replicated stream says that another
/// write to the subject is still under way.
const TRANSIENT_ERRORS: [ErrorCode; 2] = [
    ErrorCode::CLUSTER_NOT_AVAILABLE,
    ErrorCode::STREAM_WRONG_LAST_SEQUENCE_CONSTANT,
];

pub(super) struct Broker {
    pub client: Client,
    pub jetstream: jetstream::Context,
    pub address: String,
    /// How long an outage may last before requests fail.
    patience: Duration,
    link: Arc<Link>,
    /// Held by the one request that makes the streams again.
    repairing: tokio::sync::Mutex<()>,
}

#[derive(Default)]
struct Link {
    /// Whether the connection is lost.
    is_lost: watch::Sender<bool>,
    last_trouble: Mutex<Option<Instant>>,
    /// Since when no request has been answered.
    failing_since: Mutex<Option<Instant>>,
}

impl Broker {
    /// Connects, and makes the streams that aren't there.
    pub async fn connect(access: &Access, patience: Duration) -> Result<Self> {
        let (link, address) = (Arc::new(Link::default()), access.address());
        let listener = link.clone();
        let options = access
            .options()?
            .name("moonfence")
            .ping_interval(PING_INTERVAL)
            .reconnect_delay_callback(|tries| {
                RECONNECT_PAUSE * tries.saturating_sub(1).min(10) as u32 / 10
            })
            .event_callback(move |event| {
                listener.hear(event);
                std::future::ready(())
            });
        let client = options.connect(&access.servers[..]).await;
        let client = client.map_err(|why| access.explain(&why))?;
        let broker = Self {
            jetstream: jetstream::new(client.clone()),
            client,
            address,
            patience,
            link,
            repairing: tokio::sync::Mutex::default(),
        };
        // Of two clients that make a stream at the same moment, one may be refused.
        if broker.make_streams().await.is_err() {
            tokio::time::sleep(RETRY_PAUSE).await;
            broker.make_streams().await?;
        }
        Ok(broker)
    }

    /// Asks until there is an answer, so the request must be safe to repeat. The inner error is the
    /// broker's refusal.
    pub async fn ask<T: DeserializeOwned>(
        &self,
        subject: &str,
        headers: Option<HeaderMap>,
        body: Bytes,
    ) -> Result<Result<T, jetstream::Error>> {
        let started = Instant::now();
        loop {
            let request = Request {
                headers: headers.clone(),
                ..Request::new().payload(body.clone())
            };
            if let Some(answer) = self.ask_once(subject, request).await? {
                *self.link.failing_since.lock() = None;
                return Ok(answer);
            }
            let now = Instant::now();
            *self.link.last_trouble.lock() = Some(now);
            let since = started.min(*self.link.failing_since.lock().get_or_insert(now));
            if now - since > self.patience {
                let message = format_args!("hasn't answered for {:?}", self.patience);
                return Err(self.failure(message));
            }
            tokio::time::sleep(RETRY_PAUSE).await;
            // The broker may have restarted without its streams, so they are made again.
            if let Ok(_alone) = self.repairing.try_lock() {
                self.while_connected(self.make_streams()).await;
            }
        }
    }

    async fn ask_once<T: DeserializeOwned>(
        &self,
        subject: &str,
        request: Request,
    ) -> Result<Option<Result<T, jetstream::Error>>> {
        let asking = self.client.send_request(subject.to_owned(), request);
        let reply = match self.while_connected(asking).await {
            Some(Ok(reply)) => reply,
            Some(Err(why)) if why.kind() == RequestErrorKind::MaxPayloadExceeded => {
                let error = self.failure(format_args!("takes too little: {why}"));
                let error = error.with_kind(ErrorKind::TooLarge);
                return Err(error.with_hint("raise its `max_payload`"));
            }
            _ => return Ok(None),
        };
        match serde_json::from_slice(&reply.payload) {
            Ok(Response::Ok(answer)) => Ok(Some(Ok(answer))),
            Ok(Response::Err { error }) => {
                let is_passing = TRANSIENT_ERRORS.contains(&error.error_code());
                Ok((!is_passing).then_some(Err(error)))
            }
            Err(why) => Err(self.failure(format_args!("gave a strange answer: {why}"))),
        }
    }

    /// `None` if there is no connection, or once it is lost: a reply is then lost too.
    pub async fn while_connected<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        let mut changes = self.link.is_lost.subscribe();
        if self.client.connection_state() != State::Connected {
            return None;
        }
        tokio::select! {
            done = work => Some(done),
            _ = changes.changed() => None,
        }
    }

    /// When the broker was last out of reach, as it may have been for everyone.
    pub fn last_trouble(&self) -> Option<Instant> {
        *self.link.last_trouble.lock()
    }

    pub fn failure(&self, what: impl std::fmt::Display) -> Error {
        ErrorKind::Unavailable.because(format!("the broker at {} {what}", self.address))
    }

    pub fn refusal(&self, why: &jetstream::Error) -> Error {
        self.failure(format_args!("refused: {why}"))
    }
}

impl Link {
    fn hear(&self, event: Event) {
        let is_lost = match event {
            Event::Disconnected => true,
            Event::Connected => false,
            Event::ServerError(why) => return tracing::warn!("the broker says: {why}"),
            _ => return,
        };
        let change = |was_lost: &mut bool| std::mem::replace(was_lost, is_lost) != is_lost;
        if self.is_lost.send_if_modified(change) {
            *self.last_trouble.lock() = Some(Instant::now());
            match is_lost {
                true => tracing::warn!("lost the broker, and waiting for it"),
                false => tracing::info!("the broker is back"),
            }
        }
    }
}
