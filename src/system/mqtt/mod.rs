//! A client for MQTT 5 and 3.1.1. This file says where the broker is.

mod connection;
mod packets;
mod publishing;

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use percent_encoding::percent_decode_str;
use rumqttc::{Login, Publish, QoS};
use rustls::ClientConfig;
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
    tls: Option<TlsFiles>,
    /// The id of a server's persistent session.
    pub client_id: String,
    /// Where a server tells whether it is online.
    pub status_topic: Option<String>,
    /// The way to a server's connection.
    outbox: OnceLock<mpsc::UnboundedSender<(Publish, Responder)>>,
    /// What a process without that publishes on, and when it was last used.
    idle_connection: Mutex<Option<(Connection, Instant)>>,
    /// Grows whenever bytes move between this process and the broker.
    activity: Arc<AtomicU64>,
    pub counts: Counts,
}

/// PEM files. They are read for each connection, so a renewed certificate needs no restart.
pub(crate) struct TlsFiles {
    pub authority: Option<PathBuf>,
    /// A certificate chain and its key.
    pub client: Option<(PathBuf, PathBuf)>,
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
        files: TlsFiles,
        client_id: String,
    ) -> Result<Self> {
        let wrong = |why: &str| ErrorKind::BadRequest.because(format!("--mqtt {why}"));
        let malformed = || wrong("is written as mqtt://user@host:1883, or with mqtts://");
        if url.contains(['?', '#']) {
            return Err(malformed());
        }
        let url: hyper::Uri = url.parse().map_err(|_| malformed())?;
        let (usual_port, tls) = match url.scheme_str() {
            Some("mqtt") if files.authority.is_some() || files.client.is_some() => {
                return Err(wrong(
                    "must start with mqtts:// for --mqtt-ca or --mqtt-cert to be used",
                ));
            }
            Some("mqtt") => (1883, None),
            Some("mqtts") => (8883, Some(files)),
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
            status_topic: None,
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

    /// The retained message for the status topic, if there is one.
    pub fn status(&self, is_online: bool) -> Option<Publish> {
        let payload = if is_online { "online" } else { "offline" };
        let mut message = Publish::new(self.status_topic.as_ref()?, QoS::AtLeastOnce, payload);
        message.retain = true;
        Some(message)
    }

    /// Refuses a client certificate that no connection could use.
    pub fn check_certificate(&self) -> Result<()> {
        let files = self.tls.as_ref().filter(|files| files.client.is_some());
        files.map_or(Ok(()), |files| files.to_config().map(drop))
    }

    pub fn unavailable(&self, why: &std::io::Error) -> Error {
        let Self { host, port, .. } = self;
        ErrorKind::Unavailable.because(format!("can't use the MQTT broker at {host}:{port}: {why}"))
    }
}

impl TlsFiles {
    fn to_config(&self) -> Result<ClientConfig> {
        let read = |path: &Path| {
            let refusal =
                |why| ErrorKind::Io.because(format!("can't read {}: {why}", path.display()));
            std::fs::read_to_string(path).map_err(refusal)
        };
        let trust = map! {"ca" => self.authority.as_ref().map(|it| it.display().to_string())};
        let Some((certificate, key)) = &self.client else {
            return Identity::of(&Map::new(), &trust).to_config();
        };
        let credentials = map! {"cert" => read(certificate)?, "key" => read(key)?};
        let config = Identity::of(&credentials, &trust).to_config();
        config.map_err(|error| error.context("--mqtt-cert and --mqtt-key"))
    }
}
