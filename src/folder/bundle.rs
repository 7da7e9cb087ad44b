//! Nodes and modules held in memory, with no folder behind them.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::NodeRef;
use crate::node::{Module, Node, Override};

/// A read-only set of nodes, by slug, and of Lua modules, by their files.
#[derive(Default)]
pub(crate) struct Bundle {
    pub(super) nodes: BTreeMap<String, NodeRef>,
    pub(super) modules: BTreeMap<String, Arc<Module>>,
}

impl Bundle {
    pub fn add_node(&mut self, node: Node) {
        self.nodes
            .insert(node.slug().to_owned(), NodeRef::new(node));
    }

    pub fn apply(&mut self, overrides: &[Override]) {
        for one in overrides {
            if let Some(node) = self.nodes.get_mut(&one.slug) {
                *node = NodeRef::new(Node::clone(node).with_overrides(overrides));
            }
        }
    }

    pub fn add_module(&mut self, name: &str, text: &str) {
        // No `require` could reach one with a wrong name.
        if let Ok(file) = Module::file_of(name) {
            self.modules
                .insert(file.clone(), Module::new(file, text.to_owned()));
        }
    }
}
