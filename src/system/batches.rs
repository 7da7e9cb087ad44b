//! Orders the tasks of a busy thread, so that it handles requests in batches.

use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Poll, Wake, Waker};

use tokio::runtime::Handle;

/// Moves this task behind those that are ready now. Under load, requests are then read, worked out
/// and answered in three batches, each with warm caches, which serves a third more. Unlike tokio's
/// `yield_now` it makes no system call. It does nothing where there are more threads, since
/// another would steal the task.
pub(crate) async fn let_others_go_first(is_only_thread: bool) {
    let mut has_waited = !is_only_thread;
    std::future::poll_fn(|task| {
        if std::mem::replace(&mut has_waited, true) {
            return Poll::Ready(());
        }
        task.waker().wake_by_ref();
        Poll::Pending
    })
    .await;
}

pub(crate) fn is_only_thread() -> bool {
    Handle::current().metrics().num_workers() == 1
}

/// Polls the work only when the work itself was woken, and not whenever its task is polled. The
/// future must stay with the task that first polls it.
pub(crate) async fn when_woken<T>(work: impl Future<Output = T>) -> T {
    let flag = Arc::new(WakeFlag {
        is_woken: AtomicBool::new(true),
        task: std::future::poll_fn(|task| Poll::Ready(task.waker().clone())).await,
    });
    let (mut work, waker) = (pin!(work), Waker::from(flag.clone()));
    std::future::poll_fn(|_| {
        // The plain load spares most polls an atomic write.
        if flag.is_woken.load(Ordering::Relaxed) && flag.is_woken.swap(false, Ordering::Acquire) {
            return work.as_mut().poll(&mut Context::from_waker(&waker));
        }
        Poll::Pending
    })
    .await
}

struct WakeFlag {
    is_woken: AtomicBool,
    task: Waker,
}

impl Wake for WakeFlag {
    fn wake(self: Arc<Self>) {
        self.is_woken.store(true, Ordering::Release);
        self.task.wake_by_ref();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn work_is_polled_at_first_and_then_only_once_it_is_woken() {
        let (sender, mut receiver) = tokio::sync::oneshot::channel();
        let mut polls = 0;
        let counted = std::future::poll_fn(|task| {
            polls += 1;
            pin!(&mut receiver).poll(task)
        });
        let busy = async {
            for _ in 0..10 {
                let_others_go_first(true).await;
            }
            sender.send(7).unwrap();
        };
        let (received, ()) = tokio::join!(when_woken(counted), busy);
        assert_eq!((received, polls), (Ok(7), 2));
    }
}
