//! Remembers pokes, lists them, and takes them back.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Instant;

use parking_lot::Mutex;

use super::batch::{Batch, By};
use super::removal::REMOVE;
use super::{Pokes, in_own_task};
use crate::database::{POKES_KEPT, PokeFilter, Poked, UndoRecord};
use crate::error::{Error, ErrorKind, Result};
use crate::folder::{Change, NodeRef, OnSaved, Saved};
use crate::formats::explain_capital_m;
use crate::node::{Edited, Node, Patch, Path, check_slug};
use crate::rights::{Right, Rights};
use crate::runtime::blocking::off_thread;
use crate::value::{Map, Value};

/// The characters that are kept of a poke's paths, and of its note.
const MAX_LABEL_LENGTH: usize = 2000;

fn shortened(text: &str) -> String {
    text.chars().take(MAX_LABEL_LENGTH).collect()
}

fn record_and_diff(
    old: Option<NodeRef>,
    new: &NodeRef,
    paths: &[Path],
    limits: &crate::Limits,
) -> (UndoRecord, String) {
    let nothing = || Node::parse(new.slug(), b"", limits, crate::engines::dialect);
    let made_node = old.is_none();
    let old = old.or_else(|| nothing().ok().map(NodeRef::new));
    let old = old.as_ref().unwrap_or(new);
    let patch = Patch::between(old, new, paths);
    let record = UndoRecord {
        made_node,
        etag: new.etag().to_owned(),
        patch: serde_json::to_string(&patch).unwrap_or_default(),
    };
    (record, new.diff_from(old))
}

impl Pokes {
    /// The record is written while the save waits for the disk. A poke goes on without one.
    pub(super) async fn save_and_remember(
        self: &Arc<Self>,
        batch: &Batch,
        change: Change,
        deadline: Instant,
    ) -> Result<Saved> {
        let (path, operation) = batch.summary();
        let poked = Poked {
            slug: batch.slug.clone(),
            by: batch.by.into(),
            caller: batch.caller.clone(),
            path: shortened(&path),
            operation,
            context: batch.context.as_deref().map(shortened),
        };
        let paths: Arc<[Path]> = (batch.pokes.iter().map(|(_, it)| it.edit.path.clone())).collect();
        let receipt = Arc::new(Mutex::new(None));
        let (pokes, slot) = (self.clone(), receipt.clone());
        let on_saved: OnSaved = Box::new(move |old, new| {
            if old.is_none_or(|old| old.text() != new.text()) {
                let (old, new, limits) = (old.cloned(), new.clone(), pokes.limits.clone());
                let paths = paths.clone();
                let describe = move || record_and_diff(old, &new, &paths, &limits);
                *slot.lock() = Some(pokes.database.runs.remember_poke(poked.clone(), describe));
            }
        });
        let on_saved = (!self.policy.no_history).then_some(on_saved);
        let saved = self
            .update(
                &batch.slug,
                batch.creates_node(),
                change,
                on_saved,
                deadline,
            )
            .await;
        let receipt = receipt.lock().take();
        if let Some(receipt) = receipt {
            match (receipt.await, &saved) {
                (Ok(_), Ok(_)) => {}
                (Ok(id), Err(_)) => drop(self.database.runs.forget_poke(id).await),
                (Err(error), _) => self.database.runs.report(&error),
            }
        }
        saved
    }

    /// A slug with its accents spelt as its file has them, or had them before it was removed.
    async fn spelling_in_history(&self, slug: &str) -> Result<String> {
        let on_disk = self.store.spelling(slug).into_owned();
        if slug.is_ascii() || self.store.exists(slug) {
            return Ok(on_disk);
        }
        let recorded = (self.database.runs).recorded_spelling(slug, self.limits.deadline());
        Ok(recorded.await?.unwrap_or(on_disk))
    }

    /// What `slug:.history` gives.
    pub(in crate::runtime) async fn history_of(
        &self,
        slug: &str,
        deadline: Instant,
    ) -> Result<Value> {
        let filter = PokeFilter {
            slug: Some(slug.to_owned()),
            by: None,
            since: i64::MIN,
            limit: POKES_KEPT,
            with_diffs: false,
            rights: Rights::ALL,
        };
        let mut entries = self
            .database
            .runs
            .pokes(filter, &self.limits, deadline)
            .await?;
        entries.iter_mut().for_each(|it| drop(it.remove("slug")));
        Ok(entries.into())
    }

    /// Pokes with their diffs, newest first, by the query of `GET /api/history`: `slug`, `by`,
    /// `since` and `limit`.
    pub(crate) async fn history(
        &self,
        query: [Option<String>; 4],
        rights: &Rights,
    ) -> Result<Vec<Map>> {
        fn read<T>(
            text: Option<String>,
            rule: &str,
            read: fn(&str) -> Option<T>,
        ) -> Result<Option<T>> {
            let wrong = |text: String| {
                let cause = explain_capital_m(&text);
                ErrorKind::BadRequest.because(format!("{rule}, not `{text}`{cause}"))
            };
            (text.map(|text| read(&text).ok_or_else(|| wrong(text)))).transpose()
        }
        let [slug, by, since, limit] = query.map(|text| text.filter(|it| !it.is_empty()));
        (slug.iter()).try_for_each(|slug| rights.check(Right::Peek, slug))?;
        let slug = match slug {
            Some(slug) => Some(self.spelling_in_history(&slug).await?),
            None => None,
        };
        let by: Option<By> = read(by, "`by` is command, http or agent", |it| it.parse().ok())?;
        let since = read(
            since,
            "`since` is a time or a duration",
            PokeFilter::read_since,
        )?;
        let limit = read(limit, "`limit` is a count", |it| it.parse().ok())?;
        let filter = PokeFilter {
            slug: slug.clone(),
            by: by.map(Into::into),
            since: since.unwrap_or(i64::MIN),
            limit: limit.unwrap_or(POKES_KEPT),
            with_diffs: true,
            rights: rights.clone(),
        };
        let deadline = self.limits.deadline();
        let entries = self
            .database
            .runs
            .pokes(filter, &self.limits, deadline)
            .await?;
        // A node that is gone still has its history, but a misspelt one has none.
        if let Some(slug) = slug.filter(|_| entries.is_empty())
            && let Err(error) = self.store.node(&slug)
            && !self.store.exists(&slug)
        {
            return Err(error);
        }
        Ok(entries)
    }

    /// Takes back a poke, by the body of `POST /api/undo/{slug}`, and gives that route's reply.
    pub(crate) async fn undo(
        self: &Arc<Self>,
        slug: &str,
        fields: Map,
        by: By,
        rights: &Rights,
    ) -> Result<Map> {
        #[derive(serde::Deserialize)]
        struct Fields {
            id: Option<Value>,
        }
        let Fields { id } = crate::formats::read_options("an undo", &fields)?;
        let no_such_poke = |id| ErrorKind::NotFound.because(format!("{id} is not a poke's id"));
        let id = id.map(|id| {
            id.to_text()
                .parse()
                .map_err(|_| no_such_poke(id.to_string()))
        });
        let id = id.transpose()?;
        check_slug(slug)?;
        self.check_is_writable()?;
        let (pokes, slug) = (self.clone(), self.spelling_in_history(slug).await?);
        let rights = rights.clone();
        in_own_task(async move {
            let entry = pokes.claim_and_undo(slug.clone(), id, by).await?;
            if by != By::Command {
                let id = entry.get("id").and_then(Value::as_int);
                tracing::info!(slug, id, caller = rights.name(), "undone");
            }
            Ok(entry)
        })
        .await
    }

    async fn claim_and_undo(self: Arc<Self>, slug: String, id: Option<i64>, by: By) -> Result<Map> {
        let (database, deadline) = (&self.database, self.limits.deadline());
        let claimed = database.runs.claim_poke(&slug, id, deadline).await;
        // A node that is gone may have a removal to undo, but a misspelt one has no history.
        let (mut entry, record, later) =
            claimed.or_else(|error| self.store.node(&slug).and(Err(error)))?;
        let id = entry.get("id").and_then(Value::as_int).unwrap_or_default();
        let undone = match entry.get("operation").and_then(Value::as_str) {
            Some(REMOVE) => self.restore(&slug, id, by, deadline).await,
            _ => {
                self.revert(&slug, &entry, (record, later), by, deadline)
                    .await
            }
        };
        if undone.is_err()
            && let Err(fault) = database.runs.release_poke(id).await
        {
            tracing::warn!("poke {id} stays marked as undone, and isn't: {fault}");
        }
        let etag = undone.map_err(|error| error.context(format_args!("can't undo poke {id}")))?;
        entry.insert("undone", true);
        entry.insert("etag", etag);
        Ok(entry)
    }

    /// Gives the file's ETag, unless the poke had made the file and that is gone again.
    async fn revert(
        &self,
        slug: &str,
        entry: &Map,
        (record, later): (UndoRecord, HashSet<u64>),
        by: By,
        deadline: Instant,
    ) -> Result<Option<String>> {
        let (guard, made_node) = (self.guard(by.author()), record.made_node);
        let paths = entry
            .get("path")
            .map(Value::to_text)
            .unwrap_or_default()
            .into_owned();
        let change = move |old: &NodeRef| {
            let mut patch: Patch = serde_json::from_str(&record.patch).map_err(unreadable)?;
            patch.follow(&later)?;
            let node = match old.etag() == record.etag {
                true => old.before(&patch)?,
                false => old.without(&patch, &paths)?,
            };
            guard(&node, old).map(|()| Edited { node, sum: None })
        };
        let saved = (self.update(slug, false, Box::new(change), None, deadline)).await?;
        if made_node && saved.node.text().is_empty() {
            let (folder, slug) = (self.store.writable()?.clone(), slug.to_owned());
            // The poke is undone even if its empty file has to stay.
            let removing = off_thread(move || folder.remove_if_it_holds(&slug, b""));
            if removing.await.unwrap_or(false) {
                return Ok(None);
            }
        }
        Ok(Some(saved.node.etag().to_owned()))
    }
}

fn unreadable(why: serde_json::Error) -> Error {
    ErrorKind::Io.because(format!("its record in runs.db is damaged: {why}"))
}
