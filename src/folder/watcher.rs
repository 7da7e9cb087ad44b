//! Follows the nodes that start by themselves, at next to no cost while nothing changes.

use std::sync::Arc;
use std::time::Instant;

use super::disk::Stamp;
use super::notices::Notices;
use super::{Folder, Summary};

/// Unprompted, the folder is swept again after this many times as long as a sweep takes. That
/// finds what the system gives no notice of, such as an edit on a network drive.
const REST_PER_SWEEP: u32 = 300;

pub(crate) struct Watcher {
    folder: Arc<Folder>,
    notices: Notices,
    /// The folder may be a link, and be pointed elsewhere.
    root: Option<Stamp>,
    next_sweep: Instant,
}

impl Watcher {
    pub(super) fn new(folder: Arc<Folder>) -> Self {
        Self {
            folder,
            notices: Notices::new(),
            root: None,
            next_sweep: Instant::now(),
        }
    }

    /// Whether [`Self::starters`] may have changed. It takes two system calls.
    pub fn is_due(&mut self) -> bool {
        self.notices.take()
            || Instant::now() >= self.next_sweep
            || Stamp::of(self.folder.root()) != self.root
    }

    /// The nodes whose metadata starts them, or is broken and may have meant to.
    pub fn starters(&mut self) -> Vec<Arc<Summary>> {
        let (folder, started) = (&self.folder, Instant::now());
        self.root = Stamp::of(folder.root());
        self.notices.watch(folder.root());
        let entries = folder.entries();
        self.next_sweep = Instant::now();
        // A fresh file is followed by one more sweep, which finds it settled.
        if entries.iter().all(|entry| entry.is_settled()) {
            self.next_sweep += started.elapsed() * REST_PER_SWEEP;
        }
        let starters = entries.iter().filter(|entry| folder.starts(entry));
        starters.filter_map(|entry| folder.summary(entry)).collect()
    }
}
