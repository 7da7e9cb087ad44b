//! `moonfence test` leaves the live data and the real nodes alone.

use std::os::unix::fs::symlink;

use crate::rig::*;

fn suite(body: &str) -> String {
    format!("## test\n```lua[execute=true]\nresult = suite.new()\n{body}\n```\n")
}

#[test]
fn only_the_command_line_gives_suites_the_live_data() {
    let project = Project::new();
    project.node("count", fetch("lua", "result = db.incr('n')"));
    project.node(
        "n",
        suite("result:equal('count', call('count'), tonumber(config.expected))"),
    );
    project.file("settings.yaml", "data: live\n");
    project.run("call count").success();
    project.run("call count --data live").success();
    project.run("test expected=1").success();
    project
        .run("test expected=1 --config settings.yaml")
        .success();
    project
        .command("test expected=1")
        .env("MOONFENCE_DATA", "live")
        .run()
        .success();
    project.run("--data=live test expected=2").success();
    assert_eq!(project.json("call count").data(), 2);
    assert_eq!(project.json("call count --data live").data(), 3);
}

#[test]
fn a_suite_sees_its_own_pokes_and_leaves_nothing_behind() {
    let (project, boiler) = (Project::new(), "## config\n```yaml\nday: 20\n```\n");
    project
        .node("house/boiler", boiler)
        .node(".volume/stove", boiler);
    project
        .file("nodes/lib/limits.lua", "return {day = 99}")
        .file("tmp/kept", "");
    symlink(
        project.path("nodes/house/boiler.md"),
        project.path("nodes/alias.md"),
    )
    .unwrap();
    symlink(".volume", project.path("nodes/mounted")).unwrap();
    let body = "poke('alias:config.day', require('limits').day)
        poke('mounted/stove:config.day', 98)
        poke('new:notes', 'New.', {create = true})
        result:equal('days', {peek('house/boiler:config.day'), peek('mounted/stove:config.day')}, {99, 98})";
    project.node("n", suite(body));
    project
        .command("test")
        .env("TMPDIR", project.path("tmp"))
        .run()
        .success();
    assert_eq!(project.read("nodes/house/boiler.md"), boiler);
    assert_eq!(project.read("nodes/.volume/stove.md"), boiler);
    assert!(!project.path("nodes/new.md").exists());
    assert_eq!(std::fs::read_dir(project.path("tmp")).unwrap().count(), 1);
}
