//! The packets that a client exchanges with a broker, in MQTT 5 and 3.1.1.
//!
//! rumqttc writes them. Its readers are used for properties only: they need a whole packet of any
//! size in memory, and fail on reason codes that brokers do send.

use std::io;

use bytes::{Buf, Bytes, BytesMut};
use rumqttc::mqttbytes::v4;
use rumqttc::v5::mqttbytes::{self, v5};

use crate::limits::KIB;

/// The protocol's bound on a packet.
const MAX_PACKET: usize = (1 << 28) - 1;

/// Room for what precedes a payload: the longest topic, and as much again for properties.
const MAX_HEADER: usize = 128 * KIB;

/// How many unacknowledged messages an MQTT 5 broker may send. They can all share one commit.
const RECEIVE_MAXIMUM: u16 = 1024;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Version {
    V5,
    V311,
}

pub(super) enum Outgoing<'a> {
    Connect {
        client_id: &'a str,
        login: Option<&'a v4::Login>,
        keep_alive: u16,
        /// The seconds for which the broker keeps the session after the connection ends.
        session_expiry: u32,
        last_will: Option<&'a v4::Publish>,
    },
    Publish(v4::Publish),
    PubAck(u16),
    Subscribe {
        packet_id: u16,
        filter: &'a str,
        subscription_id: Option<usize>,
        sends_retained: bool,
    },
    Unsubscribe(u16, &'a str),
    Ping,
    Disconnect,
}

pub(crate) enum Incoming {
    ConnAck {
        has_session: bool,
        code: ReasonCode,
        properties: Option<Box<v5::ConnAckProperties>>,
    },
    Message(Message),
    PubAck(u16, ReasonCode),
    SubAck(u16, ReasonCode),
    UnsubAck(u16),
    Pong,
    Disconnect(ReasonCode),
}

pub(crate) struct Message {
    pub topic: String,
    /// `None` if it was too large.
    pub payload: Option<Bytes>,
    pub is_retained: bool,
    /// What acknowledges it. A message of QoS 0 has none.
    pub packet_id: Option<u16>,
    pub subscription_ids: Vec<usize>,
}

/// One of MQTT 5's reason codes, or of 3.1.1's return codes.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct ReasonCode(pub u8);

impl ReasonCode {
    pub fn is_refusal(self) -> bool {
        self.0 >= 0x80
    }
}

impl std::fmt::Display for ReasonCode {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.0 {
            0x87 => write!(formatter, "not authorized"),
            0x8B => write!(formatter, "it is shutting down"),
            0x8E => write!(formatter, "another client connected with the same id"),
            0x95 => write!(formatter, "too large"),
            0x97 => write!(formatter, "a quota is used up"),
            code => write!(formatter, "reason code {code:#04x}"),
        }
    }
}

impl Outgoing<'_> {
    pub fn write(self, version: Version, output: &mut BytesMut) -> io::Result<()> {
        let v5_packet = (version == Version::V5).then(|| self.to_v5()).flatten();
        let written = match v5_packet {
            Some(packet) => packet.write(output, None).map_err(io::Error::other),
            None => (self.into_v311().write(output, MAX_PACKET)).map_err(io::Error::other),
        };
        written.map(drop)
    }

    /// `None` for a packet that is the same in both versions.
    fn to_v5(&self) -> Option<v5::Packet> {
        Some(match *self {
            Self::Connect {
                client_id,
                login,
                keep_alive,
                session_expiry,
                last_will,
            } => {
                let connect = v5::Connect {
                    keep_alive,
                    client_id: client_id.to_owned(),
                    clean_start: session_expiry == 0,
                    properties: Some(v5::ConnectProperties {
                        session_expiry_interval: Some(session_expiry),
                        receive_maximum: Some(RECEIVE_MAXIMUM),
                        ..v5::ConnectProperties::new()
                    }),
                };
                let login = login.map(|it| v5::Login::new(&*it.username, &*it.password));
                let last_will = last_will.and_then(|it| {
                    let qos = mqttbytes::qos(it.qos as u8)?;
                    Some(v5::LastWill::new(
                        &*it.topic,
                        &*it.payload,
                        qos,
                        it.retain,
                        None,
                    ))
                });
                v5::Packet::Connect(connect, last_will, login)
            }
            Self::Publish(ref message) => v5::Packet::Publish(v5::Publish {
                qos: mqttbytes::qos(message.qos as u8)?,
                retain: message.retain,
                topic: message.topic.clone().into(),
                pkid: message.pkid,
                payload: message.payload.clone(),
                ..v5::Publish::default()
            }),
            Self::Subscribe {
                packet_id,
                filter,
                subscription_id,
                sends_retained,
            } => v5::Packet::Subscribe(v5::Subscribe {
                pkid: packet_id,
                filters: vec![v5::Filter {
                    retain_forward_rule: match sends_retained {
                        true => v5::RetainForwardRule::OnEverySubscribe,
                        false => v5::RetainForwardRule::Never,
                    },
                    ..v5::Filter::new(filter, mqttbytes::QoS::AtLeastOnce)
                }],
                properties: Some(v5::SubscribeProperties {
                    id: subscription_id,
                    user_properties: Vec::new(),
                }),
            }),
            Self::Unsubscribe(pkid, filter) => v5::Packet::Unsubscribe(v5::Unsubscribe {
                pkid,
                ..v5::Unsubscribe::new(filter, None)
            }),
            Self::PubAck(_) | Self::Ping | Self::Disconnect => return None,
        })
    }

    fn into_v311(self) -> v4::Packet {
        match self {
            Self::Connect {
                client_id,
                login,
                keep_alive,
                session_expiry,
                last_will,
            } => v4::Packet::Connect(v4::Connect {
                keep_alive,
                // This version keeps a session either for good or not at all.
                clean_session: session_expiry != u32::MAX,
                login: login.cloned(),
                last_will: last_will
                    .map(|it| v4::LastWill::new(&*it.topic, &*it.payload, it.qos, it.retain)),
                ..v4::Connect::new(client_id)
            }),
            Self::Publish(message) => v4::Packet::Publish(message),
            Self::PubAck(id) => v4::Packet::PubAck(v4::PubAck::new(id)),
            Self::Subscribe {
                packet_id, filter, ..
            } => v4::Packet::Subscribe(v4::Subscribe {
                pkid: packet_id,
                ..v4::Subscribe::new(filter, rumqttc::QoS::AtLeastOnce)
            }),
            Self::Unsubscribe(pkid, filter) => v4::Packet::Unsubscribe(v4::Unsubscribe {
                pkid,
                topics: vec![filter.to_owned()],
            }),
            Self::Ping => v4::Packet::PingReq,
            Self::Disconnect => v4::Packet::Disconnect,
        }
    }
}

/// Cuts a stream of bytes into packets.
pub(super) struct Decoder {
    pub input: BytesMut,
    version: Version,
    max_payload: usize,
    /// The bytes still to come of a message that is too large.
    to_skip: usize,
}

impl Decoder {
    pub fn new(version: Version, max_payload: usize) -> Self {
        Self {
            input: BytesMut::new(),
            version,
            max_payload,
            to_skip: 0,
        }
    }

    /// `None` if more input is needed.
    pub fn decode(&mut self) -> io::Result<Option<Incoming>> {
        let skipped = self.to_skip.min(self.input.len());
        self.input.advance(skipped);
        self.to_skip -= skipped;
        let Some((length, digits)) = self.input.get(1..).and_then(variable_integer) else {
            return (self.input.len() < 5).then_some(None).ok_or_else(malformed);
        };
        let is_whole = length <= self.max_payload.saturating_add(MAX_HEADER);
        let needed = if is_whole { length } else { MAX_HEADER };
        if self.input.len() < 1 + digits + needed {
            return Ok(None);
        }
        let first_byte = self.input[0];
        self.input.advance(1 + digits);
        let body = self.input.split_to(needed).freeze();
        self.to_skip = length - needed;
        if needed > MAX_HEADER {
            // Lets go of the buffer that a large message has grown.
            self.input = BytesMut::from(&self.input[..]);
        }
        let packet = self.read(first_byte, body, is_whole);
        packet.map(Some).ok_or_else(malformed)
    }

    fn read(&self, first_byte: u8, mut body: Bytes, is_whole: bool) -> Option<Incoming> {
        let code_or_success = |body: &Bytes| ReasonCode(body.first().copied().unwrap_or(0));
        Some(match first_byte >> 4 {
            2 => Incoming::ConnAck {
                has_session: body.try_get_u8().ok()? & 1 == 1,
                code: ReasonCode(body.try_get_u8().ok()?),
                properties: match body.is_empty() {
                    true => None,
                    false => v5::ConnAckProperties::read(&mut body).ok()?.map(Box::new),
                },
            },
            3 => Incoming::Message(self.read_message(first_byte, body, is_whole)?),
            4 => Incoming::PubAck(body.try_get_u16().ok()?, code_or_success(&body)),
            // Each of our subscriptions has one filter, whose code ends the answer.
            9 => Incoming::SubAck(body.try_get_u16().ok()?, ReasonCode(*body.last()?)),
            11 => Incoming::UnsubAck(body.try_get_u16().ok()?),
            13 => Incoming::Pong,
            14 => Incoming::Disconnect(code_or_success(&body)),
            _ => return None,
        })
    }

    fn read_message(&self, flags: u8, mut body: Bytes, is_whole: bool) -> Option<Message> {
        let take = |body: &mut Bytes, count| (count <= body.len()).then(|| body.split_to(count));
        let topic_length = body.try_get_u16().ok()?.into();
        let topic = take(&mut body, topic_length)?;
        let packet_id = match flags & 0b110 {
            0 => None,
            _ => Some(body.try_get_u16().ok()?),
        };
        let mut properties = None;
        if self.version == Version::V5 && is_whole {
            let (length, digits) = variable_integer(&body)?;
            properties =
                v5::PublishProperties::read(&mut take(&mut body, digits + length)?).ok()?;
        }
        Some(Message {
            topic: String::from_utf8_lossy(&topic).into_owned(),
            payload: (is_whole && body.len() <= self.max_payload).then_some(body),
            is_retained: flags & 1 == 1,
            packet_id,
            subscription_ids: properties.unwrap_or_default().subscription_identifiers,
        })
    }
}

/// The value at the start of the bytes, and how many of them it takes.
fn variable_integer(bytes: &[u8]) -> Option<(usize, usize)> {
    let digits = 1 + bytes.iter().take(4).position(|byte| byte & 0x80 == 0)?;
    let add = |value: usize, byte: &u8| value << 7 | usize::from(byte & 0x7F);
    Some((bytes[..digits].iter().rev().fold(0, add), digits))
}

fn malformed() -> io::Error {
    io::Error::other("it sent something that isn't MQTT")
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::value::generate;

    proptest! {
        #![proptest_config(generate::config(128))]

        #[test]
        fn messages_are_read_as_they_were_written_however_the_bytes_are_cut(
            sizes in prop::collection::vec(prop_oneof![0..200usize, 131_000..132_000usize], 1..5),
            ids in prop::collection::vec(1..MAX_PACKET, 0..3),
            piece in 1..5000usize,
        ) {
            let mut stream = BytesMut::new();
            for size in &sizes {
                let properties = v5::PublishProperties {
                    subscription_identifiers: ids.clone(),
                    ..Default::default()
                };
                let (qos, payload) = (mqttbytes::QoS::AtLeastOnce, vec![0xFF; *size]);
                let message = v5::Publish::new("a/é", qos, payload, Some(properties));
                v5::Publish { pkid: 7, ..message }.write(&mut stream).unwrap();
            }
            let (mut decoder, mut read) = (Decoder::new(Version::V5, 100), Vec::new());
            for piece in stream.chunks(piece) {
                decoder.input.extend_from_slice(piece);
                while let Some(Incoming::Message(message)) = decoder.decode().unwrap() {
                    prop_assert_eq!((&*message.topic, message.packet_id), ("a/é", Some(7)));
                    prop_assert!(message.payload.is_none() || message.subscription_ids == ids);
                    read.push(message.payload.map(|it| it.len()));
                }
            }
            let expected: Vec<_> = sizes.iter().map(|size| (*size <= 100).then_some(*size)).collect();
            prop_assert_eq!(read, expected);
        }

        #[test]
        fn no_input_panics(bytes in prop::collection::vec(prop_oneof![0..8u8, any::<u8>()], 0..40)) {
            let mut decoder = Decoder::new(Version::V5, 100);
            decoder.input.extend_from_slice(&bytes);
            while let Ok(Some(_)) = decoder.decode() {}
        }
    }
}
