//! Changes the value at an address, for those who may.

pub(super) mod batch;
mod history;
pub(super) mod request;

use std::time::Instant;

use tokio::runtime::Handle;

use super::call::parameters::Given;
use super::scope::{Scope, Session};
use super::{Level, Poke, Runtime};
use crate::budget::{Budget, Claim, Share};
use crate::error::{Error, ErrorKind, Result};
use crate::folder::{Change, NodeRef, OnSaved, Saved};
use crate::formats::{Step, descend};
use crate::limits::KIB;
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

impl Runtime {
    /// Makes one poke as a request of its own.
    pub(crate) async fn poke_value(&self, write: Write) -> Result<Saved> {
        let session = Session::new(self);
        self.poke_within(write, session.scope(Level::default()))
            .await
    }

    pub(super) async fn poke_within(&self, write: Write, scope: Scope<'_>) -> Result<Saved> {
        let guard = self.guard(write.author);
        let change = Box::new(move |old: &NodeRef| {
            let edited = old.edit(&write.edit)?;
            guard(&edited.node, old).map(|()| edited)
        });
        (self.update(&write.slug, write.create_node, change, None, scope.deadline)).await
    }

    /// A check of a node's new version against its old one. It refuses changed code that this author
    /// may not change, or that doesn't compile. It blocks.
    fn guard(&self, author: Author) -> impl Fn(&Node, &Node) -> Result<()> + Send + use<> {
        let may_change_code = author == Author::Operator || self.allows_code();
        let (runtime, handle) = (self.clone(), Handle::current());
        move |new, old| match new.changes_code_of(old) {
            false => Ok(()),
            true if may_change_code => handle.block_on(runtime.compile_changes(new, old)),
            true => Err(code_is_forbidden()),
        }
    }

    /// Writes a call's parameters to `config` in one step, and gives the node as it was written.
    pub(super) async fn persist(
        &self,
        node: &NodeRef,
        given: &Given,
        scope: Scope<'_>,
    ) -> Result<NodeRef> {
        let registers = self.registers(node, given.clone(), scope).await?;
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
        let saved = self.update(node.slug(), false, Box::new(change), None, scope.deadline);
        Ok(saved.await?.node)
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
        (self
            .0
            .store
            .update(slug, create, change, on_saved, deadline))
        .await
    }

    /// Waits for the share of the memory budget that a change of this node takes.
    async fn memory_to_change(&self, slug: &str, deadline: Instant) -> Result<Share> {
        let node = self.0.store.find(slug).ok().flatten();
        let (size, mut share) = (node.map_or(0, |it| it.text().len()), Share::default());
        if size > SMALL_NODE {
            let budget = Budget::of(self.limits());
            // A node that the file limit allows can always be poked, one poke at a time.
            let bytes = (size * MEMORY_PER_BYTE).min(budget.whole() / 2);
            let patience = deadline.saturating_duration_since(Instant::now());
            share.grow(bytes, budget, Claim::Work, patience).await?;
        }
        Ok(share)
    }

    fn check_is_writable(&self) -> Result<()> {
        if self.0.policy.read_only {
            return Err(ErrorKind::Forbidden.because("nothing is written under --read-only"));
        }
        Ok(())
    }

    async fn compile_changes(&self, new: &Node, old: &Node) -> Result<()> {
        let refusal = |error: Error| match error.kind() {
            ErrorKind::BadNode => error
                .with_kind(ErrorKind::BadRequest)
                .context("the poke would break the node"),
            _ => error,
        };
        for fence in new.new_code(old) {
            // Another program may know a type that this one doesn't.
            if self.0.engines.of(fence).is_ok() {
                self.compile(new, fence).await.map_err(refusal)?;
            }
        }
        let mut faults = Self::faults_in_running(new).into_iter();
        if let Some(fault) = faults.find(|it| !Self::faults_in_running(old).contains(it)) {
            return Err(refusal(fault));
        }
        let template =
            |node| Node::template(node).map(|template| (template.handlebars, template.source));
        if template(new) != template(old) {
            Self::compile_template(new).map_err(refusal)?;
        }
        Ok(())
    }
}

fn code_is_forbidden() -> Error {
    ErrorKind::Forbidden.because(
        "this poke would change something runnable, a live substitution or include, a template or \
         the metadata, which needs --allow-code",
    )
}
