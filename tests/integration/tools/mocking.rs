//! `mock`, under `moonfence test`.

use crate::rig::*;

fn suite(project: &Project, slug: &str, lua: &str) {
    let code = format!("result = suite.new()\n{lua}");
    project.node(slug, fetch_under("type: test", "lua", &code));
}

#[track_caller]
fn passes(project: &Project, options: &str, count: usize) {
    let run = project.run(&format!("test {options}")).success();
    run.stdout_has(&format!("{count} passed, 0 failed"));
}

#[test]
fn mocked_replies_answer_lua_modules_and_request_fences() {
    let (project, upstream) = (
        Project::new(),
        Upstream::start(|_| Response::new(200, "real")),
    );
    let url = &upstream.url;
    project.node("fence", fetch("http:get", &format!("url: {url}/a b?c=d")));
    project.file(
        "nodes/lib/stock.lua",
        format!("return http.get('{url}/stock/1').json()"),
    );
    let code = r#"
        result:equal("real at first", http.get(base .. "/x").text, "real")
        mock.http(base .. "/stock/*", {json = {left = 3}})
        mock.http("get " .. base .. "/a b", {json = {1}})
        result:equal("a module", require("stock"), {left = 3})
        result:equal("a fence", call("fence"), {1})
        mock.http("PUT */stock/1", {status = 409, headers = {Why = "shut"}, body = "\xff"})
        local reply = http.put(base .. "/stock/1", {body = "\xfe"})
        result:equal("the latest", {reply.status, reply.headers.why, reply.body}, {409, "shut", "\xff"})
        result:equal("bytes", mock.sent()[4], {kind = "http", method = "PUT", url = base .. "/stock/1", body_base64 = "/g=="})
        mock.http("*/moved", {status = 302, headers = {Location = "/stock/2"}})
        result:equal("a redirect", http.get(base .. "/moved").json(), {left = 3})
        mock.http("*/down", {error = "no route"})
        result:raises("a failure", function() http.get(base .. "/down") end, "no route")
        result:raises("no match", function() http.get(base .. "/x") end, "matches")
        result:raises("a slip", function() mock.http("*", {staus = 1}) end, "staus")"#;
    suite(&project, "t", &format!("local base = '{url}'{code}"));
    passes(&project, "", 9);
    assert_eq!(upstream.received().len(), 1);
}

#[test]
fn only_a_real_request_needs_its_host_allowed() {
    let (project, upstream) = (
        Project::new(),
        Upstream::start(|_| Response::new(200, "real")),
    );
    let code = r#"
        result:raises("real", function() http.get(url) end, "allow-net")
        mock.http("*", {body = "mocked"})
        result:equal("mocked", http.get(url).text, "mocked")"#;
    suite(
        &project,
        "t",
        &format!("local url = '{}'{code}", upstream.url),
    );
    passes(&project, "--allow-net other.invalid", 2);
    assert!(upstream.received().is_empty());
}

#[test]
fn a_mocked_node_is_not_run_and_still_checks_its_parameters() {
    let project = Project::new();
    let pay = fetch_under("params: {sum: {type: integer}}", "lua", "error('ran')");
    let refund = "## refund\n```lua[execute=true]\nresult = 'real'\n```\n";
    project.node("pay", pay + refund);
    project.node("order", fetch("graphnode:pay", "sum: 30"));
    let code = r#"
        mock.call("pay:fetch", {receipt = 7})
        result:equal("a call fence", call("order"), {receipt = 7})
        result:equal("sent", mock.sent(), {{kind = "call", slug = "pay", params = {sum = 30}}})
        result:equal("a peek", peek("pay:fetch.receipt"), 7)
        result:equal("another section", call("pay:refund"), "real")
        mock.call("pay", false)
        result:equal("every section", {call("pay"), call("pay:refund")}, {false, false})
        result:raises("parameters", function() call("pay", {sum = "much"}) end, "bad_request")
        result:raises("no such node", function() mock.call("pey", 1) end, "not_found")"#;
    suite(&project, "t", code);
    passes(&project, "", 7);
}

#[test]
fn nothing_of_a_suite_reaches_the_next_or_hides_in_the_cache() {
    let project = Project::new();
    project.node("price", fetch("lua", "result = 'real'"));
    project.node("cached", fetch("lua[cache=1h]", "result = call('price')"));
    let first = r#"
        call("cached")
        mock.call("price", "mocked") mock.time(0) mock.http("*", {})
        result:equal("no stale result", call("cached"), "mocked")"#;
    suite(&project, "a", first);
    let second = r#"
        result:equal("the node", call("cached"), "real")
        result:equal("sent", mock.sent(), {})
        result:check("the clock", os.time() > 1e9)"#;
    suite(&project, "b", second);
    passes(&project, "", 4);
}

#[test]
fn the_mocked_clock_is_that_of_time_os_and_db() {
    let project = Project::new();
    let code = r#"
        local leap = time.parse("2020-02-29T12:00:00Z")
        local early_os = os
        mock.time(leap)
        result:equal("time", time.now().unix, leap.unix)
        result:equal("os", {early_os.time(), os.date("!%F"), os.date("!%Y", 0)}, {1582977600, "2020-02-29", "1970"})
        result:equal("sql", db.sql("select datetime('now') as now")[1].now, "2020-02-29 12:00:00")
        db.record("cellar", 11)
        result:equal("a series", time.parse(db.series("cellar", {since = "1h"})[1].time).unix, leap.unix)
        db.set("code", 1, 60)
        time.sleep(0.25)
        result:equal("a sleep", time.now() - leap, 0.25)
        local before = db.get("code")
        mock.time("2020-02-29T12:02:00Z")
        result:check("an expiry", before == 1 and db.get("code") == nil)
        result:raises("no time", function() mock.time("soon") end, "bad_request")"#;
    suite(&project, "t", code);
    passes(&project, "", 7);
}

fn triggered_nodes() -> Project {
    let project = Project::new();
    let metadata = "route: POST /items/{id}\nparams: {id: {type: integer}, name: {type: string}}";
    let code = "result = {status = 201, body = {config.id, config.name}}";
    project.node("items", fetch_under(metadata, "lua", code));
    let code = "result = context.request.query.who .. context.request.body_base64";
    project.node("bell", fetch_under("webhook: true", "lua", code));
    let code = "mqtt.publish('heat', {on = true}) result = context.message.payload";
    project.node("rooms", fetch_under("subscribe: temp/+", "lua", code));
    project.node(
        "doors",
        fetch_under("subscribe: doors/#", "lua", "error('ran')"),
    );
    project
}

#[test]
fn routes_webhooks_and_subscribers_run_with_no_server_or_broker() {
    let project = triggered_nodes();
    project.node(
        "again",
        fetch_under(
            "route: GET /again",
            "lua",
            "result = mock.request('/again').status",
        ),
    );
    let code = r#"
        local made = mock.request("POST /items/4", {json = {name = "tea"}})
        result:equal("a route", {made.status, made.json()}, {201, {4, "tea"}})
        result:equal("a wrong field", mock.request("POST /items/x").status, 400)
        result:equal("a wrong method", mock.request("GET /items/4").status, 405)
        result:equal("no route", mock.request("POST /absent", {body = ("x"):rep(1e6)}).status, 404)
        result:equal("a webhook", mock.request("POST /hook/bell?who=Ada", {body = "\xff"}).text, "Ada/w==")
        result:equal("a message", mock.message("temp/hall", {c = 16}), {rooms = '{"c":16}'})
        result:equal("published", mock.sent(), {{kind = "mqtt", topic = "heat", payload = '{"on":true}'}})
        result:raises("a failed subscriber", function() mock.message("doors/1", "") end, "ran")
        result:raises("a wrong topic", function() mqtt.publish("a/#", "") end, "bad_request")
        result:equal("an endless route ends", mock.request("/again").status, 200)"#;
    suite(&project, "t", code);
    passes(&project, "--max-memory 128MiB", 10);
}

#[test]
fn python_has_the_same_mocks() {
    let project = triggered_nodes();
    project.node("stock", fetch("http:get", "url: http://127.0.0.1:9/stock"));
    let code = r#"
mock.http("GET */stock", json={"left": 3})
assert call("stock") == {"left": 3}
made = mock.request("POST /items/4", {"json": {"name": "tea"}})
assert (made.status, made["ok"], made.json()) == (201, True, [4, "tea"])
assert mock.request("POST /hook/bell", query={"who": "Ada"}, body=b"\xff").text == "Ada/w=="
assert mock.message("temp/hall", "16") == {"rooms": "16"}
assert [sent["kind"] for sent in mock.sent()] == ["http", "mqtt"]
mock.time(datetime(2020, 2, 29))
assert db.sql("select date() as day") == [{"day": "2020-02-29"}]
result = {"tests": [{"status": "PASS"}]}"#;
    project.node("t", fetch_under("type: test", "python", code));
    passes(&project, "", 1);
}

#[test]
fn a_python_suite_does_not_wait_for_its_own_worker() {
    let project = Project::new();
    // Each request is made while all those before it hold a worker.
    let code = "left = int(config['left'])
result = mock.request(f'GET /down/{left - 1}').text if left else 'done'";
    project.node("down", fetch_under("route: /down/{left}", "python", code));
    let code = r#"assert mock.request("GET /down/2").text == "done"
result = {"tests": [{"status": "PASS"}]}"#;
    project.node("t", fetch_under("type: test", "python", code));
    passes(&project, "--python-workers 1", 1);
}

#[test]
fn outside_test_mock_is_forbidden() {
    let project = Project::new();
    for call in [
        "http('*', {})",
        "call('n', 1)",
        "time(0)",
        "sent()",
        "request('/')",
        "message('a', 1)",
    ] {
        project.node("n", fetch("lua", &format!("mock.{call} result = 1")));
        project.json("call n").error("forbidden");
    }
}
