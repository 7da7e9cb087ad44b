//! Warns of a call, in Python, of a function that `db` or another library of the table lacks.

use std::collections::BTreeSet;

use super::Findings;
use crate::error::{Error, ErrorKind};
use crate::node::code::Lexeme::{Name, Sign};
use crate::node::code::Script;
use crate::node::{Fence, Node};
use crate::runtime::Runtime;

pub(super) fn check(runtime: &Runtime, node: &Node, found: &mut Findings) {
    let fences = node.fences().iter().filter(|it| it.type_name != "lua");
    for script in fences.filter_map(Fence::script) {
        for at in (0..script.tokens.len()).filter(|at| !script.is_field(*at)) {
            let [Name(library), Sign("."), Name(name), Sign("(")] = script.ahead(at) else {
                continue;
            };
            let members = (runtime.checker().signatures.iter())
                .filter(|it| it.is_in_python && it.library == library);
            let names: BTreeSet<_> = members.map(|it| it.name.as_str()).collect();
            if !names.is_empty() && !names.contains(name) && !may_redefine(&script, library) {
                let warning = no_function(library, name, names);
                found.warnings.push(warning.on_line(script.tokens[at].line));
            }
        }
    }
}

pub(super) fn no_function(library: &str, name: &str, members: BTreeSet<&str>) -> Error {
    let members = Vec::from_iter(members);
    ErrorKind::BadNode
        .because(format!("`{library}` has no function `{name}`"))
        .with_hint(format!("it has {}", members.join(", ")))
        .suggest(name, members)
}

/// Whether the code does anything with the name but call functions through it.
fn may_redefine(script: &Script<'_>, library: &str) -> bool {
    (0..script.tokens.len()).any(|at| match script.ahead::<4>(at) {
        [Name(name), ..] if name != library || script.is_field(at) => false,
        [Name(_), Sign("."), Name(_), Sign("(")] => false,
        [Name(_), ..] => true,
        _ => false,
    })
}
