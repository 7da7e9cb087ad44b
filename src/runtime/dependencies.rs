//! The nodes and modules that a node may read when it runs, as far as its text tells.

use crate::engines::script_of;
use crate::folder::{NodeRef, Store};
use crate::node::Module;
use crate::node::code::{Script, Usage};

#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) enum Dependency {
    Node(String),
    Module(String),
}

impl Dependency {
    /// What a node calls, includes or substitutes, and what its code names with a literal string.
    pub fn of_node(node: &NodeRef, store: &Store) -> Vec<Self> {
        let links = store.links_of(node);
        let linked = (links.calls.iter().chain(&links.includes)).chain(&links.peeks);
        let scripts = node.fences().iter().filter_map(|fence| fence.script());
        linked
            .map(|link| Self::Node(link.slug.clone()))
            .chain(scripts.flat_map(|script| Self::of_script(&script, store)))
            .collect()
    }

    pub fn of_module(module: &Module, store: &Store) -> Vec<Self> {
        Self::of_script(&script_of(module), store)
    }

    fn of_script(script: &Script<'_>, store: &Store) -> Vec<Self> {
        let names = script.mentions().map(|mention| match mention.usage {
            Usage::Require => Self::Module(mention.text.replace('/', ".")),
            _ => Self::Node(store.split_address(mention.text).0.to_owned()),
        });
        names.collect()
    }
}
