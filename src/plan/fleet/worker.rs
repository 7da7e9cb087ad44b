//! The side that runs jobs: takes tickets while it has room for them.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use async_nats::jetstream::consumer::PullConsumer;
use futures_util::StreamExt;
use tokio::task::JoinSet;

use super::broker::{Broker, RECONNECT_PAUSE, RETRY_PAUSE};
use super::{Access, RETENTION, lease};
use crate::error::Result;
use crate::plan::executor::Site;

/// How long one request for tickets stays open.
const PULL_TIME: Duration = Duration::from_secs(10);

pub(crate) struct WorkerOptions {
    pub location: String,
    /// How many jobs run at once.
    pub forks: usize,
    /// How long the worker may be silent before it is taken for dead.
    pub ack_time: Duration,
}

pub(crate) struct Worker {
    shared: Arc<WorkerContext>,
    queue: PullConsumer,
    running: JoinSet<()>,
}

/// What the jobs of one worker share.
pub(super) struct WorkerContext {
    pub broker: Broker,
    pub site: Arc<Site>,
    pub options: WorkerOptions,
    pub name: String,
}

impl Worker {
    pub async fn join(access: &Access, site: Arc<Site>, options: WorkerOptions) -> Result<Self> {
        // The worker holds an outcome through an outage for as long as the job's record may exist.
        let broker = Broker::connect(access, RETENTION).await?;
        site.learn_secrets(access.secret()).await;
        let host = std::fs::read_to_string("/proc/sys/kernel/hostname").unwrap_or_default();
        Ok(Self {
            queue: broker.queue(&options.location).await?,
            running: JoinSet::new(),
            shared: Arc::new(WorkerContext {
                broker,
                site,
                options,
                name: format!("{}[{}]", host.trim(), std::process::id()),
            }),
        })
    }

    /// Takes jobs until `stop`. Those that it has taken go on.
    pub async fn work(&mut self, stop: impl Future<Output = ()>) {
        let mut stop = pin!(stop);
        loop {
            tokio::select! {
                biased;
                () = &mut stop => return,
                () = self.take_some() => {}
            }
        }
    }

    /// Waits for the jobs under way, and for the broker to have their outcomes.
    pub async fn finish(&mut self) {
        while self.running.try_join_next().is_some() {}
        tracing::info!(jobs = self.running.len(), "finishing");
        while self.running.join_next().await.is_some() {}
        let broker = &self.shared.broker;
        broker.while_connected(broker.client.flush()).await;
    }

    async fn take_some(&mut self) {
        while self.running.try_join_next().is_some() {}
        let room = self.shared.options.forks.saturating_sub(self.running.len());
        if room == 0 {
            self.running.join_next().await;
            return;
        }
        let shared = self.shared.clone();
        let WorkerContext {
            broker, options, ..
        } = &*shared;
        if broker.while_connected(self.pull(room)).await == Some(true) {
            return;
        }
        // No tickets may also mean that the broker has lost the queue, so it is made again.
        tokio::time::sleep(RETRY_PAUSE).await;
        let repair = async {
            broker.make_streams().await?;
            broker.queue(&options.location).await
        };
        match broker.while_connected(repair).await {
            Some(Ok(queue)) => self.queue = queue,
            Some(Err(error)) => {
                tracing::warn!("{error}");
                tokio::time::sleep(RECONNECT_PAUSE).await;
            }
            None => {}
        }
    }

    /// Starts a job for each ticket as it comes, and tells whether any did.
    async fn pull(&mut self, room: usize) -> bool {
        // The broker's `max_request_batch`, if it has one, is the queue's.
        let room = match usize::try_from(self.queue.cached_info().config.max_batch) {
            Ok(most @ 1..) => room.min(most),
            _ => room,
        };
        let request = self.queue.batch().max_messages(room).expires(PULL_TIME);
        let Ok(mut tickets) = request.messages().await else {
            return false;
        };
        let mut any = false;
        while let Some(Ok(message)) = tickets.next().await {
            any = true;
            let shared = self.shared.clone();
            self.running.spawn(async move {
                if let Err(error) = lease::run_ticket(shared, message).await {
                    tracing::error!("{error}");
                }
            });
        }
        any
    }
}
