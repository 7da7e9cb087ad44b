//! The one thread that follows the index, for those who must hear of a change without asking:
//! routes, schedules, subscriptions and the stream of events. It lives only while one of them does.

use std::collections::HashMap;
use std::sync::Arc;
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::sync::watch;

use super::cache::SAVE_GRACE;
use super::feed::Sweeper;
use super::index::{Snapshot, are_same};
use super::{Folder, Summary};
use crate::error::{ErrorKind, Result};

/// How often the index is asked for changes, which must take effect within a second.
const INTERVAL: Duration = Duration::from_millis(100);

/// Where each question is a scan, the pause is this many times as long as one: 2% of a core.
const PAUSE_PER_SCAN: u32 = 50;

/// The nodes whose metadata starts them, or is broken and may have meant to. Sorted by slug.
pub(crate) type TriggeredNodes = Arc<[Arc<Summary>]>;

/// Waits for changes among the nodes that have a schedule, a subscription or a route.
pub(crate) struct Watcher(watch::Receiver<Option<TriggeredNodes>>);

impl Watcher {
    /// Gives them all: the first time as they are, and then whenever one has changed. It is safe to
    /// cancel.
    pub async fn changed(&mut self) -> Arc<[Arc<Summary>]> {
        while self.0.changed().await.is_ok() {
            if let Some(triggered) = &*self.0.borrow_and_update() {
                return triggered.clone();
            }
        }
        std::future::pending().await
    }
}

#[derive(Default)]
pub(super) struct Service {
    thread: Mutex<Option<Thread>>,
    /// `None` until they are known.
    triggered: watch::Sender<Option<TriggeredNodes>>,
}

impl Folder {
    pub(super) fn watcher(self: &Arc<Self>) -> Result<Watcher> {
        let mut receiver = self.service.triggered.subscribe();
        receiver.mark_changed();
        self.wake_service()?;
        Ok(Watcher(receiver))
    }

    /// To be called once the new listener is registered, or the thread may end for lack of one.
    pub(super) fn wake_service(self: &Arc<Self>) -> Result<()> {
        let mut running = self.service.thread.lock();
        if let Some(thread) = &*running {
            thread.unpark();
            return Ok(());
        }
        let folder = self.clone();
        let spawned = (thread::Builder::new().name("folder".to_owned()))
            .spawn(move || folder.run_service())
            .map_err(|why| ErrorKind::Io.because(format!("can't watch the folder: {why}")))?;
        *running = Some(spawned.thread().clone());
        Ok(())
    }

    fn run_service(&self) {
        self.index.start_notifier();
        let (mut tracker, mut sweeper) = (TriggeredTracker::default(), Sweeper::default());
        loop {
            let mut running = self.service.thread.lock();
            let has_watcher = self.service.triggered.receiver_count() > 0;
            if !has_watcher {
                tracker = TriggeredTracker::default();
                self.service.triggered.send_replace(None);
            }
            if !self.feed.keep_if_heard() && !has_watcher {
                *running = None;
                return;
            }
            drop(running);

            let snapshot = self.snapshot();
            if has_watcher && let Some(triggered) = tracker.update(self, &snapshot) {
                self.service.triggered.send_replace(Some(triggered));
            }
            sweeper.update(self, &snapshot);
            let pause = self.index.cost_of_polling().unwrap_or_default() * PAUSE_PER_SCAN;
            thread::park_timeout(pause.max(INTERVAL));
        }
    }
}

#[derive(Default)]
struct TriggeredTracker {
    triggered: Option<TriggeredNodes>,
    /// The snapshot that they are final for.
    settled: Option<Arc<Snapshot>>,
    /// Since when each node that still counts has looked as if it no longer should.
    missing_since: HashMap<String, Instant>,
}

impl TriggeredTracker {
    /// Gives the triggered nodes if they have changed.
    fn update(&mut self, folder: &Folder, snapshot: &Arc<Snapshot>) -> Option<TriggeredNodes> {
        if (self.settled.as_ref()).is_some_and(|it| Arc::ptr_eq(it, snapshot)) {
            return None;
        }
        let entries = snapshot.entries.iter().filter(|entry| folder.starts(entry));
        let mut found: Vec<_> = entries.filter_map(|entry| folder.summary(entry)).collect();
        let kept = self.still_counting(&found, folder, snapshot);
        let is_final =
            kept.is_empty() && snapshot.entries.iter().all(|it| it.is_known_to_watcher());
        self.settled = is_final.then(|| snapshot.clone());
        found.retain(|node| kept.binary_search_by(|it| it.slug.cmp(&node.slug)).is_err());
        found.extend(kept);
        found.sort_by(|one, other| one.slug.cmp(&other.slug));
        if (self.triggered.as_ref()).is_some_and(|old| are_same(old, &found)) {
            return None;
        }
        Some(self.triggered.insert(found.into()).clone())
    }

    /// The old versions that stay in force although their nodes no longer start: an editor may be
    /// halfway through a save, or the file may be unreadable for now. No message must be lost to that.
    fn still_counting(
        &mut self,
        found: &[Arc<Summary>],
        folder: &Folder,
        snapshot: &Snapshot,
    ) -> Vec<Arc<Summary>> {
        let (before, mut kept) = (std::mem::take(&mut self.missing_since), Vec::new());
        for old in self.triggered.iter().flat_map(|triggered| triggered.iter()) {
            let new = found.binary_search_by(|it| it.slug.cmp(&old.slug));
            if new.is_ok_and(|at| found[at].may_be_triggered || !old.may_be_triggered) {
                continue;
            }
            let since = before.get(&old.slug).copied().unwrap_or_else(Instant::now);
            let was_read = (snapshot.entry(&old.slug)).is_some_and(|it| it.is_known_to_watcher());
            let may_be_unfinished = || {
                (folder.read(&old.slug)).is_ok_and(|file| file.is_none_or(|it| it.ends_at_a_page()))
            };
            if since.elapsed() < SAVE_GRACE && may_be_unfinished()
                || !was_read && folder.exists(&old.slug)
            {
                self.missing_since.insert(old.slug.clone(), since);
                kept.push(old.clone());
            }
        }
        kept
    }
}
