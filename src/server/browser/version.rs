//! Tells an open page whether it is still current, without running anything.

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
    let nodes = runtime.catalogue().with_includes(slug);
    digest(Vec::from_iter(nodes.map(|node| node.etag().to_owned())))
}
