//! Checks the syntax of code and templates, and runs nothing.

use crate::engines::{Code, check_module};
use crate::error::{Error, Result};
use crate::node::{Fence, Node};
use crate::runtime::Runtime;
use crate::runtime::call::execute::place;
use crate::template;

impl Runtime {
    /// Checks that a module is there and compiles.
    pub(crate) fn compile_module(&self, name: &str) -> Result<()> {
        check_module(name, &*self.0.store.module(name)?, self.limits())
    }

    /// Checks the syntax of a fence that runs, and runs nothing.
    pub(crate) async fn compile(&self, node: &Node, fence: &Fence) -> Result<()> {
        let compiled = match self.0.engines.of(fence) {
            _ if fence.kind.is_request() => node.data(fence).map(drop),
            Ok(engine) => engine.check(Code::of(node, fence)).await,
            Err(error) => Err(error),
        };
        let options = fence.options.as_ref().map(drop).map_err(Error::clone);
        compiled
            .and(options)
            .map_err(|error| place(error, node, fence))
    }

    /// Checks the syntax of the node's template, if it has one.
    pub(crate) fn compile_template(node: &Node) -> Result<()> {
        node.template()
            .map_or(Ok(()), |source| template::compile(&source))
    }
}
