//! What the index knows of one version of one file, without keeping its text.
//!
//! Each fact is worked out when it is first asked for, so a file that nobody asks about is not read.

use std::sync::{Arc, OnceLock};

use super::disk::{self, Stamp};
use super::filters::{Labels, Signature};
use super::{Folder, NodeRef, Summary, no_such_node};
use crate::error::{ErrorKind, Result};
use crate::formats::decode_text;
use crate::node::{Metadata, is_blank};
use crate::value::Map;

/// One version of one file.
#[derive(Default)]
pub(super) struct Entry {
    pub slug: String,
    /// `None` for a file so fresh that another save could leave it the same stamp.
    pub stamp: Option<Stamp>,
    /// Whether it is a symbolic or a hard link, which can be edited with no event in its folder.
    pub has_other_name: bool,
    starts: OnceLock<bool>,
    pub summary: OnceLock<Option<Arc<Summary>>>,
    listed: OnceLock<Arc<Map>>,
    /// A search fills in these two.
    pub signature: OnceLock<Signature>,
    pub labels: OnceLock<Labels>,
}

impl Entry {
    pub fn new(slug: &str, stamp: Option<Stamp>, has_other_name: bool) -> Self {
        Self {
            slug: slug.to_owned(),
            stamp,
            has_other_name,
            ..Self::default()
        }
    }

    pub fn has_summary(&self) -> bool {
        self.summary.get().is_some()
    }

    /// Whether the file could be read as far as is needed to tell if it starts by itself.
    pub fn is_known_to_watcher(&self) -> bool {
        let starts = self.starts.get();
        starts.is_some_and(|starts| !starts || self.summary.get().is_some())
    }
}

impl Folder {
    pub(super) fn summary(&self, entry: &Entry) -> Option<Arc<Summary>> {
        self.cached(entry, &entry.summary, |bytes| {
            let node = self.parse(&entry.slug, &bytes.ok()?).ok()?;
            Some(Summary::of(&node))
        })
    }

    pub(super) fn listed(
        &self,
        entry: &Entry,
        describe: impl Fn(&str, Result<NodeRef>) -> Map,
    ) -> Arc<Map> {
        self.cached(entry, &entry.listed, |bytes| {
            let node = bytes.and_then(|bytes| self.parse(&entry.slug, &bytes));
            Arc::new(describe(&entry.slug, node))
        })
    }

    /// Whether the metadata has a key that starts the node, or is broken and may have meant to. A
    /// blank file counts, since a failed save may have emptied it.
    pub(super) fn starts(&self, entry: &Entry) -> bool {
        let may_start = |bytes: &Vec<u8>| {
            decode_text(bytes).is_ok_and(|text| is_blank(&text) || Metadata::may_start(&text))
        };
        self.cached(entry, &entry.starts, |bytes| {
            let bytes = bytes.ok().filter(may_start);
            let node = bytes.and_then(|bytes| self.parse(&entry.slug, &bytes).ok());
            node.is_some_and(|node| {
                node.is_blank() || node.metadata().map_or(true, |it| it.starts())
            })
        })
    }

    /// The answer that is kept in `known`, or else the one that the file's bytes give.
    fn cached<T: Clone>(
        &self,
        entry: &Entry,
        known: &OnceLock<T>,
        answer: impl FnOnce(Result<Vec<u8>>) -> T,
    ) -> T {
        if let Some(known) = known.get() {
            return known.clone();
        }
        match self.bytes(entry) {
            // A read that failed is tried again next time.
            Err(error) if error.kind() == ErrorKind::Io => answer(Err(error)),
            bytes => known.get_or_init(|| answer(bytes)).clone(),
        }
    }

    pub(super) fn bytes(&self, entry: &Entry) -> Result<Vec<u8>> {
        let slug = &entry.slug;
        if let Some(stamp) = entry.stamp
            && !entry.has_other_name
            && stamp.size() <= self.limits.file_size
            && let Some(bytes) = disk::read_listed(self.root(), slug, stamp)
        {
            return Ok(bytes);
        }
        let bytes = match entry.stamp {
            // A version in use stands in for a file that is halfway through a save.
            None if self.has_loaded(slug) => self.node(slug)?.map(|node| node.to_bytes()),
            _ => self.read(slug)?.map(|file| file.bytes),
        };
        bytes.ok_or_else(|| no_such_node(slug))
    }
}
