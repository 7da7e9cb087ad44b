//! Work that blocks, done on a thread where it holds up no request.

use std::time::Instant;

use crate::error::{Error, Result};

/// A panic in the work goes on in the caller.
pub(crate) async fn off_thread<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    match tokio::task::spawn_blocking(work).await {
        Ok(done) => done,
        Err(failed) if failed.is_panic() => std::panic::resume_unwind(failed.into_panic()),
        // The work is cancelled only as the executor shuts down, which drops this task too.
        Err(_) => std::future::pending().await,
    }
}

/// The caller is answered at the deadline. The work has to notice it and stop by itself.
pub(crate) async fn off_thread_until<T: Send + 'static>(
    deadline: Instant,
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    let outcome = tokio::time::timeout_at(deadline.into(), off_thread(work)).await;
    outcome.unwrap_or_else(|_| Err(Error::timed_out()))
}
