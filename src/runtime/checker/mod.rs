//! What can be told of a node without running it: whether it compiles, and whether it writes.

mod effects;

use std::collections::BTreeSet;
use std::sync::Arc;

use crate::engines::{Code, Engines, Signature, check_module};
use crate::error::{Error, ErrorKind, Result};
use crate::folder::Store;
use crate::limits::Limits;
use crate::middleware::Pipeline;
use crate::node::code::Usage;
use crate::node::{Fence, Node};
use crate::runtime::call::execute::place;
use crate::runtime::call::parameters::Reserved;
use crate::runtime::render::figure::own_chart;
use crate::runtime::{Parameters, Timetable, entry_of};
use crate::template;

pub(crate) struct Checker {
    pub(super) store: Arc<Store>,
    pub(super) engines: Arc<Engines>,
    pub(super) pipeline: Arc<Pipeline>,
    /// Those of the functions that fences may call.
    pub signatures: Arc<[Signature]>,
    pub(super) limits: Limits,
}

impl Checker {
    /// Checks that a module is there and compiles.
    pub(crate) fn compile_module(&self, name: &str) -> Result<()> {
        check_module(name, &*self.store.module(name)?, &self.limits)
    }

    /// Checks the syntax of a fence that runs, and runs nothing.
    pub(crate) async fn compile(&self, node: &Node, fence: &Fence) -> Result<()> {
        let compiled = match self.engines.of(fence) {
            _ if fence.kind.is_request() => node.data(fence).map(drop),
            Ok(engine) => engine.check(Code::of(node, fence)).await,
            Err(error) => Err(error),
        };
        let options = fence.options.as_ref().map(drop).map_err(Error::clone);
        compiled
            .and(options)
            .map_err(|error| place(error, node, fence))
    }

    /// Finds the broken code of a listing. What takes another process is left to `check`.
    pub(super) fn check_quickly(&self, node: &Node) -> Result<()> {
        let mut fences = node.fences().iter().filter(|fence| fence.runnable);
        fences.try_for_each(|fence| match self.engines.of(fence) {
            Ok(engine) => engine.check_quickly(Code::of(node, fence)),
            Err(_) => Ok(()),
        })
    }

    /// Refuses a new version of a node whose changed code, template or schedule is broken.
    pub(super) async fn compile_changes(&self, new: &Node, old: &Node) -> Result<()> {
        let refusal = |error: Error| match error.kind() {
            ErrorKind::BadNode => error
                .with_kind(ErrorKind::BadRequest)
                .context("the poke would break the node"),
            _ => error,
        };
        for fence in new.new_code(old) {
            // Another program may know a type that this one doesn't.
            if self.engines.of(fence).is_ok() {
                self.compile(new, fence).await.map_err(refusal)?;
            }
        }
        let mut faults = faults_in_running(new).into_iter();
        if let Some(fault) = faults.find(|it| !faults_in_running(old).contains(it)) {
            return Err(refusal(fault));
        }
        let template =
            |node| Node::template(node).map(|template| (template.handlebars, template.source));
        if template(new) != template(old) {
            compile_template(new).map_err(refusal)?;
        }
        Ok(())
    }

    /// The errors of the overrides that name a node or a key that isn't there, or have the wrong type.
    pub(crate) fn faults_in_overrides(&self) -> Vec<Error> {
        let Store::Folder(folder) = &*self.store else {
            return Vec::new();
        };
        let slugs: BTreeSet<_> = folder.overrides.iter().map(|it| &it.slug).collect();
        let fault = |slug: &String| match self.store.node(slug) {
            Ok(node) => node.config().err(),
            Err(error) => Some(error.context("--override")),
        };
        slugs.into_iter().filter_map(fault).collect()
    }

    /// Refuses the parameters that a call would, as far as that can be told without running anything.
    pub(crate) fn check_parameters(&self, node: &Node, mut given: Parameters) -> Result<()> {
        Reserved::take(&mut given, &self.pipeline, &self.limits)?;
        let config = node.config().map_err(|error| error.in_node(node.slug()))?;
        node.bind(config.value, given).map(drop)
    }

    /// After a call that failed with this kind: the fault, if any, that would fail every call of
    /// the node. It runs nothing.
    pub(crate) async fn check_can_run(&self, slug: &str, failure: ErrorKind) -> Result<()> {
        let is_fault = |kind| matches!(kind, ErrorKind::BadNode | ErrorKind::NotFound);
        let node = self.store.node(slug)?;
        let checking = async {
            node.metadata()?;
            node.config()?;
            let fence = entry_of(&node, "")?;
            let compiled = self.compile(&node, fence).await;
            compiled.or_else(|error| {
                if is_fault(error.kind()) {
                    Err(error)
                } else {
                    Ok(())
                }
            })?;
            // Code may do without a module, so that counts only if the call failed as it would.
            let script = fence.script().filter(|_| is_fault(failure));
            let mentions = script.iter().flat_map(|script| script.mentions());
            let mut modules = mentions.filter(|mention| mention.usage == Usage::Require);
            modules.try_for_each(|module| self.compile_module(module.text))
        };
        checking.await.map_err(|error: Error| error.in_node(slug))
    }
}

/// Checks the syntax of the node's template, if it has one.
pub(crate) fn compile_template(node: &Node) -> Result<()> {
    node.template()
        .map_or(Ok(()), |source| template::compile(&source))
}

/// The wrong values among the keys that start the node, or say how it runs.
pub(crate) fn faults_in_running(node: &Node) -> Vec<Error> {
    let Some(metadata) = node.metadata().ok().filter(|_| node.is_meant_to_run()) else {
        return Vec::new();
    };
    let mut faults = metadata.faults();
    let others = [
        Timetable::of(metadata).err(),
        own_chart(node).and_then(Result::err),
    ];
    for fault in others.into_iter().flatten() {
        if !faults.contains(&fault) {
            faults.push(fault);
        }
    }
    faults
}
