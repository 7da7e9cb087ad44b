//! One version of one node.

use std::any::Any;
use std::ops::Deref;
use std::sync::{Arc, OnceLock};

use ring::digest::{SHA256, digest};

use super::cache;
use crate::error::{ErrorKind, Result};
use crate::formats::hex;
use crate::node::{Anchors, Links, Node, Task};

/// The cache bounds the memory of nodes with more bytes than this.
const LARGE_NODE: usize = 256 * 1024;

/// A shared, unchanging version of a node.
///
/// There are two counts so that each thread can have an outer one of its own:
/// threads that call the same node then write to no common cache line.
#[derive(Clone)]
#[expect(clippy::redundant_allocation, reason = "the outer count is per thread")]
pub(crate) struct NodeRef(Arc<Arc<Version>>);

struct Version {
    node: Node,
    etag: OnceLock<String>,
    anchors: OnceLock<Box<Anchors>>,
    links: OnceLock<Links>,
    tasks: OnceLock<Vec<Task>>,
    template: OnceLock<Box<dyn Any + Send + Sync>>,
}

impl NodeRef {
    pub fn new(node: Node) -> Self {
        Self(Arc::new(Arc::new(Version {
            node,
            etag: OnceLock::new(),
            anchors: OnceLock::new(),
            links: OnceLock::new(),
            tasks: OnceLock::new(),
            template: OnceLock::new(),
        })))
    }

    /// A place for the compiled template, which so lasts just as long as this version.
    pub fn compiled_template(&self) -> &OnceLock<Box<dyn Any + Send + Sync>> {
        &self.0.template
    }

    /// The places that links into this version lead to, found once.
    pub fn kept_anchors(&self) -> &Anchors {
        self.0.anchors.get_or_init(|| Box::new(Anchors::of(self)))
    }

    /// [`Node::links`], found once for this version.
    pub fn kept_links(&self) -> &Links {
        self.0.links.get_or_init(|| self.links())
    }

    /// [`Node::tasks`], found once for this version.
    pub fn kept_tasks(&self) -> &[Task] {
        self.0.tasks.get_or_init(|| self.tasks())
    }

    /// A hash of the file's bytes, quoted as HTTP's `ETag` is.
    pub fn etag(&self) -> &str {
        self.0.etag.get_or_init(|| etag_of(&self.bytes()))
    }

    /// Whether the value of an `If-Match` or `If-None-Match` header names this version. A tag may
    /// be weak, since a proxy that compresses makes it so, or have lost its quotes to a shell.
    pub fn is_named_by(&self, tags: &str) -> bool {
        let bare = self.etag().trim_matches('"');
        let fits = |tag: &str| tag == "*" || tag.trim_start_matches("W/").trim_matches('"') == bare;
        tags.split(',').map(str::trim).any(fits)
    }

    pub fn check_etag(&self, if_match: &str) -> Result<()> {
        if self.is_named_by(if_match) {
            return Ok(());
        }
        Err(ErrorKind::Stale
            .because("the file has changed since that ETag was read")
            .with_hint("peek again for the current value and ETag"))
    }
}

pub(super) fn etag_of(bytes: &[u8]) -> String {
    format!("\"{}\"", hex(&digest(&SHA256, bytes).as_ref()[..12]))
}

impl cache::Version for NodeRef {
    fn footprint_if_large(&self) -> Option<usize> {
        (self.text().len() > LARGE_NODE).then(|| self.footprint())
    }

    fn detached(&self) -> Self {
        Self(Arc::new(Arc::clone(&self.0)))
    }
}

impl Deref for NodeRef {
    type Target = Node;

    fn deref(&self) -> &Node {
        &self.0.node
    }
}
