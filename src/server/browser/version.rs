//! Tells an open page whether it is still current, without running anything.

use std::collections::BTreeSet;
use std::hash::{BuildHasher, Hash, RandomState};
use std::sync::LazyLock;

use crate::runtime::Runtime;

/// A hash with a random key, so that it tells a stranger nothing of the text, and a restart changes it.
pub(super) fn digest(of: impl Hash) -> String {
    static KEY: LazyLock<RandomState> = LazyLock::new(RandomState::new);
    format!("{:x}", KEY.hash_one(of))
}

/// Changes with the file of the node, and with those of all that it includes.
pub(super) fn of_page(runtime: &Runtime, slug: &str) -> String {
    let (mut seen, mut unread) = (BTreeSet::new(), vec![slug.to_owned()]);
    let mut tags = Vec::new();
    while let Some(slug) = unread.pop() {
        if seen.insert(slug.clone())
            && let Ok(Some(node)) = runtime.store().find(&slug)
        {
            tags.push(node.etag().to_owned());
            if node.text().contains("{{") {
                unread.extend(node.links().includes.into_iter().map(|link| link.slug));
            }
        }
    }
    digest(tags)
}
