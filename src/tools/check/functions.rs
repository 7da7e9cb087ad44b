//! Warns of a call of a function that `db`, `state` or another library of the table lacks.

use super::Findings;
use crate::error::ErrorKind;
use crate::node::code::Lexeme::{Name, Sign};
use crate::node::code::Script;
use crate::node::{Fence, Node};
use crate::runtime::Runtime;

pub(super) fn check(runtime: &Runtime, node: &Node, found: &mut Findings) {
    for script in node.fences().iter().filter_map(Fence::script) {
        for at in (0..script.tokens.len()).filter(|at| !script.is_field(*at)) {
            let [Name(library), Sign("."), Name(name), Sign("(")] = script.ahead(at) else {
                continue;
            };
            // Lua adds functions of its own to a library that Python doesn't share.
            let members = (runtime.checker().signatures.iter())
                .filter(|it| it.is_in_python && it.library == library);
            let names: Vec<_> = members.map(|it| it.name.as_str()).collect();
            if !names.is_empty() && !names.contains(&name) && !may_redefine(&script, library) {
                let warning = ErrorKind::BadNode
                    .because(format!("`{library}` has no function `{name}`"))
                    .with_hint(format!("it has {}", names.join(", ")))
                    .suggest(name, names);
                found.warnings.push(warning.on_line(script.tokens[at].line));
            }
        }
    }
}

/// Whether the code does anything with the name but call functions through it.
fn may_redefine(script: &Script<'_>, library: &str) -> bool {
    (0..script.tokens.len()).any(|at| match script.ahead::<4>(at) {
        [Name(name), ..] if name != library || script.is_field(at) => false,
        [Name(_), Sign("."), Name(_), Sign("(")] => script.before(at) == Name("function"),
        [Name(_), ..] => true,
        _ => false,
    })
}
