//! The patched and sandboxed Lua gives the results and errors of the `lua5.4` program.

use crate::rig::*;

const PRELUDE: &str = include_str!("../lua/prelude.lua");

/// Runs one of the scripts in `tests/lua/` in both, and compares what it observed.
fn assert_same_as_reference(script: &str) {
    require("lua5.4");
    let script = format!("{PRELUDE}{script}return table.concat(lines, '\\n')");
    let project = Project::new();
    let reference = project.program("lua5.4").arg("-e");
    let reference = reference.arg("io.write(assert(load(io.read('a'), '=script'))())");
    let theirs = reference.stdin(script.as_str()).run().success().stdout;

    let fence = "result = assert(load(config.script, '=script'))()";
    project.node("run", fetch("lua", fence));
    let server = project.serve("--timeout 50s");
    let ours = server.call("run", json!({"script": script})).data();
    let ours = ours.as_str().unwrap();

    assert!(!theirs.is_empty());
    for (ours, theirs) in ours.lines().zip(theirs.lines()) {
        assert_eq!(ours, theirs);
    }
    assert_eq!(ours.lines().count(), theirs.lines().count());
}

#[test]
fn coroutines() {
    assert_same_as_reference(include_str!("../lua/coroutines.lua"));
}

#[test]
fn patterns() {
    assert_same_as_reference(include_str!("../lua/patterns.lua"));
}

#[test]
fn strings() {
    assert_same_as_reference(include_str!("../lua/strings.lua"));
}

#[test]
fn tables() {
    assert_same_as_reference(include_str!("../lua/tables.lua"));
}
