//! `alert: {silent: …}`, and the same for a key.

use crate::rig::*;

fn project_with_notifier() -> Project {
    let project = Project::new();
    let code = "db.set('told', (db.get('told') or '') .. config.message .. ';') result = 1";
    project.node("tell", fetch("lua", code));
    project.node("told", fetch("lua", "result = db.get('told') or ''"));
    project
}

#[track_caller]
fn await_told(server: &Server, text: &str) -> String {
    eventually(text, || {
        let told = server.get("/api/call/told").data();
        told.as_str()
            .filter(|it| it.contains(text))
            .map(String::from)
    })
}

/// Waits for the alert of a new node, by when any earlier one would have come.
fn await_canary(project: &Project, server: &Server, slug: &str) -> String {
    project.node(
        slug,
        fetch_under("alert: {silent: 1100ms}", "lua", "result = 1"),
    );
    await_told(server, &format!("{slug} failed"))
}

#[test]
fn a_silent_node_alerts_once_and_recovers_by_a_call_of_another_process() {
    let project = project_with_notifier();
    project.node(
        "n",
        fetch_under("alert: {silent: 1s, after: 5}", "lua", "result = 1"),
    );
    let mut server = project.serve("--alert tell");
    await_told(&server, "n failed: no success for 1s;");
    server.stop(Signal::TERM);

    let server = project.serve("--alert tell");
    server.get("/api/call/n").data();
    let told = await_canary(&project, &server, "idle");
    assert_eq!(
        (told.matches("n failed").count(), told.contains("recovered")),
        (1, false)
    );
    project.json("call n --alert tell").data();
    await_told(&server, "n has recovered;");
}

#[test]
fn a_webhook_counts_only_with_a_status_under_400() {
    let project = project_with_notifier();
    let metadata = "webhook: true\nkeep: 5\nalert: {silent: 1s}";
    let code = "result = {status = tonumber(context.request.query.status), body = ''}";
    project.node("n", fetch_under(metadata, "lua", code));
    let server = project.serve("--alert tell");
    await_told(&server, "n failed");
    assert_eq!(server.get("/hook/n?status=401").status, 401);
    assert!(!await_canary(&project, &server, "idle").contains("recovered"));
    server.get("/hook/n?status=202");
    await_told(&server, "n has recovered;");
}

#[test]
fn each_key_is_watched_apart_until_a_success_without_silent() {
    let project = project_with_notifier();
    let code = "runs.alert(config.key, nil, {silent = config.silent}) result = 1";
    project.node("n", fetch("lua", code));
    let server = project.serve("--alert tell");
    for (key, silent) in [
        ("attic", json!("3s")),
        ("attic", json!(null)),
        ("hall", json!("1h")),
        ("cellar", json!(3)),
    ] {
        server
            .call("n", json!({"key": key, "silent": silent}))
            .data();
    }
    assert_eq!(
        await_told(&server, "cellar"),
        "n (cellar) failed: no success for 3s;"
    );
    server
        .call("n", json!({"key": "cellar", "silent": "1h"}))
        .data();
    await_told(&server, "n (cellar) has recovered;");
    for wrong in [json!("soon"), json!(0)] {
        server
            .call("n", json!({"key": "a", "silent": wrong}))
            .error("bad_request");
    }
}

#[test]
fn check_refuses_a_silence_that_is_no_duration() {
    let project = project_with_notifier();
    project.node(
        "n",
        fetch_under("alert: {call: tell, silent: often}", "lua", "result = 1"),
    );
    project.run("check n").failure().stdout_has("alert.silent");
}
