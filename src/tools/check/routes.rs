//! Finds the routes that are well written, and yet can't be served.

use std::sync::OnceLock;

use super::Findings;
use crate::error::ErrorKind;
use crate::node::Node;
use crate::runtime::{Routes, Runtime};

/// `all` caches the folder's routes. They are read only if some node has a route of its own.
pub(super) fn check(runtime: &Runtime, all: &OnceLock<Routes>, node: &Node, found: &mut Findings) {
    let Some(metadata) = node.metadata().ok().filter(|_| node.may_be_triggered()) else {
        return;
    };
    let declared = metadata.params.get().ok().flatten();
    for pattern in metadata.route.get().ok().flatten().into_iter().flatten() {
        let all = all.get_or_init(|| Routes::of(&runtime.catalogue().summaries()));
        found.errors.extend(all.clash(node.slug(), pattern));
        let is_refused = |name: &&str| declared.is_some_and(|it| !it.contains_key(name));
        for name in pattern.names().filter(is_refused) {
            let message = format!("`params` lacks `{name}`, which the route `{pattern}` gives");
            found.errors.push(ErrorKind::BadNode.because(message));
        }
    }
}
