//! An MQTT 3.1.1 client: where the broker is, and publishing to it.

mod connection;

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::{Duration, Instant};

use percent_encoding::percent_decode_str;
use ring::rand::{SystemRandom, generate};
use rumqttc::{Login, Packet, Publish, QoS};
use tokio::sync::Mutex;

pub(crate) use self::connection::{Connection, KEEP_ALIVE, Received};
use super::http::Identity;
use crate::error::{Error, ErrorKind, Result};
use crate::formats::hex;
use crate::value::Map;

/// How long the broker may take to answer, or to take what is sent.
const PATIENCE: Duration = Duration::from_secs(5);

/// Making one connects to nothing.
pub(crate) struct Broker {
    host: String,
    port: u16,
    login: Option<Login>,
    tls: Option<Identity>,
    /// The id of a server's persistent session.
    pub client_id: String,
    /// With the time of its last use. It is not the subscriber's connection, which a flood stops
    /// reading: a fence that publishes would then wait for an answer behind its own input.
    publisher: Mutex<Option<(Connection, Instant)>>,
    pub counts: Counts,
}

#[derive(Default)]
pub(crate) struct Counts {
    pub is_connected: AtomicBool,
    pub received: AtomicU64,
    pub dropped: AtomicU64,
    pub published: AtomicU64,
}

impl Broker {
    /// No error repeats the URL, which someone may have put a password into.
    pub fn new(
        url: &str,
        password: Option<String>,
        authority: Option<String>,
        client_id: String,
    ) -> Result<Self> {
        let wrong = |why: &str| ErrorKind::BadRequest.because(format!("--mqtt {why}"));
        let malformed = || wrong("is written as mqtt://user@host:1883, or with mqtts://");
        if url.contains(['?', '#']) {
            return Err(malformed());
        }
        let url: hyper::Uri = url.parse().map_err(|_| malformed())?;
        let trust = Identity::of(&Map::new(), &map! {"ca" => authority.clone()});
        let (usual_port, tls) = match url.scheme_str() {
            Some("mqtt") if authority.is_some() => {
                return Err(wrong("must start with mqtts:// for --mqtt-ca to be used"));
            }
            Some("mqtt") => (1883, None),
            Some("mqtts") => (8883, Some(trust)),
            _ => return Err(malformed()),
        };
        let authority = url.authority().ok_or_else(malformed)?.as_str();
        let (user, address) = authority.rsplit_once('@').unwrap_or(("", authority));
        if user.contains(':') {
            let error = wrong("can't hold a password, which any process list would show");
            return Err(error.with_hint("set MOONFENCE_MQTT_PASSWORD"));
        }
        let host = url
            .host()
            .filter(|host| !host.is_empty() && url.path() == "/");
        let host = host.ok_or_else(malformed)?;
        let port = (address == host).then_some(usual_port).or(url.port_u16());
        let login = match (user, password) {
            ("", None) => None,
            ("", Some(_)) => return Err(wrong("names no user for MOONFENCE_MQTT_PASSWORD")),
            (user, password) => {
                let user = percent_decode_str(user).decode_utf8_lossy();
                Some(Login::new(user, password.unwrap_or_default()))
            }
        };
        Ok(Self {
            host: host.trim_matches(['[', ']']).to_owned(),
            port: port.ok_or_else(malformed)?,
            login,
            tls,
            client_id,
            publisher: Mutex::default(),
            counts: Counts::default(),
        })
    }

    /// Every broker takes an id of up to 23 letters and digits.
    pub fn id_from(bytes: &[u8]) -> String {
        let digest = ring::digest::digest(&ring::digest::SHA256, bytes);
        format!("moonfence{}", hex(&digest.as_ref()[..7]))
    }

    /// Returns once the broker has the message.
    pub async fn publish(&self, mut message: Publish) -> Result<()> {
        message.pkid = u16::from(message.qos != QoS::AtMostOnce);
        let publishing = async {
            let mut idle = self.publisher.lock().await;
            let warm = idle.take().filter(|(_, used)| used.elapsed() < KEEP_ALIVE);
            // The broker may have restarted since, so a failure there decides nothing.
            let mut done = None;
            if let Some((connection, _)) = warm {
                done = deliver(connection, &message).await.ok();
            }
            let connection = match done {
                Some(connection) => connection,
                None => deliver(self.connect_once().await?, &message).await?,
            };
            *idle = Some((connection, Instant::now()));
            Ok(())
        };
        let published = patiently(publishing).await;
        published.map_err(|why| self.unavailable(&why))?;
        self.counts.published.fetch_add(1, Ordering::Relaxed);
        Ok(())
    }

    /// Under an id of its own, so that it evicts no other client.
    async fn connect_once(&self) -> std::io::Result<Connection> {
        let random = generate::<[u8; 16]>(&SystemRandom::new());
        let random =
            random.map_err(|_| std::io::Error::other("the system gave no random bytes"))?;
        Connection::open(self, &Self::id_from(&random.expose()), false).await
    }

    pub fn unavailable(&self, why: &std::io::Error) -> Error {
        let Self { host, port, .. } = self;
        ErrorKind::Unavailable.because(format!("can't use the MQTT broker at {host}:{port}: {why}"))
    }
}

/// QoS 0 has no answer, but the answer to a ping behind the message shows that it arrived.
async fn deliver(mut connection: Connection, message: &Publish) -> std::io::Result<Connection> {
    let ping = (message.qos == QoS::AtMostOnce).then_some(Packet::PingReq);
    let packets = [Packet::Publish(message.clone())].into_iter().chain(ping);
    connection.send(packets).await?;
    match connection.receive(0).await? {
        Received::Packet(Packet::PubAck(_) | Packet::PingResp) => Ok(connection),
        _ => Err(std::io::Error::other("it didn't acknowledge the message")),
    }
}

async fn patiently<T>(work: impl Future<Output = std::io::Result<T>>) -> std::io::Result<T> {
    tokio::time::timeout(PATIENCE, work).await?
}
