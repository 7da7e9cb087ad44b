//! Keeps the server's session with the broker: connected, subscribed and alive.

use std::io;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use rumqttc::{Packet, PubAck, Publish, QoS, Subscribe, SubscribeReasonCode, Unsubscribe};
use tokio::sync::{mpsc, watch};
use tokio::time::{Instant, MissedTickBehavior, interval, sleep};

use crate::database::runs::messages;
use crate::limits::describe_size;
use crate::node::topics::{cover, overlap};
use crate::runtime::Runtime;
use crate::system::mqtt::{Broker, Connection, KEEP_ALIVE, Received};
use crate::triggers::Subscribers;

/// The first and the longest pause between two tries to connect.
const PAUSES: (Duration, Duration) = (Duration::from_millis(250), Duration::from_secs(10));

/// Which connection a message came by, and its id there.
pub(super) type Receipt = (u64, u16);

pub(super) struct Incoming {
    /// `None` if it was too large.
    pub message: Option<Publish>,
    pub receipt: Option<Receipt>,
}

pub(super) enum Answer {
    Acknowledge(Vec<Receipt>),
    /// The broker sends again what is unacknowledged, but only on a new connection.
    Reconnect,
}

pub(super) struct Link {
    pub runtime: Runtime,
    pub broker: Arc<Broker>,
    pub subscribers: watch::Receiver<Subscribers>,
    pub incoming: mpsc::Sender<Incoming>,
    pub answers: mpsc::UnboundedReceiver<Answer>,
    /// The filters that the session has at the broker.
    pub filters: Vec<String>,
}

impl Link {
    /// Ends when there can be no more answers.
    pub async fn keep(mut self) {
        let (broker, mut pause, mut last_fault) = (self.broker.clone(), Duration::ZERO, None);
        for generation in 0.. {
            let connecting = async {
                sleep(pause).await;
                Connection::open(&broker, &broker.client_id, true).await
            };
            let opened = tokio::select! {
                opened = connecting => opened,
                () = async { while self.answers.recv().await.is_some() {} } => return,
            };
            let started = Instant::now();
            let why = match opened {
                Ok(connection) => {
                    tracing::info!(client_id = broker.client_id, "connected to the MQTT broker");
                    last_fault = None;
                    let ended = self.converse(connection, generation).await;
                    broker.counts.is_connected.store(false, Relaxed);
                    let Err(why) = ended else { return };
                    why
                }
                Err(why) => why,
            };
            let fault = broker.unavailable(&why).to_string();
            if last_fault.as_ref() != Some(&fault) {
                tracing::warn!("{}; trying again", last_fault.insert(fault));
            }
            pause = match started.elapsed() > PAUSES.1 {
                true => PAUSES.0,
                false => (pause * 2).clamp(PAUSES.0, PAUSES.1),
            };
        }
    }

    async fn converse(&mut self, mut connection: Connection, generation: u64) -> io::Result<()> {
        let (largest, incoming) = (self.runtime.limits().body_size, self.incoming.clone());
        let mut subscribed = Subscribers::new();
        self.subscribe(&mut connection, &mut subscribed).await?;
        let mut pings = interval(KEEP_ALIVE / 2);
        pings.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let (mut held, mut silent_pings) = (None, 0);
        loop {
            tokio::select! {
                biased;
                answer = self.answers.recv() => match answer {
                    Some(Answer::Acknowledge(receipts)) => {
                        let own = receipts.into_iter().filter(|receipt| receipt.0 == generation);
                        let packets = own.map(|(_, id)| Packet::PubAck(PubAck::new(id)));
                        connection.send(packets.collect::<Vec<_>>()).await?;
                    }
                    Some(Answer::Reconnect) => {
                        return Err(io::Error::other("its messages couldn't be recorded"));
                    }
                    None => {
                        let _nothing_is_lost = connection.close().await;
                        return Ok(());
                    }
                },
                Ok(()) = self.subscribers.changed() => {
                    self.subscribe(&mut connection, &mut subscribed).await?;
                }
                _ = pings.tick() => {
                    silent_pings += u8::from(held.is_none());
                    if silent_pings > 2 {
                        return Err(io::ErrorKind::TimedOut.into());
                    }
                    connection.send([Packet::PingReq]).await?;
                }
                // While the nodes are behind nothing is read, and so the broker holds the rest.
                Ok(room) = incoming.reserve(), if held.is_some() => {
                    if let Some(message) = held.take() {
                        room.send(message);
                    }
                }
                received = connection.receive(largest), if held.is_none() => {
                    (held, silent_pings) = (self.take_in(received?, generation), 0);
                }
            }
        }
    }

    fn take_in(&self, received: Received, generation: u64) -> Option<Incoming> {
        let counts = &self.broker.counts;
        let (message, is_whole) = match received {
            Received::Packet(Packet::Publish(message)) => (message, true),
            Received::TooLarge(message) => (message, false),
            Received::Packet(Packet::SubAck(answer)) => {
                if answer.return_codes.contains(&SubscribeReasonCode::Failure) {
                    let filter = self.filters.get(usize::from(answer.pkid).wrapping_sub(1));
                    tracing::warn!(filter, "the MQTT broker refused a subscription");
                }
                return None;
            }
            // The first ping is behind the subscriptions, so its answer says that they hold.
            Received::Packet(Packet::PingResp) => {
                counts.is_connected.store(true, Relaxed);
                return None;
            }
            Received::Packet(_) => return None,
        };
        counts.received.fetch_add(1, Relaxed);
        if !is_whole {
            counts.dropped.fetch_add(1, Relaxed);
            let size = describe_size(self.runtime.limits().body_size);
            tracing::warn!(
                topic = message.topic,
                "dropped a message over {size}; see --max-body"
            );
        }
        Some(Incoming {
            receipt: (message.qos != QoS::AtMostOnce).then_some((generation, message.pkid)),
            message: is_whole.then_some(message),
        })
    }

    /// Subscribes to what is new, or is to be replayed for a node, and drops what is no longer wanted.
    async fn subscribe(
        &mut self,
        connection: &mut Connection,
        before: &mut Subscribers,
    ) -> io::Result<()> {
        let now = self.subscribers.borrow_and_update().clone();
        let filters_of = |all: &Subscribers| {
            cover(
                all.values()
                    .flatten()
                    .flatten()
                    .map(|it| it.filter.as_str()),
            )
        };
        let (old, wanted) = (filters_of(before), filters_of(&now));
        let changed = now
            .iter()
            .filter(|(slug, it)| before.get(*slug) != Some(it));
        let changed = changed.flat_map(|(_, it)| it.iter().flatten());
        let replayed: Vec<_> = changed.filter(|it| it.retained).collect();
        let mut packets = Vec::new();
        for (pkid, filter) in (1..=u16::MAX).zip(&wanted) {
            if !old.contains(filter) || replayed.iter().any(|it| overlap(&it.filter, filter)) {
                let subscribe = Subscribe::new(filter, QoS::AtLeastOnce);
                packets.push(Packet::Subscribe(Subscribe { pkid, ..subscribe }));
            }
        }
        let topics: Vec<_> = self
            .filters
            .iter()
            .filter(|it| !wanted.contains(it))
            .cloned()
            .collect();
        if !topics.is_empty() {
            packets.push(Packet::Unsubscribe(Unsubscribe {
                pkid: u16::MAX,
                topics,
            }));
        }
        connection.send(packets).await?;

        if wanted != self.filters {
            let (client, filters) = (self.broker.client_id.clone(), wanted.clone());
            let runs = &self.runtime.database().runs;
            drop(runs.write_later(move |it| messages::set_filters(it, &client, &filters)));
        }
        (self.filters, *before) = (wanted, now);
        Ok(())
    }
}
