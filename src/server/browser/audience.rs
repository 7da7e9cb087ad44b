//! Who a page is for.

use std::collections::HashSet;

use crate::rights::{Right, Rights};
use crate::runtime::Runtime;

/// How much of one page a reader gets.
#[derive(Clone, Copy, PartialEq)]
pub(in crate::server) enum Audience {
    /// May peek at the node, and so sees the whole page.
    Owner,
    /// Sees what the public does, and the buttons.
    Staff,
    Public,
}

impl Audience {
    /// What a reader with these rights counts as on a node's page; `None` if that is closed to them.
    pub fn of(rights: &Rights, slug: &str, runtime: &Runtime) -> Option<Self> {
        if rights.may(Right::Peek, slug) {
            return Some(Self::Owner);
        }
        if rights.may(Right::View, slug) {
            return Some(Self::Staff);
        }
        let node = runtime.store().find(slug).ok()??;
        let metadata = node.metadata().ok()?;
        match metadata.call_page && rights.may(Right::Call, slug) {
            true => Some(Self::Staff),
            false => metadata.public.then_some(Self::Public),
        }
    }
}

/// The files that a page opens to this reader, who may not peek at them. A page opens those that
/// it links to if it is public, a `call_page`, or one that any key may `view`.
pub(super) fn files_opened_by(slug: &str, rights: &Rights, runtime: &Runtime) -> HashSet<String> {
    let store = runtime.store();
    let linked = match Audience::of(rights, slug, runtime).and_then(|_| store.find(slug).ok()?) {
        Some(node) if runtime.policy().is_viewed(node.slug()) => node.linked_attachments(),
        Some(node) => node.open_attachments(),
        None => HashSet::new(),
    };
    let meant = |path: String| {
        store
            .attachment_meant_by(slug, &path, &|_| true)
            .unwrap_or(path)
    };
    linked.into_iter().map(meant).collect()
}
