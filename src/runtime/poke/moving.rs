//! Gives a node another name, and rewrites what leads to it.
//!
//! A move is planned and checked as a whole, and recorded. Then the links are saved, and the file is
//! renamed last. The record tells a second try which files are done, which their text alone can't: a
//! rewritten link may lead to some other note until the rename.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Instant;

use serde::{Deserialize, Serialize};

use super::batch::By;
use super::{Pokes, broken_is_forbidden, in_own_task};
use crate::database::Move;
use crate::error::{Error, ErrorKind, Result};
use crate::folder::{NodeRef, Survey};
use crate::formats::read_options;
use crate::node::{Edited, Node, Renaming, Spellings, check_slug, lines_quoting};
use crate::rights::Rights;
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

/// By each node's slug after the move.
type Rewrites = BTreeMap<String, Rewrite>;

/// What a second try and a move back need to know. It is stored as JSON, so its fields must stay.
#[derive(Default, Serialize, Deserialize)]
struct Record {
    rewrites: Rewrites,
    /// How many folders the move makes above the file.
    made_folders: usize,
}

/// A slug or a module's path, and a line of it.
type Places = BTreeSet<(String, usize)>;

struct Plan {
    renaming: Arc<Renaming>,
    record: Record,
    /// The nodes that are still to be saved, each with the spellings to put back in it.
    unsaved: Vec<(String, Option<Rewrite>)>,
    unchanged: Places,
    /// The files that can't be read at all, and so may still lead to the old name.
    unreadable: BTreeSet<String>,
}

impl Pokes {
    /// Moves a node, by the body of `POST /api/move/{slug}`, and gives that route's reply.
    pub(crate) async fn move_node(
        self: &Arc<Self>,
        slug: &str,
        fields: Map,
        by: By,
        rights: &Rights,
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
        let (pokes, rights, slugs) = (self.clone(), rights.clone(), Move { source, target });
        in_own_task(async move {
            let _alone = MOVING.lock().await;
            let reply = pokes.plan_and_move(slugs.clone(), by, is_dry_run).await?;
            if by != By::Command && !is_dry_run {
                let caller = rights.name();
                tracing::info!(slug = slugs.source, to = slugs.target, caller, "moved");
            }
            Ok(reply)
        })
        .await
    }

    async fn plan_and_move(self: Arc<Self>, slugs: Move, by: By, is_dry_run: bool) -> Result<Map> {
        let (file, deadline) = (&self.database.runs, self.limits.deadline());
        let records = file.rewrites_of(slugs.clone(), deadline).await?;
        let [begun, opposite] = records.map(|json| serde_json::from_str::<Record>(&json?).ok());
        let spare_folders = opposite.as_ref().map_or(0, |it| it.made_folders);
        let is_renamed = !self.store.exists(&slugs.source) && self.store.exists(&slugs.target);
        if let Some(record) = begun.as_ref().filter(|_| is_renamed) {
            if !is_dry_run {
                self.finish(&slugs, spare_folders).await?;
            }
            return Ok(reply(&slugs, &record.rewrites, Places::new()));
        }
        let (pokes, own) = (self.clone(), slugs.clone());
        let records = [begun, opposite].map(Option::unwrap_or_default);
        let planning = move || pokes.plan(&own, records, by, deadline);
        let plan = off_thread_until(deadline, planning).await?;
        let mut answer = reply(&slugs, &plan.record.rewrites, plan.unchanged);
        if !plan.unreadable.is_empty() {
            answer.insert("unreadable", plan.unreadable.into_iter().collect::<Value>());
        }
        if is_dry_run {
            return Ok(answer);
        }
        let record = serde_json::to_string(&plan.record).unwrap_or_default();
        file.begin_move(slugs.clone(), record, deadline).await?;
        let finishing = async {
            for (slug, earlier) in plan.unsaved {
                (self.save_links(&slug, plan.renaming.clone(), earlier, by)).await?;
            }
            let (folder, own) = (self.store.writable()?.clone(), slugs.clone());
            off_thread(move || folder.rename(&own.source, &own.target)).await?;
            self.finish(&slugs, spare_folders).await
        };
        let unfinished = |error: Error| {
            let error = error.context("the move is unfinished");
            error.with_hint("mend that, and give the same move again to finish it")
        };
        finishing.await.map_err(unfinished)?;
        Ok(answer)
    }

    /// What follows the rename. The spare folders are those that the opposite move made.
    async fn finish(&self, slugs: &Move, spare_folders: usize) -> Result<()> {
        let (folder, source) = (self.store.writable()?.clone(), slugs.source.clone());
        off_thread(move || folder.remove_empty_folders(&source, spare_folders)).await;
        (self
            .database
            .runs
            .finish_move(slugs.clone(), self.limits.deadline()))
        .await
    }

    /// Changes nothing, and refuses all that can be foreseen. It blocks.
    fn plan(
        &self,
        Move { source, target }: &Move,
        [mut begun, mut opposite]: [Record; 2],
        by: By,
        deadline: Instant,
    ) -> Result<Plan> {
        let folder = self.store.writable()?;
        // For the hint that a misspelt slug gets.
        self.store.node(source)?;
        let moved = folder.read_node(source)?;
        folder.check_is_own_file(source)?;
        folder.check_is_free(target)?;
        if moved.has_overrides() {
            let message = format!("an --override names `{source}`, and would not follow it");
            let hint = format!("move it without that override, and then give one for `{target}`");
            return Err(ErrorKind::BadRequest.because(message).with_hint(hint));
        }
        let opens_files = self.policy.is_viewed(target) && !moved.linked_attachments().is_empty();
        if !self.may_change_code(by.author()) && (opens_files || self.holds_code(&moved)?) {
            moved.metadata().map_err(broken_is_forbidden)?;
            return Err(moves_code(source));
        }
        let Survey {
            renaming,
            concerned,
            unreadable: mut garbled,
            modules,
        } = folder.survey(&moved, target, deadline)?;
        let (mut rewrites, mut unsaved, mut unchanged) =
            (Rewrites::new(), Vec::new(), Places::new());
        // A node may have gone or broken since the survey.
        let others = concerned.iter().filter_map(|slug| {
            let node = folder.read_node(slug);
            node.inspect_err(|_| garbled.push(slug.clone())).ok()
        });
        for node in others.chain([moved]) {
            if Instant::now() >= deadline {
                return Err(Error::timed_out());
            }
            let (slug, slug_after) = (node.slug(), renaming.slug_after(node.slug()).to_owned());
            let mut report = |relinked: &Node| {
                let lines = relinked.lines_naming(&renaming).into_iter();
                unchanged.extend(lines.map(|line| (slug_after.clone(), line)));
            };
            if let Some(done) = begun
                .rewrites
                .remove(&slug_after)
                .filter(|it| it.etag == node.etag())
            {
                report(&node);
                rewrites.insert(slug_after, done);
                continue;
            }
            let earlier = opposite.rewrites.remove(slug);
            let may_change_code = self.may_change_code(by.author());
            let (new, spellings) = match relinked(&node, &renaming, &earlier, may_change_code)? {
                Some((new, spellings)) => {
                    folder.check_is_replaceable(slug)?;
                    unsaved.push((slug.to_owned(), earlier));
                    (NodeRef::new(new), spellings)
                }
                None => (node.clone(), Spellings::default()),
            };
            report(&new);
            let etag = new.etag().to_owned();
            rewrites.insert(slug_after, Rewrite { etag, spellings });
        }
        let mut unreadable = BTreeSet::new();
        for slug in garbled {
            if Instant::now() >= deadline {
                return Err(Error::timed_out());
            }
            let Some(node) = folder.read_garbled(&slug) else {
                unreadable.extend(self.store.exists(&slug).then_some(slug));
                continue;
            };
            let lines = [
                node.lines_to_relink(&renaming),
                node.lines_naming(&renaming),
            ]
            .concat();
            unchanged.extend(lines.into_iter().map(|line| (node.slug().to_owned(), line)));
        }
        for path in modules {
            let Some(code) = folder.read_text(&path) else {
                unreadable.insert(path);
                continue;
            };
            unchanged.extend(lines_quoting(&code, source).map(|line| (path.clone(), line)));
        }
        let made_folders = folder.missing_folders(target).max(begun.made_folders);
        Ok(Plan {
            renaming: renaming.into(),
            record: Record {
                rewrites,
                made_folders,
            },
            unsaved,
            unchanged,
            unreadable,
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

fn reply(slugs: &Move, rewrites: &Rewrites, unchanged: Places) -> Map {
    let changed = rewrites.iter().filter(|(_, it)| !it.spellings.is_empty());
    let place = |(slug, line): (String, usize)| map! {"slug" => slug, "line" => line};
    map! {
        "slug" => slugs.source.as_str(),
        "to" => slugs.target.as_str(),
        "changed" => changed.map(|(slug, _)| slug.as_str()).collect::<Value>(),
        "unchanged" => unchanged.into_iter().map(place).collect::<Value>(),
    }
}
