//! Checks that what a node names is there.

use std::cell::{Cell, OnceCell};
use std::collections::HashSet;
use std::sync::Arc;

use super::{Findings, line_of};
use crate::error::{Error, ErrorKind, Result};
use crate::folder::NodeRef;
use crate::node::code::{Mention, Usage};
use crate::node::interpolation::Mark;
use crate::node::{Address, FenceKind, LinkTargets, Node, Reference, Style};
use crate::runtime::{Runtime, entry_of};

/// Each "did you mean" compares a name with every slug, so a check makes only this many.
const MAX_HINTS: usize = 100;

/// What the nodes of one check can name.
pub(super) struct Neighbours<'a> {
    runtime: &'a Runtime,
    targets: OnceCell<[Arc<LinkTargets>; 2]>,
    hints: Cell<usize>,
}

impl<'a> Neighbours<'a> {
    pub fn new(runtime: &'a Runtime) -> Self {
        Self {
            runtime,
            targets: OnceCell::new(),
            hints: Cell::new(0),
        }
    }

    fn node(&self, slug: &str) -> Result<NodeRef> {
        match self.runtime.store().find(slug)? {
            Some(node) => Ok(node),
            None if self.hints.replace(self.hints.get() + 1) < MAX_HINTS => {
                self.runtime.store().node(slug)
            }
            None => Err(ErrorKind::NotFound.because(format!("there is no node `{slug}`"))),
        }
    }

    fn has_target(&self, from: &str, link: &Reference) -> bool {
        let all = || {
            [
                self.runtime.store().node_targets(),
                self.runtime.store().attachment_targets(),
            ]
        };
        let mut all = self.targets.get_or_init(all).iter();
        all.any(|targets| targets.follow(from, link.style, &link.target).is_some())
    }
}

pub(super) fn check(neighbours: &Neighbours<'_>, node: &Node, found: &mut Findings) {
    let checker = ReferenceChecker {
        runtime: neighbours.runtime,
        neighbours,
        node,
    };
    for fence in node.fences().iter().filter(|fence| fence.runnable) {
        if let FenceKind::Call { target } = &fence.kind {
            let fault = checker.call(target).err();
            found.errors.extend(fault.map(at(fence.line)));
        }
        for mention in fence.script().iter().flat_map(|script| script.mentions()) {
            checker.mention(&mention, found);
        }
    }
    for (place, mark) in node.prose_marks(node.body()) {
        let line = node.line_at(place.start);
        match mark {
            Mark::Address(address) => checker.substitution(&address, line, found),
            Mark::Include { target } => {
                let (slug, section) = checker.runtime.store().split_include(target);
                let fault = checker.include(slug, section).err();
                found.errors.extend(fault.map(at(line)));
            }
            Mark::Escape { .. } | Mark::Env(_) => {}
        }
    }
    let mut links = node.links();
    let mut broken = node.references();
    broken.retain(|it| {
        matches!(it.style, Style::Wiki | Style::Path) && !neighbours.has_target(node.slug(), it)
    });
    let slug_of = |it: &Reference| it.style.slug_as_written(node.slug(), &it.target);
    let broken: HashSet<_> = broken.iter().map(slug_of).collect();
    links.links.retain(|link| broken.contains(&link.slug));
    for (what, links) in [("link", &links.links), ("substitution", &links.peeks)] {
        for link in links {
            checker.dangling(what, &link.slug, Some(link.line), found);
        }
    }
    for (direction, slug) in &links.slots {
        let line = line_of(node, direction);
        checker.dangling(&format!("{direction} slot"), slug, line, found);
    }
}

/// Moves an error to the line of the reference, from the node that the reference leads to.
fn at(line: usize) -> impl Fn(Error) -> Error {
    move |error| {
        let message = match error.slug() {
            Some(slug) => format!("in `{slug}`, {}", error.message()),
            None => error.message().to_owned(),
        };
        error.restated(message).on_line(line)
    }
}

struct ReferenceChecker<'a> {
    runtime: &'a Runtime,
    neighbours: &'a Neighbours<'a>,
    node: &'a Node,
}

impl ReferenceChecker<'_> {
    fn call(&self, target: &str) -> Result<()> {
        let (slug, section) = self.runtime.store().split_address(target);
        self.in_node(slug, |node| entry_of(node, section).map(drop))
    }

    fn include(&self, slug: &str, section: Option<&str>) -> Result<()> {
        self.in_node(slug, |node| {
            section.map_or(Ok(()), |name| node.section_span(name).map(drop))
        })
    }

    /// Keys are left unchecked: a poke or a parameter may bring them.
    fn substitution(&self, address: &Address, line: usize, found: &mut Findings) {
        let slug = address.slug.as_str();
        if (slug.is_empty() || self.runtime.store().exists(slug))
            && let Err(error) = self.in_node(slug, |node| node.locate(&address.path).map(drop))
        {
            found.warnings.push(at(line)(error));
        }
    }

    fn in_node(&self, slug: &str, look: impl Fn(&Node) -> Result<()>) -> Result<()> {
        match slug {
            "" => look(self.node),
            _ => look(&*self.neighbours.node(slug)?).map_err(|error| error.in_node(slug)),
        }
    }

    fn mention(&self, mention: &Mention<'_>, found: &mut Findings) {
        let (slug, _) = self.runtime.store().split_address(mention.text);
        let outcome = match mention.usage {
            // The section is computed.
            Usage::Call if mention.text.ends_with(':') => self.include(slug, None),
            Usage::Call => self.call(mention.text),
            Usage::Require => self.runtime.checker().compile_module(mention.text),
            Usage::Peek => return self.dangling("peek", slug, Some(mention.line), found),
            // A poke may create its node.
            Usage::Poke => Ok(()),
        };
        found.errors.extend(outcome.err().map(at(mention.line)));
    }

    fn dangling(&self, what: &str, slug: &str, line: Option<usize>, found: &mut Findings) {
        if slug.is_empty() || self.runtime.store().exists(slug) {
            return;
        }
        let missing = self.neighbours.node(slug).err();
        let hint = missing
            .as_ref()
            .and_then(Error::hint)
            .unwrap_or("create that node, or remove this");
        found.warn(line, format!("the {what} to `{slug}` leads nowhere"), hint);
    }
}
