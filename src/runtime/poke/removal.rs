//! Removes a node's file once the history has a copy of it, and brings it back.

use std::sync::Arc;
use std::time::Instant;

use super::batch::By;
use super::{Pokes, broken_is_forbidden, in_own_task};
use crate::database::{Poked, UndoRecord};
use crate::error::{ErrorKind, Result};
use crate::folder::{FileCopy, NodeRef};
use crate::formats::read_options;
use crate::node::{Node, check_slug};
use crate::rights::{Right, Rights};
use crate::runtime::blocking::{off_thread, off_thread_until};
use crate::value::Map;

/// The `operation` of a removal in the history.
pub(super) const REMOVE: &str = "remove";

#[derive(serde::Deserialize)]
struct Options {
    dry_run: Option<bool>,
}

impl Pokes {
    /// Removes a node, by the fields of `DELETE /api/node/{slug}`, and gives that route's reply.
    pub(crate) async fn remove_node(
        self: &Arc<Self>,
        slug: &str,
        fields: Map,
        by: By,
        rights: &Rights,
    ) -> Result<Map> {
        let Options { dry_run } = read_options("a removal", &fields)?;
        let is_dry_run = dry_run.unwrap_or(false);
        check_slug(slug)?;
        rights.check(Right::Poke, slug)?;
        if !is_dry_run {
            self.check_is_writable()?;
        }
        let (slug, deadline) = (
            self.store.spelling(slug).into_owned(),
            self.limits.deadline(),
        );
        let (pokes, own) = (self.clone(), slug.clone());
        let looking = off_thread_until(deadline, move || {
            if !pokes.store.exists(&own) {
                // For the hint that a misspelt slug gets.
                pokes.store.node(&own)?;
            }
            let copy = pokes.store.writable()?.copy_of(&own)?;
            let node = pokes.check_may_come_or_go(&own, &copy.bytes, by)?;
            Ok((copy, node, pokes.store.backlinks(&own, deadline)?))
        });
        let (copy, node, mut backlinks) = looking.await?;
        backlinks.retain(|other| *other != slug && rights.may(Right::Peek, other));
        if !is_dry_run {
            let poked = Poked {
                slug: slug.clone(),
                by: by.into(),
                caller: rights.name().map(str::to_owned),
                path: ".content".to_owned(),
                operation: REMOVE,
                context: None,
            };
            in_own_task(self.clone().keep_and_remove(poked, copy, node, deadline)).await?;
            if by != By::Command {
                tracing::info!(slug, caller = rights.name(), "removed");
            }
        }
        Ok(map! {"slug" => slug, "backlinks" => backlinks})
    }

    /// Removing a file and bringing it back change all the code that it has. Gives the node, unless
    /// its encoding is wrong: then nobody can tell what it holds. It blocks.
    fn check_may_come_or_go(&self, slug: &str, bytes: &[u8], by: By) -> Result<Option<Node>> {
        let node = Node::parse(slug, bytes, &self.limits, crate::engines::dialect);
        if self.may_change_code(by.author()) {
            return Ok(node.ok());
        }
        let node = node.map_err(broken_is_forbidden)?;
        if self.holds_code(&node)? {
            node.metadata().map_err(broken_is_forbidden)?;
            let message = "it holds something runnable, a live substitution or include, a template \
                           or metadata that acts, so this needs --allow-code";
            return Err(ErrorKind::Forbidden.because(message).in_node(slug));
        }
        Ok(Some(node))
    }

    async fn keep_and_remove(
        self: Arc<Self>,
        poked: Poked,
        copy: FileCopy,
        node: Option<Node>,
        deadline: Instant,
    ) -> Result<()> {
        let (file, slug) = (&self.database.runs, poked.slug.clone());
        let nothing = self.empty_node(&slug)?;
        let describe = move || {
            let record = UndoRecord {
                made_node: false,
                etag: String::new(),
                patch: String::new(),
            };
            (
                record,
                node.map_or(String::new(), |it| nothing.diff_from(&it)),
            )
        };
        let id = file.remember_poke(poked, describe).await?;
        let removing = async {
            let kept = (copy.ending, copy.mode, copy.bytes.clone());
            file.keep_removed(id, kept, deadline).await?;
            let (folder, slug, bytes) = (self.store.writable()?.clone(), slug.clone(), copy.bytes);
            match off_thread(move || folder.remove_if_it_holds(&slug, &bytes)).await? {
                true => Ok(()),
                false => Err(ErrorKind::Stale.because("the file was being saved, so it stays")),
            }
        };
        let outcome = removing.await;
        // If only the last sync failed, the file is gone and its copy must stay.
        if outcome.is_err() && self.store.exists(&slug) {
            drop(file.forget_poke(id).await);
        }
        outcome.map_err(|error| error.in_node(&slug))
    }

    /// The undo of a removal. Gives the file's ETag, if it can be read.
    pub(super) async fn restore(
        self: &Arc<Self>,
        slug: &str,
        id: i64,
        by: By,
        deadline: Instant,
    ) -> Result<Option<String>> {
        // A removal that was killed before it had its copy has not touched the file.
        let Some((ending, mode, bytes)) = self.database.runs.removed(id, deadline).await? else {
            return Ok(Some(self.store.node(slug)?.etag().to_owned()));
        };
        let copy = FileCopy {
            ending,
            mode,
            bytes,
        };
        let (pokes, slug) = (self.clone(), slug.to_owned());
        let restoring = off_thread(move || {
            let node = pokes.check_may_come_or_go(&slug, &copy.bytes, by)?;
            pokes.store.writable()?.restore(&slug, &copy)?;
            Ok(node.map(|node| NodeRef::new(node).etag().to_owned()))
        });
        restoring.await
    }
}
