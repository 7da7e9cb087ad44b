//! Tells the triggers which nodes start by themselves.

use std::sync::Arc;

use tokio::sync::watch;

use crate::folder::Summary;
use crate::runtime::Runtime;

/// The nodes whose metadata starts them, or is broken and may have meant to.
pub(super) type Starters = Arc<[Arc<Summary>]>;

/// The folder is followed for as long as anyone holds the result.
pub(super) fn follow(runtime: &Runtime) -> watch::Receiver<Starters> {
    let (sender, starters) = watch::channel(Starters::default());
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
    starters
}
