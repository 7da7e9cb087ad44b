//! What is known of every node in a folder, without their text.
//!
//! Each question looks at every file's stamp, so no answer is stale. What it asks of a version of a
//! file is worked out once, and not before: a folder that nobody lists costs a stamp for each file.

use std::sync::{Arc, OnceLock};

use super::disk::{self, Stamp};
use super::search::{Signature, fold};
use super::{Folder, NodeRef, no_such_node};
use crate::error::{ErrorKind, Result};
use crate::formats::decode_text;
use crate::node::{Links, Metadata, Node, is_conflict_copy};
use crate::value::Map;

/// What others want to know of a node that can be read.
pub(crate) struct Summary {
    pub slug: String,
    pub metadata: Result<Arc<Metadata>>,
    pub links: Links,
    /// Folded.
    pub tags: Vec<String>,
    pub is_graphnode: bool,
    pub is_meant_to_run: bool,
}

impl Summary {
    pub fn of(node: &Node) -> Arc<Self> {
        Arc::new(Self {
            slug: node.slug().to_owned(),
            metadata: node.metadata().cloned(),
            links: node.links(),
            tags: node.tags().iter().map(|tag| fold(tag)).collect(),
            is_graphnode: node.is_graphnode() && !is_conflict_copy(node.slug()),
            is_meant_to_run: node.may_be_triggered(),
        })
    }
}

/// One version of one file.
#[derive(Default)]
pub(super) struct Entry {
    pub slug: String,
    /// `None` for a file so fresh that another save could leave it the same stamp.
    pub stamp: Option<Stamp>,
    starts: OnceLock<bool>,
    summary: OnceLock<Option<Arc<Summary>>>,
    listed: OnceLock<Arc<Map>>,
    signature: OnceLock<Option<Arc<Signature>>>,
}

impl Entry {
    pub fn is_settled(&self) -> bool {
        self.stamp.is_some()
    }

    pub fn slug(&self) -> &str {
        &self.slug
    }

    /// Whether the reads that a watcher asked for have succeeded.
    pub fn is_known_to_watcher(&self) -> bool {
        let starts = self.starts.get();
        starts.is_some_and(|starts| !starts || self.summary.get().is_some())
    }
}

impl Folder {
    /// An entry for each file as it is now, sorted by slug.
    pub(super) fn entries(&self) -> Arc<[Arc<Entry>]> {
        let known = self.index.lock().clone();
        let current = |slug: String| {
            let stamp = disk::locate(self.root(), &slug).1.filter(Stamp::is_settled);
            match known.binary_search_by(|entry| entry.slug.cmp(&slug)) {
                Ok(at) if stamp.is_some() && known[at].stamp == stamp => known[at].clone(),
                _ => Arc::new(Entry {
                    slug,
                    stamp,
                    ..Entry::default()
                }),
            }
        };
        let entries: Arc<[_]> = self.slugs().into_iter().map(current).collect();
        *self.index.lock() = entries.clone();
        entries
    }

    pub(super) fn summary(&self, entry: &Entry) -> Option<Arc<Summary>> {
        self.learn(entry, &entry.summary, |bytes| {
            let node = self.parse(&entry.slug, &bytes.ok()?).ok()?;
            Some(Summary::of(&node))
        })
    }

    pub(super) fn listed(
        &self,
        entry: &Entry,
        describe: impl Fn(&str, Result<NodeRef>) -> Map,
    ) -> Arc<Map> {
        self.learn(entry, &entry.listed, |bytes| {
            let node = bytes.and_then(|bytes| self.parse(&entry.slug, &bytes));
            Arc::new(describe(&entry.slug, node))
        })
    }

    pub(super) fn signature(&self, entry: &Entry) -> Option<Arc<Signature>> {
        self.learn(entry, &entry.signature, |bytes| {
            let text = decode_text(&bytes.ok()?).ok()?;
            Some(Arc::new(Signature::of(&fold(&text))))
        })
    }

    /// Whether the metadata has a key that starts the node, or is broken and may have meant to.
    pub(super) fn starts(&self, entry: &Entry) -> bool {
        let may_start =
            |bytes: &Vec<u8>| decode_text(bytes).is_ok_and(|text| Metadata::may_start(&text));
        self.learn(entry, &entry.starts, |bytes| {
            let bytes = bytes.ok().filter(may_start);
            let node = bytes.and_then(|bytes| self.parse(&entry.slug, &bytes).ok());
            node.is_some_and(|node| node.metadata().map_or(true, |it| it.starts()))
        })
    }

    /// The answer that is kept in `known`, or else the one that the file's bytes give.
    fn learn<T: Clone>(
        &self,
        entry: &Entry,
        known: &OnceLock<T>,
        answer: impl FnOnce(Result<Vec<u8>>) -> T,
    ) -> T {
        if let Some(known) = known.get() {
            return known.clone();
        }
        match self.bytes(entry) {
            // The disk may do better next time.
            Err(error) if error.kind() == ErrorKind::Io => answer(Err(error)),
            bytes => known.get_or_init(|| answer(bytes)).clone(),
        }
    }

    pub(super) fn bytes(&self, entry: &Entry) -> Result<Vec<u8>> {
        let slug = &entry.slug;
        let bytes = match entry.stamp {
            // A version in use stands in for a file that is halfway through a save.
            None if self.has_loaded(slug) => self.node(slug)?.map(|node| node.to_bytes()),
            _ => self.read(slug)?.map(|file| file.bytes),
        };
        bytes.ok_or_else(|| no_such_node(slug))
    }
}
