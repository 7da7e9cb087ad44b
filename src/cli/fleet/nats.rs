//! Turns the options into access to the broker, a sender and a worker.

use std::sync::Arc;
use std::time::Duration;

use super::{BrokerFlags, MAX_WAIT, MIN_WAIT, SenderFlags};
use crate::cli::settings::token_from;
use crate::cli::{Settings, output, signals};
use crate::error::{ErrorKind, Result};
use crate::plan::Plan;
use crate::plan::executor::{Location, Site};
use crate::plan::fleet::{self, Access, Fleet, Worker, WorkerOptions};
use crate::runtime::{Parameters, Runtime};
use crate::value::Value;

const DEFAULT_QUEUE_TIME: Duration = Duration::from_secs(30);

impl BrokerFlags {
    fn url(&self) -> Option<String> {
        self.nats.clone().or_else(|| token_from("MOONFENCE_NATS"))
    }

    /// Runs a location's jobs. The first signal lets those under way finish, and a second doesn't.
    pub async fn work(
        &self,
        location: String,
        forks: usize,
        ack_time: Duration,
        settings: &Settings,
    ) -> Result<()> {
        fleet::check_location(&location)?;
        let (access, site) = (self.access()?, settings.site(forks)?);
        let greeting = format!("working for `{location}` through {}", access.address());
        let options = WorkerOptions {
            location,
            forks,
            ack_time,
        };
        let mut worker = Worker::join(&access, site.clone(), options).await?;
        let stop = signals::stop_requested()?;
        output::eprint(&greeting);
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

    fn access(&self) -> Result<Access> {
        let url = self.url().ok_or_else(|| {
            ErrorKind::BadRequest
                .because("workers are reached through a broker, and none is named")
                .with_hint("give --nats URL, or set MOONFENCE_NATS")
        })?;
        let mut access = Access::new(&url)?;
        access.key_file = self.nats_creds.clone();
        access.ca = self.nats_ca.clone();
        access.identity = self.nats_cert.clone().zip(self.nats_key.clone());
        Ok(access)
    }
}

impl SenderFlags {
    /// Where the plan's steps for workers go, if it has any and there is a broker. In a dry run
    /// nothing runs, so a `stand_in` will do, and the broker is left alone.
    pub async fn location_for(
        &self,
        plan: &Plan,
        stand_in: Option<Arc<Site>>,
        settings: &Settings,
    ) -> Result<Option<Arc<dyn Location>>> {
        if self.broker.url().is_none() || !fleet::is_needed_by(plan)? {
            return Ok(None);
        }
        Ok(Some(match stand_in {
            Some(site) => site,
            None => Arc::new(self.connect(settings).await?),
        }))
    }

    /// Gives the reply's envelope, or as a string its markdown.
    pub async fn call(
        &self,
        location: &str,
        target: &str,
        params: Parameters,
        settings: &Settings,
    ) -> Result<Value> {
        fleet::check_location(location)?;
        let runtime = Runtime::new(settings.options());
        let timeout = settings.limit_flags.timeout;
        let job = fleet::job_of_call(&runtime, target, params, location, timeout)?;
        let fleet = self.connect(settings).await?;
        let stop = signals::stop_requested()?;
        let outcome = tokio::select! {
            outcome = fleet.call(&job) => outcome,
            () = stop => {
                fleet.withdraw().await;
                let message = "stopped; if a worker has taken the call, it will finish it";
                return Err(ErrorKind::Unavailable.because(message));
            }
        };
        if let Some(error) = outcome.error {
            return Err(error.with_logs(outcome.logs));
        }
        output::eprint_all(&outcome.logs);
        Ok(outcome.data)
    }

    async fn connect(&self, settings: &Settings) -> Result<Fleet> {
        let given = self.queue_time.or(settings.limit_flags.timeout);
        let wanted = given.unwrap_or(DEFAULT_QUEUE_TIME);
        let queue_time = wanted.clamp(MIN_WAIT, MAX_WAIT);
        Fleet::connect(&self.broker.access()?, queue_time, self.outage_time).await
    }
}
