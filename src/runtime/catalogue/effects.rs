//! Whether a call is known to change nothing, which is more than that it declares no side effects.

use crate::node::code::Lexeme::{Name, Sign};
use crate::node::code::Script;
use crate::node::{FenceKind, Node};
use crate::runtime::Runtime;
use crate::runtime::call::DEFAULT_SECTION;

/// The names through which sandboxed code can change something, or reach code that does.
const WAYS_OUT: [&str; 16] = [
    "poke", "peek", "call", "execute", "require", "load", "context", "http", "state", "db", "runs",
    "mqtt", "_G", "_ENV", "package", "debug",
];

impl Runtime {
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
            || fetch.readable_options().safe
            || fetch.kind == FenceKind::Request
            || is_sandboxed && fetch.script().is_some_and(|it| !has_way_out(&it))
    }
}

fn has_way_out(script: &Script<'_>) -> bool {
    (0..script.tokens.len()).any(|at| match script.ahead(at) {
        [Name("http" | "state"), Sign("."), Name("get")] => false,
        [Name(name), ..] => WAYS_OUT.contains(&name) && !script.is_field(at),
        _ => false,
    })
}
