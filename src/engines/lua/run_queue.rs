//! The order in which long fences get their slices.
//!
//! A request is polled several times before it is answered. If every long fence ran for a slice between
//! two polls, latency would grow with their number. So only a few are runnable at a time.

use std::sync::OnceLock;
use std::time::Instant;

use tokio::runtime::Handle;
use tokio::sync::Semaphore;

/// The default is more than one, so that an idle thread finds a task to steal.
#[derive(Default)]
pub(super) struct RunQueue<const READY_PER_THREAD: usize = 3>(OnceLock<Semaphore>);

impl<const READY_PER_THREAD: usize> RunQueue<READY_PER_THREAD> {
    /// Returns when it is the fence's turn again, or its time is up.
    pub async fn next_slice(&self, deadline: Instant) {
        let threads = || Handle::current().metrics().num_workers();
        let ready = (self.0).get_or_init(|| Semaphore::new(READY_PER_THREAD * threads()));
        let _permit = tokio::time::timeout_at(deadline.into(), ready.acquire()).await;
        tokio::task::yield_now().await;
    }
}
