//! A folder of markdown files, each read when it is first asked for and again when it changes.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::NodeRef;
use super::cache::{FileCache, Version};
use super::commit::Queues;
use super::disk::{self, Contents, Stamp};
use super::feed::Feed;
use super::index::{Index, Snapshot};
use super::watcher::Service;
use crate::error::Result;
use crate::formats::decode_text;
use crate::limits::Limits;
use crate::node::{Dialects, Module, Node, Override, check_slug};

/// How long a listing serves for hints, so that requests for wrong slugs can't force scans.
const HINTS_FRESH_FOR: Duration = Duration::from_secs(1);

pub(crate) struct Folder {
    root: PathBuf,
    pub(super) limits: Limits,
    pub(super) dialects: Dialects,
    pub overrides: Vec<Override>,
    pub(super) queues: Queues,
    pub(super) index: Index,
    pub(super) service: Service,
    pub(super) feed: Feed,
    /// Whether words have been searched for.
    pub(super) has_searched: AtomicBool,
    nodes: FileCache<NodeRef>,
    /// `None` is a file just found absent, as that of `require("json")` is for every call.
    modules: FileCache<Option<Arc<Module>>>,
    listing: Mutex<Option<(Instant, Arc<[String]>)>>,
}

impl Version for Option<Arc<Module>> {}

impl Folder {
    pub fn new(root: PathBuf, limits: Limits, dialects: Dialects) -> Self {
        let capacity = limits.total_memory / 2;
        Self {
            root,
            limits,
            dialects,
            overrides: Vec::new(),
            queues: Queues::default(),
            index: Index::default(),
            service: Service::default(),
            feed: Feed::default(),
            has_searched: AtomicBool::new(false),
            nodes: FileCache::new(capacity),
            modules: FileCache::new(capacity),
            listing: Mutex::default(),
        }
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    pub(super) fn path_of(&self, slug: &str) -> PathBuf {
        disk::file_of(&self.root, slug)
    }

    pub(super) fn node(&self, slug: &str) -> Result<Option<NodeRef>> {
        self.nodes.get(slug, |now| {
            check_slug(slug)?;
            let slug = &*disk::spelling(&self.root, slug);
            let (path, stamp) = disk::locate(&self.root, slug);
            let read = || disk::read(&self.root, &path, self.limits.file_size);
            let parse = |bytes: &[u8]| self.parse(slug, bytes);
            let node = self.nodes.load((slug, stamp), now, read, parse);
            node.map_err(|error| error.in_node(slug))
        })
    }

    /// The file itself, with no version of it kept.
    pub(super) fn read(&self, slug: &str) -> Result<Option<Contents>> {
        check_slug(slug)?;
        disk::read(&self.root, &self.path_of(slug), self.limits.file_size)
    }

    /// The node that these bytes hold, which is the loaded one if they haven't changed.
    pub(super) fn parse(&self, slug: &str, bytes: &[u8]) -> Result<NodeRef> {
        let old = self.nodes.last(slug);
        match old.filter(|node| node.bytes() == bytes) {
            Some(node) => Ok(node),
            None => {
                Node::parse(slug, bytes, &self.limits, self.dialects).map(|it| self.version_of(it))
            }
        }
    }

    /// Every version of a node that this folder hands out is made here, and so has its overrides.
    pub(super) fn version_of(&self, node: Node) -> NodeRef {
        NodeRef::new(node.with_overrides(&self.overrides))
    }

    /// `read` must be a time before the node's bytes were read or written.
    pub(super) fn remember(&self, node: NodeRef, stamp: Stamp, read: Instant) {
        self.nodes.remember(node.slug(), node.clone(), stamp, read);
        self.feed.saved(&node);
    }

    /// Whether these bytes are the cached version's. An empty file never counts.
    pub(super) fn has_seen(&self, slug: &str, bytes: &[u8]) -> bool {
        !bytes.is_empty() && (self.nodes.last(slug)).is_some_and(|node| node.bytes() == bytes)
    }

    /// Whether a version of the node is cached. It doesn't look at the disk.
    pub(super) fn has_loaded(&self, slug: &str) -> bool {
        self.nodes.last(slug).is_some()
    }

    pub(super) fn exists(&self, slug: &str) -> bool {
        let slug = &*disk::spelling(&self.root, slug);
        check_slug(slug).is_ok() && disk::is_file_inside(&self.root, &self.path_of(slug))
    }

    pub(super) fn module(&self, name: &str) -> Result<Option<Arc<Module>>> {
        let found = self.modules.get(name, |now| {
            let file = Module::file_of(name)?;
            let path = self.root.join(&file);
            let read = || disk::read(&self.root, &path, self.limits.file_size);
            let parse = |bytes: &[u8]| {
                let text = decode_text(bytes).map_err(|error| error.context(&file))?;
                Ok(Some(Module::new(file, text)))
            };
            let loaded = (self.modules).load((name, Stamp::of(&path)), now, read, parse)?;
            Ok(Some(loaded.flatten()))
        });
        found.map(Option::flatten)
    }

    pub(super) fn forget(&self, slug: &str) {
        self.nodes.forget(slug);
    }

    pub(super) fn forget_nodes_outside(&self, snapshot: &Snapshot) {
        self.nodes.retain(|slug| snapshot.entry(slug).is_some());
    }

    pub(super) fn slugs_for_hints(&self) -> Arc<[String]> {
        if let Some((made, slugs)) = &*self.listing.lock()
            && made.elapsed() < HINTS_FRESH_FOR
        {
            return slugs.clone();
        }
        let slugs: Arc<[String]> = self.snapshot().slugs().into();
        *self.listing.lock() = Some((Instant::now(), slugs.clone()));
        slugs
    }
}
