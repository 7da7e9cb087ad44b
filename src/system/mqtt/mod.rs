//! A client for MQTT 5 and 3.1.1. This file says where the broker is.

mod connection;
mod packets;
mod publishing;

use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use percent_encoding::percent_decode_str;
use rumqttc::{Login, Publish};
use tokio::sync::{Mutex, mpsc};

pub(crate) use self::connection::{Connection, Responder};
pub(crate) use self::packets::{Incoming, Message, ReasonCode};
pub(crate) use self::publishing::Outbox;
use super::http::Identity;
use crate::error::{Error, ErrorKind, Result};
use crate::formats::hex;
use crate::value::Map;

/// How long the broker may be silent while an answer is awaited.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(5);

/// Making one connects to nothing.
pub(crate) struct Broker {
    host: String,
    port: u16,
    login: Option<Login>,
    tls: Option<Identity>,
    /// The id of a server's persistent session.
    pub client_id: String,
    /// The way to a server's connection.
    outbox: OnceLock<mpsc::UnboundedSender<(Publish, Responder)>>,
    /// What a process without that publishes on, and when it was last used.
    idle_connection: Mutex<Option<(Connection, Instant)>>,
    /// Grows whenever bytes move between this process and the broker.
    activity: Arc<AtomicU64>,
    pub counts: Counts,
}

#[derive(Default)]
pub(crate) struct Counts {
    pub is_connected: AtomicBool,
    pub received: AtomicU64,
    pub dropped: AtomicU64,
    pub waiting: AtomicU64,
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
            outbox: OnceLock::new(),
            idle_connection: Mutex::default(),
            activity: Arc::default(),
            counts: Counts::default(),
        })
    }

    /// Every broker takes an id of up to 23 letters and digits.
    pub fn id_from(bytes: &[u8]) -> String {
        let digest = ring::digest::digest(&ring::digest::SHA256, bytes);
        format!("moonfence{}", hex(&digest.as_ref()[..7]))
    }

    pub fn unavailable(&self, why: &std::io::Error) -> Error {
        let Self { host, port, .. } = self;
        ErrorKind::Unavailable.because(format!("can't use the MQTT broker at {host}:{port}: {why}"))
    }
}
