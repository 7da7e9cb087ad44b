//! `_trace`, `--slow`, and what `bench` tells of nested calls and ports.

use crate::rig::*;

fn names(step: &Value) -> Vec<&str> {
    let children = step["children"].as_array().unwrap().iter();
    children.map(|it| it["name"].as_str().unwrap()).collect()
}

#[test]
fn a_trace_has_nested_calls_hosts_and_sql() {
    let (project, upstream) = (Project::new(), Upstream::start(|_| Response::new(200, "")));
    let url = format!("{}/hushed?key=hushed", upstream.url);
    project.node("inner", fetch("http:get", &format!("url: {url}")));
    project.node("rows", fetch("sql[execute=true]", "select 2"));
    let code =
        format!("call('inner') http.post('{url}') db.sql('select 1') call('rows') result = 1");
    project.node("n", fetch("lua", &code));
    let server = project.serve("");
    for reply in [
        project.json("call n --trace"),
        project.json(&format!("call n --trace --server {}", server.url)),
        server.call("n", json!({"_trace": true, "rows": [1]})),
    ] {
        let trace = reply.field("trace");
        assert_eq!(trace["name"], "n");
        assert_eq!(
            names(&trace),
            ["inner", "POST 127.0.0.1", "select 1", "rows"]
        );
        assert_eq!(names(&trace["children"][0]), ["GET 127.0.0.1"]);
        assert_eq!(names(&trace["children"][3]), ["select 2"]);
        assert!(trace["ms"].as_f64() > trace["children"][0]["ms"].as_f64());
        assert!(!reply.body.contains("hushed"));
    }
    assert!(
        !server
            .post("/api/call/n?_trace=false", json!({}))
            .body
            .contains("trace")
    );
    project
        .json("call n --trace --background")
        .error("bad_request");
    let run = project.run("call n --trace").success();
    assert_eq!(run.stderr_has("    GET 127.0.0.1").stdout, "1\n");
}

#[test]
fn an_error_has_its_trace_with_what_was_cut_off() {
    let project = Project::new();
    project.node("stuck", fetch("lua", "time.sleep(60)"));
    project.node(
        "n",
        fetch_under("keep: 5", "lua[timeout=1s]", "call('stuck')"),
    );
    let server = project.serve("");
    for options in [String::new(), format!("--server {}", server.url)] {
        let reply = project.json(&format!("call n --trace {options}"));
        reply.error("timeout");
        assert_eq!(names(&reply.field("trace")), ["stuck"]);
    }
}

#[test]
fn many_children_are_summed_by_name() {
    let project = Project::new();
    project.node("leaf", fetch("lua", "result = 1"));
    project.node("branch", fetch("lua", "result = call('leaf')"));
    let code = "for i = 1, config.calls do call('branch') end
                for i = 1, config.texts do db.sql('select ' .. i) end result = 1";
    project.node("n", fetch("lua", code));
    let trace = |params| {
        project
            .json(&format!("call n --trace {params}"))
            .field("trace")
    };
    assert_eq!(names(&trace("calls:=100 texts:=0")).len(), 100);
    let summed = trace("calls:=250 texts:=150");
    assert_eq!(summed["children"][0]["count"], 250);
    assert_eq!(summed["children"][0]["children"][0]["count"], 250);
    assert_eq!(names(&summed)[99..], ["select 99", "(others)"]);
    assert_eq!(summed["children"][100]["count"], 51);
}

#[test]
fn only_slow_calls_and_runs_are_logged() {
    let project = Project::new();
    project.node("sleeper", fetch("lua", "time.sleep(1.1) result = 1"));
    project.node("sprinter", fetch("lua", "result = 1"));
    project.node("n", fetch("lua", "result = call('sleeper')"));
    let mut server = project.serve("--slow 1s");
    let queued = server.call("n", json!({"_background": true})).field("run");
    server.call("sprinter", json!({})).data();
    assert!(!server.call("n", json!({})).body.contains("trace"));
    server.get(&format!(
        "/api/runs/{}?wait=30s",
        queued["id"].as_str().unwrap()
    ));
    let log = server.stop(Signal::TERM).stderr;
    assert_eq!(
        log.lines()
            .filter(|it| it.contains(r#""name":"sleeper""#))
            .count(),
        2,
        "{log}"
    );
    assert!(!log.contains("sprinter"), "{log}");
}

#[test]
fn a_profile_names_nested_nodes() {
    let project = Project::new();
    project.node("supplier", fetch("sql[execute=true]", "select 1"));
    project.node(
        "n",
        fetch("lua", "call('supplier') result = call('supplier')"),
    );
    let report = project
        .json("bench n --profile --duration 100ms")
        .field("nodes");
    let steps = &report[0]["profile"]["steps"];
    assert_eq!(
        (&steps[0]["name"], &steps[0]["count"]),
        (&json!("supplier"), &json!(2.0))
    );
    assert_eq!(
        (&steps[1]["name"], &steps[1]["depth"]),
        (&json!("select 1"), &json!(1))
    );
    project
        .run("bench n --profile --duration 100ms")
        .success()
        .stdout_has("supplier");
}

#[test]
fn same_shows_the_first_difference_of_a_port() {
    let project = Project::new();
    project.node(
        "old",
        fetch(
            "python",
            "result = {'sum': 2.0, 'items': [{'a': 1}, 'rice']}",
        ),
    );
    let bench = |lua: &str| {
        project.node("new", fetch("lua", &format!("result = {lua}")));
        project.run("bench old new --same --duration 20ms")
    };
    bench("{items = {{a = 1}, 'rice'}, sum = 2}").success();
    for (lua, difference) in [
        (
            "{items = {{a = 1}, 'oats'}, sum = 2}",
            r#"`data.items[1]`: `old` gives "rice", and `new` gives "oats""#,
        ),
        (
            "{items = {{a = 1}}, sum = 2}",
            r#"`data.items[1]`: `old` gives "rice", and `new` gives nothing"#,
        ),
        (
            "{items = {{a = 1, b = null}, 'rice'}, sum = 2}",
            "`data.items[0].b`: `old` gives nothing, and `new` gives null",
        ),
    ] {
        bench(lua).failure().stderr_has(difference);
    }
    project.run("bench old --same").exits(2);
}

#[test]
fn a_commands_short_help_fits_one_screen() {
    let project = Project::new();
    for command in ["call", "poke", "serve", "bench", "apply", "test"] {
        let help = project
            .run(&format!("{command} -h"))
            .success()
            .stdout_has("--nodes")
            .stdout;
        assert!(
            help.lines().count() <= 36 && !help.contains("--max-memory"),
            "{help}"
        );
        project
            .run(&format!("{command} --help"))
            .stdout_has("--max-memory");
    }
}
