//! `moonfence apply`, with fences that run on the executor.

use crate::rig::*;

fn with_hosts(count: usize) -> Project {
    let project = Project::new();
    let names: Vec<String> = (0..count).map(|number| format!("h{number}")).collect();
    let hosts: serde_json::Map<_, _> = names.iter().map(|name| (name.clone(), json!({}))).collect();
    project.file(
        "hosts.yaml",
        json!({"hosts": hosts, "groups": {"all": names}}).to_string(),
    );
    project
}

#[test]
fn settings_come_from_the_first_source_and_only_a_connection_from_a_later_one() {
    let project = with_hosts(2);
    project
        .node("n", fetch("lua", "result = 1"))
        .node("s", fetch("sh", "true"));
    project.file(
        "keys.yaml",
        "groups: {all: {type: password, password: pass-word}}",
    );
    let later = json!({"connection": {"type": "https"}, "requires_credentials": true});
    let steps = json!([
        {"id": "a", "tool": "n", "requires_credentials": false, "execution": later},
        {"id": "b", "tool": "n", "tool_metadata": {"connection": {"type": "http"}}, "execution": later},
        {"id": "c", "tool": "n", "tool_metadata": {}, "execution": later, "note": "kept by another program"},
        {"id": "d", "tool": "s", "platform": "linux"},
        {"id": "e", "tool": "n", "category": "database", "targets": ["h0"]},
    ]);
    project.file("plan.json", json!({"steps": steps}).to_string());
    let run = project.applying("--dry-run --targets h1 -v").run();
    let steps = &report_of(&run)["steps"];
    assert_eq!(
        each(steps, "config_source"),
        json!(["plan", "plan", "execution", "inferred", "inferred"])
    );
    assert_eq!(
        each(steps, "connection"),
        json!(["https", "http", "https", "ssh", "database"])
    );
    let targets: Value = (0..5)
        .map(|step| steps[step]["targets"][0].clone())
        .collect();
    assert_eq!(
        each(&targets, "host"),
        json!([null, null, "h1", "h1", "h0"])
    );
    let group = "groups.all";
    assert_eq!(
        each(&targets, "credential"),
        json!([null, null, group, group, group])
    );
    run.stderr_has(r#"config_source="execution""#);
    assert!(!project.path("plan.json.journal").exists());
    project
        .applying("")
        .run()
        .failure()
        .stderr_has("needs a target");
}

#[test]
fn a_failing_target_skips_what_depends_on_it_and_nothing_else() {
    let project = with_hosts(3);
    let code =
        "assert(context.target.name ~= config.bad, 'no good') result = {context.target.name}";
    project
        .node("n", fetch("lua", code))
        .node("echo", fetch("lua", "result = config"));
    project.plan(
        r#"[{id: a, tool: n, targets: [h1, all], inputs: {bad: h0}}, {id: b, tool: n, targets: [h0, h2]},
            {id: c, tool: echo, depends_on: [a, b]}, {id: d, tool: echo, depends_on: [c]},
            {id: e, tool: echo, inputs: {all: "${steps:b}", text: "at ${steps:b.h2[0]}"}},
            {id: f, tool: echo, inputs: {x: "${steps:b.h1}"}}]"#,
    );
    let report = project.apply("");
    let statuses = json!(["failed", "ok", "skipped", "skipped", "ok", "failed"]);
    assert_eq!(each(&report["steps"], "status"), statuses);
    assert_eq!(
        each(&report["steps"][0]["targets"], "status"),
        json!(["ok", "failed", "ok"])
    );
    let expected = json!({"all": {"h0": ["h0"], "h2": ["h2"]}, "text": "at h2"});
    assert_eq!(first_target(&report, 4)["data"], expected);
    assert_ended(first_target(&report, 5), "failed", "no key `h1`");
}

#[test]
fn exactly_as_many_jobs_as_forks_run_at_once() {
    let project = with_hosts(6);
    let code = r#"local running = state.incr("running")
        if running == 4 then state.set("met", true) end
        repeat time.sleep(0.05) until state.get("met")
        state.incr("running", -1)
        result = running"#;
    project.node("n", fetch("lua", code));
    project.plan("[{id: a, tool: n, targets: [h0, h1]}, {id: b, tool: n, targets: all}]");
    let report = project.apply("--forks 4");
    let seen = [0, 1].map(|step| each(&report["steps"][step]["targets"], "data"));
    let counts = seen.iter().flat_map(|list| list.as_array().unwrap());
    assert_eq!(counts.map(|count| count.as_i64().unwrap()).max(), Some(4));
}

#[test]
fn forks_beyond_the_python_pool_wait_without_losing_their_time() {
    let project = with_hosts(100);
    let code = "import time; time.sleep(0.04); result = 1";
    project.node("n", tool("execution: {timeout: 3s}", "python", code));
    project.plan("[{id: a, tool: n, targets: all}]");
    assert_eq!(
        project.apply("--forks 100 --python-workers 1 --max-queue 2")["status"],
        "ok"
    );
}

#[test]
fn a_timeout_stops_each_attempt_and_outlasts_the_default() {
    let project = Project::new();
    let execution = "execution: {timeout: 50ms, retry: {attempts: 2, backoff: 1ms}}";
    project.node("spin", tool(execution, "lua", "while true do end"));
    project.node(
        "slow",
        tool(
            "execution: {timeout: 1m}",
            "lua",
            "time.sleep(0.2) result = 1",
        ),
    );
    project.plan("[{id: a, tool: spin}, {id: b, tool: slow}]");
    let report = project.apply("--timeout 10ms");
    assert_eq!(each(&report["steps"], "status"), json!(["failed", "ok"]));
    assert_eq!(first_target(&report, 0)["error"]["kind"], "timeout");
    assert_eq!(first_target(&report, 0)["attempts"], 2);
}

#[test]
fn a_shell_fence_meant_for_a_target_never_runs_here() {
    let project = with_hosts(1);
    project
        .node("shell", fetch("sh", "touch ran"))
        .node("alias", fetch("graphnode:shell", ""));
    project.file(
        "plan.json",
        r#"{"steps": [{"id": "a", "tool": "shell", "targets": ["h0"]}]}"#,
    );
    project.applying("").json().error("bad_request");
    project.plan("[{id: a, tool: alias, targets: h0}]");
    assert_ended(
        first_target(&project.apply(""), 0),
        "failed",
        "meant for a target",
    );
    assert!(!project.path("ran").exists());
}

#[test]
fn another_location_is_refused_without_a_broker() {
    let project = Project::new();
    project.node(
        "n",
        tool("execution: {execution_location: edge}", "lua", "result = 1"),
    );
    project.plan("[{id: a, tool: n}]");
    project
        .applying("")
        .json()
        .has("`edge` needs --nats")
        .error("bad_request");
}

#[test]
fn a_database_tool_queries_each_targets_own() {
    let project = Project::new();
    let code = r#"import sqlite3
with sqlite3.connect(context.target["vars"]["file"]) as db:
    db.execute("create table if not exists visits (who)")
    db.execute("insert into visits values (?)", [context.credentials["username"]])
    result = [who for (who,) in db.execute("select who from visits")]"#;
    project.node("n", tool("category: database", "python", code));
    project.file(
        "hosts.yaml",
        "hosts: {a: {vars: {file: a.db}}, b: {vars: {file: b.db}}}",
    );
    let login = |name| json!({"type": "password", "username": name, "password": "pass-word"});
    project.file(
        "keys.yaml",
        json!({"hosts": {"a": login("ann"), "b": login("bo")}}).to_string(),
    );
    project
        .plan("[{id: x, tool: n, targets: a}, {id: y, tool: n, targets: [a, b], depends_on: x}]");
    let report = project.apply("");
    assert_eq!(
        each(&report["steps"][1]["targets"], "data"),
        json!([["ann", "ann"], ["bo"]])
    );
}

#[test]
fn a_terminal_shows_progress() {
    let project = with_hosts(2);
    project.node("n", fetch("lua", "time.sleep(0.3) result = 1"));
    project.plan("[{id: pause, tool: n, targets: all}]");
    let command = format!(
        "stty cols 100; '{}' apply plan.json --inventory hosts.yaml --forks 1",
        binary()
    );
    let terminal = project
        .program("script")
        .args("-qe /dev/null -c")
        .arg(command);
    terminal
        .env("TERM", "xterm")
        .run()
        .success()
        .stdout_has("1/2 pause on h0: ok");
    assert_eq!(project.applying("").run().stderr, "");
}

#[test]
fn a_plan_from_elsewhere_may_say_more_or_less() {
    let project = Project::new();
    project.node("n", fetch("lua", "result = 1"));
    let connection = json!({"type": "local", "protocol": "none"});
    let plan = json!({"version": "1.0", "stats": {}, "steps": [
        {"tool": "n", "platform": "", "execution_location": "", "idx": 0},
        {"tool": "n", "depends_on": [1], "execution": {"connection": {"type": "winrm"}},
         "tool_metadata": {"connection": connection, "owner": "ops", "retry": {"attempts": 2, "jitter": true}}},
    ]});
    project.file("plan.json", plan.to_string());
    let report = project.apply("");
    assert_eq!(report["status"], "ok");
    assert_eq!(each(&report["steps"], "id"), json!(["1", "2"]));
    assert_eq!(
        each(&report["steps"], "config_source"),
        json!(["inferred", "plan"])
    );

    project.file("plan.json", r#"{"steps": [{"tool": "n", "target": "a"}]}"#);
    project
        .applying("")
        .run()
        .failure()
        .stderr_has("did you mean `targets`?");
}
