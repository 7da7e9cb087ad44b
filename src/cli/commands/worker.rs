//! `moonfence worker`

use std::time::Duration;

use crate::cli::fleet::{self, BrokerFlags};
use crate::cli::limit_flags::count;
use crate::cli::{Settings, output, signals};
use crate::error::{ErrorKind, Result};
use crate::plan::executor::{DEFAULT_FORKS, MOST_FORKS};

#[derive(clap::Args)]
pub(in crate::cli) struct Arguments {
    /// The `execution_location` whose jobs to run
    #[arg(long, value_name = "NAME")]
    location: String,
    /// How many jobs run at once
    #[arg(long, value_name = "N", default_value_t = DEFAULT_FORKS, value_parser = count(1, MOST_FORKS))]
    forks: usize,
    /// How long this worker may be silent before it is taken for dead
    #[arg(long, value_name = "TIME", default_value = "30s", value_parser = fleet::wait)]
    ack_time: Duration,
    #[command(flatten)]
    broker: BrokerFlags,
}

#[cfg(feature = "nats")]
impl Arguments {
    /// The first signal lets the jobs under way finish, and a second doesn't.
    pub async fn run(self, settings: &Settings) -> Result<()> {
        use crate::plan::fleet::{Terms, Worker, check_location};

        super::serve::allow_descriptors(super::apply::DESCRIPTORS);
        check_location(&self.location)?;
        let (access, site) = (self.broker.access()?, settings.site(self.forks)?);
        let greeting = format!(
            "working for `{}` through {}",
            self.location,
            access.address()
        );
        let terms = Terms {
            location: self.location,
            forks: self.forks,
            ack_time: self.ack_time,
        };
        let mut worker = Worker::join(&access, site.clone(), terms).await?;
        let stop = signals::stop_requested()?;
        output::note(&greeting);
        worker.work(stop).await;

        let stop = signals::stop_requested()?;
        let ending = tokio::select! {
            () = worker.finish() => Ok(()),
            () = stop => Err(ErrorKind::Unavailable.because("stopped with jobs under way")),
        };
        drop(worker);
        site.close().await;
        ending
    }
}
