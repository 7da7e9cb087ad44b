//! Keeps `lua-stdlib/definitions/functions.lua` equal to the table.

use std::fmt::Write;

use super::{Function, built_in};
use crate::engines::Passing;

const FILE: &str = "lua-stdlib/definitions/functions.lua";

fn definitions() -> String {
    let mut text =
        "---@meta\n-- Generated from `src/runtime/functions/` by `cargo test definitions`.\n"
            .to_owned();
    let mut declared = vec![""];
    // One without a summary is wrapped by Lua that describes it.
    for function in built_in().iter().filter(|it| !it.help.summary.is_empty()) {
        let library = function.signature.library;
        if !declared.contains(&library) {
            declared.push(library);
            writeln!(text, "\n{library} = {{}}").unwrap();
        }
        define(&mut text, function).unwrap();
    }
    text
}

fn define(text: &mut String, function: &Function) -> std::fmt::Result {
    let Function {
        signature, help, ..
    } = function;
    writeln!(text, "\n---{}", help.summary)?;
    let names: Vec<_> = signature.parameters.iter().map(|it| it.name).collect();
    let type_of = |name: &str| {
        help.parameter_types
            .iter()
            .find(|it| it.0 == name)
            .unwrap()
            .1
    };
    for name in &names {
        writeln!(text, "---@param {name} {}", type_of(name))?;
    }
    if !help.result_type.is_empty() {
        writeln!(text, "---@return {}", help.result_type)?;
    }
    if (signature.parameters.first()).is_some_and(|it| it.passing == Passing::Address) {
        let typed = |name: &&str| format!(", {name}: {}", type_of(name));
        let (rest, result): (String, _) =
            (names[1..].iter().map(typed).collect(), help.result_type);
        writeln!(
            text,
            "---@overload fun(slug: string, path: string{rest}): {result}"
        )?;
    }
    writeln!(text, "function {signature}({}) end", names.join(", "))
}

#[test]
fn the_editors_definitions_are_those_of_the_table() {
    let path = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join(FILE);
    let wanted = definitions();
    if std::fs::read_to_string(&path).ok().as_ref() != Some(&wanted) {
        std::fs::write(&path, wanted).unwrap();
        panic!("{FILE} was out of date, and has been written anew: commit it");
    }
}
