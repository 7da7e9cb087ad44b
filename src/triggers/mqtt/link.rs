//! The server's one connection to the broker, made again whenever it is lost.

use std::io;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use tokio::sync::{mpsc, oneshot, watch};
use tokio::task::JoinHandle;
use tokio::time::{Instant, sleep, sleep_until, timeout};

use super::subscribers::Subscribers;
use super::subscriptions::Subscriptions;
use crate::database::runs::messages::Session;
use crate::limits::{KIB, MIB, describe_size};
use crate::runtime::{Runtime, message_parameters};
use crate::system::mqtt::{Broker, Connection, Incoming, Message, Outbox, Responder};

/// The pause between two tries to connect doubles from the first of these to the second.
const MIN_PAUSE: Duration = Duration::from_millis(250);
const MAX_PAUSE: Duration = Duration::from_secs(10);

/// Reading stops while this much waits for room in the inbox, and the broker holds the rest.
const READ_AHEAD: usize = 256 * KIB;

/// An answer to a publish may lie behind more messages, so reading then goes on. Past this they
/// are skipped: the broker sends those of QoS 1 again on the next connection.
const MAX_READ_AHEAD: usize = 32 * MIB;

/// About what a message takes in memory beside its text.
pub(super) const MESSAGE_OVERHEAD: usize = 256;

/// How long a stop waits for the messages that the broker has sent already.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(2);

/// How long a change of filters waits to be saved.
const SAVE_TIMEOUT: Duration = Duration::from_secs(2);

/// What acknowledges a message. A packet id means nothing on a later connection.
#[derive(Clone, Copy)]
pub(super) struct Ack {
    connection: u64,
    packet_id: u16,
}

pub(super) struct Arrival {
    /// The nodes that get it, of which there may be none.
    pub slugs: Vec<String>,
    /// The parameters of their runs.
    pub parameters: Arc<str>,
    pub ack: Option<Ack>,
}

pub(super) enum Command {
    Acknowledge(Vec<Ack>),
    /// Hand over the messages that have been sent so far, and then close `arrivals`.
    Drain,
}

pub(super) struct Handle {
    pub arrivals: mpsc::Receiver<Vec<Arrival>>,
    commands: mpsc::UnboundedSender<Command>,
    task: JoinHandle<()>,
}

impl Handle {
    pub fn send(&self, command: Command) {
        let _ends_only_when_closed = self.commands.send(command);
    }

    /// Sends the last acknowledgements and disconnects.
    pub async fn close(self) {
        drop((self.arrivals, self.commands));
        let _ended_either_way = self.task.await;
    }
}

pub(super) struct Link {
    runtime: Runtime,
    broker: Arc<Broker>,
    subscribers: watch::Receiver<Subscribers>,
    subscriptions: Subscriptions,
    saved_session: Session,
    commands: mpsc::UnboundedReceiver<Command>,
    outbox: Outbox,
    /// `None` once drained.
    arrivals: Option<mpsc::Sender<Vec<Arrival>>>,
    /// The messages that wait for room in the inbox, and their bytes.
    buffer: Vec<Arrival>,
    buffered: usize,
    /// The number of the present connection.
    connection: u64,
    /// How many of its messages have been read and not yet acknowledged.
    unacknowledged: usize,
    /// Whether a message was skipped. All later ones are too, to keep their order.
    has_skipped: bool,
}

impl Link {
    pub fn start(
        runtime: &Runtime,
        broker: &Arc<Broker>,
        session: Session,
        subscribers: watch::Receiver<Subscribers>,
        outbox: Outbox,
    ) -> Handle {
        let (arrival_sender, arrivals) = mpsc::channel(1);
        let (commands, command_receiver) = mpsc::unbounded_channel();
        let link = Self {
            runtime: runtime.clone(),
            broker: broker.clone(),
            subscribers,
            subscriptions: Subscriptions::new(session.clone()),
            saved_session: session,
            commands: command_receiver,
            outbox,
            arrivals: Some(arrival_sender),
            buffer: Vec::new(),
            buffered: 0,
            connection: 0,
            unacknowledged: 0,
            has_skipped: false,
        };
        Handle {
            arrivals,
            commands,
            task: tokio::spawn(link.stay_connected()),
        }
    }

    async fn stay_connected(mut self) {
        let (broker, max_payload) = (self.broker.clone(), self.runtime.limits().body_size);
        let client_id = &broker.client_id;
        let (mut pause, mut last_fault, mut was_hung_up_on) = (Duration::ZERO, None, false);
        while self.arrivals.is_some() {
            let mut publish = None;
            let connecting = async {
                // A fence that publishes cuts a long pause short.
                sleep(pause.min(MIN_PAUSE)).await;
                let rest = pause.saturating_sub(MIN_PAUSE);
                publish = timeout(rest, self.outbox.recv()).await.ok().flatten();
                let (expiry, last_will) = (Connection::NEVER_EXPIRES, broker.status(false));
                Connection::open(&broker, client_id, expiry, max_payload, last_will).await
            };
            let handing_over = async {
                if let Some(arrivals) = self.arrivals.as_ref().filter(|_| !self.buffer.is_empty())
                    && let Ok(room) = arrivals.reserve().await
                {
                    self.buffered = 0;
                    room.send(std::mem::take(&mut self.buffer));
                }
                std::future::pending().await
            };
            let opened = tokio::select! {
                opened = connecting => opened,
                never = handing_over => never,
                () = await_drain(&mut self.commands) => break,
            };
            let started = Instant::now();
            let why = match opened {
                Ok(connection) => {
                    tracing::info!(client_id, "connected to the MQTT broker");
                    // A broker that was restarting would have been absent for a while.
                    if was_hung_up_on && connection.has_session {
                        let cause = "another client may be using the same id; see --mqtt-client-id";
                        tracing::warn!(
                            client_id,
                            "the MQTT broker dropped the connection: {cause}"
                        );
                    }
                    last_fault = None;
                    let ended = self.serve(connection, publish).await;
                    broker.counts.is_connected.store(false, Relaxed);
                    let Err(why) = ended else { return };
                    why
                }
                Err(why) => {
                    let waiting = std::iter::from_fn(|| self.outbox.try_recv().ok());
                    for (_, responder) in publish.into_iter().chain(waiting) {
                        let _caller_may_be_gone = responder.send(Err(broker.unavailable(&why)));
                    }
                    why
                }
            };
            use io::ErrorKind::{ConnectionReset, UnexpectedEof};
            was_hung_up_on =
                last_fault.is_none() && matches!(why.kind(), UnexpectedEof | ConnectionReset);
            let fault = broker.unavailable(&why).to_string();
            if last_fault.as_ref() != Some(&fault) {
                tracing::warn!(client_id, "{}; trying again", last_fault.insert(fault));
            }
            pause = match started.elapsed() > MAX_PAUSE {
                true => MIN_PAUSE,
                false => (pause * 2).clamp(MIN_PAUSE, MAX_PAUSE),
            };
        }
        self.hand_over_the_rest().await;
    }

    /// Gives `Ok` once the link is closed.
    async fn serve(
        &mut self,
        mut connection: Connection,
        publish: Option<(rumqttc::Publish, Responder)>,
    ) -> io::Result<()> {
        self.connection += 1;
        (self.unacknowledged, self.has_skipped) = (0, false);
        self.subscriptions
            .resume(&connection, &self.broker.client_id);
        self.follow_subscribers(&mut connection).await?;
        self.publish_status(&mut connection, true)?;
        if let Some((message, responder)) = publish {
            connection.publish(message, responder)?;
        }
        while let Some(arrivals) = self.arrivals.clone() {
            if self.has_skipped && self.unacknowledged == 0 && !connection.awaits_answer() {
                connection.close().await?;
                return Err(io::Error::other("skipped messages are to be sent again"));
            }
            let may_read = self.buffered < READ_AHEAD || connection.awaits_answer();
            tokio::select! {
                biased;
                command = self.commands.recv() => match command {
                    Some(Command::Acknowledge(acks)) => self.acknowledge(&mut connection, acks)?,
                    Some(Command::Drain) | None => break,
                },
                Ok(()) = self.subscribers.changed() => self.follow_subscribers(&mut connection).await?,
                Some((message, responder)) = self.outbox.recv(), if connection.can_publish() => {
                    if !responder.is_closed() {
                        connection.publish(message, responder)?;
                    }
                }
                Ok(room) = arrivals.reserve(), if !self.buffer.is_empty() => {
                    self.buffered = 0;
                    room.send(std::mem::take(&mut self.buffer));
                }
                packet = connection.exchange(may_read) => match packet? {
                    Incoming::Message(message) => self.receive(message),
                    Incoming::SubAck(id, code) => {
                        self.subscriptions.subscribed(id, code);
                        self.update_if_answered(&mut connection).await?;
                    }
                    Incoming::UnsubAck(id) => {
                        self.subscriptions.unsubscribed(id);
                        self.update_if_answered(&mut connection).await?;
                    }
                    _ => {}
                },
            }
        }
        let drained = self.drain(&mut connection).await;
        self.hand_over_the_rest().await;
        drained?;
        while let Some(command) = self.commands.recv().await {
            if let Command::Acknowledge(acks) = command {
                self.acknowledge(&mut connection, acks)?;
            }
        }
        self.publish_status(&mut connection, false)?;
        let _comes_again_at_worst = connection.close().await;
        Ok(())
    }

    fn publish_status(&self, connection: &mut Connection, is_online: bool) -> io::Result<()> {
        let Some(message) = self.broker.status(is_online) else {
            return Ok(());
        };
        let (responder, answer) = oneshot::channel();
        tokio::spawn(async move {
            if let Ok(Err(error)) = answer.await {
                tracing::warn!("--mqtt-status: {error}");
            }
        });
        connection.publish(message, responder)
    }

    /// Reads up to the answer to a ping. Messages of QoS 0 in the socket would otherwise be lost.
    async fn drain(&mut self, connection: &mut Connection) -> io::Result<()> {
        let ((responder, mut pong), until) = (oneshot::channel(), Instant::now() + DRAIN_TIMEOUT);
        connection.ping(Some(responder))?;
        loop {
            tokio::select! {
                biased;
                _ = &mut pong => return Ok(()),
                () = sleep_until(until) => return Ok(()),
                packet = connection.exchange(true) => {
                    if let Incoming::Message(message) = packet? {
                        self.receive(message);
                    }
                }
            }
        }
    }

    async fn hand_over_the_rest(&mut self) {
        if let Some(arrivals) = self.arrivals.take() {
            let _inbox_may_be_closed = arrivals.send(std::mem::take(&mut self.buffer)).await;
        }
    }

    async fn follow_subscribers(&mut self, connection: &mut Connection) -> io::Result<()> {
        let subscribers = self.subscribers.borrow_and_update().clone();
        self.subscriptions.set_subscribers(subscribers);
        self.update_if_answered(connection).await
    }

    /// Changes go out in rounds, each once the broker has answered all of the one before.
    async fn update_if_answered(&mut self, connection: &mut Connection) -> io::Result<()> {
        if !self.subscriptions.are_answered() {
            return Ok(());
        }
        self.subscriptions.update(connection)?;
        // Saved before the packets go out: after a crash, no filter may be unknown to the data
        // folder, nor be taken for subscribed when it isn't.
        if self.subscriptions.session != self.saved_session {
            let (client, session) = (
                self.broker.client_id.clone(),
                self.subscriptions.session.clone(),
            );
            let (file, deadline) = (&self.runtime.database().runs, Instant::now() + SAVE_TIMEOUT);
            match file
                .write(deadline.into(), move |it| session.save(it, &client))
                .await
            {
                Ok(()) => self.saved_session = self.subscriptions.session.clone(),
                Err(error) => file.report(&error),
            }
        }
        let is_complete = self.subscriptions.are_complete();
        self.broker.counts.is_connected.store(is_complete, Relaxed);
        Ok(())
    }

    fn receive(&mut self, message: Message) {
        let (counts, is_full) = (&self.broker.counts, self.buffered > MAX_READ_AHEAD);
        if message.packet_id.is_some() && (is_full || self.has_skipped) {
            self.has_skipped = true;
            return;
        }
        let slugs = self.subscriptions.recipients(&message);
        let ack = message.packet_id.map(|packet_id| Ack {
            connection: self.connection,
            packet_id,
        });
        let mut arrival = Arrival {
            slugs: Vec::new(),
            parameters: Arc::default(),
            ack,
        };
        counts.received.fetch_add(1, Relaxed);
        let topic = &message.topic;
        match &message.payload {
            None => {
                counts.dropped.fetch_add(1, Relaxed);
                let size = describe_size(self.runtime.limits().body_size);
                tracing::warn!(topic, "dropped a message over {size}; see --max-body");
            }
            Some(_) if slugs.is_empty() => {}
            Some(_) if is_full => {
                counts.dropped.fetch_add(1, Relaxed);
                tracing::warn!(
                    topic,
                    "dropped a message of QoS 0: the nodes are too far behind"
                );
            }
            Some(payload) => {
                arrival.parameters = message_parameters(topic, payload, message.is_retained);
                arrival.slugs = slugs;
            }
        }
        if ack.is_some() || !arrival.slugs.is_empty() {
            self.unacknowledged += usize::from(ack.is_some());
            self.buffered += arrival.parameters.len() + MESSAGE_OVERHEAD;
            self.buffer.push(arrival);
        }
    }

    fn acknowledge(&mut self, connection: &mut Connection, acks: Vec<Ack>) -> io::Result<()> {
        for ack in acks.iter().filter(|ack| ack.connection == self.connection) {
            self.unacknowledged -= 1;
            connection.acknowledge(ack.packet_id)?;
        }
        Ok(())
    }
}

/// Without a connection, there is nothing to acknowledge.
async fn await_drain(commands: &mut mpsc::UnboundedReceiver<Command>) {
    while let Some(Command::Acknowledge(_)) = commands.recv().await {}
}
