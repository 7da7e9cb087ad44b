//! The flags that name an MQTT broker.

use crate::error::Result;
use crate::runtime::Options;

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
    #[arg(long, global = true, value_name = "ID", hide_short_help = true)]
    #[arg(value_parser = clap::builder::NonEmptyStringValueParser::new())]
    mqtt_client_id: Option<String>,
    /// Trust this PEM certificate for the broker, in place of the system's
    #[arg(long, global = true, value_name = "FILE", hide_short_help = true)]
    mqtt_ca: Option<std::path::PathBuf>,
}

impl MqttFlags {
    pub fn equip(&self, options: Options) -> Result<Options> {
        match self.mqtt.as_deref() {
            None | Some("") => Ok(options),
            Some(url) => with_feature!("mqtt", self.with_broker(url, options)),
        }
    }

    #[cfg(feature = "mqtt")]
    fn with_broker(&self, url: &str, options: Options) -> Result<Options> {
        use crate::system::http::Identity;
        use crate::system::mqtt::Broker;

        // Copies of one disk image share a machine id, and are told apart by their names.
        let usual_id = || {
            let machine = std::fs::read("/etc/machine-id").unwrap_or_default();
            let (system, folder) = (rustix::system::uname(), std::path::absolute(&options.nodes));
            let folder = folder
                .unwrap_or_default()
                .components()
                .as_path()
                .as_os_str()
                .to_owned();
            Broker::id_from(
                &[
                    &machine,
                    system.nodename().to_bytes(),
                    folder.as_encoded_bytes(),
                ]
                .concat(),
            )
        };
        let client_id = self.mqtt_client_id.clone().unwrap_or_else(usual_id);
        let password = std::env::var("MOONFENCE_MQTT_PASSWORD")
            .ok()
            .filter(|it| !it.is_empty());
        let authority = self.mqtt_ca.as_ref().map(|file| file.display().to_string());
        let trust = Identity::of(&Default::default(), &map! {"ca" => authority});
        Ok(options.broker(Broker::new(url, password, trust, client_id)?))
    }
}
