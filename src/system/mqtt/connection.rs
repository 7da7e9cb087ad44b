//! One connection to the broker, as packets.
//!
//! rumqttc reads and writes the packets. Its event loop isn't used, since that must either hold a
//! message of any size or drop the connection, after which the broker sends the message again.

use std::io;
use std::time::Duration;

use bytes::{Buf, BytesMut};
use rumqttc::{Connect, ConnectReturnCode, Error, FixedHeader, Packet, Publish};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::TcpStream;

use super::{Broker, patiently};
use crate::limits::KIB;

pub(crate) const KEEP_ALIVE: Duration = Duration::from_secs(30);

/// The most that precedes a payload: a topic with its length, and a packet's id.
const LONGEST_HEAD: usize = 2 + u16::MAX as usize + 2;

/// The protocol's bound on a packet.
const LARGEST_PACKET: usize = (1 << 28) - 1;

const READ_SIZE: usize = 16 * KIB;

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

pub(crate) struct Connection {
    stream: Box<dyn Stream>,
    input: BytesMut,
    /// What is still to come of a message that is too large.
    to_skip: usize,
}

pub(crate) enum Received {
    Packet(Packet),
    /// Its payload is not whole.
    TooLarge(Publish),
}

impl Connection {
    pub async fn open(broker: &Broker, client_id: &str, is_persistent: bool) -> io::Result<Self> {
        let mut hello = Connect::new(client_id);
        hello.keep_alive = KEEP_ALIVE.as_secs() as u16;
        (hello.clean_session, hello.login) = (!is_persistent, broker.login.clone());
        patiently(async {
            let mut connection = Self {
                stream: reach(broker).await?,
                input: BytesMut::new(),
                to_skip: 0,
            };
            connection.send([Packet::Connect(hello)]).await?;
            let Received::Packet(Packet::ConnAck(answer)) = connection.receive(0).await? else {
                return Err(io::Error::other("it doesn't speak MQTT"));
            };
            match answer.code {
                ConnectReturnCode::Success => Ok(connection),
                ConnectReturnCode::BadUserNamePassword | ConnectReturnCode::NotAuthorized => {
                    Err(io::Error::other("it refused the user or the password"))
                }
                code => Err(io::Error::other(format!("it refused us: {code:?}"))),
            }
        })
        .await
    }

    pub async fn send(&mut self, packets: impl IntoIterator<Item = Packet>) -> io::Result<()> {
        let mut output = BytesMut::new();
        for packet in packets {
            (packet.write(&mut output, LARGEST_PACKET)).map_err(io::Error::other)?;
        }
        patiently(async {
            self.stream.write_all(&output).await?;
            self.stream.flush().await
        })
        .await
    }

    /// It loses nothing if it is dropped before it ends.
    pub async fn receive(&mut self, largest_payload: usize) -> io::Result<Received> {
        loop {
            let skipped = self.to_skip.min(self.input.len());
            self.input.advance(skipped);
            self.to_skip -= skipped;
            if let Some(received) = self.parse(largest_payload).map_err(io::Error::other)? {
                return Ok(received);
            }
            if self.input.is_empty() {
                // Lets go of what a large message made of it.
                self.input = BytesMut::new();
            }
            self.input.reserve(READ_SIZE);
            acknowledge_segments(self.stream.socket())?;
            if self.stream.read_buf(&mut self.input).await? == 0 {
                return Err(io::Error::other("it closed the connection"));
            }
        }
    }

    fn parse(&mut self, largest_payload: usize) -> Result<Option<Received>, Error> {
        match Packet::read(
            &mut self.input,
            largest_payload.saturating_add(LONGEST_HEAD),
        ) {
            Ok(Packet::Publish(message)) if message.payload.len() > largest_payload => {
                Ok(Some(Received::TooLarge(message)))
            }
            Ok(packet) => Ok(Some(Received::Packet(packet))),
            Err(Error::InsufficientBytes(_)) => Ok(None),
            Err(Error::PayloadSizeLimitExceeded(length)) if self.input[0] >> 4 == 3 => {
                let digits = 1 + self.input[1..].iter().take_while(|it| **it >= 0x80).count();
                let header = FixedHeader::new(self.input[0], digits, length);
                let head = 1 + digits + LONGEST_HEAD;
                if self.input.len() < head {
                    return Ok(None);
                }
                self.to_skip = header.frame_length() - head;
                let message = Publish::read(header, self.input.split_to(head).freeze())?;
                Ok(Some(Received::TooLarge(message)))
            }
            Err(why) => Err(why),
        }
    }

    /// Reads to the end, since closing with unread input could lose what was last sent.
    pub async fn close(mut self) -> io::Result<()> {
        self.send([Packet::Disconnect]).await?;
        self.stream.shutdown().await?;
        patiently(tokio::io::copy(&mut self.stream, &mut tokio::io::sink()))
            .await
            .map(drop)
    }
}

/// A broker that uses Nagle's algorithm, as mosquitto does, holds its next messages until TCP has
/// acknowledged the last. With no answer of ours to go with, that would take 40 ms each time.
fn acknowledge_segments(_socket: &TcpStream) -> io::Result<()> {
    #[cfg(target_os = "linux")]
    _socket.set_quickack(true)?;
    Ok(())
}

async fn reach(broker: &Broker) -> io::Result<Box<dyn Stream>> {
    let stream = TcpStream::connect((broker.host.as_str(), broker.port)).await?;
    stream.set_nodelay(true)?;
    if let Some(trust) = &broker.tls {
        let config = std::sync::Arc::new(trust.to_config().map_err(io::Error::other)?);
        let name = broker.host.clone().try_into().map_err(io::Error::other)?;
        let secured = tokio_rustls::TlsConnector::from(config).connect(name, stream);
        return Ok(Box::new(secured.await?));
    }
    Ok(Box::new(stream))
}
