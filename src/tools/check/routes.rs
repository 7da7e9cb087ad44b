//! Finds the routes that are well written, and yet can't be served.

use std::sync::OnceLock;

use super::Findings;
use crate::error::ErrorKind;
use crate::node::Node;
use crate::runtime::{PathCheck, Routes, Runtime};

/// `all` caches the folder's routes. They are read only if some node has a route of its own.
pub(super) fn check(
    runtime: &Runtime,
    all: &OnceLock<Routes>,
    check_path: PathCheck,
    node: &Node,
    found: &mut Findings,
) {
    let Some(metadata) = node.metadata().ok().filter(|_| node.may_be_triggered()) else {
        return;
    };
    let declared = metadata.params.get().ok().flatten();
    let patterns = Routes::patterns_of(metadata, check_path);
    found.errors.extend(
        patterns
            .clone()
            .err()
            .filter(|_| metadata.route.get().is_ok()),
    );
    for pattern in patterns.unwrap_or_default() {
        let all = all.get_or_init(|| Routes::of(&runtime.catalogue().summaries(), check_path));
        found.errors.extend(all.clash(node.slug(), pattern));
        let is_refused = |name: &&str| declared.is_some_and(|it| !it.contains_key(name));
        for name in pattern.names().filter(is_refused) {
            let message = format!("`params` lacks `{name}`, which the route `{pattern}` gives");
            found.errors.push(ErrorKind::BadNode.because(message));
        }
    }
}
