//! Named keys: what each right allows, the file that grants them, and what a narrow key can't learn.

use crate::rig::*;
use crate::watching::Watcher;

const KEYS: &str = r#"
ann:  {token: {env: ANN_TOKEN}, admin: true}
shop: {token: {file: shop.key}, call: [ingest, "api/*"]}
till: {token: till-token, call: [ingest]}
wall: {token: wall-token, view: [board, "rooms/*", "café"]}
bot:  {token: bot-token, peek: ["notes/*"], poke: [notes/inbox, rooms/hall]}
"#;

fn serve(project: &Project, options: &str) -> Server {
    project.file("keys.yaml", KEYS);
    project.file("shop.key", "\u{feff}shop-token\r\n");
    let command = project.command("serve --keys keys.yaml").args(options);
    command.env("ANN_TOKEN", "ann-token").serve()
}

/// Sends `METHOD /path` with the token of a key.
fn ask(server: &Server, key: &str, line: &str, body: &str) -> Reply {
    let (method, path) = line.split_once(' ').unwrap();
    let request = server.request(method, path).body(body);
    (request.header("Authorization", &format!("Bearer {key}-token"))).send()
}

fn use_tool(server: &Server, key: &str, method: &str, params: Value) -> Reply {
    let message = json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params});
    ask(server, key, "POST /mcp", &message.to_string())
}

fn column(list: &Value, key: &str) -> Value {
    let rows = list.as_array().unwrap().iter();
    rows.map(|row| row[key].clone()).collect()
}

fn button_of(page: &Reply) -> String {
    let (_, rest) = page.body.split_once("data-path=\"/api/press/").unwrap();
    format!("/api/press/{}", rest.split('"').next().unwrap())
}

/// The OpenAPI document is made from the route table, so a new route is tried here unasked.
#[test]
fn no_route_or_tool_shows_or_changes_a_node_outside_a_keys_patterns() {
    let project = Project::new();
    let text = "---\nroute: /payroll/{x}\ntags: [wages]\nevery: 1h\n---\n# Hushed\n\n\
                Beans for [[notes/inbox]] and ![](payroll.png).\n\n\
                ## config\n```yaml\nhushed: 1\n```\n## fetch\n```lua\nresult = 'hushed'\n```\n\
                ## more\n```graphnode:payroll[button=\"Pay\"]\n```\n";
    project
        .node("payroll", text)
        .file("nodes/payroll.png", "hushed")
        .node("ingest", fetch("lua", "result = 1"))
        .node("board", "# Board\n");
    let server = serve(&project, "--mcp-tools nodes,read,write --allow-code");
    let poke = r#"{"path": "config.hushed", "value": 2, "create": true}"#;
    assert_eq!(
        ask(&server, "ann", "POST /api/poke/payroll", poke).status,
        200
    );
    let queued = ask(
        &server,
        "ann",
        "POST /api/call/payroll?_background=true",
        "",
    );
    let run = queued.field("run")["id"].as_str().unwrap().to_owned();
    let button = button_of(&ask(&server, "ann", "GET /view/payroll", ""));
    let (_, button) = button.split_once("button=").unwrap();
    let state = || {
        let runs = ask(&server, "ann", "GET /api/runs?slug=payroll", "").field("runs");
        let asked = runs.as_array().unwrap().iter();
        let asked = asked.filter(|run| run["trigger"] != "schedule").count();
        (project.read("nodes/payroll.md"), asked)
    };
    let before = state();

    // Each way to name the node, beside the same for a node that isn't there.
    let mut names = vec![(run.clone(), format!("{}x", &run[..31]))];
    for ending in ["", ":fetch", "-fence-1", ".png"] {
        names.push((format!("payroll{ending}"), format!("payrolx{ending}")));
    }
    let hides = |what: &str, send: &dyn Fn(&str) -> Reply| {
        // The route before this one may have removed it.
        if !project.path("nodes/notes/inbox.md").exists() {
            project.node("notes/inbox", "## Jobs\n\nBeans.\n");
        }
        let unasked = send("notes/inbox").body.to_lowercase();
        for word in ["payroll", "hushed", "wages"] {
            assert!(!unasked.contains(word), "{what}: {unasked}");
        }
        for (name, absent) in &names {
            let (shown, expected) = (send(name), send(absent));
            assert_eq!(shown.status, expected.status, "{what} for {name}");
            let [shown, expected] = [(shown, name), (expected, absent)].map(|(reply, name)| {
                reply
                    .body
                    .replace(name, "NAME")
                    .replace("payrolx", "payroll")
            });
            assert_eq!(shown, expected, "{what} for {name}");
        }
    };

    let paths = ask(&server, "ann", "GET /openapi.json", "").field("paths");
    let mut tried = 0;
    for key in ["shop", "wall", "bot"] {
        for (path, methods) in paths.as_object().unwrap() {
            // A stream has no end, and the test below reads it.
            if path == "/api/watch" || path.contains("payroll") {
                continue;
            }
            for (method, operation) in methods.as_object().unwrap() {
                let parameters = operation["parameters"].as_array().unwrap().iter();
                let keys = parameters.filter(|it| it["in"] == "query");
                let mut queries: Vec<_> = keys
                    .map(|it| format!("{}=NAME", it["name"].as_str().unwrap()))
                    .collect();
                queries.extend([String::new(), format!("button={button}")]);
                let path = match path.split_once('{') {
                    Some((start, rest)) => {
                        format!("{start}NAME{}", rest.split_once('}').unwrap().1)
                    }
                    None => path.clone(),
                };
                for query in queries {
                    let line = format!("{} {path}?{query}", method.to_uppercase());
                    hides(&format!("{key}: {line}"), &|name| {
                        // The poke's own words would otherwise show on the key's own page.
                        let body = if name == "notes/inbox" { "" } else { poke };
                        ask(&server, key, &line.replace("NAME", name), body)
                    });
                    tried += 1;
                }
            }
        }
        for line in [
            "POST /NAME/1",
            "GET /api/find?q=beans",
            "GET /?q=beans",
            "GET /api/query?sql=select+*+from+graph.notes,graph.links",
            "GET /api/query?sql=select+*+from+graph.tags",
        ] {
            hides(line, &|name| {
                ask(&server, key, &line.replace("NAME", name), "")
            });
        }
        let tools = use_tool(&server, "ann", "tools/list", json!({})).field("result");
        hides("tools/list", &|_| {
            use_tool(&server, key, "tools/list", json!({}))
        });
        hides("a node's tool", &|name| {
            use_tool(&server, key, "tools/call", json!({"name": name}))
        });
        for tool in tools["tools"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|it| it["name"] != "payroll")
        {
            let (name, takes) = (&tool["name"], &tool["inputSchema"]["properties"]);
            hides(&format!("{key}: {name}"), &|slug| {
                let mut arguments =
                    json!({"slug": slug, "path": "absent", "value": 3, "q": "beans"});
                (arguments.as_object_mut().unwrap()).retain(|key, _| takes.get(key).is_some());
                use_tool(
                    &server,
                    key,
                    "tools/call",
                    json!({"name": name, "arguments": arguments}),
                )
            });
        }
    }
    assert!(tried > 200, "{tried}");
    assert_eq!(state(), before);
    assert!(!project.path("nodes/payrolx.md").exists());
}

#[test]
fn a_key_hears_only_of_its_own_nodes_and_only_while_it_counts() {
    let project = Project::new();
    project.node("payroll", "").node("notes/a", "");
    let mut server = serve(&project, "");
    let mut watcher = Watcher::at(&server.address, "", "Authorization: Bearer bot-token\r\n");
    for slug in ["payroll", "notes/a"] {
        let poke = r#"{"path": "x", "value": "y", "create": true}"#;
        ask(&server, "ann", &format!("POST /api/poke/{slug}"), poke).field("etag");
    }
    assert_eq!(watcher.next().unwrap().1["slug"], "notes/a");
    ask(&server, "wall", "GET /api/watch", "").error("forbidden");

    project.file("keys.yaml", KEYS.replace("bot-token", "new-token"));
    server.process.signal(Signal::HUP);
    server.process.announced("reloaded the keys");
    project.node("notes/a", "Changed.");
    assert_eq!(watcher.next(), None);
    let statuses =
        |server: &Server| ["bot", "new"].map(|key| ask(server, key, "GET /api/nodes", "").status);
    assert_eq!(statuses(&server), [401, 200]);

    project.file("keys.yaml", "bot: {token: bot-token, peak: [a]}");
    server.process.signal(Signal::HUP);
    server.process.announced("kept the old keys");
    assert_eq!(statuses(&server), [401, 200]);
    assert!(!server.process.stderr().contains("-token"));
}

#[test]
fn a_key_calls_without_persisting_and_runs_no_test_by_any_name() {
    let project = Project::new();
    let suite = "## test\n### inner\n```lua[execute=true, label=probe]\nresult = 'tested'\n```\n";
    let node = fetch_under("route: POST /sales", "lua", "result = call('helper')");
    project
        .node("ingest", node + suite)
        .node(
            "api/checked",
            "## Test\n```lua[execute=true]\nresult = 1\n```\n",
        )
        .node("helper", fetch("lua", "result = 'taken'"));
    let server = serve(&project, "");
    assert_eq!(
        ask(&server, "shop", "POST /api/call/ingest", "").data(),
        "taken"
    );
    assert_eq!(ask(&server, "shop", "POST /sales", "").body, "taken");
    assert_eq!(
        ask(&server, "ann", "POST /api/call/ingest:probe", "").data(),
        "tested"
    );
    for line in [
        "POST /api/call/api/checked:TEST",
        "POST /api/call/ingest:probe",
        "POST /api/call/ingest:inner?_background=true",
        "POST /api/call/ingest:%5B1%5D",
        "POST /api/fences/ingest-fence-1/execute",
        "POST /api/call/ingest?_persist=true&a=1",
        "GET /api/peek/ingest",
        "GET /view/ingest",
        "POST /api/call/ingest?_trace=true",
        "GET /metrics",
    ] {
        ask(&server, "shop", line, "").error("forbidden");
    }
    let with_colon = || ask(&server, "shop", "POST /api/call/late:shift", "").error("not_found");
    let while_absent = with_colon();
    project.node("late:shift", fetch("lua", "result = 1"));
    assert_eq!(with_colon(), while_absent);
    let absent = ask(&server, "shop", "POST /api/call/api/helper", "");
    assert_eq!(absent.error("not_found").get("hint"), None);
}

#[test]
fn fences_runs_history_and_the_log_know_the_caller_and_a_cache_keeps_callers_apart() {
    let project = Project::new();
    let python = "import os; result = [context.caller, os.environ.get('ANN_TOKEN')]";
    project
        .node(
            "ingest",
            fetch(
                "lua[cache=1h]",
                "result = {context.caller or null, call('inner')}",
            ),
        )
        .node("inner", fetch("python", python))
        .node("notes/inbox", "## Jobs\n\nNone.\n");
    assert_eq!(
        project.json("call ingest").data(),
        json!([null, [null, null]])
    );
    let server = serve(&project, "-v");
    for key in ["shop", "till"] {
        let reply = ask(&server, key, "POST /api/call/ingest", "");
        assert_eq!(reply.data(), json!([key, [key, null]]));
    }
    let queued = ask(
        &server,
        "shop",
        "POST /api/call/ingest?_background=true&fresh=1",
        "",
    );
    let line = format!(
        "GET /api/runs/{}?wait=30s",
        queued.field("run")["id"].as_str().unwrap()
    );
    let run = ask(&server, "shop", &line, "").field("run");
    assert_eq!(
        (&run["caller"], &run["data"][1][0]),
        (&json!("shop"), &json!("shop"))
    );
    ask(&server, "till", &line, "").error("not_found");

    let poke = r#"{"path": "jobs", "value": "One.", "create": true}"#;
    ask(&server, "bot", "POST /api/poke/notes/inbox", poke).field("etag");
    ask(&server, "ann", "POST /api/poke/later", poke).field("etag");
    let history = ask(&server, "bot", "GET /api/history?limit=1", "").field("history");
    assert_eq!(column(&history, "caller"), json!(["bot"]));
    eventually("the log", || {
        server.process.stderr().contains("bot").then_some(())
    });
    assert!(!server.process.stderr().contains("-token"));
}

#[test]
fn a_key_reads_what_its_node_uses_but_finds_only_its_own() {
    let project = Project::new();
    project
        .node(
            "notes/inbox",
            "## Jobs\n\n- [ ] Pay ${payroll:sum.total} for beans\n",
        )
        .node(
            "notes/garden",
            "## Beds\n\n- [ ] Sow beans, see [[notes/inbox]]\n",
        )
        .node("notes/inbox:old", "## Jobs\n\nOld.\n")
        .node(
            "payroll",
            "Beans, [[notes/inbox]].\n\n## sum\n```yaml\ntotal: 7\n```\n",
        );
    let server = serve(&project, "");
    let get = |path: &str| ask(&server, "bot", &format!("GET {path}"), "");
    get("/api/node/notes/inbox").has("Pay 7");
    let backlinks = get("/api/peek/notes/inbox?path=.links.backlinks");
    assert_eq!(backlinks.field("value"), json!(["notes/garden"]));
    let found = get("/api/find?q=beans&limit=1");
    assert_eq!(found.field("total"), 2);
    let page = get("/view/notes/garden");
    assert!(page.has("Sow beans").body.contains("disabled"));
    let poke = r#"{"path": "beds", "value": "Gone."}"#;
    ask(&server, "bot", "POST /api/poke/notes/garden", poke).error("forbidden");
    ask(&server, "bot", "POST /api/undo/notes/garden", "").error("forbidden");
}

#[test]
fn a_key_that_may_view_presses_buttons_and_gets_files_that_no_poke_can_add_to() {
    let project = Project::new();
    let board = "# Board\n\n![plan](plan.png)\n\n{{include:controls}}\n\n[[payroll]]\n\n";
    project
        .node(
            "board",
            format!("{board}{}", fetch("lua", "result = 'fine'")),
        )
        .node("controls", "```graphnode:pump[button=\"Restart\"]\n```\n")
        .node(
            "pump",
            fetch("lua", "result = 'restarted by ' .. context.caller"),
        )
        .node("payroll", "")
        .node("cafe\u{301}", "# Menu\n")
        .node("rooms/hall", "## About\n\nWarm.\n")
        .node("notes/inbox", "## About\n\nEmpty.\n");
    for file in ["plan.png", "wages.png", "notes/bed.png"] {
        project.file(&format!("nodes/{file}"), "pixels");
    }
    let server = serve(&project, "");
    let page = ask(&server, "wall", "GET /view/board", "");
    for hidden in ["id=\"call\"", "/controls", "/view/payroll", "?_edit\""] {
        assert!(!page.body.contains(hidden), "{hidden}");
    }
    let press = format!("POST {}", button_of(&page));
    ask(&server, "wall", &press, "").has("restarted by wall");
    ask(&server, "shop", &press, "").error("not_found");
    ask(&server, "wall", "GET /view/caf%C3%A9", "").has("Menu");
    ask(&server, "wall", "GET /view/rooms/absent", "").error("not_found");
    let nodes = ask(&server, "wall", "GET /api/nodes", "").field("nodes");
    assert_eq!(
        column(&nodes, "slug"),
        json!(["board", "cafe\u{301}", "rooms/hall"])
    );
    assert_eq!(nodes[0].get("input_schema"), None);

    let link = r#"{"path": "about", "value": "![](/wages.png)"}"#;
    ask(&server, "bot", "POST /api/poke/rooms/hall", link).error("forbidden");
    ask(&server, "bot", "POST /api/poke/notes/inbox", link).field("etag");
    for (key, path, status) in [
        ("wall", "plan.png?page=board", 200),
        ("wall", "wages.png?page=board", 404),
        ("bot", "plan.png?page=board", 404),
        ("bot", "wages.png?page=notes/inbox", 404),
        ("bot", "notes/bed.png", 200),
        ("bot", "notes/../wages.png", 404),
    ] {
        assert_eq!(
            ask(&server, key, &format!("GET /view/{path}"), "").status,
            status,
            "{key}: {path}"
        );
    }
}

#[test]
fn an_error_shows_a_caller_neither_a_secret_nor_another_node() {
    let project = Project::new();
    let echo =
        Upstream::start(|request| Response::new(404, format!("Cannot {}", request.first_line)));
    let with_url = |url: &str, code: String| format!("## config\n```yaml\nurl: {url}\n```\n{code}");
    let get = || fetch("lua", "result = http.get(config.url).text");
    let (port, _kept_closed) = closed_port();
    let closed = format!("http://127.0.0.1:{port}/hushed");
    let nodes = [
        with_url(&closed, get()),
        with_url("example.test/hushed", get()),
        fetch(
            "http:get",
            &format!("url: http://{}/hushed?key=hushed", echo.address),
        ),
        with_url("*hushed", get()),
        with_url("!!int hushed", get()),
        fetch("lua", "result = 1 'hushed' hushed"),
        fetch("lua", "result = call('hushed')"),
        fetch("lua", "result = call('hushes')"),
    ];
    project.node("hushed", fetch("lua", "error('down')"));
    for (number, text) in nodes.iter().enumerate() {
        project.node(&format!("api/n{number}"), text);
    }
    let server = serve(&project, "");
    for number in 0..nodes.len() {
        let reply = ask(
            &server,
            "shop",
            &format!("POST /api/call/api/n{number}"),
            "",
        );
        assert_eq!(reply.field("error")["slug"], format!("api/n{number}"));
        assert!(!reply.body.contains("hushed"), "{}", reply.body);
    }
    assert!(
        !ask(&server, "shop", "GET /api/nodes", "")
            .body
            .contains("hushed")
    );
    let queued = ask(
        &server,
        "shop",
        "POST /api/call/api/n6?_background=true",
        "",
    );
    let line = format!(
        "GET /api/runs/{}?wait=30s",
        queued.field("run")["id"].as_str().unwrap()
    );
    assert!(
        !ask(&server, "shop", &line, "")
            .has("failed")
            .body
            .contains("hushed")
    );
    ask(&server, "ann", &line, "").has("hushed");
}

#[test]
fn a_rate_is_one_keys_own_and_outlasts_a_reload() {
    let project = Project::new();
    let keys =
        "a: {token: a-token, call: [n], rate: 2/h}\nb: {token: b-token, call: [n], rate: 2/s}";
    project
        .node("n", fetch("lua", "result = 1"))
        .file("keys.yaml", keys);
    let mut server = project.serve("--keys keys.yaml");
    let call = |server: &Server, key| ask(server, key, "POST /api/call/n", "");
    assert_eq!([(); 3].map(|()| call(&server, "a").status), [200, 200, 429]);
    server.process.signal(Signal::HUP);
    server.process.announced("reloaded the keys");
    let refused = call(&server, "a");
    refused.error("rate_limited");
    let wait: u32 = refused.header("retry-after").unwrap().parse().unwrap();
    assert!((3500..=3600).contains(&wait), "{wait}");
    for status in [200, 429, 200] {
        eventually("the status", || {
            (call(&server, "b").status == status).then_some(())
        });
    }
}

#[test]
fn a_wrong_keys_file_stops_the_start_and_names_the_key() {
    let project = Project::new();
    project.file("site/a.key", "hushed");
    for (path, keys, words) in [
        (
            "k.yaml",
            "a: {token: hushed}\nb: {token: ' hushed'}",
            "`a` and `b`",
        ),
        ("k.yaml", "a: {token: ' '}", "`a`: its token is empty"),
        ("k.yaml", "a: {call: [n]}", "`a`: it needs a `token`"),
        ("k.yaml", "a: {token: {env: ABSENT}}", "ABSENT"),
        (
            "k.yaml",
            "a: {token: hushed, peak: [n]}",
            "`a`: it has no option `peak`",
        ),
        ("k.yaml", "a: {token: hushed, rate: 5/d}", "60/m"),
        ("k.yaml", "a: {token: *hushed}", "not valid YAML"),
        (
            "k.yaml",
            "admin: {token: hushed}",
            "two keys are named `admin`",
        ),
        ("k.yaml", "a: {token: {file: site/a.key}}", "secret"),
        ("site/k.yaml", "a: {token: hushed}", "secret"),
        ("nodes/k.yaml", "a: {token: hushed}", "nodes folder"),
    ] {
        project.file(path, keys);
        let command = project.command("serve --listen 127.0.0.1:0 --static site --keys");
        let run = command.arg(path).env("MOONFENCE_TOKEN", "full").run();
        assert!(
            !run.exits(1).stderr_has(words).stderr.contains("hushed"),
            "{keys}"
        );
    }
    project.file("k.yaml", "# Nobody yet.\n");
    project
        .serve("--keys k.yaml")
        .get("/api/nodes")
        .error("unauthorized");
}

#[test]
fn a_fence_that_catches_a_failed_request_cannot_pass_its_path_on() {
    let project = Project::new();
    let echo = Upstream::start(|it| Response::new(404, format!("Cannot {}", it.first_line)));
    let (port, _kept_closed) = closed_port();
    let code = format!(
        "local _, own = pcall(http.get, 'http://127.0.0.1:{port}/hushed')\n\
         local _, nested = pcall(call, 'inner')\n\
         local _, at_root = pcall(call, 'root')\n\
         result = own.message .. ' and ' .. nested.message .. ' and ' .. at_root.message"
    );
    let url = format!("url: {}/hushed?key=hushed", echo.url);
    project
        .node(
            "ingest",
            fetch_under("webhook: true\nkeep: 5", "lua", &code),
        )
        .node("inner", fetch("http:get", &url))
        .node("root", fetch("http:get", &url.replace("/hushed", "/")));
    let server = serve(&project, "");
    let queued = ask(
        &server,
        "shop",
        "POST /api/call/ingest?_background=true",
        "",
    );
    let id = queued.field("run")["id"].as_str().unwrap().to_owned();
    for reply in [
        ask(&server, "shop", "POST /api/call/ingest", ""),
        ask(&server, "shop", &format!("GET /api/runs/{id}?wait=30s"), ""),
        server.get("/hook/ingest"),
    ] {
        reply.has("refused").has("answered 404");
        assert!(!reply.body.contains("hushed"), "{}", reply.body);
    }
    ask(&server, "ann", "POST /api/call/ingest", "").has("/hushed");
}

#[test]
fn neither_a_link_nor_a_colon_leads_a_key_to_another_node() {
    use std::os::unix::fs::symlink;

    let project = Project::new();
    project
        .node("hr/pay", "## Sum\n\nHushed beans.\n")
        .node("notes/own", "## Sum\n\nBeans.\n")
        .node("..data/notes/mounted", "## Sum\n\nBeans.\n")
        .node("rooms/hall", "")
        .file("nodes/hr/scan.png", "hushed");
    for (target, link) in [
        ("../hr/pay.md", "alias.md"),
        ("../hr/scan.png", "scan.png"),
        ("../hr", "folder"),
        ("own.md", "same.md"),
        ("../..data/notes/mounted.md", "mounted.md"),
    ] {
        symlink(target, project.path(&format!("nodes/notes/{link}"))).unwrap();
    }
    let server = serve(&project, "");
    let get = |path: &str| ask(&server, "bot", &format!("GET {path}"), "");
    for path in [
        "/api/peek/notes/alias",
        "/api/peek/notes/folder/pay",
        "/view/notes/scan.png",
    ] {
        get(path).error("not_found");
    }
    let found = get("/api/find?q=beans").field("matches");
    assert_eq!(
        column(&found, "slug"),
        json!(["notes/mounted", "notes/own", "notes/same"])
    );

    let while_absent = get("/api/peek/rooms/hall?path=safe:code").body;
    project.node("rooms/hall:safe", "## Code\n\n1234\n");
    assert_eq!(
        get("/api/peek/rooms/hall?path=safe:code").body,
        while_absent
    );
}

#[test]
fn a_call_fails_alike_whether_or_not_a_hidden_node_has_its_address_for_a_name() {
    let project = Project::new();
    project.node("ingest", fetch("lua", "result = 1"));
    let server = serve(&project, "");
    let call = || ask(&server, "till", "POST /api/call/ingest:safe:code", "");
    let while_absent = call().error("not_found");
    project.node("ingest:safe:code", fetch("lua", "result = 'hushed'"));
    assert_eq!(call().error("not_found"), while_absent);
    ask(&server, "ann", "POST /api/call/ingest:safe:code", "").has("hushed");
}

#[test]
fn a_missing_node_hints_at_no_hidden_one_wherever_its_error_has_been() {
    let project = Project::new();
    let again = "local _, failure = pcall(call, 'hushes') error(failure)";
    project
        .node("hushed", fetch("lua", "result = 1"))
        .node("api/lua", fetch("lua", again))
        .node("api/python", fetch("python", "result = call('hushes')"));
    let server = serve(&project, "");
    for slug in ["api/lua", "api/python"] {
        let line = format!("POST /api/call/{slug}");
        ask(&server, "ann", &line, "").has("did you mean `hushed`");
        let direct = ask(&server, "shop", &line, "").error("not_found");
        let run = ask(&server, "shop", &format!("{line}?_background=true"), "").field("run");
        let line = format!("GET /api/runs/{}?wait=30s", run["id"].as_str().unwrap());
        let stored = ask(&server, "shop", &line, "").field("run")["error"].clone();
        for error in [direct, stored] {
            assert_eq!(error["missing"], "hushes");
            assert_eq!(error.get("hint"), None);
        }
    }
}

#[test]
fn a_question_mark_in_a_pattern_is_itself() {
    let project = Project::new();
    project.node("why?", "").node("whys", "");
    project.file("own.yaml", "bot: {token: bot-token, peek: ['why?']}");
    let server = project.serve("--keys own.yaml");
    let statuses =
        ["why%3F", "whys"].map(|it| ask(&server, "bot", &format!("GET /api/peek/{it}"), "").status);
    assert_eq!(statuses, [200, 404]);
}

#[test]
fn the_log_names_the_key_that_removes_undoes_or_moves() {
    let project = Project::new();
    project.node("notes/inbox", "Beans.\n");
    let mut server = serve(&project, "");
    for (key, line, body, done) in [
        ("bot", "DELETE /api/node/notes/inbox", "", "removed"),
        ("bot", "POST /api/undo/notes/inbox", "", "undone"),
        (
            "ann",
            "POST /api/move/notes/inbox",
            r#"{"to": "tray"}"#,
            "moved",
        ),
    ] {
        assert_eq!(ask(&server, key, line, body).status, 200);
        let logged = server.process.announced(&format!(" {done} "));
        assert!(logged.contains(&format!("caller=\"{key}\"")), "{logged}");
    }
}
