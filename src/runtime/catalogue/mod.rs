//! What can be said of nodes without running them.

mod compile;
pub(super) mod cron;
mod effects;
mod fences;
mod find;
pub(super) mod routes;
pub(super) mod timetable;

use std::sync::Arc;
use std::time::Instant;

use super::Runtime;
use super::call::DEFAULT_SECTION;
use crate::engines::Code;
use crate::error::{Error, Result};
use crate::folder::{Event, Events, NodeRef, Summary, Watcher};
use crate::formats::Step;
use crate::node::{Address, Fence, Link, LinkTargets, Module, Node, split_target};
use crate::value::{Map, Value};

impl Runtime {
    /// Every slug, sorted.
    pub fn slugs(&self) -> Vec<String> {
        self.0.store.slugs()
    }

    /// The nodes, by each name that a link may give them.
    pub(crate) fn node_targets(&self) -> Arc<LinkTargets> {
        self.0.store.node_targets()
    }

    /// The same for the folder's other files, such as pictures.
    pub(crate) fn attachment_targets(&self) -> Arc<LinkTargets> {
        self.0.store.attachment_targets()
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

    /// The slug and the path of `slug:path`. A file's name may hold colons, as `Standup 10:30` does,
    /// so the longest slug that names a node wins. Failing that, the first colon divides them.
    pub(crate) fn split_address<'a>(&self, address: &'a str) -> (&'a str, &'a str) {
        /// Each costs a look at the disk, and a path's selectors may hold any number.
        const MAX_COLONS: usize = 4;
        let usual = split_target(address);
        let is_node = |slug: &str| matches!(self.find_node(slug), Ok(Some(_)));
        if !usual.1.contains(':') && (usual.1.is_empty() || is_node(usual.0)) {
            return usual;
        }
        let colons = address.match_indices(':').take(MAX_COLONS).skip(1);
        let splits = colons.map(|(at, _)| (&address[..at], &address[at + 1..]));
        let splits: Vec<_> = splits.chain([(address, "")]).collect();
        let longest = splits.into_iter().rfind(|(slug, _)| is_node(slug));
        longest.unwrap_or(usual)
    }

    /// Reads `slug:path`, as [`Self::split_address`] divides it.
    pub(crate) fn address(&self, text: &str) -> Result<Address> {
        let (slug, path) = self.split_address(text);
        Address::new(slug, path)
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
        self.0.store.summaries(None).unwrap_or_default().to_vec()
    }

    /// What follows the nodes that start by themselves, if there is a folder and fences may run.
    pub(crate) fn watcher(&self) -> Option<Watcher> {
        let watcher = self.runs_fences().then(|| self.0.store.watcher())?;
        watcher.unwrap_or_else(|error| {
            tracing::error!(
                error = error.to_string(),
                "no schedule, subscription or route will run"
            );
            None
        })
    }

    /// Subscribes to every change to a node after this returns, and to every run.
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
        self.descriptions_by(None).unwrap_or_default()
    }

    fn descriptions_by(&self, deadline: Option<Instant>) -> Result<Vec<Arc<Map>>> {
        (self.0.store).listing(|slug, node| self.describe(slug, node), deadline)
    }

    /// Reads the nodes that the index lacks, or fails at the timeout. After that, listing them is
    /// quick.
    pub(crate) async fn fill_index(&self) -> Result<()> {
        let fill = |runtime: &Self, deadline| {
            runtime.0.store.summaries(Some(deadline))?;
            runtime.descriptions_by(Some(deadline)).map(drop)
        };
        self.off_thread_until(self.default_deadline(), fill).await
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

    /// The value of `.links`. Backlinks need the index, so they are left out if `wanted` is another key.
    pub(super) async fn links_of(
        &self,
        node: &NodeRef,
        wanted: Option<&Step>,
        deadline: Instant,
    ) -> Result<Value> {
        let slugs = |links: &[Link]| links.iter().map(|link| &*link.slug).collect::<Value>();
        let links = node.links();
        let backlinks = match wanted {
            Some(Step::Key(key)) if key != "backlinks" => Vec::new(),
            _ => self.backlinks(node.slug(), deadline).await?,
        };
        Ok(Value::from(map! {
            "links" => slugs(&links.links),
            "calls" => slugs(&links.calls),
            "slots" => links.slots_by_direction(),
            "backlinks" => backlinks,
        }))
    }

    /// The nodes that link to, call, include or hold a slot for this one.
    pub(crate) async fn backlinks(&self, slug: &str, deadline: Instant) -> Result<Vec<String>> {
        let slug = slug.to_owned();
        let find = move |runtime: &Self, deadline| runtime.0.store.backlinks(&slug, deadline);
        self.off_thread_until(deadline, find).await
    }

    /// When a request that starts now has run out of time.
    pub(crate) fn default_deadline(&self) -> Instant {
        Instant::now() + self.limits().timeout
    }

    /// The same as [`Self::off_thread`], with a deadline. The caller is answered right then, and
    /// the work is to stop as soon after as it can.
    pub(crate) async fn off_thread_until<T: Send + 'static>(
        &self,
        deadline: Instant,
        work: impl FnOnce(&Self, Instant) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let working = self.off_thread(move |runtime| work(runtime, deadline));
        let outcome = tokio::time::timeout_at(deadline.into(), working).await;
        outcome.unwrap_or_else(|_| Err(Error::timed_out()))
    }

    /// Does work that reads the whole folder on a thread where it holds up no request.
    pub(crate) async fn off_thread<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Self) -> T + Send + 'static,
    ) -> T {
        let runtime = self.clone();
        match tokio::task::spawn_blocking(move || work(&runtime)).await {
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
