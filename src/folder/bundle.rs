//! Nodes and modules held in memory, with no folder behind them.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::NodeRef;
use crate::error::Result;
use crate::node::{Module, Node, check_slug};

/// A read-only set of nodes, by slug, and of Lua modules, by their files.
#[derive(Default)]
pub(crate) struct Bundle {
    pub(super) nodes: BTreeMap<String, NodeRef>,
    modules: BTreeMap<String, Arc<Module>>,
}

impl Bundle {
    pub fn add_node(&mut self, node: Node) {
        self.nodes
            .insert(node.slug().to_owned(), NodeRef::new(node));
    }

    pub fn add_module(&mut self, name: &str, text: &str) {
        // No `require` could reach one with a wrong name.
        if let Ok(file) = Module::file_of(name) {
            self.modules
                .insert(file.clone(), Module::new(file, text.to_owned()));
        }
    }

    pub(super) fn node(&self, slug: &str) -> Result<Option<NodeRef>> {
        check_slug(slug)?;
        Ok(self.nodes.get(slug).cloned())
    }

    pub(super) fn exists(&self, slug: &str) -> bool {
        self.nodes.contains_key(slug)
    }

    pub(super) fn slugs(&self) -> Vec<String> {
        self.nodes.keys().cloned().collect()
    }

    pub(super) fn module(&self, name: &str) -> Result<Option<Arc<Module>>> {
        Ok(self.modules.get(&Module::file_of(name)?).cloned())
    }
}
