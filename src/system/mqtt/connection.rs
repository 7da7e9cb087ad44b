//! One connection to the broker, which reads and writes at once and keeps itself alive.

use std::collections::{HashMap, VecDeque};
use std::future::poll_fn;
use std::io;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::task::{Context, Poll, ready};
use std::time::Duration;

use bytes::{Buf, BytesMut};
use rumqttc::v5::mqttbytes::v5::ConnAckProperties;
use rumqttc::{Publish, QoS};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::sync::oneshot;
use tokio::time::{Instant, Interval, MissedTickBehavior, interval_at, timeout};

use super::packets::{Decoder, Incoming, Outgoing, Version};
use super::{ANSWER_TIMEOUT, Broker};
use crate::error::{Error, ErrorKind, Result};
use crate::limits::KIB;

const KEEP_ALIVE_SECONDS: u16 = 30;

/// The broker is taken to be gone when this many pings have passed with no byte from it.
const MAX_SILENT_PINGS: u8 = 2;

/// How many publishes may await their answers, unless the broker allows fewer.
const MAX_IN_FLIGHT: u16 = 256;

const READ_SIZE: usize = 16 * KIB;

/// Is told the broker's answer. It is dropped unanswered if the connection ends first.
pub(crate) type Responder = oneshot::Sender<Result<()>>;

trait Stream: AsyncRead + AsyncWrite + Unpin + Send {
    fn socket(&self) -> &TcpStream;
}

impl Stream for TcpStream {
    fn socket(&self) -> &TcpStream {
        self
    }
}

impl Stream for tokio_rustls::client::TlsStream<TcpStream> {
    fn socket(&self) -> &TcpStream {
        self.get_ref().0
    }
}

/// Packets are queued, and go out during [`Self::exchange`].
pub(crate) struct Connection {
    stream: Box<dyn Stream>,
    version: Version,
    decoder: Decoder,
    output: BytesMut,
    /// Whether the broker had a session for this client.
    pub has_session: bool,
    /// What an MQTT 5 broker has said of its abilities.
    properties: Option<Box<ConnAckProperties>>,
    last_packet_id: u16,
    publishes: HashMap<u16, Responder>,
    /// The pings that await an answer, oldest first.
    pings: VecDeque<Option<Responder>>,
    ping_timer: Interval,
    silent_pings: u8,
    activity: Arc<AtomicU64>,
}

impl Connection {
    /// A session with this expiry outlasts every connection.
    pub const NEVER_EXPIRES: u32 = u32::MAX;

    /// Connects with MQTT 5, or with 3.1.1 if the broker doesn't speak that. The broker publishes
    /// the `last_will` if the connection ends other than by [`Self::close`].
    pub async fn open(
        broker: &Broker,
        client_id: &str,
        session_expiry: u32,
        max_payload: usize,
        last_will: Option<Publish>,
    ) -> io::Result<Self> {
        let mut version = Version::V5;
        loop {
            let stream = timeout(ANSWER_TIMEOUT, open_stream(broker)).await??;
            let mut connection = Self::new(stream, version, max_payload, broker);
            connection.queue(Outgoing::Connect {
                client_id,
                login: broker.login.as_ref(),
                keep_alive: KEEP_ALIVE_SECONDS,
                session_expiry,
                last_will: last_will.as_ref(),
            })?;
            let answer = timeout(ANSWER_TIMEOUT, connection.exchange(true)).await;
            let (code, failure) = match answer.unwrap_or_else(|late| Err(late.into())) {
                Ok(Incoming::ConnAck {
                    has_session,
                    code,
                    properties,
                }) if code.0 == 0 => return Ok(connection.accepted(has_session, properties)),
                Ok(Incoming::ConnAck { code, .. }) => {
                    let why = match code.0 {
                        4 | 5 | 0x86 | 0x87 => "it refused the user or the password".to_owned(),
                        _ => format!("it refused the connection: {code}"),
                    };
                    (code.0, io::Error::other(why))
                }
                Ok(_) => (0, io::Error::other("it doesn't speak MQTT")),
                Err(why) => (0, why),
            };
            // An older broker answers with a code of its own version, or hangs up.
            const UNSUPPORTED_VERSION: u8 = 0x84;
            if version == Version::V311 || (code >= 0x80 && code != UNSUPPORTED_VERSION) {
                return Err(failure);
            }
            version = Version::V311;
        }
    }

    fn new(stream: Box<dyn Stream>, version: Version, max_payload: usize, broker: &Broker) -> Self {
        Self {
            stream,
            version,
            decoder: Decoder::new(version, max_payload),
            output: BytesMut::new(),
            has_session: false,
            properties: None,
            last_packet_id: 0,
            publishes: HashMap::new(),
            pings: VecDeque::new(),
            ping_timer: ping_timer(KEEP_ALIVE_SECONDS),
            silent_pings: 0,
            activity: broker.activity.clone(),
        }
    }

    fn accepted(mut self, has_session: bool, properties: Option<Box<ConnAckProperties>>) -> Self {
        (self.has_session, self.properties) = (has_session, properties);
        if let Some(seconds @ 1..KEEP_ALIVE_SECONDS) = self.property(|it| it.server_keep_alive) {
            self.ping_timer = ping_timer(seconds);
        }
        self
    }

    fn property<T>(&self, pick: impl Fn(&ConnAckProperties) -> Option<T>) -> Option<T> {
        self.properties.as_deref().and_then(pick)
    }

    /// Whether a message names the subscriptions that it was sent for.
    pub fn has_subscription_ids(&self) -> bool {
        self.version == Version::V5
            && self.property(|it| it.subscription_identifiers_available) != Some(0)
    }

    /// Gives the packet id that the answer will have.
    pub fn subscribe(&mut self, filter: &str, id: usize, sends_retained: bool) -> io::Result<u16> {
        let packet_id = self.next_packet_id();
        self.queue(Outgoing::Subscribe {
            packet_id,
            filter,
            subscription_id: self.has_subscription_ids().then_some(id),
            sends_retained,
        })?;
        Ok(packet_id)
    }

    /// Gives the packet id that the answer will have.
    pub fn unsubscribe(&mut self, filter: &str) -> io::Result<u16> {
        let packet_id = self.next_packet_id();
        self.queue(Outgoing::Unsubscribe(packet_id, filter))?;
        Ok(packet_id)
    }

    pub fn acknowledge(&mut self, packet_id: u16) -> io::Result<()> {
        self.queue(Outgoing::PubAck(packet_id))
    }

    pub fn ping(&mut self, responder: Option<Responder>) -> io::Result<()> {
        self.pings.push_back(responder);
        self.queue(Outgoing::Ping)
    }

    /// Whether the broker has room for another publish.
    pub fn can_publish(&self) -> bool {
        let allowed = self.property(|it| it.receive_max).unwrap_or(u16::MAX);
        self.publishes.len() < allowed.min(MAX_IN_FLIGHT).into()
    }

    /// Whether someone waits for an answer, which may lie behind any number of messages.
    pub fn awaits_answer(&self) -> bool {
        let mut responders = self.publishes.values().chain(self.pings.iter().flatten());
        responders.any(|responder| !responder.is_closed())
    }

    pub fn publish(&mut self, mut message: Publish, responder: Responder) -> io::Result<()> {
        if self.property(|it| it.max_qos) == Some(0) {
            message.qos = QoS::AtMostOnce;
        }
        if let Some(error) = self.refusal_of(&message) {
            let _caller_may_be_gone = responder.send(Err(error));
            return Ok(());
        }
        if message.qos == QoS::AtMostOnce {
            // QoS 0 has no answer, but the answer to a ping behind it shows that it arrived.
            self.queue(Outgoing::Publish(message))?;
            return self.ping(Some(responder));
        }
        message.pkid = self.next_packet_id();
        self.publishes.insert(message.pkid, responder);
        self.queue(Outgoing::Publish(message))
    }

    /// A broker drops the connection that sends what it has said it won't take.
    fn refusal_of(&self, message: &Publish) -> Option<Error> {
        // MQTT 5 adds the length of the properties, and the packet id isn't set yet.
        let size = message.size() + 4;
        let why = match self.property(|it| it.max_packet_size) {
            Some(most) if size > most as usize => format!("it takes no more than {most} bytes"),
            _ if message.retain && self.property(|it| it.retain_available) == Some(0) => {
                "it retains no messages".to_owned()
            }
            _ => return None,
        };
        Some(refused(&why))
    }

    fn next_packet_id(&mut self) -> u16 {
        loop {
            self.last_packet_id = self.last_packet_id % u16::MAX + 1;
            if !self.publishes.contains_key(&self.last_packet_id) {
                return self.last_packet_id;
            }
        }
    }

    fn queue(&mut self, packet: Outgoing<'_>) -> io::Result<()> {
        packet.write(self.version, &mut self.output)
    }

    /// Sends what is queued, and waits for the next packet if `may_read`. It loses nothing if it
    /// is dropped before it ends.
    pub async fn exchange(&mut self, may_read: bool) -> io::Result<Incoming> {
        let packet = poll_fn(|context| {
            self.poll_keep_alive(context, may_read)?;
            let _goes_on_meanwhile = self.poll_write(context)?;
            match may_read {
                true => self.poll_read(context),
                false => Poll::Pending,
            }
        })
        .await?;
        let (responder, answer) = match &packet {
            Incoming::PubAck(id, code) if code.is_refusal() => {
                (self.publishes.remove(id), Err(refused(code)))
            }
            Incoming::PubAck(id, _) => (self.publishes.remove(id), Ok(())),
            Incoming::Pong => (self.pings.pop_front().flatten(), Ok(())),
            Incoming::Disconnect(code) => {
                return Err(io::Error::other(format!("it disconnected: {code}")));
            }
            _ => return Ok(packet),
        };
        let _caller_may_be_gone = responder.map(|responder| responder.send(answer));
        Ok(packet)
    }

    fn poll_keep_alive(&mut self, context: &mut Context<'_>, is_reading: bool) -> io::Result<()> {
        while self.ping_timer.poll_tick(context).is_ready() {
            self.silent_pings = if is_reading { self.silent_pings + 1 } else { 0 };
            if self.silent_pings > MAX_SILENT_PINGS {
                return Err(io::ErrorKind::TimedOut.into());
            }
            self.ping(None)?;
        }
        Ok(())
    }

    fn poll_write(&mut self, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        while !self.output.is_empty() {
            match ready!(Pin::new(&mut self.stream).poll_write(context, &self.output))? {
                0 => return Poll::Ready(Err(io::ErrorKind::WriteZero.into())),
                count if count == self.output.len() => self.output = BytesMut::new(),
                count => {
                    // The socket's buffer was full, so any room in it was made by the broker.
                    self.output.advance(count);
                    self.note_activity();
                }
            }
        }
        Pin::new(&mut self.stream).poll_flush(context)
    }

    fn poll_read(&mut self, context: &mut Context<'_>) -> Poll<io::Result<Incoming>> {
        loop {
            if let Some(packet) = self.decoder.decode()? {
                return Poll::Ready(Ok(packet));
            }
            self.decoder.input.reserve(READ_SIZE);
            let count = ready!(pin!(self.stream.read_buf(&mut self.decoder.input)).poll(context))?;
            if count == 0 {
                let closed = "it closed the connection";
                return Poll::Ready(Err(io::Error::new(io::ErrorKind::UnexpectedEof, closed)));
            }
            self.note_activity();
            acknowledge_segments(self.stream.socket())?;
        }
    }

    /// On a slow link a ping's answer waits behind a large message, so any byte is a sign of life.
    fn note_activity(&mut self) {
        self.silent_pings = 0;
        self.activity.fetch_add(1, Ordering::Relaxed);
    }

    /// Reads to the end, since closing with unread input could lose what was last sent.
    pub async fn close(mut self) -> io::Result<()> {
        self.queue(Outgoing::Disconnect)?;
        let closing = async {
            poll_fn(|context| self.poll_write(context)).await?;
            self.stream.shutdown().await?;
            tokio::io::copy(&mut self.stream, &mut tokio::io::sink()).await
        };
        timeout(ANSWER_TIMEOUT, closing).await?.map(drop)
    }
}

fn refused(why: &dyn std::fmt::Display) -> Error {
    ErrorKind::Forbidden.because(format!("the MQTT broker refused the message: {why}"))
}

fn ping_timer(keep_alive_seconds: u16) -> Interval {
    let period = Duration::from_secs(keep_alive_seconds.into()) / 2;
    let mut timer = interval_at(Instant::now() + period, period);
    timer.set_missed_tick_behavior(MissedTickBehavior::Delay);
    timer
}

/// A broker that uses Nagle's algorithm, as mosquitto does, holds its next messages until TCP has
/// acknowledged the last. With no answer of ours to go with, that would take 40 ms each time.
fn acknowledge_segments(_socket: &TcpStream) -> io::Result<()> {
    #[cfg(target_os = "linux")]
    _socket.set_quickack(true)?;
    Ok(())
}

async fn open_stream(broker: &Broker) -> io::Result<Box<dyn Stream>> {
    let stream = TcpStream::connect((broker.host.as_str(), broker.port)).await?;
    stream.set_nodelay(true)?;
    if let Some(files) = &broker.tls {
        let config = Arc::new(files.to_config().map_err(io::Error::other)?);
        let name = broker.host.clone().try_into().map_err(io::Error::other)?;
        let secured = tokio_rustls::TlsConnector::from(config).connect(name, stream);
        return Ok(Box::new(secured.await?));
    }
    Ok(Box::new(stream))
}
