//! The servers: turn HTTP requests, schedules and an agent's messages into calls of the runtime.

mod access;
mod admission;
mod api;
mod browser;
mod connection;
mod hook;
mod listener;
pub(crate) mod mcp;
mod metrics;
mod names;
mod openapi;
mod plans;
mod request;
mod response;
mod routes;
mod schedule;
mod tls;

use std::sync::Arc;

use tokio::net::TcpListener;
use tokio::sync::watch;

pub(crate) use access::Tokens;
pub(crate) use plans::Plans;
pub(crate) use tls::Tls;

use crate::runtime::Runtime;
use admission::Admission;
use metrics::Metrics;

/// What every connection and schedule shares.
pub(crate) struct Server {
    runtime: Runtime,
    tokens: Tokens,
    tls: Option<Tls>,
    admission: Admission,
    metrics: Metrics,
    plans: Plans,
}

impl Server {
    pub fn new(runtime: Runtime, plans: Plans, tokens: Tokens, tls: Option<Tls>) -> Self {
        Self {
            admission: Admission::new(runtime.limits()),
            metrics: Metrics::default(),
            runtime,
            plans,
            tokens,
            tls,
        }
    }

    /// Serves until `stop`, and then until the requests and scheduled runs under way are done.
    pub async fn serve(self, listener: TcpListener, stop: impl Future<Output = ()>) {
        let server = Arc::new(self);
        // Whatever holds a receiver is waited for.
        let stopping = watch::Sender::new(());
        tokio::spawn(schedule::keep_all(server.clone(), stopping.subscribe()));
        tokio::select! {
            () = stop => {}
            () = keep_returning_pages() => {}
            () = listener::accept(server, listener, &stopping) => {}
        }
        tracing::info!("stopping: finishing the requests under way");
        stopping.send_replace(());
        stopping.closed().await;
    }
}

/// So that what a burst took doesn't stay with the process.
async fn keep_returning_pages() {
    loop {
        tokio::time::sleep(std::time::Duration::from_secs(20)).await;
        crate::system::pages::return_free_pages();
    }
}

/// What a webhook or a schedule prints has no caller to go to.
fn log_prints(slug: &str, outcome: &crate::Result<crate::Reply>) {
    let lines = outcome
        .as_ref()
        .map_or_else(|error| error.logs(), |reply| reply.logs());
    for line in lines {
        tracing::info!(slug, line, "printed");
    }
}
