//! Collects the text of tools, and of every node and module that they name.

use std::collections::HashSet;

use crate::engines::script_of;
use crate::error::{Error, ErrorKind};
use crate::folder::NodeRef;
use crate::node::Module;
use crate::node::code::{Script, Usage};
use crate::plan::fields::Problems;
use crate::plan::texts::{ByName, Texts};
use crate::runtime::Runtime;

#[derive(Clone, PartialEq, Eq, Hash)]
enum Name {
    Node(String),
    Module(String),
}

/// A missing node that code names is left out, since the code may handle its absence. One that
/// `uses:` names is a problem.
pub(in crate::plan) fn texts(runtime: &Runtime, tools: Vec<NodeRef>, problems: &Problems) -> Texts {
    let (mut nodes, mut modules) = (ByName::new(), ByName::new());
    let (mut wanted, mut seen) = (Vec::new(), HashSet::new());
    let mut add_node = |node: &NodeRef, wanted: &mut Vec<Name>| {
        nodes.insert(node.slug().to_owned(), node.text().to_owned());
        wanted.extend(named_by(node));
        wanted.extend(used_by(node, runtime, problems));
    };
    for tool in &tools {
        if seen.insert(Name::Node(tool.slug().to_owned())) {
            add_node(tool, &mut wanted);
        }
    }
    while let Some(name) = wanted.pop() {
        if !seen.insert(name.clone()) {
            continue;
        }
        let added = match &name {
            Name::Node(slug) => runtime
                .store()
                .node(slug)
                .map(|node| add_node(&node, &mut wanted)),
            Name::Module(name) => runtime.store().module(name).map(|module| {
                wanted.extend(mentioned_in(&script_of(&module)));
                modules.insert(name.clone(), module.text.clone());
            }),
        };
        let is_absent =
            |error: &Error| matches!(error.kind(), ErrorKind::NotFound | ErrorKind::BadRequest);
        if let Some(error) = added.err().filter(|error| !is_absent(error)) {
            let (Name::Node(name) | Name::Module(name)) = name;
            problems.add(&format!("`{name}`, which a tool needs"), error);
        }
    }
    Texts::new(nodes, modules)
}

fn named_by(node: &NodeRef) -> Vec<Name> {
    let links = node.links();
    let linked = links
        .calls
        .into_iter()
        .chain(links.includes)
        .chain(links.peeks);
    let scripts = node.fences().iter().filter_map(|fence| fence.script());
    linked
        .map(|link| Name::Node(link.slug))
        .chain(scripts.flat_map(|script| mentioned_in(&script)))
        .collect()
}

fn mentioned_in(script: &Script<'_>) -> Vec<Name> {
    let names = script.mentions().map(|mention| match mention.usage {
        Usage::Require => Name::Module(mention.text.replace('/', ".")),
        _ => Name::Node(mention.slug().to_owned()),
    });
    names.collect()
}

/// An entry of `uses:` is a slug, a module's name, or a module's path such as `lib/units.lua`.
fn used_by(node: &NodeRef, runtime: &Runtime, problems: &Problems) -> Vec<Name> {
    let Ok(metadata) = node.metadata() else {
        return Vec::new();
    };
    let place = format!("the `uses` of `{}`", node.slug());
    let uses = problems.check(&place, metadata.uses.get()).flatten();
    let mut names = Vec::new();
    for entry in uses.into_iter().flatten().cloned() {
        let module = Module::name_of(&entry);
        if runtime.store().module(&module).is_ok() {
            names.push(Name::Module(module));
        } else {
            problems.check(&place, runtime.store().node(&entry));
        }
        if runtime.store().exists(&entry) {
            names.push(Name::Node(entry));
        }
    }
    names
}
