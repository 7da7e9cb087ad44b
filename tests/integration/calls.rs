//! Parameters, persisting, side effects and the result cache.

use std::thread;

use crate::rig::{Project, Value, fetch, json};

fn echo(config: &str) -> String {
    format!(
        "## config\n```yaml\n{config}\n```\n{}",
        fetch("lua", "result = config")
    )
}

#[test]
fn the_envelope_names_what_ran() {
    let project = Project::new();
    project.node(
        "n",
        "## sum\n```lua[execute=true]\nprint('adding') result = 2\n```\n",
    );
    let metadata = json!({"type": "graphnode", "slug": "n", "path": "sum", "target_fence": "lua[execute=true]"});
    assert_eq!(
        project.json("call n:sum").json(),
        json!({"data": 2, "metadata": metadata, "logs": ["adding"]})
    );
}

#[test]
fn a_quoted_value_in_a_map_takes_the_type_of_its_default() {
    let project = Project::new();
    project.node(
        "n",
        echo("to: {zip: 1, code: 1, name: a, at: {home: true}}"),
    );
    let server = project.serve("");
    // A long body is handed to the engine unparsed, where nothing in it has to change.
    for name in ["4".to_owned(), "4".repeat(100_000)] {
        let given = json!({"zip": "4", "code": "04", "name": name, "at": {"home": "false"}});
        assert_eq!(
            server.post("/api/call/n", json!({"to": given})).data(),
            json!({"to": {"zip": 4, "code": "04", "name": name, "at": {"home": false}}})
        );
    }
}

#[test]
fn text_takes_the_type_of_its_default() {
    let project = Project::new();
    project.node("n", echo("code: '1'\nsize: 1\ndb: {host: a, port: 1}"));
    let data = project
        .json("call n code=007 size=7 db.port=2 free=3 'list:=[1]'")
        .data();
    assert_eq!(
        data,
        json!({"code": "007", "size": 7, "db": {"host": "a", "port": 2}, "free": "3", "list": [1]})
    );
    project
        .json("call n size=many")
        .has("size")
        .error("bad_request");
}

#[test]
fn reserved_keys_never_reach_config() {
    let project = Project::new();
    project.node("n", fetch("lua", "result = {{keys = #dict.keys(config)}}"));
    let data = project
        .json("call n _persist=false TableConfig.format=json")
        .data();
    assert_eq!(data["rows"], json!([[0]]));
    assert_eq!(
        project.json("call n _persits=true").error("bad_request")["hint"],
        "did you mean `_persist`?"
    );
    project
        .json("call n 'OtherConfig:={}'")
        .error("bad_request");
}

#[test]
fn a_default_that_reads_another_key_sees_the_parameter() {
    let project = Project::new();
    project.node("n", echo("host: a\nurl: http://${:config.host}/"));
    assert_eq!(project.json("call n").data()["url"], "http://a/");
    assert_eq!(project.json("call n host=b").data()["url"], "http://b/");
    let data = project.json("call n 'host=${:config.url}'").data();
    assert_eq!(data["url"], "http://${:config.url}/");
}

#[test]
fn persist_writes_only_the_parameters_and_as_data() {
    let project = Project::new();
    project.node("n", echo("db: {host: a,  port: 1}  # main\nnote: x"));
    let data = project
        .json("call n db.port=2 'note=${n:fetch}' --persist")
        .data();
    assert_eq!(
        data,
        json!({"db": {"host": "a", "port": 2}, "note": "${n:fetch}"})
    );
    assert!(
        project
            .read("nodes/n.md")
            .contains("db: {host: a,  port: 2}  # main\n")
    );
    assert_eq!(project.json("call n").data(), data);
}

#[test]
fn a_call_fence_can_persist() {
    let project = Project::new();
    project.node("n", echo("size: 1"));
    project.node("page", fetch("graphnode:n[persist=true]", "size: 5"));
    project.run("call page").success();
    assert_eq!(project.json("peek n:config.size").field("value"), 5);
}

#[test]
fn a_refused_call_persists_nothing() {
    let project = Project::new();
    let text = echo("size: 1");
    project.node("n", &text);
    let server = project.serve("--persist");
    server
        .call("n:absent", json!({"size": 2}))
        .error("not_found");
    server
        .get("/api/call/n?size=3&_persist=true")
        .error("bad_request");
    assert_eq!(server.get("/api/call/n?size=4").data()["size"], 4);
    assert_eq!(project.read("nodes/n.md"), text);
}

#[test]
fn side_effects_follow_the_request_through_nested_calls() {
    let project = Project::new();
    project.node(
        "send",
        format!(
            "---\nside_effects: yes\n---\n{}",
            fetch("lua", "result = 'sent'")
        ),
    );
    project.node("calls", fetch("lua", "result = call('send')"));
    project.node("peeks", fetch("lua", "result = peek('send:fetch')"));
    let server = project.serve("");
    assert_eq!(server.call("calls", json!({})).data(), "sent");
    server.get("/api/call/calls").error("forbidden");
    server.get("/api/peek/calls?path=fetch").error("forbidden");
    server.get("/api/node/calls").has("forbidden");
    server.call("peeks", json!({})).error("forbidden");
}

#[test]
fn a_nested_timeout_can_be_caught_but_adds_no_time() {
    let project = Project::new();
    project.node("brief", fetch("lua[timeout=50ms]", "time.sleep(30)"));
    project.node(
        "long",
        fetch("lua[timeout=60s]", "time.sleep(0.5) result = 1"),
    );
    project.node(
        "catches",
        fetch(
            "lua",
            "local _, why = pcall(call, 'brief') result = why.kind",
        ),
    );
    project.node("waits", fetch("graphnode:long", ""));
    assert_eq!(project.json("call catches").data(), "timeout");
    assert_eq!(project.json("call long --timeout 100ms").data(), 1);
    project.json("call waits --timeout 100ms").error("timeout");
}

const COUNT_RUNS: &str = "time.sleep(0.05) result = state.incr('runs')";

#[test]
fn equal_calls_of_a_cached_fence_run_once() {
    let project = Project::new();
    project.node("n", fetch("lua[cache=1h]", COUNT_RUNS));
    let server = project.serve("");
    thread::scope(|threads| {
        for params in [json!({"a": 1, "b": 2}), json!({"b": 2, "a": 1})]
            .iter()
            .cycle()
            .take(8)
        {
            let (server, params) = (&server, params.clone());
            threads.spawn(move || assert_eq!(server.call("n", params).data(), 1));
        }
    });
    assert_eq!(server.call("n", json!({"a": 1.0, "b": 2})).data(), 2);
}

#[test]
fn a_cached_result_ends_with_its_time_or_its_node() {
    let project = Project::new();
    project.node(
        "brief",
        fetch("lua[cache=1ms]", "result = state.incr('brief')"),
    );
    project.node(
        "kept",
        fetch("lua[cache=1h]", "result = state.incr('kept')") + "## notes\nOld.\n",
    );
    let server = project.serve("");
    let runs = |slug| server.call(slug, json!({})).data();
    assert_eq!([runs("brief"), runs("kept"), runs("kept")], [1, 1, 1]);
    thread::sleep(std::time::Duration::from_millis(10));
    project.run("poke kept:notes New.").success();
    assert_eq!([runs("brief"), runs("kept")], [2, 2]);
}

#[test]
fn errors_are_not_cached() {
    let project = Project::new();
    project.node(
        "n",
        fetch(
            "lua[cache=1h]",
            "assert(state.incr('runs') > 1) result = 'fine'",
        ),
    );
    let server = project.serve("");
    server.call("n", json!({})).error("fence_error");
    assert_eq!(server.call("n", json!({})).data(), "fine");
}

#[test]
fn a_full_cache_drops_its_oldest_results() {
    let project = Project::new();
    project.node(
        "n",
        fetch(
            "lua[cache=1h]",
            "result = {state.incr('runs'), ('x'):rep(1000)}",
        ),
    );
    let server = project.serve("--max-cache 8KiB");
    let run_of = |key: i32| -> Value { server.call("n", json!({"key": key})).data()[0].take() };
    (1..=20).for_each(|key| assert_eq!(run_of(key), key));
    assert_eq!([run_of(20), run_of(1)], [20, 21]);
}

#[test]
fn a_cached_fence_that_calls_itself_does_not_wait_for_itself() {
    let project = Project::new();
    project.node("n", fetch("lua[cache=1h]", "result = call('n')"));
    project.json("call n").error("limit");
}

#[test]
fn a_full_state_refuses_and_loses_nothing() {
    let project = Project::new();
    let code = "state.set('kept', 1)\nlocal _, why = pcall(state.set, 'big', ('x'):rep(2000))\n\
                result = {why.kind, state.get('kept')}";
    project.node("n", fetch("lua", code));
    assert_eq!(
        project.json("call n --max-state 1KiB").data(),
        json!(["limit", 1])
    );
}

#[test]
fn a_bodys_lists_and_maps_reach_whatever_reads_them() {
    let project = Project::new();
    let strict = "---\nparams:\n  rows: array\n  pair: {enum: [[1, 2], []]}\n---\n";
    project
        .node("plain", echo("rows: [0]\nkept: {a: 1}"))
        .node("strict", format!("{strict}{}", echo("rows: [0]")))
        .node("cached", fetch("lua[cache=1h]", "result = config"))
        .node("derived", echo("rows: [0]\nfirst: ${:config.rows[0]}"))
        .node("python", fetch("python", "result = config"));
    let server = project.serve("");
    let rows = json!([{"a": null, "b": {"c": [1.5, "é\n"]}}, []]);
    for slug in ["plain", "strict", "cached", "derived", "python"] {
        for rows in [&rows, &json!([7])] {
            let data = server.call(slug, json!({"rows": rows})).data();
            assert_eq!(data["rows"], *rows, "{slug}");
        }
    }
    assert_eq!(
        server.call("derived", json!({"rows": [7]})).data()["first"],
        7
    );
    let nested = server.call("plain?kept.b=x", json!({"kept": {"a": [2]}}));
    assert_eq!(nested.data()["kept"], json!({"a": [2], "b": "x"}));
    for (body, shown) in [
        (json!({"pair": [3]}), "`pair`: the value is not one of"),
        (
            json!({"rows": {"k": 1}}),
            "`rows`: a map is not of type array",
        ),
    ] {
        let error = server.call("strict", body).error("bad_request");
        assert!(
            error["message"].as_str().unwrap().contains(shown),
            "{error}"
        );
    }

    server
        .call("plain", json!({"rows": [8], "_persist": true}))
        .data();
    assert_eq!(project.json("call plain").data()["rows"], json!([8]));
    let persisting = project.serve("--persist");
    persisting.call("plain", json!({"rows": [9]})).data();
    assert_eq!(project.json("call plain").data()["rows"], json!([9]));
}

#[test]
fn an_edited_module_serves_the_next_call_and_keeps_no_state() {
    let project = Project::new();
    project.node("n", fetch("lua", "result = require('count')()"));
    let server = project.serve("--threads 1");
    for start in 1..10 {
        let module = format!("local n = {start} return function() n = n + 1 return n end");
        project.file("nodes/lib/count.lua", module);
        for _ in 0..3 {
            assert_eq!(server.call("n", json!({})).data(), start + 1);
        }
    }
    project.file("nodes/lib/count.lua", "\nreturn =");
    let broken = server.call("n", json!({}));
    broken.has("lib/count.lua:2").error("bad_node");
}
