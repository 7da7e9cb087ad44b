//! Tells those who listen of each change to a node, and of whatever else is announced.
//!
//! This process's saves are told at once. For other programs' edits, a thread sweeps the folder
//! whenever the system says that something happened in it. It lives only while someone listens.

use std::collections::HashMap;
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::sync::{SetOnce, broadcast};

use super::disk::{PAGE_SIZE, Stamp};
use super::index::Entry;
use super::shelf::SAVE_GRACE;
use super::stored::etag_of;
use super::{Folder, NodeRef, Watcher};
use crate::error::{ErrorKind, Result};
use crate::value::{Map, Value};

/// A listener that is this many announcements behind loses them.
const BACKLOG: usize = 1024;

/// The pause after a sweep is this many times as long as the sweep, within these bounds.
const REST_PER_SWEEP: u32 = 20;
const SHORTEST_REST: Duration = Duration::from_millis(50);
const LONGEST_REST: Duration = Duration::from_millis(300);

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
    /// The version of each node that was last told.
    told: HashMap<String, Version>,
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
    /// Notes a node's version, and gives the event if its bytes have changed.
    fn note(&mut self, slug: &str, version: Option<Version>) -> Option<Event> {
        let etag = version.as_ref().and_then(|it| it.etag.clone());
        let old = match version {
            Some(version) => self.told.insert(slug.to_owned(), version),
            None => self.told.remove(slug),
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
            let event = live.note(node.slug(), Some(Version { stamp: None, etag }));
            live.send(event.into_iter().collect());
            live.has_saved = true;
        }
    }

    fn with_live<T: Default>(&self, work: impl FnOnce(&mut Live) -> T) -> T {
        self.0.lock().as_mut().map(work).unwrap_or_default()
    }
}

impl Folder {
    /// Every change after this returns is told.
    pub(super) async fn listen(self: &Arc<Self>) -> Result<Events> {
        let (events, has_begun) = {
            let mut feed = self.feed.0.lock();
            if feed.is_none() {
                let sweeper = Sweeper {
                    folder: self.clone(),
                    watcher: Watcher::new(self.clone()),
                    doubtful: HashMap::new(),
                };
                (thread::Builder::new().spawn(|| sweeper.run()))
                    .map_err(|why| ErrorKind::Io.because(format!("can't watch: {why}")))?;
            }
            let live = feed.get_or_insert_with(|| Live {
                sender: broadcast::Sender::new(BACKLOG),
                told: HashMap::new(),
                has_saved: false,
                has_begun: Arc::default(),
            });
            (live.sender.subscribe(), live.has_begun.clone())
        };
        has_begun.wait().await;
        Ok(events)
    }
}

struct Sweeper {
    folder: Arc<Folder>,
    watcher: Watcher,
    /// Since when each file has looked as if it were halfway through a save.
    doubtful: HashMap<String, Instant>,
}

impl Sweeper {
    fn run(mut self) {
        let folder = self.folder.clone();
        self.sweep(true);
        folder.feed.with_live(|live| live.has_begun.set(()).is_ok());
        let mut rest = SHORTEST_REST;
        loop {
            thread::sleep(rest);
            let is_unheard = |live: &mut Live| live.sender.receiver_count() == 0;
            if folder.feed.0.lock().take_if(is_unheard).is_some() {
                return;
            }
            let has_saved = (folder.feed).with_live(|live| std::mem::take(&mut live.has_saved));
            let started = Instant::now();
            if self.watcher.is_due() || has_saved || !self.doubtful.is_empty() {
                self.sweep(false);
            }
            rest = match self.doubtful.is_empty() {
                true => (started.elapsed() * REST_PER_SWEEP).clamp(SHORTEST_REST, LONGEST_REST),
                false => SHORTEST_REST,
            };
        }
    }

    fn sweep(&mut self, is_first: bool) {
        let folder = self.folder.clone();
        let entries = self.watcher.sweep();
        let suspects = folder.feed.with_live(|live| suspects(&live.told, &entries));
        let doubted_before = std::mem::take(&mut self.doubtful);
        let mut found = Vec::new();
        for (slug, told) in suspects {
            // While an old version stands in for a file, a peek would contradict the event.
            let (version, doubt) = match folder.read(&slug) {
                Ok(None) => (None, SAVE_GRACE),
                Ok(Some(file)) => {
                    let stamp = Some(file.stamp).filter(Stamp::is_settled);
                    let doubt = match stamp {
                        _ if file.bytes.len().is_multiple_of(PAGE_SIZE) => SAVE_GRACE,
                        None => SHORTEST_REST,
                        Some(_) => Duration::ZERO,
                    };
                    let etag = Some(etag_of(&file.bytes));
                    (Some(Version { stamp, etag }), doubt)
                }
                // The disk may do better at the next sweep.
                Err(error) if error.kind() == ErrorKind::Io => continue,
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
                found.push((slug, told, version));
            } else {
                self.doubtful.insert(slug, since);
            }
        }
        folder.feed.with_live(|live| {
            let mut events = Vec::new();
            for (slug, told, version) in found {
                // A save that was told meanwhile may be newer than what was read.
                if live.told.get(&slug) == told.as_ref() {
                    events.extend(live.note(&slug, version).filter(|_| !is_first));
                }
            }
            live.send(events);
        });
    }
}

/// The nodes that may not be as they were told, each with that version.
fn suspects(
    told: &HashMap<String, Version>,
    entries: &[Arc<Entry>],
) -> Vec<(String, Option<Version>)> {
    let is_as_told = |entry: &Entry| {
        let stamp = told.get(entry.slug()).and_then(|version| version.stamp);
        stamp.is_some() && stamp == entry.stamp
    };
    let changed = entries.iter().filter(|entry| !is_as_told(entry));
    let is_gone = |slug: &&str| entries.binary_search_by(|it| it.slug().cmp(slug)).is_err();
    let gone = told.keys().map(String::as_str).filter(is_gone);
    (changed.map(|entry| entry.slug()).chain(gone))
        .map(|slug| (slug.to_owned(), told.get(slug).cloned()))
        .collect()
}
