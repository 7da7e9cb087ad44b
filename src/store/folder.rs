//! A folder of markdown files, each read when it is first asked for and again when it changes.

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use thread_local::ThreadLocal;

use super::NodeRef;
use super::commit::Queues;
use super::disk::{self, Contents, Stamp};
use super::recent::Recent;
use crate::error::Result;
use crate::limits::Limits;
use crate::node::{Node, check_slug, decode_text};

/// How long a node in use outlives a file that an editor has emptied or moved aside to save it.
const SAVE_GRACE: Duration = Duration::from_millis(250);

/// How long a listing serves for hints, so that requests for wrong slugs can't force scans.
const HINTS_FRESH_FOR: Duration = Duration::from_secs(1);

pub(crate) struct Folder {
    root: PathBuf,
    pub(super) limits: Limits,
    pub(super) queues: Queues,
    loaded: Mutex<HashMap<String, Loaded>>,
    recent: ThreadLocal<RefCell<Recent>>,
    listing: Mutex<Option<(Instant, Arc<[String]>)>>,
}

#[derive(Clone)]
struct Loaded {
    node: NodeRef,
    stamp: Stamp,
    /// When the file was first seen with this stamp.
    stamped: Instant,
    /// When its bytes were last read.
    read: Instant,
    /// When it was last known to be current.
    confirmed: Instant,
}

impl Loaded {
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

impl Folder {
    pub fn new(root: PathBuf, limits: Limits) -> Self {
        Self {
            root,
            limits,
            queues: Queues::default(),
            loaded: Mutex::default(),
            recent: ThreadLocal::new(),
            listing: Mutex::default(),
        }
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    pub(super) fn path_of(&self, slug: &str) -> PathBuf {
        let mut path =
            PathBuf::with_capacity(self.root.as_os_str().len() + slug.len() + "/.md".len());
        path.push(&self.root);
        path.push(slug);
        path.as_mut_os_string().push(".md");
        path
    }

    pub(super) fn node(&self, slug: &str) -> Result<Option<NodeRef>> {
        let (recent, now) = (self.recent.get_or_default(), Instant::now());
        if let Some(node) = recent.borrow().get(slug, now) {
            return Ok(Some(node));
        }
        check_slug(slug)?;
        let node = self.load(slug, now).map_err(|error| error.in_node(slug))?;
        Ok(node.map(|node| recent.borrow_mut().keep(&node, now)))
    }

    fn load(&self, slug: &str, now: Instant) -> Result<Option<NodeRef>> {
        let path = self.path_of(slug);
        let stamp = Stamp::of(&path);
        let old = match self.loaded.lock().get_mut(slug) {
            Some(old) if stamp.is_some_and(|stamp| old.matches(stamp)) => {
                old.confirmed = now;
                return Ok(Some(old.node.clone()));
            }
            old => old.cloned(),
        };
        let found = disk::read(&self.root, &path, self.limits.file_size)?;
        if let Some(old) = old.filter(|old| old.is_being_saved(found.as_ref(), now)) {
            return Ok(Some(old.node));
        }
        let Some(contents) = found else {
            self.loaded.lock().remove(slug);
            return Ok(None);
        };
        let node = self.parse(slug, &contents.bytes)?;
        self.remember(node.clone(), contents.stamp, now);
        Ok(Some(node))
    }

    /// The node that these bytes hold, which is the loaded one if they haven't changed.
    pub(super) fn parse(&self, slug: &str, bytes: &[u8]) -> Result<NodeRef> {
        let old = self.loaded.lock().get(slug).map(|old| old.node.clone());
        match old.filter(|node| node.to_bytes() == bytes) {
            Some(node) => Ok(node),
            None => Node::parse(slug, bytes, &self.limits).map(NodeRef::new),
        }
    }

    /// `read` must be a time before the node's bytes were read or written.
    pub(super) fn remember(&self, node: NodeRef, stamp: Stamp, read: Instant) {
        let mut loaded = self.loaded.lock();
        let same_stamp = loaded.get(node.slug()).filter(|old| old.stamp == stamp);
        let stamped = same_stamp.map_or_else(Instant::now, |old| old.stamped);
        let slug = node.slug().to_owned();
        loaded.insert(
            slug,
            Loaded {
                node,
                stamp,
                stamped,
                read,
                confirmed: read,
            },
        );
    }

    /// Whether the node was there at the last look, without another.
    pub(super) fn has_loaded(&self, slug: &str) -> bool {
        self.loaded.lock().contains_key(slug)
    }

    pub(super) fn exists(&self, slug: &str) -> bool {
        check_slug(slug).is_ok() && disk::is_file_inside(&self.root, &self.path_of(slug))
    }

    pub(super) fn module(&self, stem: &str) -> Result<Option<String>> {
        let name = format!("{stem}.lua");
        disk::read(&self.root, &self.root.join(&name), self.limits.file_size)?
            .map(|contents| decode_text(&contents.bytes).map_err(|error| error.context(&name)))
            .transpose()
    }

    /// Scans the folder, and forgets the nodes that have left it.
    pub(super) fn slugs(&self) -> Arc<[String]> {
        let slugs: Arc<[String]> = disk::scan(&self.root).into();
        self.loaded.lock().retain(|slug, old| {
            old.confirmed.elapsed() < SAVE_GRACE || slugs.binary_search(slug).is_ok()
        });
        *self.listing.lock() = Some((Instant::now(), slugs.clone()));
        slugs
    }

    pub(super) fn slugs_for_hints(&self) -> Arc<[String]> {
        let listing = self.listing.lock().clone();
        match listing {
            Some((made, slugs)) if made.elapsed() < HINTS_FRESH_FOR => slugs,
            _ => self.slugs(),
        }
    }
}
