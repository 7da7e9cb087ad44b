//! `moonfence worker`

use std::time::Duration;

use crate::cli::Settings;
use crate::cli::fleet::{self, BrokerFlags};
use crate::cli::limit_flags::count;
use crate::error::Result;
use crate::plan::executor::{DEFAULT_FORKS, MAX_FORKS};

#[derive(clap::Args)]
pub(in crate::cli) struct Arguments {
    /// The `execution_location` whose jobs to run
    #[arg(long, value_name = "NAME")]
    location: String,
    /// How many jobs run at once
    #[arg(long, value_name = "N", default_value_t = DEFAULT_FORKS, value_parser = count(1, MAX_FORKS))]
    forks: usize,
    /// How long this worker may be silent before it is taken for dead
    #[arg(long, value_name = "TIME", default_value = "30s", value_parser = fleet::wait)]
    ack_time: Duration,
    #[command(flatten)]
    broker: BrokerFlags,
}

impl Arguments {
    pub async fn run(self, settings: &Settings) -> Result<()> {
        super::serve::allow_descriptors(super::apply::DESCRIPTORS);
        (self
            .broker
            .work(self.location, self.forks, self.ack_time, settings))
        .await
    }
}
