//! The stream of events: each change to a node, and whatever else is announced.
//!
//! This process's saves are sent at once. Other programs' edits are found by comparing the index
//! with what was last sent.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::sync::{SetOnce, broadcast};

use super::cache::SAVE_GRACE;
use super::disk::{PAGE_SIZE, Stamp};
use super::entry::Entry;
use super::index::Snapshot;
use super::stored::etag_of;
use super::{Folder, NodeRef};
use crate::error::{ErrorKind, Result};
use crate::value::{Map, Value};

/// A listener that is this many announcements behind loses them.
const BACKLOG: usize = 1024;

/// How long a file that was only just written is left alone, in case more is to come.
const SETTLING_TIME: Duration = Duration::from_millis(50);

pub(crate) struct Event {
    pub name: &'static str,
    pub slug: String,
    /// A JSON map, on one line.
    pub data: String,
}

/// What one sweep finds comes together, so that a large checkout leaves no listener behind.
pub(crate) type Events = broadcast::Receiver<Arc<[Event]>>;

#[derive(Default)]
pub(super) struct Feed(Mutex<Option<Live>>);

struct Live {
    sender: broadcast::Sender<Arc<[Event]>>,
    /// The version of each node that was last sent.
    sent: HashMap<String, Version>,
    has_saved: bool,
    has_begun: Arc<SetOnce<()>>,
}

#[derive(Clone, PartialEq)]
struct Version {
    /// `None` if another save could leave the file the same stamp.
    stamp: Option<Stamp>,
    /// `None` if the file is there, but is no node: too large, say.
    etag: Option<String>,
}

impl Event {
    pub fn new(name: &'static str, slug: &str, fields: Map) -> Self {
        let mut data = map! {"slug" => slug};
        data.extend(fields.into_entries());
        Self {
            name,
            slug: slug.to_owned(),
            data: Value::from(data).to_string(),
        }
    }
}

impl Live {
    /// Records a node's version, and gives the event if its bytes have changed.
    fn record(&mut self, slug: &str, version: Option<Version>) -> Option<Event> {
        let etag = version.as_ref().and_then(|it| it.etag.clone());
        let old = match version {
            Some(version) => self.sent.insert(slug.to_owned(), version),
            None => self.sent.remove(slug),
        };
        let has_changed = old.and_then(|it| it.etag) != etag;
        has_changed.then(|| Event::new("change", slug, map! {"etag" => etag}))
    }

    fn send(&self, events: Vec<Event>) {
        if !events.is_empty() {
            let _all_may_have_left = self.sender.send(events.into());
        }
    }
}

impl Feed {
    pub fn announce(&self, event: impl FnOnce() -> Event) {
        if let Some(live) = &*self.0.lock() {
            live.send(vec![event()]);
        }
    }

    pub fn saved(&self, node: &NodeRef) {
        if let Some(live) = &mut *self.0.lock() {
            let etag = Some(node.etag().to_owned());
            let event = live.record(node.slug(), Some(Version { stamp: None, etag }));
            live.send(event.into_iter().collect());
            live.has_saved = true;
        }
    }

    /// Forgets all that was sent once the last listener has left. Gives whether one is still there.
    pub fn keep_if_heard(&self) -> bool {
        let mut live = self.0.lock();
        live.take_if(|live| live.sender.receiver_count() == 0);
        live.is_some()
    }

    fn with_live<T: Default>(&self, work: impl FnOnce(&mut Live) -> T) -> T {
        self.0.lock().as_mut().map(work).unwrap_or_default()
    }
}

impl Folder {
    /// Subscribes to every change after this returns.
    pub(super) async fn listen(self: &Arc<Self>) -> Result<Events> {
        let (events, has_begun) = {
            let mut feed = self.feed.0.lock();
            let live = feed.get_or_insert_with(|| Live {
                sender: broadcast::Sender::new(BACKLOG),
                sent: HashMap::new(),
                has_saved: false,
                has_begun: Arc::default(),
            });
            (live.sender.subscribe(), live.has_begun.clone())
        };
        self.wake_service()?;
        has_begun.wait().await;
        Ok(events)
    }
}

/// Finds other programs' edits, and sends their events.
#[derive(Default)]
pub(super) struct Sweeper {
    swept: Option<Arc<Snapshot>>,
    /// Since when each file has looked as if it were halfway through a save.
    doubtful: HashMap<String, Instant>,
}

impl Sweeper {
    pub fn update(&mut self, folder: &Folder, snapshot: &Arc<Snapshot>) {
        let state = folder
            .feed
            .with_live(|live| Some((live.has_begun.clone(), std::mem::take(&mut live.has_saved))));
        let Some((has_begun, has_saved)) = state else {
            *self = Self::default();
            return;
        };
        let is_first = !has_begun.initialized();
        let is_swept = (self.swept.as_ref()).is_some_and(|it| Arc::ptr_eq(it, snapshot));
        if is_first {
            // The listener may have come after the given snapshot was taken.
            self.sweep(folder, &folder.snapshot(), true);
            let _only_this_thread_sets_it = has_begun.set(());
        } else if has_saved || !is_swept || !self.doubtful.is_empty() {
            self.sweep(folder, snapshot, false);
            self.swept = Some(snapshot.clone());
        }
    }

    /// The first sweep only records each node's version.
    fn sweep(&mut self, folder: &Folder, snapshot: &Snapshot, is_first: bool) {
        let suspects = folder.feed.with_live(|live| suspects(&live.sent, snapshot));
        let doubted_before = std::mem::take(&mut self.doubtful);
        let mut found = Vec::new();
        for (slug, sent) in suspects {
            // For the grace period a peek still gives the old version, so the event waits as long.
            let (version, doubt) = match folder.read(&slug) {
                Ok(None) => (None, SAVE_GRACE),
                Ok(Some(file)) => {
                    let stamp = Some(file.stamp).filter(Stamp::is_settled);
                    let doubt = match stamp {
                        _ if file.bytes.len().is_multiple_of(PAGE_SIZE) => SAVE_GRACE,
                        None => SETTLING_TIME,
                        Some(_) => Duration::ZERO,
                    };
                    let etag = Some(etag_of(&file.bytes));
                    (Some(Version { stamp, etag }), doubt)
                }
                // A read that failed is tried again at the next sweep.
                Err(error) if error.kind() == ErrorKind::Io => {
                    self.doubtful.insert(slug, Instant::now());
                    continue;
                }
                Err(_) => {
                    let stamp = Stamp::of(&folder.path_of(&slug));
                    (Some(Version { stamp, etag: None }), Duration::ZERO)
                }
            };
            let since = doubted_before
                .get(&slug)
                .copied()
                .unwrap_or_else(Instant::now);
            if is_first || since.elapsed() >= doubt {
                found.push((slug, sent, version));
            } else {
                self.doubtful.insert(slug, since);
            }
        }
        folder.feed.with_live(|live| {
            let mut events = Vec::new();
            for (slug, sent, version) in found {
                // A save that was sent meanwhile may be newer than what was read.
                if live.sent.get(&slug) == sent.as_ref() {
                    events.extend(live.record(&slug, version).filter(|_| !is_first));
                }
            }
            live.send(events);
        });
    }
}

/// The nodes that may not be as they were sent, each with that version.
fn suspects(
    sent: &HashMap<String, Version>,
    snapshot: &Snapshot,
) -> Vec<(String, Option<Version>)> {
    let is_as_sent = |entry: &Entry| {
        let stamp = sent.get(&entry.slug).and_then(|version| version.stamp);
        stamp.is_some() && stamp == entry.stamp
    };
    let changed = snapshot.entries.iter().filter(|entry| !is_as_sent(entry));
    let is_gone = |slug: &&str| snapshot.entry(slug).is_none();
    let gone = sent.keys().map(String::as_str).filter(is_gone);
    (changed.map(|entry| entry.slug.as_str()).chain(gone))
        .map(|slug| (slug.to_owned(), sent.get(slug).cloned()))
        .collect()
}
