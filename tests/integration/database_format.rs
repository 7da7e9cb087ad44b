//! `tests/fixtures/format-1` was written by version 0.2.0, and every later one must open it.
//! Never make it again: a new format gets a fixture of its own.

use std::path::Path;

use crate::rig::*;

fn fixture() -> Project {
    let project = Project::new();
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/format-1");
    for (from, to) in [("nodes", "nodes"), ("data", "nodes/.moonfence")] {
        for entry in std::fs::read_dir(root.join(from)).unwrap() {
            let entry = entry.unwrap();
            let copy = format!("{to}/{}", entry.file_name().display());
            project.file(&copy, std::fs::read(entry.path()).unwrap());
        }
    }
    project
}

#[test]
fn keys_series_tables_and_migrations_are_as_they_were_left() {
    let expected = json!({
        "count": 42,
        "key": {"name": "Å", "keys": [1, 2.5]},
        "points": [
            {"time": "1970-01-02T00:00:00+00:00", "value": 11},
            {"time": "1970-01-02T00:00:00+00:00", "value": 11.5},
            {"time": "1970-01-02T01:00:00+00:00", "value": -3},
        ],
        "rows": [{"item": "crème", "grams": 250}],
    });
    assert_eq!(fixture().json("call pantry").data(), expected);
}

#[test]
fn history_is_read_and_a_poke_is_undone() {
    let project = fixture();
    let last = project.json("peek beat:.last").field("value");
    assert_eq!(last["data"], "beat");
    let failed = project.json("runs pump --status failed").field("runs");
    assert_eq!(failed[1]["id"], "b29d4b6c996ec640b8f37e2dadf05516");
    assert_eq!(failed[1]["error"]["message"], "no pressure");
    assert_eq!(failed[1]["logs"], json!(["checking"]));

    let pokes = project.json("peek pantry:.history").field("value");
    assert_eq!(pokes[0]["context"], "fixture");
    project.run("undo pantry").success();
    assert!(project.read("nodes/pantry.md").contains("item: flour"));
}

#[test]
fn the_queued_run_is_done_and_ends_the_raised_alert() {
    let project = fixture();
    let server = project.serve("");
    assert_eq!(server.ended("32b6e901d2acebcf0b63aedb7043a96e")["data"], 2);
    let cut_short = server.ended("e116ea287fcf2088e3cc33ec83dcf037");
    assert_eq!(cut_short["status"], "interrupted");
    let alerts = eventually("the recovery", || {
        Some(server.runs("slug=tell&status=ok")).filter(|runs| runs.len() == 2)
    });
    assert_eq!(alerts[0]["data"], json!(["recovered", 2]));
}

#[test]
fn waiting_messages_are_delivered_and_the_old_filter_is_dropped() {
    let (project, broker) = (fixture(), Mosquitto::start());
    subscriber(&project, "slow", "subscribe: [new, +/new]", "");
    // The session as that version left it: of MQTT 3.1.1, and with a backlog.
    let session = broker.client("mosquitto_sub", "-V 311 -c -i box -E -t old -t new");
    session.run().success();
    broker.publish_numbers("new", 21..100);
    let server = broker.serve(&project, "--mqtt-client-id box");
    broker.publish("new", "100");
    let expected: Vec<_> = (1..=100).map(|number| number.to_string()).collect();
    assert_eq!(await_seen(&server, "slow", "100"), expected);
    assert_eq!(broker.logged("Received UNSUBSCRIBE"), 1);
}

#[test]
fn a_poke_is_undone_beside_later_changes_and_only_in_its_own_place() {
    let project = fixture();
    project.run("poke pantry:config.other rice").success();
    project.run("undo pantry 1").success();
    assert!(
        project
            .read("nodes/pantry.md")
            .contains("item: flour\nother: rice\n")
    );

    let project = fixture();
    let moved = "## config\n```yaml\nitem: oats\n```\n## spare\n```yaml\nitem: rice\n```\n";
    project
        .node("pantry", moved)
        .json("undo pantry")
        .error("stale");
    assert_eq!(project.read("nodes/pantry.md"), moved);
}

#[test]
fn a_node_that_is_broken_at_the_upgrade_keeps_its_old_filter() {
    let (project, broker) = (fixture(), Mosquitto::start());
    subscriber(&project, "slow", "subscribe: old\ndescription: a: b", "");
    let session = broker.client("mosquitto_sub", "-V 311 -c -i box -E -t old");
    session.run().success();
    broker.publish("old", "21");
    let server = broker.serve(&project, "--mqtt-client-id box");
    broker.publish("old", "22");
    await_metric(&server, "moonfence_mqtt_messages_waiting", 22);
    subscriber(&project, "slow", "subscribe: old", "");
    let expected: Vec<_> = (1..=22).map(|number| number.to_string()).collect();
    assert_eq!(await_seen(&server, "slow", "22"), expected);
}
