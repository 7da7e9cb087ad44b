//! Publishes on a server's connection if the process has one, and otherwise on one of its own.

use std::io;
use std::pin::pin;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use ring::rand::{SystemRandom, generate};
use rumqttc::Publish;
use tokio::sync::{mpsc, oneshot};
use tokio::time::timeout;

use super::connection::Responder;
use super::{ANSWER_TIMEOUT, Broker, Connection};
use crate::error::Result;

/// The messages that a server's connection is to publish.
pub(crate) type Outbox = mpsc::UnboundedReceiver<(Publish, Responder)>;

/// The seconds for which the broker keeps the empty session of a command that logged in.
const COMMAND_SESSION_EXPIRY: u32 = 60;

/// An idle connection sends no pings, so after this long the broker may have dropped it.
const MAX_IDLE: Duration = Duration::from_secs(30);

impl Broker {
    /// From now on, messages are published by whoever holds this.
    pub fn open_outbox(&self) -> Outbox {
        let (sender, outbox) = mpsc::unbounded_channel();
        self.outbox.get_or_init(|| sender);
        outbox
    }

    /// Returns once the broker has the message.
    pub async fn publish(&self, message: Publish) -> Result<()> {
        let mut sending = pin!(async {
            // The broker may have restarted since the connection was last used.
            match self.send(&message).await {
                Err(_) => self.send(&message).await,
                answer => answer,
            }
        });
        let answer = loop {
            let activity = self.activity.load(Relaxed);
            match timeout(ANSWER_TIMEOUT, &mut sending).await {
                Ok(answer) => break answer,
                Err(_) if self.activity.load(Relaxed) != activity => {}
                Err(late) => break Err(late.into()),
            }
        };
        answer.map_err(|why| self.unavailable(&why))??;
        self.counts.published.fetch_add(1, Relaxed);
        Ok(())
    }

    /// The outer error says that the connection ended before the broker answered.
    async fn send(&self, message: &Publish) -> io::Result<Result<()>> {
        let (responder, mut answer) = oneshot::channel();
        let lost = |_| io::Error::other("the connection was lost");
        if let Some(outbox) = self.outbox.get().filter(|outbox| !outbox.is_closed()) {
            let _shows_as_lost = outbox.send((message.clone(), responder));
            return answer.await.map_err(lost);
        }
        let mut idle = self.idle_connection.lock().await;
        let mut connection = match idle.take() {
            Some((connection, used)) if used.elapsed() < MAX_IDLE => connection,
            _ => self.connect_to_publish().await?,
        };
        connection.publish(message.clone(), responder)?;
        let answer = loop {
            tokio::select! {
                biased;
                answer = &mut answer => break answer.map_err(lost)?,
                // Any messages are the server's, and stay with the broker unacknowledged.
                packet = connection.exchange(true) => drop(packet?),
            }
        };
        *idle = Some((connection, Instant::now()));
        Ok(answer)
    }

    async fn connect_to_publish(&self) -> io::Result<Connection> {
        // A server that is stopping has closed its connection, but may still have calls under way.
        if self.outbox.get().is_some() {
            return Connection::open(self, &self.client_id, Connection::NEVER_EXPIRES, 0, None)
                .await;
        }
        let random = generate::<[u8; 16]>(&SystemRandom::new());
        let random = random.map_err(|_| io::Error::other("the system gave no random bytes"))?;
        let id = Self::id_from(&random.expose());
        // A random id evicts no other client, unless the broker puts the user's name in its place.
        // Then the session that this meets is the server's, which must be neither cleaned nor ended.
        let expiry = self.login.as_ref().map_or(0, |_| COMMAND_SESSION_EXPIRY);
        let connection = Connection::open(self, &id, expiry, 0, None).await?;
        match connection.has_session {
            true => Connection::open(self, &id, Connection::NEVER_EXPIRES, 0, None).await,
            false => Ok(connection),
        }
    }
}
