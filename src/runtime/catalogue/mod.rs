//! What can be said of nodes without running them.

mod compile;
pub(super) mod cron;
mod effects;
mod fences;
mod find;
pub(super) mod routes;
pub(super) mod timetable;

use std::sync::Arc;

use super::Runtime;
use super::call::DEFAULT_SECTION;
use crate::engines::Code;
use crate::error::Result;
use crate::folder::{Event, Events, NodeRef, Summary, Watcher};
use crate::formats::Step;
use crate::node::{Fence, Link, LinkTargets, Module, Node};
use crate::system::tasks;
use crate::value::{Map, Value};

impl Runtime {
    /// Every slug, sorted.
    pub fn slugs(&self) -> Vec<String> {
        self.0.store.slugs()
    }

    /// The paths of the folder's other files, such as pictures, which notes link to.
    pub(crate) fn attachments(&self) -> Vec<String> {
        self.0.store.attachments()
    }

    /// The node as it is now.
    pub(crate) fn node(&self, slug: &str) -> Result<NodeRef> {
        self.0.store.node(slug)
    }

    /// The same, for a caller to whom a node's absence is no error.
    pub(crate) fn find_node(&self, slug: &str) -> Result<Option<NodeRef>> {
        self.0.store.find(slug)
    }

    /// Whether there is such a node, even a broken one.
    pub(crate) fn has_node(&self, slug: &str) -> bool {
        self.0.store.exists(slug)
    }

    /// An image or a PDF of the nodes folder.
    pub(crate) fn open_attachment(&self, path: &str) -> Option<std::fs::File> {
        self.0.store.open_attachment(path)
    }

    /// The Lua module that `require` knows by this name, as it is now.
    pub(crate) fn module(&self, name: &str) -> Result<Arc<Module>> {
        self.0.store.module(name)
    }

    /// The metadata and links of each node that can be read, by slug.
    pub(crate) fn summaries(&self) -> Vec<Arc<Summary>> {
        self.0.store.summaries()
    }

    /// What follows the nodes that start by themselves, if there is a folder and fences may run.
    pub(crate) fn watcher(&self) -> Option<Watcher> {
        self.0.store.watcher().filter(|_| self.runs_fences())
    }

    /// Every change to a node after this returns is told, and every run.
    pub(crate) async fn listen(&self) -> Result<Events> {
        self.0.store.listen().await
    }

    /// Tells those who listen that a run has this status now.
    pub(crate) fn announce_run(&self, slug: &str, id: impl Into<Value>, status: &str) {
        let event = || Event::new("run", slug, map! {"id" => id.into(), "status" => status});
        self.0.store.announce(event);
    }

    /// The reply of `/api/nodes`. A broken node is listed with its `error`.
    pub(crate) async fn listing(&self) -> Value {
        let nodes = self.off_thread(|runtime| {
            let entries = runtime.descriptions().into_iter();
            entries.map(Arc::unwrap_or_clone).collect::<Value>()
        });
        map! {"nodes" => nodes.await}.into()
    }

    /// The entries of the listing.
    pub(crate) fn descriptions(&self) -> Vec<Arc<Map>> {
        self.0.store.listing(|slug, node| self.describe(slug, node))
    }

    /// One entry of the listing.
    pub(crate) fn describe(&self, slug: &str, node: Result<NodeRef>) -> Map {
        let mut entry = map! {"slug" => slug};
        let described = node.and_then(|node| {
            describe_into(self, &mut entry, &node)?;
            self.check_quickly(&node)
        });
        if let Err(error) = described {
            entry.insert("error", error.in_node(slug).to_map());
        }
        entry
    }

    /// Finds the broken code of a listing. What takes another process is left to `check`.
    fn check_quickly(&self, node: &Node) -> Result<()> {
        let mut fences = node.fences().iter().filter(|fence| fence.runnable);
        fences.try_for_each(|fence| match self.0.engines.of(fence) {
            Ok(engine) => engine.check_quickly(Code::of(node, fence)),
            Err(_) => Ok(()),
        })
    }

    /// The value of `.links`. Backlinks take a look at every file, so `wanted` can rule them out.
    pub(super) async fn links_of(&self, node: &NodeRef, wanted: Option<&Step>) -> Value {
        let slugs = |links: &[Link]| links.iter().map(|link| &*link.slug).collect::<Value>();
        let links = node.links();
        let backlinks = match wanted {
            Some(Step::Key(key)) if key != "backlinks" => Vec::new(),
            _ => self.backlinks(node.slug()).await,
        };
        Value::from(map! {
            "links" => slugs(&links.links),
            "calls" => slugs(&links.calls),
            "slots" => links.slots_by_direction(),
            "backlinks" => backlinks,
        })
    }

    /// The nodes that link to, call, include or hold a slot for this one.
    pub(crate) async fn backlinks(&self, slug: &str) -> Vec<String> {
        let target = slug.to_owned();
        self.off_thread(move |runtime| {
            let targets = LinkTargets::new(runtime.slugs());
            let points_here = |it: &Arc<Summary>| {
                let mut edges = it.links.resolved_edges(&it.slug, &targets);
                edges.any(|(_, to)| to == target)
            };
            let sources = runtime.summaries().into_iter().filter(points_here);
            sources.map(|source| source.slug.clone()).collect()
        })
        .await
    }

    /// Does work that reads the whole folder on a thread where it holds up no request.
    pub(crate) async fn off_thread<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Self) -> T + Send + 'static,
    ) -> T {
        let runtime = self.clone();
        match tasks::spawn_blocking(move || work(&runtime)).await {
            Ok(done) => done,
            Err(failed) if failed.is_panic() => std::panic::resume_unwind(failed.into_panic()),
            // The work is cancelled only as the executor shuts down, which drops this task too.
            Err(_) => std::future::pending().await,
        }
    }
}

fn describe_into(runtime: &Runtime, entry: &mut Map, node: &Node) -> Result<()> {
    entry.extend(node.title().map(|title| ("title", title)));
    let runnable = node.fences().iter().filter(|fence| fence.runnable);
    let mut languages: Vec<_> = runnable.map(Fence::family).collect();
    languages.sort_unstable();
    languages.dedup();
    entry.insert("languages", languages);

    let metadata = node.metadata()?;
    node.config()?;
    let description = metadata.description.as_deref();
    match node.entry(DEFAULT_SECTION) {
        Ok(fetch) => {
            let description = description.or(node.title()).unwrap_or_default();
            entry.insert("description", description);
            let writes = metadata.side_effects || runtime.is_write(node, fetch);
            entry.insert("side_effects", writes);
            entry.insert("input_schema", node.input_schema()?);
        }
        Err(_) => entry.extend(description.map(|text| ("description", text))),
    }
    Ok(())
}
