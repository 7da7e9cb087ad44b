//! Collects the text of tools, and of every node and module that they name.

use std::collections::HashSet;

use crate::error::{Error, ErrorKind};
use crate::folder::NodeRef;
use crate::node::Module;
use crate::plan::fields::Problems;
use crate::plan::texts::{ByName, Texts};
use crate::runtime::{Dependency, Runtime};

/// A missing node that code names is left out, since the code may handle its absence. One that
/// `uses:` names is a problem.
pub(in crate::plan) fn texts(runtime: &Runtime, tools: Vec<NodeRef>, problems: &Problems) -> Texts {
    let (mut nodes, mut modules) = (ByName::new(), ByName::new());
    let (mut wanted, mut seen) = (Vec::new(), HashSet::new());
    let mut add_node = |node: &NodeRef, wanted: &mut Vec<Dependency>| {
        nodes.insert(node.slug().to_owned(), node.text().to_owned());
        wanted.extend(Dependency::of_node(node, runtime.store()));
        wanted.extend(used_by(node, runtime, problems));
    };
    for tool in &tools {
        if seen.insert(Dependency::Node(tool.slug().to_owned())) {
            add_node(tool, &mut wanted);
        }
    }
    while let Some(name) = wanted.pop() {
        if !seen.insert(name.clone()) {
            continue;
        }
        let added = match &name {
            Dependency::Node(slug) => runtime
                .store()
                .node(slug)
                .map(|node| add_node(&node, &mut wanted)),
            Dependency::Module(name) => runtime.store().module(name).map(|module| {
                wanted.extend(Dependency::of_module(&module, runtime.store()));
                modules.insert(name.clone(), module.text.clone());
            }),
        };
        let is_absent =
            |error: &Error| matches!(error.kind(), ErrorKind::NotFound | ErrorKind::BadRequest);
        if let Some(error) = added.err().filter(|error| !is_absent(error)) {
            let (Dependency::Node(name) | Dependency::Module(name)) = name;
            problems.add(&format!("`{name}`, which a tool needs"), error);
        }
    }
    Texts::new(nodes, modules)
}

/// An entry of `uses:` is a slug, a module's name, or a module's path such as `lib/units.lua`.
fn used_by(node: &NodeRef, runtime: &Runtime, problems: &Problems) -> Vec<Dependency> {
    let Ok(metadata) = node.metadata() else {
        return Vec::new();
    };
    let place = format!("the `uses` of `{}`", node.slug());
    let uses = problems.check(&place, metadata.uses.get()).flatten();
    let mut names = Vec::new();
    for entry in uses.into_iter().flatten().cloned() {
        let module = Module::name_of(&entry);
        if runtime.store().module(&module).is_ok() {
            names.push(Dependency::Module(module));
        } else {
            problems.check(&place, runtime.store().node(&entry));
        }
        if runtime.store().exists(&entry) {
            names.push(Dependency::Node(entry));
        }
    }
    names
}
