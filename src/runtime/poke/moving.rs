//! Gives a node another name, and rewrites what leads to it.
//!
//! A move is planned and checked as a whole, and recorded. Then the links are saved, and the file is
//! renamed last. The record tells a second try which files are done, which their text alone can't: a
//! rewritten link may lead to some other note until the rename.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use serde::{Deserialize, Serialize};

use super::batch::By;
use super::{Pokes, in_own_task};
use crate::database::Move;
use crate::error::{Error, ErrorKind, Result};
use crate::folder::{NodeRef, Survey};
use crate::formats::read_options;
use crate::node::{Edited, Node, Renaming, Spellings, check_slug, lines_quoting};
use crate::runtime::blocking::{off_thread, off_thread_until};
use crate::value::{Map, Value};

/// One move at a time, since each plans by the names that there are.
static MOVING: tokio::sync::Mutex<()> = tokio::sync::Mutex::const_new(());

#[derive(Deserialize)]
struct Options {
    to: String,
    dry_run: Option<bool>,
}

/// What a move does to one file. That it does nothing matters too, for moving back.
#[derive(Serialize, Deserialize)]
struct Rewrite {
    /// The file's, after the move.
    etag: String,
    spellings: Spellings,
}

/// By each node's slug after the move. It is stored as JSON, so its fields must stay.
type Rewrites = BTreeMap<String, Rewrite>;

struct Plan {
    renaming: Arc<Renaming>,
    rewrites: Rewrites,
    /// The nodes that are still to be saved, each with the spellings to put back in it.
    unsaved: Vec<(String, Option<Rewrite>)>,
    unchanged: Vec<(String, usize)>,
}

impl Pokes {
    /// Moves a node, by the body of `POST /api/move/{slug}`, and gives that route's reply.
    pub(crate) async fn move_node(
        self: &Arc<Self>,
        slug: &str,
        fields: Map,
        by: By,
    ) -> Result<Map> {
        let Options { to, dry_run } = read_options("a move", &fields)?;
        let is_dry_run = dry_run.unwrap_or(false);
        check_slug(slug)?;
        check_slug(&to)?;
        if to.split('/').any(|name| name.starts_with('.')) {
            let message = format!("`{to}` would be hidden, since a part of it starts with a dot");
            return Err(ErrorKind::BadRequest.because(message));
        }
        if !is_dry_run {
            self.check_is_writable()?;
        }
        let [source, target] = [slug, &to].map(|it| self.store.spelling(it).into_owned());
        let pokes = self.clone();
        in_own_task(async move {
            let _alone = MOVING.lock().await;
            (pokes.plan_and_move(Move { source, target }, by, is_dry_run)).await
        })
        .await
    }

    async fn plan_and_move(self: Arc<Self>, slugs: Move, by: By, is_dry_run: bool) -> Result<Map> {
        let (file, deadline) = (&self.database.runs, self.limits.deadline());
        let records = file.rewrites_of(slugs.clone(), deadline).await?;
        let [begun, opposite] = records.map(|json| serde_json::from_str::<Rewrites>(&json?).ok());
        let is_renamed = !self.store.exists(&slugs.source) && self.store.exists(&slugs.target);
        if let Some(rewrites) = begun.as_ref().filter(|_| is_renamed) {
            if !is_dry_run {
                file.finish_move(slugs.clone(), deadline).await?;
            }
            return Ok(reply(&slugs, rewrites, Vec::new()));
        }
        let (pokes, own) = (self.clone(), slugs.clone());
        let records = [begun, opposite].map(Option::unwrap_or_default);
        let planning = move || pokes.plan(&own, records, by, deadline);
        let plan = off_thread_until(deadline, planning).await?;
        let answer = reply(&slugs, &plan.rewrites, plan.unchanged);
        if is_dry_run {
            return Ok(answer);
        }
        let record = serde_json::to_string(&plan.rewrites).unwrap_or_default();
        file.begin_move(slugs.clone(), record, deadline).await?;
        let finishing = async {
            for (slug, earlier) in plan.unsaved {
                (self.save_links(&slug, plan.renaming.clone(), earlier, by)).await?;
            }
            let (folder, own) = (self.store.writable()?.clone(), slugs.clone());
            off_thread(move || folder.rename(&own.source, &own.target)).await?;
            (file.finish_move(slugs.clone(), self.limits.deadline())).await
        };
        let unfinished = |error: Error| {
            let error = error.context("the move is unfinished");
            error.with_hint("mend that, and give the same move again to finish it")
        };
        finishing.await.map_err(unfinished)?;
        if by != By::Command {
            tracing::info!(slug = slugs.source, to = slugs.target, "moved");
        }
        Ok(answer)
    }

    /// Changes nothing, and refuses all that can be foreseen. It blocks.
    fn plan(
        &self,
        Move { source, target }: &Move,
        [mut begun, mut opposite]: [Rewrites; 2],
        by: By,
        deadline: Instant,
    ) -> Result<Plan> {
        let folder = self.store.writable()?;
        // For the hint that a misspelt slug gets.
        self.store.node(source)?;
        let moved = folder.read_node(source)?;
        folder.check_is_own_file(source)?;
        folder.check_is_free(target)?;
        let opens_files = self.policy.is_viewed(target) && !moved.linked_attachments().is_empty();
        if !self.may_change_code(by.author()) && (opens_files || self.holds_code(&moved)?) {
            return Err(moves_code(source));
        }
        let Survey {
            renaming,
            concerned,
            modules,
        } = folder.survey(&moved, target, deadline)?;
        let (mut rewrites, mut unsaved, mut unchanged) = (Rewrites::new(), Vec::new(), Vec::new());
        // A node that has gone or broken since the survey has no links to mend.
        let others = (concerned.iter()).filter_map(|slug| folder.read_node(slug).ok());
        for node in others.chain([moved]) {
            if Instant::now() >= deadline {
                return Err(Error::timed_out());
            }
            let (slug, slug_after) = (node.slug(), renaming.slug_after(node.slug()).to_owned());
            let lines = node.lines_naming(source).into_iter();
            unchanged.extend(lines.map(|line| (slug_after.clone(), line)));
            if let Some(done) = begun
                .remove(&slug_after)
                .filter(|it| it.etag == node.etag())
            {
                rewrites.insert(slug_after, done);
                continue;
            }
            let earlier = opposite.remove(slug);
            let may_change_code = self.may_change_code(by.author());
            let (new, spellings) = match relinked(&node, &renaming, &earlier, may_change_code)? {
                Some((new, spellings)) => {
                    folder.check_is_replaceable(slug)?;
                    unsaved.push((slug.to_owned(), earlier));
                    (NodeRef::new(new), spellings)
                }
                None => (node.clone(), Spellings::default()),
            };
            let etag = new.etag().to_owned();
            rewrites.insert(slug_after, Rewrite { etag, spellings });
        }
        for path in modules {
            let code = folder.read_text(&path).unwrap_or_default();
            unchanged.extend(lines_quoting(&code, source).map(|line| (path.clone(), line)));
        }
        unchanged.sort_unstable();
        Ok(Plan {
            renaming: renaming.into(),
            rewrites,
            unsaved,
            unchanged,
        })
    }

    /// The file may have been edited since the plan, so its links are worked out again under its lock.
    async fn save_links(
        &self,
        slug: &str,
        renaming: Arc<Renaming>,
        earlier: Option<Rewrite>,
        by: By,
    ) -> Result<()> {
        // A symbolic link and its file are two nodes with one text, which must be rewritten once.
        if self.store.writable()?.check_is_own_file(slug).is_err() {
            return Ok(());
        }
        let may_change_code = self.may_change_code(by.author());
        let change = move |old: &NodeRef| {
            let new = relinked(old, &renaming, &earlier, may_change_code)?;
            let node = new.map_or_else(|| Node::clone(old), |(node, _)| node);
            Ok(Edited { node, sum: None })
        };
        let saving = self.update(slug, false, Box::new(change), None, self.limits.deadline());
        saving.await.map(drop)
    }
}

fn relinked(
    node: &NodeRef,
    renaming: &Renaming,
    earlier: &Option<Rewrite>,
    may_change_code: bool,
) -> Result<Option<(Node, Spellings)>> {
    let earlier = earlier.as_ref().filter(|it| it.etag == node.etag());
    match node.relinked(renaming, earlier.map(|it| &it.spellings))? {
        Some((new, _)) if !may_change_code && new.changes_code_of(node) => {
            Err(moves_code(node.slug()))
        }
        relinked => Ok(relinked),
    }
}

fn moves_code(slug: &str) -> Error {
    let message = "this would move or rewrite something runnable, a live substitution or include, \
                   a template or the metadata, which needs --allow-code";
    ErrorKind::Forbidden.because(message).in_node(slug)
}

fn reply(slugs: &Move, rewrites: &Rewrites, unchanged: Vec<(String, usize)>) -> Map {
    let changed = rewrites.iter().filter(|(_, it)| !it.spellings.is_empty());
    let place = |(slug, line): (String, usize)| map! {"slug" => slug, "line" => line};
    map! {
        "slug" => slugs.source.as_str(),
        "to" => slugs.target.as_str(),
        "changed" => changed.map(|(slug, _)| slug.as_str()).collect::<Value>(),
        "unchanged" => unchanged.into_iter().map(place).collect::<Value>(),
    }
}
