//! Looking changes nothing: pages in the browser, and an agent's `read` tools.

use crate::rig::*;

const WAITS: &str = "waits for a call";

fn peek(server: &Server, slug: &str, path: &str) -> Value {
    (server.get(&format!("/api/peek/{slug}?path={path}"))).field("value")
}

/// The result of `moonfence_peek` of a node's `fetch`.
fn agents_peek(server: &Server, slug: &str) -> Value {
    let params = json!({"name": "moonfence_peek", "arguments": {"slug": slug, "path": "fetch"}});
    let request = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params});
    server.post("/mcp", request).field("result")
}

#[test]
fn a_scheduled_node_shows_its_last_run() {
    let project = Project::new();
    let count = "result = {n = state.incr('n')}";
    let template = "## template\n```jinja2\nRun {{ n }}.\n```\n";
    project
        .node("n", fetch_under("every: 1h", "lua", count) + template)
        .node("inline", "At ${n:fetch.n}.")
        .node("fence", "```graphnode:n\n```\n")
        .node("code", fetch("lua", "result = 'Got ' .. call('n').n"))
        .node("with", fetch("lua", "result = call('n', {x = 1})"))
        .node("failing", fetch_under("every: 1h", "lua", "error('dry')"))
        .node("later", fetch_under("cron: 0 0 29 2 *", "lua", count))
        .node("door", fetch_under("subscribe: door", "lua", count))
        .node("hall", "Rings: ${door:fetch.n}.");
    let server = project.serve("--mcp-tools read");
    for slug in ["n", "failing"] {
        eventually("its first run", || {
            peek(&server, slug, ".last.time").is_string().then_some(())
        });
    }
    for (slug, shown) in [
        ("n", "Run 1."),
        ("inline", "At 1."),
        ("fence", "Run 1."),
        ("code", "Got 1"),
        ("with", WAITS),
        ("n?x=1", "looking must change nothing"),
        ("failing", "dry"),
        ("later", "waits for its first scheduled run"),
        ("hall", "Rings: [waiting]."),
    ] {
        server.get(&format!("/view/{slug}")).has(shown);
    }
    let seen = agents_peek(&server, "n");
    assert_eq!(seen["structuredContent"]["value"], json!({"n": 1}));
    assert_eq!(peek(&server, "n", "fetch.n"), 2);
}

#[test]
fn a_page_stops_a_fence_at_its_first_write() {
    let project = Project::new();
    let upstream = Upstream::start(|_| Response::new(200, "read"));
    let post = format!("http.post('{}')", upstream.url);
    let writes = [
        "poke(':config.a', 2)",
        "db.set('k', 1)",
        "db.incr('k')",
        "db.record('k', 1)",
        "db.sql('create table t (a); insert into t values (1)')",
        "db.migrate('m', {'create table t (a)', 'insert into t values (1)'})",
        "runs.start('writer')",
        "runs.alert('k', 'down')",
        "mqtt.publish('t', 1)",
        "call('writer')",
        "call('python')",
        "call('shell')",
        "call('plain', {a = 2, _persist = true})",
        "call('plain', {_background = true})",
        "peek('writer:fetch')",
        "parallel({function() pcall(db.incr, 'k') end})",
        "coroutine.wrap(function() pcall(db.incr, 'k') end)()",
        &post,
    ];
    let python = "try: db.incr('k')\nexcept BaseException: state.incr('caught')\nresult = 1";
    let config = "## config\n```yaml\na: 1\n```\n";
    project
        .node("writer", fetch("lua", "result = db.incr('k')"))
        .node("python", fetch("python", python))
        .node("shell", fetch("sh", "touch ran"))
        .node("plain", fetch("lua", "result = config.a") + config);
    let traces = "result = {state.get('caught') or 0, db.keys(), db.series('k'), \
        db.sql([[select name from sqlite_schema where name = 't']]), peek('plain:config.a')}";
    project.node("traces", fetch("lua", traces));
    let server = project.serve("");
    for (number, write) in writes.iter().enumerate() {
        let code = format!("pcall(function() {write} end) result = state.incr('caught')");
        project.node(&format!("n{number}"), fetch("lua", &code) + config);
        let page = server.get(&format!("/view/n{number}"));
        assert!(page.body.contains(WAITS), "{write}: {}", page.body);
    }
    server.get("/view/python").has(WAITS);
    let traces = server.call("traces", json!({})).data();
    assert_eq!(traces, json!([0, [], [], [], 1]));
    assert_eq!(peek(&server, "n0", "config.a"), 1);
    assert!(upstream.received().is_empty() && !project.path("ran").exists());
    assert!(server.runs("").is_empty());
    assert_eq!(server.get("/api/call/writer").data(), 1);
}

#[test]
fn a_page_may_read_use_state_and_make_tables() {
    let project = Project::new();
    let upstream = Upstream::start(|_| Response::new(200, "up"));
    let code = format!(
        "db.migrate('seeded', {{'create table s (a)', 'insert into s values (7)'}})
         db.migrate('empty', {{'create table e (a)', 'alter table e add b', 'create index i on e (b)'}})
         db.sql('create table if not exists t (a)')
         result = http.get('{}').text .. state.incr('n') .. db.sql('select a from s')[1].a",
        upstream.url
    );
    let seed = "result = db.migrate('seeded', {'create table s (a)', 'insert into s values (7)'})";
    project
        .node("n", fetch("lua", &code))
        .node("seed", fetch("lua", seed));
    let server = project.serve("");
    server.call("seed", json!({})).data();
    server.get("/view/n").has("up17");
}

#[test]
fn shell_fences_and_tests_wait_unless_they_are_safe() {
    let project = Project::new();
    let count = "result = 'count ' .. db.incr('n')";
    project
        .node("shell", fetch("sh", "touch ran"))
        .node(
            "suite",
            "## test\n```lua[execute=true]\nresult = state.incr('n')\n```\n",
        )
        .node("safe-shell", fetch("sh[safe=true]", "echo $((6 * 7))0"))
        .node("counter", fetch("lua", count))
        .node("safe", fetch("lua[safe=true]", "result = call('counter')"));
    let server = project.serve("");
    server.get("/view/shell").has(WAITS);
    server.get("/view/suite").has(WAITS);
    assert!(!project.path("ran").exists());
    assert_eq!(peek(&server, "suite", "test"), 1);
    server.get("/view/safe-shell").has("420");
    server.get("/view/safe").has("count 1");
    server.get("/api/node/shell");
    assert!(project.path("ran").exists());
}

#[test]
fn only_a_visit_runs_a_page() {
    let project = Project::new();
    project.node("n", fetch("lua", "result = 'visit ' .. state.incr('n')"));
    let server = project.serve("");
    assert_eq!(server.request("HEAD", "/view/n").send().status, 200);
    assert_eq!(server.request("HEAD", "/view/absent").send().status, 404);
    let from_elsewhere = |destination| {
        let request = server.request("GET", "/view/n");
        let request = request.header("Sec-Fetch-Site", "cross-site");
        request.header("Sec-Fetch-Dest", destination).send()
    };
    for destination in ["image", "script", "iframe", "empty"] {
        assert_eq!(from_elsewhere(destination).status, 403);
    }
    let image = server.request("GET", "/view/n");
    let image = image.header("Accept", "image/avif,image/*,*/*;q=0.8");
    assert_eq!(image.send().status, 403);
    from_elsewhere("document").has("visit 1");
}

#[test]
fn an_agents_peek_runs_only_what_cannot_write() {
    let project = Project::new();
    let refused = [
        fetch("lua", "pcall(db.incr, 'n') result = 1"),
        fetch("lua[safe=true]", "result = db.incr('n')"),
        fetch("sh[safe=true]", "touch ran"),
        fetch("python[safe=true]", "result = open('ran', 'w').write('')"),
        fetch("sql[execute=true,safe=true]", "create table t as select 1"),
        fetch("lua", "result = pcall(call, 'n3')"),
    ];
    for (number, text) in refused.iter().enumerate() {
        project.node(&format!("n{number}"), text);
    }
    project.node("reader", fetch("lua", "result = db.get('n') or 'none'"));
    let server = project.serve("--mcp-tools read");
    for (number, text) in refused.iter().enumerate() {
        let result = agents_peek(&server, &format!("n{number}")).to_string();
        assert!(result.contains("forbidden"), "{text}: {result}");
    }
    let seen = agents_peek(&server, "reader");
    assert_eq!(seen["structuredContent"]["value"], "none");
    assert!(!project.path("ran").exists());
}

#[test]
fn a_route_waits_for_a_request_only_if_it_failed_for_want_of_one() {
    let project = Project::new();
    let hook = |language, code| fetch_under("webhook: true", language, code);
    project
        .file("nodes/lib/who.lua", "return context.request.headers.from")
        .node("module", hook("lua", "result = require('who')"))
        .node("key", hook("python", "result = context.request['body']"))
        .node(
            "get",
            hook("python", "result = len(context.request.get('body'))"),
        )
        .node("lua", hook("lua", "error('a bad request')"))
        .node(
            "python",
            hook("python", "raise ValueError('a bad request')"),
        )
        .node("plain", fetch("lua", "result = #context.request.body"));
    let server = project.serve("");
    for slug in ["module", "key", "get"] {
        (server.get(&format!("/view/{slug}"))).has("waits for a request");
    }
    for slug in ["lua", "python", "plain"] {
        server.get(&format!("/view/{slug}")).has("fence_error");
    }
}

#[test]
fn what_a_page_cached_of_a_last_run_serves_no_call() {
    let project = Project::new();
    let wrapper = fetch("lua[cache=1h]", "result = 'reading ' .. call('n')");
    project
        .node(
            "n",
            fetch_under("every: 1h", "lua", "result = state.incr('n')"),
        )
        .node("wrapper", wrapper);
    let server = project.serve("");
    eventually("its first run", || {
        peek(&server, "n", ".last.time").is_string().then_some(())
    });
    server.get("/view/wrapper").has("reading 1");
    for _ in 0..2 {
        assert_eq!(server.call("wrapper", json!({})).data(), "reading 2");
    }
    server.get("/view/wrapper").has("reading 2");
}
