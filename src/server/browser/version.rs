//! Tells an open page whether it is still current, without running anything.

use std::collections::HashSet;
use std::hash::{BuildHasher, Hash, Hasher, RandomState};
use std::sync::LazyLock;

use regex::bytes::Regex;

use crate::runtime::{Dependency, Runtime};

/// It is random, so that a hash tells a stranger nothing of the text, and a restart changes it.
static KEY: LazyLock<RandomState> = LazyLock::new(RandomState::new);

pub(super) fn digest(of: impl Hash) -> String {
    format!("{:x}", KEY.hash_one(of))
}

/// Changes with the node's file, with those of all the nodes and modules that it depends on, and
/// with each scheduled run of those nodes, since a page shows that run's data.
pub(super) async fn of_page(runtime: &Runtime, slug: &str) -> String {
    let store = runtime.store();
    let mut hasher = KEY.build_hasher();
    let (mut seen, mut unread) = (HashSet::new(), vec![Dependency::Node(slug.to_owned())]);
    let mut reads_whole_folder = false;
    while let Some(next) = unread.pop() {
        if !seen.insert(next.clone()) {
            continue;
        }
        match &next {
            Dependency::Node(slug) => {
                let Ok(Some(node)) = store.find(slug) else {
                    continue;
                };
                (slug, node.etag(), runtime.runs().time_of_last(slug)).hash(&mut hasher);
                let mut code = node.fences().iter().filter(|fence| fence.runnable);
                reads_whole_folder |= code.any(|fence| queries_graph(&fence.body));
                unread.extend(Dependency::of_node(&node));
            }
            Dependency::Module(name) => {
                let Ok(module) = store.module(name) else {
                    continue;
                };
                module.id.hash(&mut hasher);
                reads_whole_folder |= queries_graph(&module.text);
                unread.extend(Dependency::of_module(&module));
            }
        }
    }
    if reads_whole_folder {
        // Where the system reports no changes, this scans the folder.
        let generation = runtime.off_thread(|runtime| runtime.store().generation());
        generation.await.hash(&mut hasher);
    }
    format!("{:x}", hasher.finish())
}

fn queries_graph(code: &str) -> bool {
    static TABLE: LazyLock<Option<Regex>> =
        LazyLock::new(|| Regex::new(r"(?i-u)graph\W{1,3}(notes|tasks|links|tags)").ok());
    TABLE
        .as_ref()
        .is_some_and(|it| it.is_match(code.as_bytes()))
}
