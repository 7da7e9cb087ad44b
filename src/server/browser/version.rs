//! Tells an open page whether it is still current, without running anything.

use std::collections::HashSet;
use std::hash::{BuildHasher, Hash, Hasher, RandomState};
use std::sync::LazyLock;

use regex::bytes::Regex;

use super::audience::Audience;
use crate::node::{Node, stem_of};
use crate::rights::Rights;
use crate::runtime::{Dependency, Runtime};

/// It is random, so that a hash tells a stranger nothing of the text, and a restart changes it.
static KEY: LazyLock<RandomState> = LazyLock::new(RandomState::new);

const EMBED: &str = "![[";

pub(super) fn digest(of: impl Hash) -> String {
    format!("{:x}", KEY.hash_one(of))
}

/// Changes with the node's file, with those of all the nodes and modules that it depends on or embeds,
/// and with each scheduled run of those nodes, since a page shows that run's data.
pub(super) async fn of_page(runtime: &Runtime, slug: &str, rights: &Rights) -> String {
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
                unread.extend(Dependency::of_node(&node, runtime.store()));
                if memchr::memmem::find(node.text().as_bytes(), EMBED.as_bytes()).is_some() {
                    let rights = rights.clone();
                    let etags = move |runtime: &Runtime| etags_of_embeds(runtime, &node, &rights);
                    runtime.off_thread(etags).await.hash(&mut hasher);
                }
            }
            Dependency::Module(name) => {
                let Ok(module) = store.module(name) else {
                    continue;
                };
                module.id.hash(&mut hasher);
                reads_whole_folder |= queries_graph(&module.text);
                unread.extend(Dependency::of_module(&module, runtime.store()));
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

/// Of those that the reader may open. One that is only named in a code sample does no harm here.
fn etags_of_embeds(runtime: &Runtime, node: &Node, rights: &Rights) -> Vec<String> {
    let targets = runtime.store().node_targets();
    let may_open = |slug: &str| Audience::of(rights, slug, runtime).is_some();
    let etag = |rest: &str| {
        let name = rest.split([']', '|', '#', '\\', '\n']).next()?.trim();
        let slug = targets.resolve_among(node.slug(), stem_of(name).unwrap_or(name), &may_open)?;
        Some(runtime.store().find(slug).ok()??.etag().to_owned())
    };
    node.text().split(EMBED).skip(1).filter_map(etag).collect()
}

fn queries_graph(code: &str) -> bool {
    static TABLE: LazyLock<Option<Regex>> =
        LazyLock::new(|| Regex::new(r"(?i-u)graph\W{1,3}(notes|tasks|links|tags)").ok());
    TABLE
        .as_ref()
        .is_some_and(|it| it.is_match(code.as_bytes()))
}
