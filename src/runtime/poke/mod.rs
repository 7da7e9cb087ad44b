//! Changes the value at an address, for those who may.

pub(super) mod batch;
mod history;
mod moving;
mod removal;
pub(super) mod request;

use std::sync::Arc;
use std::time::Instant;

use tokio::runtime::Handle;

use super::call::parameters::Parameters;
use super::scope::Scope;
use super::{Checker, Poke, Policy};
use crate::budget::{Budget, Claim, Share};
use crate::database::Database;
use crate::error::{Error, ErrorKind, Result};
use crate::folder::{Change, NodeRef, OnSaved, Saved, Store};
use crate::formats::{Step, descend};
use crate::limits::{KIB, Limits};
use crate::node::{Edit, Edited, Node};
use crate::value::{Map, Value};

/// A poke of a node of up to this many bytes draws nothing on the memory budget.
const SMALL_NODE: usize = 64 * KIB;

/// What a poke holds at most for each byte of its node: the new values, and copies of the text.
const MEMORY_PER_BYTE: usize = 24;

/// A poke, with where it goes and who sends it.
pub(crate) struct Write {
    pub slug: String,
    pub edit: Edit,
    pub create_node: bool,
    pub author: Author,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Author {
    /// The command line, whose user could edit the file anyway.
    Operator,
    /// A request or a fence, which changes code only where the operator allows it.
    Caller,
}

/// Saves changes to nodes, keeps their history, and takes them back.
pub(crate) struct Pokes {
    pub(super) store: Arc<Store>,
    pub(super) checker: Arc<Checker>,
    pub(super) database: Arc<Database>,
    pub(super) policy: Arc<Policy>,
    pub(super) limits: Limits,
}

impl Pokes {
    /// Saves one poke, and keeps no history of it.
    pub(super) async fn apply(&self, write: Write, deadline: Instant) -> Result<Saved> {
        let guard = self.guard(write.author);
        let change = Box::new(move |old: &NodeRef| {
            let edited = old.edit(&write.edit)?;
            guard(&edited.node, old).map(|()| edited)
        });
        self.update(&write.slug, write.create_node, change, None, deadline)
            .await
    }

    /// A check of a node's new version against its old one. It refuses changed code that this author
    /// may not change, or that doesn't compile. It blocks.
    fn guard(&self, author: Author) -> impl Fn(&Node, &Node) -> Result<()> + Send + use<> {
        let may_change_code = self.may_change_code(author);
        let (checker, handle) = (self.checker.clone(), Handle::current());
        let policy = self.policy.clone();
        let opens_a_file = move |new: &Node, old: &Node| {
            policy.is_viewed(new.slug())
                && !(new.linked_attachments()).is_subset(&old.linked_attachments())
        };
        move |new, old| match new.changes_code_of(old) || opens_a_file(new, old) {
            false => Ok(()),
            true if may_change_code => handle.block_on(checker.compile_changes(new, old)),
            true => Err(code_is_forbidden()),
        }
    }

    fn may_change_code(&self, author: Author) -> bool {
        author == Author::Operator || self.policy.allow_code
    }

    /// Whether writing this node from nothing would be a change of code.
    fn holds_code(&self, node: &Node) -> Result<bool> {
        let opens_files =
            self.policy.is_viewed(node.slug()) && !node.linked_attachments().is_empty();
        Ok(opens_files || node.changes_code_of(&self.empty_node(node.slug())?))
    }

    fn empty_node(&self, slug: &str) -> Result<Node> {
        Node::parse(slug, b"", &self.limits, crate::engines::dialect)
    }

    async fn update(
        &self,
        slug: &str,
        create: bool,
        change: Change,
        on_saved: Option<OnSaved>,
        deadline: Instant,
    ) -> Result<Saved> {
        self.check_is_writable()?;
        let _memory = self.memory_to_change(slug, deadline).await?;
        self.store
            .update(slug, create, change, on_saved, deadline)
            .await
    }

    /// Waits for the share of the memory budget that a change of this node takes.
    async fn memory_to_change(&self, slug: &str, deadline: Instant) -> Result<Share> {
        let node = self.store.find(slug).ok().flatten();
        let (size, mut share) = (node.map_or(0, |it| it.text().len()), Share::default());
        if size > SMALL_NODE {
            let budget = Budget::of(&self.limits);
            // A node that the file limit allows can always be poked, one poke at a time.
            let bytes = (size * MEMORY_PER_BYTE).min(budget.whole() / 2);
            let patience = deadline.saturating_duration_since(Instant::now());
            share.grow(bytes, budget, Claim::Work, patience).await?;
        }
        Ok(share)
    }

    fn check_is_writable(&self) -> Result<()> {
        if self.policy.read_only {
            return Err(ErrorKind::Forbidden.because("nothing is written under --read-only"));
        }
        Ok(())
    }
}

/// Work of several steps goes on to its end in a task of its own, even if its caller leaves.
async fn in_own_task<T: Send + 'static>(
    work: impl Future<Output = Result<T>> + Send + 'static,
) -> Result<T> {
    let abandoned = |_| Err(ErrorKind::Io.because("the change was abandoned"));
    tokio::spawn(work).await.unwrap_or_else(abandoned)
}

fn code_is_forbidden() -> Error {
    ErrorKind::Forbidden.because(
        "this poke would change something runnable, a live substitution or include, a template or \
         the metadata, which needs --allow-code",
    )
}

/// The refusal of a node that counts as code because it is broken, with the fault as its cause.
fn broken_is_forbidden(fault: Error) -> Error {
    let reason = "this needs --allow-code, since a node with broken metadata or a wrong encoding \
                  may be meant to run";
    fault.with_kind(ErrorKind::Forbidden).context(reason)
}

impl Scope<'_> {
    /// Writes a call's parameters to `config` in one step, and gives the node as it was written.
    pub(super) async fn persist(self, node: &NodeRef, given: &Parameters) -> Result<NodeRef> {
        let registers = self.bind_registers(node, given.clone()).await?;
        let mut whole_keys = Map::new();
        let mut nested_keys = Vec::new();
        let all = Value::Map(registers);
        for (key, _) in given {
            if let Some(value) = all.get(key) {
                whole_keys.insert(key, value.clone());
                continue;
            }
            let names = || key.split('.');
            let steps: Vec<_> = names().map(|name| Step::Key(name.to_owned())).collect();
            let value = descend(&all, &steps)?.clone();
            let quoted: String = names().map(|it| format!("[{}]", Value::from(it))).collect();
            nested_keys.push(Poke::set(value).at(("", &format!("config{quoted}")))?.edit);
        }
        let change = move |old: &NodeRef| {
            let edit = |node: Node, edit| node.edit(edit).map(|edited| edited.node);
            let node = nested_keys
                .iter()
                .try_fold(old.persist(&whole_keys)?, edit)?;
            Ok(Edited { node, sum: None })
        };
        let pokes = self.runtime().pokes();
        let saved = pokes.update(node.slug(), false, Box::new(change), None, self.deadline);
        Ok(saved.await?.node)
    }
}
