//! Whether a call is known to change nothing, which is more than that it declares no side effects.

use super::Checker;
use crate::engines::{Code, Effect, Engine};
use crate::node::code::Lexeme::{Name, Sign};
use crate::node::code::Script;
use crate::node::{Fence, FenceKind, Node};
use crate::runtime::call::DEFAULT_SECTION;

/// Lua's own means of reaching a global, or other code, without naming it.
const INDIRECTIONS: [&str; 4] = ["_G", "_ENV", "load", "require"];

impl Checker {
    /// Whether its engine says that a fence may change something, and its author doesn't deny it.
    pub(in crate::runtime) fn is_write(&self, node: &Node, fence: &Fence) -> bool {
        !fence.readable_options().safe && self.engine_says_writes(node, fence)
    }

    pub(in crate::runtime) fn engine_says_writes(&self, node: &Node, fence: &Fence) -> bool {
        let writes = |engine: &dyn Engine| engine.writes(Code::of(node, fence));
        !matches!(fence.kind, FenceKind::Call { .. }) && self.engines.of(fence).is_ok_and(writes)
    }

    /// True if its author says so, or if its `fetch` is a plain read or has no means to write.
    pub(crate) fn only_reads(&self, node: &Node) -> bool {
        let (Ok(metadata), Ok(fetch)) = (node.metadata(), node.entry(DEFAULT_SECTION)) else {
            return false;
        };
        if metadata.side_effects || self.is_write(node, fetch) {
            return false;
        }
        let is_sandboxed = fetch.type_name == "lua";
        metadata.written.contains_key("side_effects")
            || fetch.kind == FenceKind::Request
            || is_sandboxed && fetch.script().is_some_and(|it| !self.may_write(&it))
    }

    /// Whether the code names a function that does more than read, or takes a library with one.
    fn may_write(&self, script: &Script<'_>) -> bool {
        let writers = self
            .signatures
            .iter()
            .filter(|it| it.effect != Effect::Reads);
        let writers: Vec<_> = writers.map(ToString::to_string).collect();
        (0..script.tokens.len()).any(|at| {
            let (global, member) = match script.ahead(at) {
                _ if script.is_field(at) => return false,
                [Name(global), Sign("."), Name(member)] => (global, Some(member)),
                [Name(global), ..] => (global, None),
                _ => return false,
            };
            let is_named = |writer: &String| {
                let written = std::iter::once(global).chain(member);
                written.zip(writer.split('.')).all(|(a, b)| a == b)
            };
            INDIRECTIONS.contains(&global) || writers.iter().any(is_named)
        })
    }
}
