//! Follows the nodes that start by themselves, at next to no cost while nothing changes.

use std::sync::Arc;
use std::time::Instant;

use super::disk::Stamp;
use super::index::Entry;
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
    /// What the last sweep found.
    starters: Vec<Arc<Summary>>,
}

impl Watcher {
    pub(super) fn new(folder: Arc<Folder>) -> Self {
        Self {
            folder,
            notices: Notices::new(),
            root: None,
            next_sweep: Instant::now(),
            starters: Vec::new(),
        }
    }

    /// An entry for each file as it is now.
    pub(super) fn sweep(&mut self) -> Arc<[Arc<Entry>]> {
        let started = Instant::now();
        self.root = Stamp::of(self.folder.root());
        self.notices.watch(self.folder.root());
        let entries = self.folder.entries();
        self.next_sweep = Instant::now();
        // A fresh file is followed by one more sweep, which finds it settled.
        if entries.iter().all(|entry| entry.is_settled()) {
            self.next_sweep += started.elapsed() * REST_PER_SWEEP;
        }
        entries
    }

    /// Whether [`Self::starters`] may have changed. It takes two system calls.
    pub fn is_due(&mut self) -> bool {
        self.notices.take()
            || Instant::now() >= self.next_sweep
            || Stamp::of(self.folder.root()) != self.root
    }

    /// The nodes whose metadata starts them, or is broken and may have meant to.
    pub fn starters(&mut self) -> Vec<Arc<Summary>> {
        let entries = self.sweep();
        let folder = &self.folder;
        let starters = entries.iter().filter(|entry| folder.starts(entry));
        let mut starters: Vec<_> = starters.filter_map(|it| folder.summary(it)).collect();

        // A file that is there, but couldn't be listed or read, is taken to be as it was.
        let was_read = |slug: &str| {
            let found = entries.binary_search_by(|entry| entry.slug().cmp(slug));
            found.is_ok_and(|at| entries[at].is_known_to_watcher())
        };
        let found = starters.len();
        let unread = self.starters.iter().filter(|old| !was_read(&old.slug));
        starters.extend(unread.filter(|old| folder.exists(&old.slug)).cloned());

        if starters.len() > found {
            self.next_sweep = Instant::now();
        }
        self.starters.clone_from(&starters);
        starters
    }
}
