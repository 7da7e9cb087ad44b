//! The nodes that `init` writes.

use std::fs;
use std::path::Path;

use crate::rig::*;

fn initialised() -> Project {
    let project = Project::empty();
    project.run("init").success();
    project
}

/// Points a value that names the default port at the test's own server.
fn aim(project: &Project, address: &str, url: &str) {
    project.run(&format!("poke {address} {url}")).success();
}

#[test]
fn init_writes_every_node_of_the_repository() {
    let project = initialised();
    for entry in fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("nodes")).unwrap() {
        let entry = entry.unwrap();
        let written = project.read(&format!("nodes/{}", entry.file_name().display()));
        assert_eq!(written, fs::read_to_string(entry.path()).unwrap());
    }
}

#[test]
fn check_finds_neither_errors_nor_warnings() {
    let run = initialised().run("check").success();
    let printed = format!("{}{}", run.stdout, run.stderr);
    assert!(!printed.contains(".md"), "{printed}");
}

#[test]
fn the_suite_passes_beside_a_server_and_restores_its_fixture() {
    let project = initialised();
    let fixture = project.read("nodes/poke-test-fixture.md");
    let server = project.serve("");
    aim(&project, "poke-test-data:config.base_url", &server.url);
    project.run("test").success();
    let page = project.run("render poke-test-data").success();
    page.stdout_has("| Increment | PASS | config.visits became 42 |");
    assert_eq!(project.read("nodes/poke-test-fixture.md"), fixture);
}

#[test]
fn the_suite_passes_with_no_server() {
    let project = initialised();
    let fixture = project.read("nodes/poke-test-fixture.md");
    project.run("test").success().stdout_has("9 passed");
    assert_eq!(project.read("nodes/poke-test-fixture.md"), fixture);
    project.run("test --read-only").failure();
}

#[test]
fn the_doorbells_suite_tries_its_signature() {
    let project = initialised();
    let command = project.command("test doorbell-test --allow-env DOORBELL_SECRET");
    let run = command.env("DOORBELL_SECRET", "open sesame").run();
    run.success().stdout_has("3 passed");
}

#[test]
fn the_suite_fails_when_pokes_do() {
    let project = initialised();
    let server = project.serve("--read-only");
    aim(&project, "poke-test-data:config.base_url", &server.url);
    project.run("test").failure().stdout_has("read-only");
}

#[test]
fn twins_give_the_same_data() {
    let project = initialised();
    for (slug, params) in [("hello", "name=Ada"), ("counter", "by=5"), ("counter", "")] {
        let twin = project.json(&format!("call {slug}-py {params}")).data();
        assert_eq!(project.json(&format!("call {slug} {params}")).data(), twin);
    }
    assert_eq!(project.json("peek counter:tally.count").field("value"), 6);
}

#[test]
fn the_morning_page_quotes_its_fortunes() {
    let page = initialised().run("render morning").success();
    page.stdout_has("# Good morning, reader").stdout_has("\n> ");
}

#[test]
fn fortunes_never_repeat() {
    let data = initialised().json("call fortune count=100").data();
    let fortunes = data["fortunes"].as_array().unwrap();
    let distinct: std::collections::HashSet<_> = fortunes.iter().collect();
    assert_eq!((fortunes.len(), distinct.len()), (6, 6));
}

#[test]
fn the_status_page_tells_up_from_down() {
    let project = initialised();
    let mut server = project.serve("");
    let health = format!("{}/healthz", server.url);
    aim(&project, "status:config.services[0].url", &health);
    project.run("render status").success().stdout_has("| up");
    server.stop(Signal::TERM);
    project.run("render status").success().stdout_has("| down");
}
