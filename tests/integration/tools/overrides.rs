//! `--override`

use crate::rig::*;

const CONFIG: &str =
    "limit: 4\nroom: hall\ntags: [a]\nalarm: {tone: low, times: 2}\nlabel: ${:config.room}!\n";

fn fridge(metadata: &str) -> Project {
    let project = Project::new();
    let node = fetch_under(metadata, "lua", "result = config");
    project.node("n", format!("{node}## config\n```yaml\n{CONFIG}```\n"));
    project.file(
        "box.yaml",
        "override:\n  - n:limit=6\n  - n:alarm.tone=high\n",
    );
    project
}

#[test]
fn an_override_is_typed_as_a_parameter_and_lies_under_one() {
    let project = fridge("");
    let call = |words: &str| {
        project
            .json(&format!("call n --config box.yaml {words}"))
            .data()
    };
    let data = call("--override n:room=12 --override n:tags:=[1] alarm.times=3");
    let alarm = json!({"tone": "high", "times": 3});
    assert_eq!(
        data,
        json!({"limit": 6, "room": "12", "tags": [1], "alarm": alarm, "label": "12!"})
    );
    assert_eq!(call("--override n:limit=7")["limit"], 7);
    assert_eq!(call("limit=9")["limit"], 9);
    assert_eq!(
        call("--override n:room=${:config.limit}")["room"],
        "${:config.limit}"
    );
    project.run("call n --override limit=6").exits(2);
}

#[test]
fn params_lock_a_key_for_callers_and_not_for_the_operator() {
    let project = fridge("params: {depth: {type: integer, maximum: 9, required: true}}");
    let data = project
        .json("call n --config box.yaml --override n:depth=3")
        .data();
    assert_eq!((&data["limit"], &data["depth"]), (&json!(6), &json!(3)));
    project
        .json("call n --override n:depth=10")
        .has("--override")
        .error("bad_node");
}

#[test]
fn a_peek_and_a_form_show_what_counts_and_raw_the_file() {
    let project = fridge("");
    let server = project.serve("--config box.yaml");
    let peek = |query: &str| {
        server
            .get(&format!("/api/peek/n?path={query}"))
            .field("value")
    };
    assert_eq!(
        [peek("config.limit"), peek("config.limit&level=raw")],
        [6, 4]
    );
    assert_eq!(peek("config")["alarm"]["tone"], "high");
    server.get("/view/n").has(r#"value="6""#);
}

#[test]
fn no_write_changes_an_overridden_key_or_saves_an_override() {
    let project = fridge("");
    project.run("poke n:config.limit 3").success();
    let (server, before) = (
        project.serve("--config box.yaml"),
        project.read("nodes/n.md"),
    );
    for poke in [
        json!({"path": "config.limit", "value": 5}),
        json!({"path": "config.limit", "value": 5, "dry_run": true}),
        json!({"path": "config.limit", "op": "delete"}),
        json!({"path": "config.alarm", "value": {"times": 2}}),
    ] {
        server
            .post("/api/poke/n", poke)
            .has("overridden")
            .error("forbidden");
    }
    server.post("/api/undo/n", json!({})).error("forbidden");
    server
        .call("n", json!({"limit": 5, "_persist": true}))
        .error("forbidden");
    assert_eq!(project.read("nodes/n.md"), before);

    server
        .post(
            "/api/poke/n",
            json!({"path": "config.room", "value": "shed"}),
        )
        .field("etag");
    let data = server
        .call("n", json!({"alarm.times": 5, "_persist": true}))
        .data();
    assert_eq!(
        (&data["limit"], &data["alarm"]["tone"]),
        (&json!(6), &json!("high"))
    );
    let after = before
        .replace("hall", "shed")
        .replace("times: 2", "times: 5");
    assert_eq!(project.read("nodes/n.md"), after);
}

#[test]
fn an_override_of_what_is_not_there_fails_check_and_only_its_node() {
    let project = fridge("");
    project.node("other", fetch("lua", "result = 1"));
    project.run("check --config box.yaml").success();
    for (wrong, cause) in [
        ("n:alarm.tune=high", "did you mean `alarm.tone`"),
        ("n:limit=six", "not a number"),
        ("freezer:limit=6", "freezer"),
    ] {
        project
            .run(&format!("check --override {wrong}"))
            .failure()
            .stdout_has(cause);
    }
    let mut server = project.serve("--override n:depth=6 --override freezer:limit=6");
    server.call("other", json!({})).data();
    server.call("n", json!({})).has("depth").error("bad_node");
    server
        .post("/api/poke/n", json!({"path": "config.depth", "value": 1}))
        .field("etag");
    assert_eq!(server.call("n", json!({})).data()["depth"], 6);
    server
        .stop(Signal::TERM)
        .stderr_has("freezer")
        .stderr_has("depth");
}
