//! The paths that a node's `route:` may not take. They follow from the route table.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use super::ROUTES;
use crate::error::{ErrorKind, Result};

#[derive(Default)]
struct Reserved {
    /// The first segments under which every path is the server's, such as `api`.
    folders: BTreeSet<&'static str>,
    paths: BTreeSet<String>,
}

static RESERVED: LazyLock<Reserved> = LazyLock::new(|| {
    let mut reserved = Reserved::default();
    let with_parameter = ROUTES.iter().filter(|route| route.suffix.is_some());
    reserved.folders = with_parameter
        .map(|route| first_segment(route.path))
        .collect();
    for route in ROUTES {
        if !reserved.folders.contains(first_segment(route.path)) {
            reserved.paths.insert(route.path.to_owned());
            // The routes for programs also answer with a last slash.
            (reserved.paths).extend(route.is_same_origin.then(|| format!("{}/", route.path)));
        }
    }
    reserved
});

fn first_segment(path: &str) -> &str {
    path.split('/').nth(1).unwrap_or_default()
}

pub(in crate::server) fn is_reserved(path: &str) -> bool {
    RESERVED.folders.contains(first_segment(path)) || RESERVED.paths.contains(path)
}

pub(crate) fn check_node_path(path: &str) -> Result<()> {
    if !is_reserved(path) {
        return Ok(());
    }
    let paths = Vec::from_iter(RESERVED.paths.iter().cloned()).join(", ");
    let folders = Vec::from_iter(RESERVED.folders.iter().copied()).join(", /");
    Err(ErrorKind::BadNode
        .because("that path is the server's own")
        .with_hint(format!("it has {paths}, and all under /{folders}")))
}
