//! The flags that name an MQTT broker.

use std::path::PathBuf;

use crate::error::Result;
use crate::node::topics::check_topic;
use crate::runtime::Options;
use crate::system::mqtt::{Broker, TlsFiles};

#[derive(clap::Args)]
#[command(next_help_heading = "MQTT")]
pub(super) struct MqttFlags {
    /// The broker, as mqtt://user@host:1883 or mqtts://…; its password is MOONFENCE_MQTT_PASSWORD
    #[arg(
        long,
        global = true,
        env = "MOONFENCE_MQTT",
        hide_env_values = true,
        value_name = "URL"
    )]
    mqtt: Option<String>,
    /// The id of a server's session [default: one for this machine and nodes folder]
    #[arg(long, global = true, value_name = "ID")]
    #[arg(value_parser = clap::builder::NonEmptyStringValueParser::new())]
    mqtt_client_id: Option<String>,
    /// Trust this PEM certificate for the broker, in place of the system's
    #[arg(long, global = true, value_name = "FILE")]
    mqtt_ca: Option<PathBuf>,
    /// Present this PEM certificate chain to the broker
    #[arg(long, global = true, value_name = "FILE", requires = "mqtt_key")]
    mqtt_cert: Option<PathBuf>,
    /// That certificate's PEM private key
    #[arg(long, global = true, value_name = "FILE", requires = "mqtt_cert")]
    pub mqtt_key: Option<PathBuf>,
    /// The topic on which a server keeps a retained `online` or `offline`
    #[arg(long, global = true, value_name = "TOPIC")]
    mqtt_status: Option<String>,
}

impl MqttFlags {
    pub fn equip(&self, options: Options) -> Result<Options> {
        match self.mqtt.as_deref() {
            None | Some("") => Ok(options),
            Some(url) => self.with_broker(url, options),
        }
    }

    fn with_broker(&self, url: &str, options: Options) -> Result<Options> {
        let client_id = self.mqtt_client_id.clone();
        let client_id = client_id.unwrap_or_else(|| default_client_id(&options.nodes));
        let password = std::env::var("MOONFENCE_MQTT_PASSWORD").ok();
        let password = password.filter(|it| !it.is_empty());
        let files = TlsFiles {
            authority: self.mqtt_ca.clone(),
            client: self.mqtt_cert.clone().zip(self.mqtt_key.clone()),
        };
        let mut broker = Broker::new(url, password, files, client_id)?;
        if let Some(topic) = &self.mqtt_status {
            check_topic(topic).map_err(|error| error.context("--mqtt-status"))?;
            broker.status_topic = Some(topic.clone());
        }
        Ok(options.broker(broker))
    }
}

/// Copies of one disk image share a machine id, and are told apart by their names. Links in the
/// path aren't followed, so a `current` that moves from release to release keeps its session.
fn default_client_id(nodes: &std::path::Path) -> String {
    let mut identity = std::fs::read("/etc/machine-id").unwrap_or_default();
    identity.extend(rustix::system::uname().nodename().to_bytes());
    for part in &std::path::absolute(nodes).unwrap_or_default() {
        identity.push(b'/');
        identity.extend(part.as_encoded_bytes());
    }
    Broker::id_from(&identity)
}
