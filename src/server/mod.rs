//! The servers: turn HTTP requests and an agent's messages into calls of the runtime.

mod access;
mod api;
pub(crate) mod base_path;
mod body;
mod browser;
mod catalogue;
mod connection;
mod connection_state;
mod cors;
mod dispatch;
mod fence_request;
mod fences;
mod files;
mod gate;
mod hangup;
mod in_memory;
mod keys;
mod listener;
pub(crate) mod mcp;
mod names;
mod node_reply;
mod node_routes;
mod openapi;
mod plans;
mod proxies;
mod query;
mod rate;
mod reply_stream;
mod request;
mod response;
mod routes;
mod runs;
mod sessions;
mod sign_outs;
pub(crate) mod static_files;
mod tls;
mod watch;
mod webhook;

use std::path::PathBuf;
use std::sync::Arc;

use tokio::net::TcpListener;

pub(crate) use cors::Cors;
pub(crate) use in_memory::serve_in_memory;
pub(crate) use keys::{KeyDefinition, Keys};
pub(crate) use plans::Plans;
pub(crate) use proxies::{Network, Proxies};
pub(crate) use rate::Rate;
pub(crate) use routes::check_node_path;
pub(crate) use sign_outs::SignOuts;
pub(crate) use tls::Tls;

use crate::admission::Admission;
use crate::error::{ErrorKind, Result};
use crate::limits::Limits;
use crate::runtime::Runtime;
use crate::triggers::Triggers;
use crate::triggers::metrics::Metrics;

/// What every connection shares.
pub(crate) struct Server {
    runtime: Runtime,
    keys: Arc<Keys>,
    pub sign_outs: SignOuts,
    pub tls: Option<Tls>,
    pub cors: Cors,
    pub proxies: Proxies,
    pub static_folder: Option<PathBuf>,
    routes: node_routes::NodeRoutes,
    port: u16,
    admission: Admission,
    metrics: Arc<Metrics>,
    plans: Plans,
    /// What `/mcp` offers, to a key with the rights for it.
    offer: Vec<mcp::ToolSet>,
}

impl Server {
    pub fn new(runtime: Runtime, plans: Plans, keys: Keys, tls: Option<Tls>, port: u16) -> Self {
        *runtime.policy().viewed_pages.write() = keys.viewed();
        Self {
            sign_outs: SignOuts::default(),
            cors: Cors::default(),
            proxies: Proxies::default(),
            static_folder: None,
            routes: Default::default(),
            port,
            admission: admission(runtime.limits()),
            metrics: Arc::new(Metrics::new(runtime.clone())),
            runtime,
            plans,
            keys: Arc::new(keys),
            tls,
            offer: Vec::new(),
        }
    }

    pub fn replace_keys(&self, definitions: Vec<KeyDefinition>) -> Result<()> {
        self.keys.replace(definitions)?;
        *self.runtime.policy().viewed_pages.write() = self.keys.viewed();
        Ok(())
    }

    pub fn offering(self, offer: Vec<mcp::ToolSet>) -> Self {
        Self { offer, ..self }
    }

    /// Serves until `stop`, and then until the requests and scheduled runs under way are done.
    pub async fn serve(self: Arc<Self>, listener: TcpListener, stop: impl Future<Output = ()>) {
        let server = self;
        tokio::spawn(server.clone().keep_routes());
        // Each connection and trigger holds a receiver, so `closed` below waits for them all.
        let stopping = tokio::sync::watch::Sender::new(());
        let (runtime, metrics) = (server.runtime.clone(), server.metrics.clone());
        Triggers::start(runtime.clone(), metrics, stopping.subscribe());
        tokio::select! {
            () = stop => {}
            () = keep_returning_pages() => {}
            () = listener::accept(server, listener, &stopping) => {}
        }
        tracing::info!("stopping: finishing the requests under way");
        stopping.send_replace(());
        runtime.runs().stop_serving();
        stopping.closed().await;
    }
}

/// Gives freed memory back to the system, so that a start or a burst doesn't leave the process large.
async fn keep_returning_pages() {
    loop {
        crate::system::pages::return_free_pages();
        tokio::time::sleep(std::time::Duration::from_secs(20)).await;
    }
}

/// The request queue. A fence's own calls don't pass through it, so they can't wait for the permit
/// that their caller holds.
fn admission(limits: &Limits) -> Admission {
    let busy = || {
        ErrorKind::Busy
            .because("the server has too many calls under way")
            .with_hint("try again, or raise --max-calls or --max-queue")
    };
    Admission::new(limits.calls)
        .with_queue(limits.queue, busy)
        .with_longest_wait(limits.timeout)
}
