//! The options for the broker, and what `apply`, `call` and `worker` do with them.

#[cfg_attr(not(feature = "nats"), path = "without_nats.rs")]
mod nats;

use std::path::PathBuf;
use std::time::Duration;

use super::limit_flags::positive_duration;

/// Well within the day for which the broker keeps a job's record.
const MAX_WAIT: Duration = Duration::from_secs(12 * 60 * 60);

/// Shorter waits would be over before the broker could answer.
const MIN_WAIT: Duration = Duration::from_millis(100);

#[derive(clap::Args)]
#[command(next_help_heading = "Fleets")]
pub(super) struct BrokerFlags {
    /// The broker, such as nats://HOST:4222 [default: $MOONFENCE_NATS]
    #[arg(long, value_name = "URL")]
    pub nats: Option<String>,
    /// Log in with this .creds file or NKey seed
    #[arg(long, value_name = "FILE", hide_short_help = true)]
    nats_creds: Option<PathBuf>,
    /// Use TLS, and trust this PEM authority
    #[arg(long, value_name = "FILE", hide_short_help = true)]
    nats_ca: Option<PathBuf>,
    /// Show the broker this PEM certificate
    #[arg(
        long,
        value_name = "FILE",
        requires = "nats_key",
        hide_short_help = true
    )]
    nats_cert: Option<PathBuf>,
    /// The certificate's PEM private key
    #[arg(
        long,
        value_name = "FILE",
        requires = "nats_cert",
        hide_short_help = true
    )]
    nats_key: Option<PathBuf>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Fleets")]
pub(super) struct SenderFlags {
    #[command(flatten)]
    pub broker: BrokerFlags,
    /// How long a job waits for a worker [default: --timeout if given, else 30s]
    #[arg(long, value_name = "TIME", value_parser = wait)]
    queue_time: Option<Duration>,
    /// How long to wait for a broker that has gone away
    #[arg(long, value_name = "TIME", default_value = "2m", value_parser = wait, hide_short_help = true)]
    outage_time: Duration,
}

pub(super) fn wait(text: &str) -> Result<Duration, String> {
    let time = positive_duration(text)?;
    match (MIN_WAIT..=MAX_WAIT).contains(&time) {
        true => Ok(time),
        false => Err("the time must be from 100ms to 12h".to_owned()),
    }
}
