//! Accepts connections, up to their limit.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use tokio::net::TcpListener;
use tokio::sync::{Semaphore, watch};
use tokio::task::JoinHandle;

use super::connection_state::ConnectionState;
use super::{Server, connection};

/// How many connections are accepted past `--max-connections`. Each gets one request: the health
/// check is answered, and any other is `busy`. A new one closes the oldest, so that idle
/// connections can't keep a health check out.
const MAX_OVER_LIMIT: usize = 64;
const OVER_LIMIT_TIMEOUT: Duration = Duration::from_secs(3);

/// A failed accept, as when descriptors run out, would otherwise be retried in a tight loop.
const PAUSE_AFTER_FAILURE: Duration = Duration::from_millis(50);

/// Accepts until it is dropped. Each connection holds a receiver of `stopping`.
pub(super) async fn accept(
    server: Arc<Server>,
    listener: TcpListener,
    stopping: &watch::Sender<()>,
) {
    let permits = Arc::new(Semaphore::new(server.runtime.limits().connections));
    let mut over_limit = VecDeque::<JoinHandle<()>>::new();
    loop {
        let (stream, peer) = match listener.accept().await {
            Ok(accepted) => accepted,
            Err(why) => {
                tracing::warn!("can't accept a connection: {why}");
                tokio::time::sleep(PAUSE_AFTER_FAILURE).await;
                continue;
            }
        };
        let permit = permits.clone().try_acquire_owned().ok();
        let (server, stopping) = (server.clone(), stopping.subscribe());
        let is_over_limit = permit.is_none();
        let serving = async move {
            connection::serve(
                &server,
                stream,
                ConnectionState::new(peer.ip(), is_over_limit),
                stopping,
            )
            .await;
            drop(permit);
        };
        if !is_over_limit {
            tokio::spawn(serving);
            continue;
        }
        over_limit.retain(|task| !task.is_finished());
        if over_limit.len() >= MAX_OVER_LIMIT
            && let Some(oldest) = over_limit.pop_front()
        {
            oldest.abort();
        }
        over_limit.push_back(tokio::spawn(async move {
            let _best_effort = tokio::time::timeout(OVER_LIMIT_TIMEOUT, serving).await;
        }));
    }
}
