//! Checks the syntax of code and templates, and runs nothing.

use crate::engines::Code;
use crate::error::{Error, Result};
use crate::node::{Fence, FenceKind, Language, Node};
use crate::runtime::Runtime;
use crate::runtime::call::execute::{code_of, place};
use crate::template;

impl Runtime {
    /// Checks that a Lua module is there and compiles.
    pub(crate) fn compile_module(&self, name: &str) -> Result<()> {
        let module = self.store().module(name)?;
        let compiled = self.0.lua.compile(Code {
            id: 0,
            slug: name,
            text: &module.text,
            first_line: 1,
        });
        compiled.map_err(|error| {
            let line = error.line().unwrap_or(1);
            error.kind().because(format!(
                "the module `{name}`, line {line}: {}",
                error.message()
            ))
        })
    }

    /// Checks the syntax of a fence that runs, and runs nothing.
    pub(crate) async fn compile(&self, node: &Node, fence: &Fence) -> Result<()> {
        let code = code_of(node, fence);
        let compiled = match fence.kind {
            FenceKind::Code(Language::Lua) => self.0.lua.compile(code),
            FenceKind::Code(Language::Python) => self.0.python.compile(code).await,
            FenceKind::Call { .. } | FenceKind::Http { .. } | FenceKind::Aws { .. } => {
                node.data(fence).map(drop)
            }
            FenceKind::Other => self.added_type(fence).map(drop),
            _ => Ok(()),
        };
        let options = fence.options.as_ref().map(drop).map_err(Error::clone);
        compiled
            .and(options)
            .map_err(|error| place(error, node, fence))
    }

    /// Checks the syntax of the node's template, if it has one.
    pub(crate) fn compile_template(node: &Node) -> Result<()> {
        crate::runtime::render::present::template_of(node)
            .map_or(Ok(()), |source| template::compile(&source))
    }
}
