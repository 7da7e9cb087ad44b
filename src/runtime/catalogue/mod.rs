//! The nodes as a whole: their listing, their links, and searches of them.

mod condition;
pub(super) mod cron;
pub(super) mod fences;
mod find;
mod query;
pub(super) mod routes;
pub(super) mod timetable;

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Instant;

use super::Checker;
use super::blocking::{off_thread, off_thread_until};
use super::call::DEFAULT_SECTION;
use crate::error::Result;
use crate::folder::{NodeRef, Store, Summary};
use crate::formats::Step;
use crate::limits::Limits;
use crate::node::{Fence, Link, Node};
use crate::rights::{Right, Rights};
use crate::value::{Map, Value};

pub(crate) struct Catalogue {
    pub(super) store: Arc<Store>,
    pub(super) checker: Arc<Checker>,
    pub(super) limits: Limits,
}

impl Catalogue {
    /// The metadata and links of each node that can be read, by slug.
    pub(crate) fn summaries(&self) -> Vec<Arc<Summary>> {
        self.store.summaries(None).unwrap_or_default().to_vec()
    }

    /// The reply of `/api/nodes`. A broken node is listed with its `error`.
    pub(crate) async fn listing(self: &Arc<Self>) -> Value {
        let catalogue = self.clone();
        let nodes = off_thread(move || {
            let entries = catalogue.descriptions().into_iter();
            entries.map(Arc::unwrap_or_clone).collect::<Value>()
        });
        map! {"nodes" => nodes.await}.into()
    }

    /// The entries of the listing.
    pub(crate) fn descriptions(&self) -> Vec<Arc<Map>> {
        self.descriptions_by(None).unwrap_or_default()
    }

    fn descriptions_by(&self, deadline: Option<Instant>) -> Result<Vec<Arc<Map>>> {
        let describe = |slug: &str, node| self.describe(slug, node);
        self.store.listing(describe, deadline)
    }

    /// Reads the nodes that the index lacks, or fails at the timeout. After that, listing them is
    /// quick.
    pub(crate) async fn fill_index(self: &Arc<Self>) -> Result<()> {
        let (catalogue, deadline) = (self.clone(), self.limits.deadline());
        let fill = move || {
            catalogue.store.summaries(Some(deadline))?;
            catalogue.descriptions_by(Some(deadline)).map(drop)
        };
        off_thread_until(deadline, fill).await
    }

    /// One entry of the listing.
    pub(crate) fn describe(&self, slug: &str, node: Result<NodeRef>) -> Map {
        let mut entry = map! {"slug" => slug};
        let described = node.and_then(|node| {
            describe_into(&self.checker, &mut entry, &node)?;
            self.checker.check_quickly(&node)
        });
        if let Err(error) = described {
            entry.insert("error", error.in_node(slug).to_map());
        }
        entry
    }

    /// The value of `.links`. Backlinks need the index, so they are left out if `wanted` is another key.
    pub(super) async fn links_of(
        &self,
        node: &NodeRef,
        rights: &Rights,
        wanted: Option<&Step>,
        deadline: Instant,
    ) -> Result<Value> {
        let slugs = |links: &[Link]| links.iter().map(|link| &*link.slug).collect::<Value>();
        let links = self.store.links_of(node);
        let mut backlinks = match wanted {
            Some(Step::Key(key)) if key != "backlinks" => Vec::new(),
            _ => self.backlinks(node.slug(), deadline).await?,
        };
        backlinks.retain(|slug| rights.may(Right::Peek, slug));
        Ok(Value::from(map! {
            "links" => slugs(&links.links),
            "calls" => slugs(&links.calls),
            "slots" => links.slots_by_direction(),
            "backlinks" => backlinks,
        }))
    }

    /// A node and all that it includes, at any depth, each once. Those that can't be read are left out.
    pub(crate) fn with_includes(&self, slug: &str) -> impl Iterator<Item = NodeRef> {
        let (mut seen, mut unread) = (HashSet::new(), vec![slug.to_owned()]);
        std::iter::from_fn(move || {
            loop {
                let slug = unread.pop()?;
                if seen.insert(slug.clone())
                    && let Ok(Some(node)) = self.store.find(&slug)
                {
                    if node.text().contains("{{") {
                        let links = self.store.links_of(&node);
                        unread.extend(links.includes.iter().map(|link| link.slug.clone()));
                    }
                    return Some(node);
                }
            }
        })
    }

    /// The nodes that link to, call, include or hold a slot for this one.
    pub(crate) async fn backlinks(&self, slug: &str, deadline: Instant) -> Result<Vec<String>> {
        let (store, slug) = (self.store.clone(), slug.to_owned());
        off_thread_until(deadline, move || store.backlinks(&slug, deadline)).await
    }
}

fn describe_into(checker: &Checker, entry: &mut Map, node: &Node) -> Result<()> {
    entry.extend(node.title().map(|title| ("title", title)));
    let runnable = node.fences().iter().filter(|fence| fence.runnable);
    let mut languages: Vec<_> = runnable.map(Fence::family).collect();
    languages.sort_unstable();
    languages.dedup();
    entry.insert("languages", languages);

    let metadata = node.metadata()?;
    node.config()?;
    let description = metadata.description.as_deref();
    // Most notes have no such section, and the error that says so takes long to word.
    let fetch = (node.has_section(DEFAULT_SECTION)).then(|| node.entry(DEFAULT_SECTION));
    match fetch {
        Some(Ok(fetch)) => {
            let description = description.or(node.title()).unwrap_or_default();
            entry.insert("description", description);
            let writes = metadata.side_effects || checker.is_write(node, fetch);
            entry.insert("side_effects", writes);
            entry.insert("input_schema", node.input_schema()?);
        }
        _ => entry.extend(description.map(|text| ("description", text))),
    }
    Ok(())
}
