//! Which node or file a `[[link]]` means, and which nodes point to a node.

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::Arc;
use std::time::Instant;

use super::index::Snapshot;
use super::{NodeRef, Store, Summary};
use crate::error::Result;
use crate::node::{LinkTargets, Links, Style};

/// The graph's edges by where they lead.
pub(super) struct Backlinks {
    sources: HashMap<String, Vec<String>>,
    /// What they were worked out from.
    summaries: Arc<[Arc<Summary>]>,
    targets: Arc<LinkTargets>,
}

impl Backlinks {
    fn new(summaries: Arc<[Arc<Summary>]>, targets: Arc<LinkTargets>) -> Self {
        let mut sources = HashMap::<_, Vec<_>>::new();
        for node in summaries.iter() {
            for edge in node.links() {
                let slugs = sources.entry(edge.slug(&node.slug, &targets)).or_default();
                if slugs.last() != Some(&node.slug) {
                    slugs.push(node.slug.clone());
                }
            }
        }
        Self {
            sources,
            summaries,
            targets,
        }
    }

    /// Most edits change no link and no file's name, and so leave the backlinks as they are.
    fn hold_for(&self, summaries: &Arc<[Arc<Summary>]>, targets: &Arc<LinkTargets>) -> bool {
        let links_alike = |(old, new): (&Arc<Summary>, &Arc<Summary>)| {
            Arc::ptr_eq(old, new) || old.slug == new.slug && meanings(old).eq(meanings(new))
        };
        Arc::ptr_eq(&self.targets, targets)
            && (Arc::ptr_eq(&self.summaries, summaries)
                || self.summaries.len() == summaries.len()
                    && self.summaries.iter().zip(summaries.iter()).all(links_alike))
    }

    fn of(&self, slug: &str) -> Vec<String> {
        self.sources.get(slug).cloned().unwrap_or_default()
    }
}

fn meanings(node: &Summary) -> impl Iterator<Item = (Style, &str)> {
    (node.links().iter()).map(|edge| (edge.style, edge.target.as_str()))
}

impl Snapshot {
    pub(super) fn node_targets(&self) -> &Arc<LinkTargets> {
        let slugs = self.entries.iter().map(|entry| entry.slug.as_str());
        (self.names.node_targets).get_or_init(|| LinkTargets::new(slugs).into())
    }

    pub(super) fn attachment_targets(&self) -> &Arc<LinkTargets> {
        let paths = self.names.attachments.iter().map(String::as_str);
        (self.names.attachment_targets).get_or_init(|| LinkTargets::new(paths).into())
    }
}

impl Store {
    /// A node's links. They are read again only if one leads to a slug with a colon.
    pub fn links_of<'a>(&self, node: &'a NodeRef) -> Cow<'a, Links> {
        let links = node.kept_links();
        let has_colon = |target: &String| self.split_address(target).0.contains(':');
        match links.with_colons.iter().any(has_colon) {
            true => Cow::Owned(node.links_among(|slug| self.exists(slug))),
            false => Cow::Borrowed(links),
        }
    }

    pub fn node_targets(&self) -> Arc<LinkTargets> {
        match self {
            Self::Folder(folder) => folder.snapshot().node_targets().clone(),
            Self::Bundle(_) => Arc::new(LinkTargets::new(self.slugs())),
        }
    }

    /// The files that are no nodes, such as pictures.
    pub fn attachment_targets(&self) -> Arc<LinkTargets> {
        match self {
            Self::Folder(folder) => folder.snapshot().attachment_targets().clone(),
            Self::Bundle(_) => Snapshot::default().attachment_targets().clone(),
        }
    }

    /// The nodes that link to, call, include or hold a slot for this one, sorted.
    pub fn backlinks(&self, slug: &str, deadline: Instant) -> Result<Vec<String>> {
        let Self::Folder(folder) = self else {
            return Ok(Backlinks::new(self.summaries(None)?, self.node_targets()).of(slug));
        };
        let snapshot = folder.snapshot();
        let summaries = folder.summaries(&snapshot, Some(deadline))?;
        let targets = snapshot.node_targets().clone();
        let mut cached = folder.index.backlinks.lock();
        let backlinks = match cached.take() {
            Some(old) if old.hold_for(&summaries, &targets) => Backlinks { summaries, ..old },
            _ => Backlinks::new(summaries, targets),
        };
        Ok(cached.insert(backlinks).of(slug))
    }
}
