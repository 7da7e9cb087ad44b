//! Starts tasks with their types hidden. tokio compiles its machinery anew for each type of task,
//! at some kilobytes each.

use std::any::Any;

use futures_util::future::BoxFuture;
use tokio::task::{JoinError, JoinHandle};

type Blocking = Box<dyn FnOnce() -> Box<dyn Any + Send> + Send>;

pub(crate) fn spawn<T: Send + 'static>(
    work: impl Future<Output = T> + Send + 'static,
) -> JoinHandle<T> {
    tokio::spawn(Box::pin(work) as BoxFuture<'static, T>)
}

/// Starts the work now, on a thread that may block. It goes on whether or not it is awaited.
pub(crate) fn spawn_blocking<T: Send + 'static, F: FnOnce() -> T + Send + 'static>(
    work: F,
) -> impl Future<Output = Result<T, JoinError>> + use<T, F> {
    let work: Blocking = Box::new(|| Box::new(work()));
    let task = tokio::task::spawn_blocking(work);
    async { Ok(*task.await?.downcast().expect("it was boxed as this type")) }
}
