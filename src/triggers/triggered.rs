//! Tells the triggers which nodes start by themselves.

use tokio::sync::watch;

use crate::folder::TriggeredNodes;
use crate::runtime::Runtime;

/// The folder is followed for as long as anyone holds the result.
pub(super) fn follow(runtime: &Runtime) -> watch::Receiver<TriggeredNodes> {
    let (sender, triggered) = watch::channel(TriggeredNodes::default());
    if let Some(mut watcher) = runtime.watcher() {
        tokio::spawn(async move {
            loop {
                tokio::select! {
                    changed = watcher.changed() => drop(sender.send_replace(changed)),
                    () = sender.closed() => return,
                }
            }
        });
    }
    triggered
}
