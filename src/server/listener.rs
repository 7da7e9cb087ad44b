//! Accepts connections, up to their limit.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use tokio::net::TcpListener;
use tokio::sync::{Semaphore, watch};
use tokio::task::JoinHandle;

use super::activity::Activity;
use super::{Server, connection};
use crate::system::tasks;

/// Connections past the limit, each good for one request: `/healthz`, or one that is told `busy`.
/// The oldest makes way for a new one, so that silent ones can't keep a probe out.
const SURPLUS: usize = 64;
const SURPLUS_TIME: Duration = Duration::from_secs(3);

/// A failed accept, as when descriptors run out, would otherwise be retried in a tight loop.
const PAUSE_AFTER_FAILURE: Duration = Duration::from_millis(50);

/// Accepts until it is dropped. Each connection holds a receiver of `stopping`.
pub(super) async fn accept(
    server: Arc<Server>,
    listener: TcpListener,
    stopping: &watch::Sender<()>,
) {
    let places = Arc::new(Semaphore::new(server.runtime.limits().connections));
    let mut surplus = VecDeque::<JoinHandle<()>>::new();
    loop {
        let (stream, peer) = match listener.accept().await {
            Ok(accepted) => accepted,
            Err(why) => {
                tracing::warn!("can't accept a connection: {why}");
                tokio::time::sleep(PAUSE_AFTER_FAILURE).await;
                continue;
            }
        };
        let place = places.clone().try_acquire_owned().ok();
        let (server, stopping) = (server.clone(), stopping.subscribe());
        let is_surplus = place.is_none();
        let serving = async move {
            connection::serve(
                &server,
                stream,
                Activity::new(peer.ip(), is_surplus),
                stopping,
            )
            .await;
            drop(place);
        };
        if !is_surplus {
            tasks::spawn(serving);
            continue;
        }
        surplus.retain(|task| !task.is_finished());
        if surplus.len() >= SURPLUS
            && let Some(oldest) = surplus.pop_front()
        {
            oldest.abort();
        }
        surplus.push_back(tasks::spawn(async move {
            let _best_effort = tokio::time::timeout(SURPLUS_TIME, serving).await;
        }));
    }
}
