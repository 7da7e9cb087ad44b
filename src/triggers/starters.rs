//! Tells the triggers which nodes start by themselves.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;

use crate::folder::{SAVE_GRACE, Summary, Watcher};
use crate::runtime::Runtime;

/// How often the folder is asked for changes, which must take effect within a second.
const POLL_INTERVAL: Duration = Duration::from_millis(400);

/// The nodes whose metadata starts them, or is broken and may have meant to.
pub(super) type Starters = Arc<[Arc<Summary>]>;

/// The folder is followed for as long as anyone holds the result.
pub(super) fn follow(runtime: &Runtime) -> watch::Receiver<Starters> {
    let (sender, starters) = watch::channel(Starters::default());
    if let Some(watcher) = runtime.watcher() {
        let runtime = runtime.clone();
        tokio::spawn(async move {
            tokio::select! {
                () = send_changes(&runtime, watcher, &sender) => {}
                () = sender.closed() => {}
            }
        });
    }
    starters
}

async fn send_changes(runtime: &Runtime, mut watcher: Watcher, sender: &watch::Sender<Starters>) {
    let mut is_first = true;
    loop {
        if watcher.is_due() {
            let (old, new);
            old = sender.borrow().clone();
            (watcher, new) = runtime
                .off_thread(move |_| {
                    let mut new = watcher.starters();
                    // A node that is gone may be halfway through a save.
                    if old
                        .iter()
                        .any(|old| new.iter().all(|it| it.slug != old.slug))
                    {
                        std::thread::sleep(SAVE_GRACE);
                        new = watcher.starters();
                    }
                    new.retain(|node| !node.slug.contains(':'));
                    (watcher, new)
                })
                .await;
            let is_same = (sender.borrow().iter().map(Arc::as_ptr)).eq(new.iter().map(Arc::as_ptr));
            if std::mem::take(&mut is_first) || !is_same {
                sender.send_replace(new.into());
            }
        }
        tokio::time::sleep(POLL_INTERVAL).await;
    }
}
