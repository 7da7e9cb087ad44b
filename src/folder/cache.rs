//! A cache of parsed files of one kind, each read when it is first asked for and again when it changes.

use std::cell::RefCell;
use std::collections::HashMap;
use std::time::{Duration, Instant};

use compact_str::CompactString;
use parking_lot::Mutex;
use thread_local::ThreadLocal;

use super::disk::{Contents, Stamp};
use crate::error::Result;
use crate::node::lock_if_large;

/// How long a look at a file stays good. A poke is not acknowledged until this long after its
/// rename, so every later read, in any process, looks again and finds it. That needs no watcher,
/// and costs a busy thread one `stat` in many calls.
pub(super) const FRESH_FOR: Duration = Duration::from_micros(150);

/// How many files each thread remembers. More are seldom used twice within [`FRESH_FOR`].
const MAX_RECENT: usize = 8;

/// How long a version in use outlives a file that an editor has emptied or moved aside to save it.
pub(super) const SAVE_GRACE: Duration = Duration::from_millis(250);

/// What a file is read into, which is cheap to clone.
pub(super) trait Version: Clone + Send {
    /// A handle with a reference count of its own, so that threads don't contend for one.
    fn detached(&self) -> Self {
        self.clone()
    }

    /// The bytes of memory that it holds, if it is large enough for that to matter.
    fn footprint_if_large(&self) -> Option<usize> {
        None
    }
}

pub(super) struct FileCache<T: Version> {
    loaded: Mutex<HashMap<String, Loaded<T>>>,
    /// What each thread has just seen, which it may use again without asking the disk.
    recent: ThreadLocal<RefCell<Vec<Seen<T>>>>,
    /// The bytes that large versions may hold together, beside the newest.
    capacity: usize,
    /// Held while a large file is read and parsed.
    loading: Mutex<()>,
}

struct Seen<T> {
    name: CompactString,
    version: T,
    /// A time before the look at the file began.
    time: Instant,
}

#[derive(Clone)]
struct Loaded<T> {
    version: T,
    stamp: Stamp,
    /// When the file was first seen with this stamp.
    stamped: Instant,
    /// When its bytes were last read.
    read: Instant,
    /// When it was last known to be current.
    confirmed: Instant,
}

impl<T> Loaded<T> {
    /// Two saves within one tick of the file system's clock can leave the same stamp, so a stamp
    /// stands for the bytes only once they have been read after that tick.
    fn matches(&self, stamp: Stamp) -> bool {
        self.stamp == stamp && self.read.duration_since(self.stamped) > stamp.tick()
    }

    fn is_being_saved(&self, found: Option<&Contents>, now: Instant) -> bool {
        now.duration_since(self.confirmed) < SAVE_GRACE
            && found.is_none_or(|contents| contents.looks_unfinished(self.stamp))
    }
}

impl<T: Version> FileCache<T> {
    pub fn new(capacity: usize) -> Self {
        Self {
            loaded: Mutex::default(),
            recent: ThreadLocal::new(),
            capacity,
            loading: Mutex::default(),
        }
    }

    /// The version that this thread has just seen, or else the one that `look` finds.
    pub fn get(
        &self,
        name: &str,
        look: impl FnOnce(Instant) -> Result<Option<T>>,
    ) -> Result<Option<T>> {
        let (recent, time) = (self.recent.get_or_default(), Instant::now());
        if let Some(seen) = recent.borrow().iter().find(|seen| seen.name == name)
            && time.duration_since(seen.time) < FRESH_FOR
        {
            return Ok(Some(seen.version.clone()));
        }
        let Some(version) = look(time)?.as_ref().map(T::detached) else {
            return Ok(None);
        };
        // An idle thread would keep a large version alive long after it was replaced or evicted.
        if version.footprint_if_large().is_some() {
            return Ok(Some(version));
        }
        let seen = Seen {
            name: name.into(),
            version: version.clone(),
            time,
        };
        let mut recent = recent.borrow_mut();
        recent.retain(|other| other.name != name);
        recent.truncate(MAX_RECENT - 1);
        recent.insert(0, seen);
        Ok(Some(version))
    }

    /// Reads the file, if its stamp says that it may have changed.
    pub fn load(
        &self,
        (name, stamp): (&str, Option<Stamp>),
        now: Instant,
        read: impl FnOnce() -> Result<Option<Contents>>,
        parse: impl FnOnce(&[u8]) -> Result<T>,
    ) -> Result<Option<T>> {
        let old = match self.loaded.lock().get_mut(name) {
            Some(old) if stamp.is_some_and(|stamp| old.matches(stamp)) => {
                old.confirmed = now;
                return Ok(Some(old.version.clone()));
            }
            old => old.cloned(),
        };
        // Readers that come together would each parse the file. In turn, `parse` finds the bytes
        // unchanged and reuses the first reader's version.
        let _loading = lock_if_large(stamp.map_or(0, Stamp::size), &self.loading);
        let found = read()?;
        if let Some(old) = old.filter(|old| old.is_being_saved(found.as_ref(), now)) {
            return Ok(Some(old.version));
        }
        let Some(contents) = found else {
            self.loaded.lock().remove(name);
            return Ok(None);
        };
        let version = parse(&contents.bytes)?;
        self.remember(name, version.clone(), contents.stamp, now);
        Ok(Some(version))
    }

    /// `read` must be a time before the version's bytes were read or written.
    pub fn remember(&self, name: &str, version: T, stamp: Stamp, read: Instant) {
        let mut loaded = self.loaded.lock();
        if version.footprint_if_large().is_some() {
            self.evict(&mut loaded, name);
        }
        let same_stamp = loaded.get(name).filter(|old| old.stamp == stamp);
        let new = Loaded {
            version,
            stamp,
            stamped: same_stamp.map_or_else(Instant::now, |old| old.stamped),
            read,
            confirmed: read,
        };
        loaded.insert(name.to_owned(), new);
    }

    /// Forgets the large files that were used longest ago, until the others fit the capacity.
    fn evict(&self, loaded: &mut HashMap<String, Loaded<T>>, newest: &str) {
        let others = loaded.iter().filter(|(name, _)| *name != newest);
        let mut large: Vec<_> = others
            .filter_map(|(name, it)| {
                Some((it.confirmed, it.version.footprint_if_large()?, name.clone()))
            })
            .collect();
        large.sort_unstable();
        let mut held = 0;
        for (_, footprint, name) in large.into_iter().rev() {
            held += footprint;
            if held > self.capacity {
                loaded.remove(&name);
            }
        }
    }

    /// The version of the last look, without another.
    pub fn last(&self, name: &str) -> Option<T> {
        self.loaded.lock().get(name).map(|old| old.version.clone())
    }

    /// For a file that is known to be gone, and not just being saved.
    pub fn forget(&self, name: &str) {
        self.loaded.lock().remove(name);
    }

    /// Forgets the files that are gone, unless they may just be being saved.
    pub fn retain(&self, is_there: impl Fn(&String) -> bool) {
        let mut loaded = self.loaded.lock();
        loaded.retain(|name, old| old.confirmed.elapsed() < SAVE_GRACE || is_there(name));
    }
}
