//! Nodes from a folder or from a bundle, kept fresh and saved.

mod aliases;
mod attachment;
mod bundle;
mod cache;
mod commit;
mod disk;
mod draft;
mod entry;
mod feed;
mod files;
mod filters;
mod graph;
mod index;
mod links;
mod moving;
mod notifier;
mod parallel;
mod save;
mod search;
mod stored;
mod summary;
mod watcher;

use std::borrow::Cow;
use std::sync::Arc;
use std::time::Instant;

pub(crate) use aliases::Aliases;
pub(crate) use bundle::Bundle;
pub(crate) use commit::{Change, OnSaved, Saved};
pub(crate) use disk::file_of;
pub(crate) use feed::{Event, Events};
pub(crate) use files::Folder;
pub(crate) use filters::Labels;
pub(crate) use index::are_same;
pub(crate) use moving::{FileCopy, Survey};
pub(crate) use search::{Found, Wanted, fold};
pub(crate) use stored::NodeRef;
pub(crate) use summary::Summary;
pub(crate) use watcher::{TriggeredNodes, Watcher};

use crate::error::{Error, ErrorKind, Result};
use crate::node::{Address, Module, check_slug, split_address};
use crate::rights::{Rights, no_such_node};
use crate::value::Map;
use index::check_deadline;

/// Where a runtime's nodes come from.
pub(crate) enum Store {
    Folder(Arc<Folder>),
    Bundle(Bundle),
}

impl Store {
    /// The node as it is now.
    pub fn node(&self, slug: &str) -> Result<NodeRef> {
        self.find(slug)?.ok_or_else(|| self.missing(slug))
    }

    /// The node as it is now, or `None` if there is no such node.
    pub fn find(&self, slug: &str) -> Result<Option<NodeRef>> {
        match self {
            Self::Folder(folder) => folder.node(slug),
            Self::Bundle(bundle) => check_slug(slug).map(|()| bundle.nodes.get(slug).cloned()),
        }
    }

    /// Whether there is such a node, even a broken one.
    pub fn exists(&self, slug: &str) -> bool {
        match self {
            Self::Folder(folder) => folder.exists(slug),
            Self::Bundle(bundle) => bundle.nodes.contains_key(slug),
        }
    }

    /// The slug with its accents composed or not as they are in the file's name.
    pub fn spelling<'s>(&self, slug: &'s str) -> Cow<'s, str> {
        match self {
            Self::Folder(folder) => disk::spelling(folder.root(), slug),
            Self::Bundle(_) => slug.into(),
        }
    }

    /// The slug and the rest of `slug:path` or `slug:section`, where the slug may hold colons.
    pub fn split_address<'a>(&self, address: &'a str) -> (&'a str, &'a str) {
        self.split_address_for(address, &Rights::ALL)
    }

    /// The same, as if the nodes that the caller has no right to weren't there.
    pub fn split_address_for<'a>(&self, address: &'a str, rights: &Rights) -> (&'a str, &'a str) {
        let is_node = |slug: &str| rights.knows(slug) && matches!(self.find(slug), Ok(Some(_)));
        split_address(address, is_node)
    }

    /// The slug of an include's target, and its section if it has one.
    pub fn split_include<'a>(&self, target: &'a str) -> (&'a str, Option<&'a str>) {
        let (slug, section) = self.split_address(target);
        (
            slug.trim(),
            Some(section.trim()).filter(|it| !it.is_empty()),
        )
    }

    /// A number that grows whenever a file of the folder changes.
    pub fn generation(&self) -> u64 {
        match self {
            Self::Folder(folder) => folder.snapshot().generation,
            Self::Bundle(_) => 0,
        }
    }

    /// Reads `slug:path`, as [`Self::split_address`] divides it.
    pub fn address(&self, text: &str) -> Result<Address> {
        self.address_for(text, &Rights::ALL)
    }

    pub fn address_for(&self, text: &str, rights: &Rights) -> Result<Address> {
        let (slug, path) = self.split_address_for(text, rights);
        Address::new(slug, path)
    }

    /// Whether links and backlinks can be looked up just now without blocking.
    pub fn has_links_at_hand(&self) -> bool {
        matches!(self, Self::Folder(folder) if folder.index.is_ready())
    }

    /// Every slug, sorted.
    pub fn slugs(&self) -> Vec<String> {
        match self {
            Self::Folder(folder) => folder.snapshot().slugs(),
            Self::Bundle(bundle) => bundle.nodes.keys().cloned().collect(),
        }
    }

    /// The summary of each node that can be read, by slug. Only a deadline can make this fail.
    pub fn summaries(&self, deadline: Option<Instant>) -> Result<Arc<[Arc<Summary>]>> {
        match self {
            Self::Folder(folder) => folder.summaries(&folder.snapshot(), deadline),
            Self::Bundle(bundle) => Ok(bundle.nodes.values().map(|it| Summary::of(it)).collect()),
        }
    }

    /// What `describe` says of each node, by slug. A folder asks once for each version of a file.
    pub fn listing(
        &self,
        describe: impl Fn(&str, Result<NodeRef>) -> Map,
        deadline: Option<Instant>,
    ) -> Result<Vec<Arc<Map>>> {
        match self {
            Self::Folder(folder) => (folder.snapshot().entries.iter())
                .map(|entry| check_deadline(deadline).map(|()| folder.listed(entry, &describe)))
                .collect(),
            Self::Bundle(bundle) => Ok((bundle.nodes.iter())
                .map(|(slug, node)| Arc::new(describe(slug, Ok(node.clone()))))
                .collect()),
        }
    }

    /// `None` for a bundle, which never changes.
    pub fn watcher(&self) -> Result<Option<Watcher>> {
        match self {
            Self::Folder(folder) => folder.watcher().map(Some),
            Self::Bundle(_) => Ok(None),
        }
    }

    /// Subscribes to every change after this returns, and to whatever else is announced.
    pub async fn listen(&self) -> Result<Events> {
        match self {
            Self::Folder(folder) => folder.listen().await,
            Self::Bundle(_) => Err(ErrorKind::Unavailable.because("a plan's nodes never change")),
        }
    }

    /// The event is made only if someone listens.
    pub fn announce(&self, event: impl FnOnce() -> Event) {
        if let Self::Folder(folder) = self {
            folder.feed.announce(event);
        }
    }

    /// The Lua module that `require` knows by this name, as it is now.
    pub fn module(&self, name: &str) -> Result<Arc<Module>> {
        let found = match self {
            Self::Folder(folder) => folder.module(name)?,
            Self::Bundle(bundle) => bundle.modules.get(&Module::file_of(name)?).cloned(),
        };
        let Some(module) = found else {
            let message = format!("there is no module `{name}` ({})", Module::file_of(name)?);
            return Err(ErrorKind::NotFound.because(message));
        };
        Ok(module)
    }

    /// Changes a node, and returns once the change is on disk. `create` starts a missing one empty.
    /// An error, a timeout too, means that nothing changed.
    pub async fn update(
        &self,
        slug: &str,
        create: bool,
        change: Change,
        on_saved: Option<OnSaved>,
        deadline: Instant,
    ) -> Result<Saved> {
        let (folder, slug) = (self.writable()?, &*self.spelling(slug));
        if !create && !folder.has_loaded(slug) {
            // For the hint, and so that a wrong slug costs no thread.
            self.node(slug)?;
        }
        (folder.update(slug, create, change, on_saved, deadline)).await
    }

    fn missing(&self, slug: &str) -> Error {
        let error = no_such_node(slug);
        match self {
            Self::Folder(folder) if !folder.root().is_dir() => error.with_hint(format!(
                "there is no folder `{}`: name one with --nodes, or run `moonfence init`",
                folder.root().display()
            )),
            Self::Folder(folder) => error.suggest(slug, folder.slugs_for_hints().iter()),
            Self::Bundle(_) => error
                .with_hint("a plan carries only the nodes that its tools name: add it to `uses:`"),
        }
    }
}
