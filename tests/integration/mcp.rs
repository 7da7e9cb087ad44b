//! `moonfence mcp`, under the official client and line by line.

use crate::rig::*;

const DOUBLE: &str = "---
description: Doubles a number
params: {n: integer}
---
## config
```yaml
n: 2 # what to double
```
## fetch
```lua
result = {twice = config.n * 2}
```
";

fn call(id: i64, name: &str, arguments: Value) -> Value {
    let params = json!({"name": name, "arguments": arguments});
    json!({"jsonrpc": "2.0", "id": id, "method": "tools/call", "params": params})
}

/// The replies to these lines, in the order that they came. Each line of output must be one.
fn exchange(project: &Project, options: &str, lines: &[impl ToString]) -> Vec<Value> {
    let input: String = lines.iter().map(|line| line.to_string() + "\n").collect();
    let run = project
        .command("mcp")
        .args(options)
        .stdin(input)
        .run()
        .success();
    run.stdout
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

fn reply_to(replies: &[Value], id: i64) -> &Value {
    replies.iter().find(|reply| reply["id"] == id).unwrap()
}

fn text_of(result: &Value) -> &str {
    result["content"][0]["text"].as_str().unwrap()
}

#[test]
fn the_official_client_lists_and_calls_tools_with_and_without_a_handshake() {
    let project = Project::new();
    project.file("client.py", include_str!("mcp_client.py"));
    project
        .node("ops/double", DOUBLE)
        .node("page", "# Just a page\n");
    let noisy = "import os\nos.system('echo noise')\nprint('said')\nresult = 'done'";
    project.node(
        "größe 1",
        format!("---\nside_effects: true\n---\n{}", fetch("python", noisy)),
    );
    project.node("failing", fetch("lua", "error('no disk')"));

    for (mode, revision) in [("auto", "2026-07-28"), ("legacy", "2025-11-25")] {
        let client = project
            .program("python3")
            .arg("client.py")
            .arg(binary())
            .arg(mode);
        let report: Value = serde_json::from_str(&client.run().success().stdout).unwrap();
        assert_eq!(report["revision"], revision);

        let tools = &report["tools"];
        assert_eq!(tools.as_object().unwrap().len(), 3);
        assert_eq!(tools["ops/double"]["description"], "Doubles a number");
        assert_eq!(
            tools["ops/double"]["inputSchema"]["properties"]["n"]["description"],
            "what to double"
        );
        assert_eq!(tools["größe 1"]["annotations"]["readOnlyHint"], false);

        assert_eq!(text_of(&report["defaults"]["größe 1"]), "done");
        assert_eq!(
            report["typed"]["structuredContent"],
            json!({"twice": 18014398509481986_i64})
        );
        for (result, words) in [
            (
                &report["defaults"]["failing"],
                r#"no disk","slug":"failing","line":3"#,
            ),
            (&report["misspelt"], "did you mean `n`?"),
        ] {
            assert!(
                result["isError"] == true && text_of(result).contains(words),
                "{result}"
            );
        }
        assert!(
            report["unknown"]
                .as_str()
                .unwrap()
                .contains("`ops__double`")
        );
    }
}

#[test]
fn revisions_are_agreed_or_refused() {
    let request = |id, method, params| json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params});
    let naming = |revision| json!({"_meta": {"io.modelcontextprotocol/protocolVersion": revision}});
    let lines = [
        request(1, "initialize", json!({"protocolVersion": "2024-11-05"})),
        request(2, "initialize", json!({"protocolVersion": "1999-01-01"})),
        request(3, "tools/list", naming("2099-01-01")),
        request(4, "tools/list", naming("2026-07-28")),
        request(5, "resources/list", json!({})),
    ];
    let replies = exchange(&Project::new(), "", &lines);
    assert_eq!(
        reply_to(&replies, 1)["result"]["protocolVersion"],
        "2024-11-05"
    );
    assert_eq!(
        reply_to(&replies, 2)["result"]["protocolVersion"],
        "2025-11-25"
    );
    assert_eq!(
        reply_to(&replies, 3)["error"]["data"]["supported"][0],
        "2026-07-28"
    );
    for (id, code) in [(3, -32022), (4, -32602), (5, -32601)] {
        assert_eq!(reply_to(&replies, id)["error"]["code"], code);
    }
}

#[test]
fn calls_run_together_and_a_cancelled_one_stops_unanswered() {
    let project = Project::new();
    let wait = "repeat time.sleep(0.01) until state.get('go')\nresult = 1";
    project.node("wait", fetch("lua", wait));
    project.node("go", fetch("lua", "state.set('go', true)\nresult = 2"));
    project.node("spin", fetch("lua[timeout=1h]", "while true do end"));
    let pings = (10..60).map(|id| json!({"jsonrpc": "2.0", "id": id, "method": "ping"}));
    let mut lines = vec![call(1, "spin", json!({})), call(2, "wait", json!({}))];
    lines.extend(pings);
    lines.push(call(3, "go", json!({})));
    lines.push(
        json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": 1}}),
    );
    let replies = exchange(&project, "", &lines);
    assert_eq!(text_of(&reply_to(&replies, 2)["result"]), "1");
    assert_eq!(replies.len(), 52);
}

#[test]
fn a_bad_line_is_answered_and_the_next_is_served() {
    let project = Project::new();
    project.node("n", DOUBLE);
    let lines = [
        "not json".to_owned(),
        String::new(),
        call(1, "n", json!({"n": "x".repeat(200_000)})).to_string(),
        call(2, "n", json!({"n": u64::MAX})).to_string(),
        json!({"id": 3, "method": "ping"}).to_string(),
        format!("{}\r", call(4, "n", json!({}))),
        json!([call(5, "n", json!({})), {"jsonrpc": "2.0", "method": "notifications/initialized"}])
            .to_string(),
    ];
    let replies = exchange(&project, "--max-body 1k", &lines);
    assert_eq!(replies.len(), 6);
    for (id, code) in [(1, -32600), (2, -32700), (3, -32600)] {
        assert_eq!(reply_to(&replies, id)["error"]["code"], code);
    }
    assert_eq!(text_of(&reply_to(&replies, 4)["result"]), r#"{"twice":4}"#);
    assert!(replies.iter().any(|reply| reply[0]["id"] == 5));
}

#[test]
fn an_agent_cannot_persist() {
    let project = Project::new();
    project.node("n", DOUBLE);
    let lines = [call(2, "n", json!({"n": 5, "_persist": true}))];
    let replies = exchange(&project, "", &lines);
    assert!(text_of(&reply_to(&replies, 2)["result"]).contains("forbidden"));
    assert_eq!(project.read("nodes/n.md"), DOUBLE);
}

#[test]
fn a_tool_is_read_only_only_where_that_is_known_and_its_arrays_have_items() {
    let project = Project::new();
    let declared = format!("---\nside_effects: false\n---\n{}", fetch("sh", "df"));
    let nodes = [
        ("declared", declared, true),
        (
            "gets",
            fetch("lua", "result = http.get(config.url).body"),
            true,
        ),
        (
            "lists",
            format!(
                "## config\n```yaml\na: []\n```\n{}",
                fetch("lua", "result = 1")
            ),
            true,
        ),
        (
            "pokes",
            fetch("lua", "result = poke(':config.a', 1)"),
            false,
        ),
        (
            "posts",
            fetch("lua", "result = http.post(config.url).body"),
            false,
        ),
        ("relays", fetch("graphnode:pokes", ""), false),
        ("shell", fetch("sh", "df"), false),
    ];
    for (slug, text, _) in &nodes {
        project.node(slug, text);
    }
    let list = [json!({"jsonrpc": "2.0", "id": 1, "method": "tools/list"})];
    let tools = &exchange(&project, "", &list)[0]["result"]["tools"];
    for (at, (slug, _, only_reads)) in nodes.iter().enumerate() {
        assert_eq!(
            tools[at]["annotations"]["readOnlyHint"], *only_reads,
            "{slug}"
        );
    }
    assert_eq!(
        tools[2]["inputSchema"]["properties"]["a"]["items"],
        json!({})
    );
    let tools = &exchange(&project, "--persist", &list)[0]["result"]["tools"];
    assert_eq!(tools[2]["annotations"]["readOnlyHint"], false);
}

/// The tools that the official client is shown over HTTP, and the outcomes of its calls.
fn over_http(project: &Project, server: &Server, mode: &str, token: &str, calls: Value) -> Value {
    project.file("client.py", include_str!("mcp_http_client.py"));
    let line = format!("client.py {}/mcp {mode} {token}", server.url);
    let client = project
        .program("python3")
        .args(&line)
        .arg(calls.to_string());
    serde_json::from_str(&client.run().success().stdout).unwrap()
}

fn serve_agents(project: &Project, options: &str) -> Server {
    let command = project.command("serve").args(options);
    let command = command.env("MOONFENCE_TOKEN", "full");
    command.env("MOONFENCE_CALL_TOKEN", "call").serve()
}

#[test]
fn the_official_client_shares_a_servers_state_and_gets_what_its_token_allows() {
    let project = Project::new();
    let count = fetch("lua", "result = state.incr('n')");
    project
        .node("count", &count)
        .node("note", "## Beds\nKale.\n");
    project.node("hidden", format!("---\nagent: no\n---\n{count}"));
    project.node("unsure", format!("---\nagent: flase\n---\n{count}"));
    let server = serve_agents(&project, "--mcp-tools nodes,read");
    let calls = json!([
        ["count", {}],
        ["moonfence_find", {"q": "kale"}],
        ["moonfence_peek", {"slug": "note", "path": "beds"}],
        ["hidden", {}],
        ["hiden", {}],
    ]);
    let full = over_http(&project, &server, "auto", "full", calls.clone());
    assert_eq!(full["revision"], "2026-07-28");
    assert_eq!(
        full["tools"].as_array().unwrap()[..3],
        ["count", "moonfence_find", "moonfence_peek"]
    );
    let results = &full["results"];
    assert_eq!(results[0], 1);
    assert_eq!(results[1]["matches"][0]["path"], "beds");
    assert_eq!(results[2]["value"], "Kale.");
    assert_eq!(results[3], "there is no tool `hidden`");
    assert_eq!(results[4], "there is no tool `hiden`");

    let call = over_http(&project, &server, "legacy", "call", calls);
    assert_eq!(
        (&call["revision"], &call["tools"]),
        (&json!("2025-11-25"), &json!(["count"]))
    );
    assert_eq!(call["results"][0], 2);
    assert_eq!(call["results"][2], "there is no tool `moonfence_peek`");
    assert_eq!(server.post("/mcp", json!({})).status, 401);
    project.run("check unsure").failure().stdout_has("`agent`");
}

#[test]
fn the_official_client_previews_pokes_undoes_and_lists_runs() {
    const PANTRY: &str = "## Stock\r\n| Item | Left |\r\n|---|--:|\r\n| tea  |    4 |\r\n";
    let project = Project::new();
    project.node("pantry", PANTRY).node("double", DOUBLE);
    let queued = project.run("call double --background").success();
    let server = serve_agents(&project, "--mcp-tools read,write");
    let left = "stock.rows[Item=tea].Left";
    let pokes = json!([
        {"path": left, "operation": "increment", "value": -1},
        {"path": "stock.rows", "operation": "append", "value": {"Item": "rice", "Left": 2}},
    ]);
    let calls = json!([
        ["moonfence_poke", {"slug": "pantry", "path": left, "value": 9, "dry_run": true}],
        ["moonfence_poke", {"slug": "pantry", "pokes": pokes, "context": "shopping"}],
        ["moonfence_peek", {"slug": "pantry", "path": ".history"}],
        ["moonfence_poke", {"slug": "double", "path": ".meta.every", "value": "1s"}],
        ["moonfence_undo", {"slug": "pantry"}],
        ["moonfence_undo", {"slug": "pantry"}],
        ["moonfence_runs", {"slug": "double", "limit": 1}],
        ["moonfence_runs", {"status": "fine"}],
    ]);
    let results = &over_http(&project, &server, "auto", "full", calls.clone())["results"];
    let diff = results[0]["diff"].as_str().unwrap();
    assert!(diff.contains("+| tea  |    9 |"), "{diff}");
    assert_eq!(results[1]["pokes"][0]["value"], 3);
    let [entry] = &results[2]["value"].as_array().unwrap()[..] else {
        panic!("a batch is one entry, and a dry run none: {results}");
    };
    assert_eq!([&entry["by"], &entry["context"]], ["agent", "shopping"]);
    assert_eq!(results[3]["error"]["kind"], "forbidden");
    assert_eq!(results[4]["id"], entry["id"]);
    assert_eq!(results[5]["error"]["kind"], "not_found");
    assert_eq!(results[6]["runs"][0]["id"], queued.stdout.trim());
    assert_eq!(results[7]["error"]["kind"], "bad_request");
    assert_eq!(project.read("nodes/pantry.md"), PANTRY);

    let refused = over_http(&project, &server, "auto", "call", calls);
    assert_eq!(refused["tools"], json!([]));
    assert_eq!(refused["results"][1], "there is no tool `moonfence_poke`");
}

#[test]
fn an_agent_undoes_a_change_of_code_only_if_it_could_make_one() {
    let project = Project::new();
    project.node("double", DOUBLE);
    project.run("poke double:.meta.every 1h").success();
    let undo = [call(1, "moonfence_undo", json!({"slug": "double"}))];
    let outcome = |options| exchange(&project, options, &undo)[0].to_string();
    assert!(outcome("--mcp-tools nodes,read --allow-code").contains("there is no tool"));
    assert!(outcome("--mcp-tools write").contains("--allow-code"));
    assert!(outcome("--mcp-tools write --allow-code --read-only").contains("--read-only"));
    assert_ne!(project.read("nodes/double.md"), DOUBLE);
    assert!(outcome("--mcp-tools write --allow-code").contains("undone"));
    assert_eq!(project.read("nodes/double.md"), DOUBLE);
}

#[test]
fn the_http_transport_keeps_no_session_and_refuses_what_it_must() {
    let project = Project::new();
    project.node("double", DOUBLE);
    let server = project.serve("");
    let send = |body: &Value, name, value| {
        let request = server.request("POST", "/mcp").header(name, value);
        request.body(body.to_string()).send()
    };
    let double = call(1, "double", json!({}));
    let reply = send(&double, "Mcp-Session-Id", "from-before-a-restart");
    assert_eq!(reply.field("result")["structuredContent"]["twice"], 4);
    assert_eq!(reply.header("Mcp-Session-Id"), None);
    for (name, value, status) in [
        ("Origin", "http://elsewhere.invalid", 403),
        ("Host", "elsewhere.invalid", 403),
        ("MCP-Protocol-Version", "1999-01-01", 400),
        ("MCP-Protocol-Version", "2025-06-18", 200),
        ("Mcp-Name", "other", 400),
    ] {
        assert_eq!(send(&double, name, value).status, status, "{name}");
    }
    let notice = json!({"jsonrpc": "2.0", "method": "notifications/initialized"});
    let batch = server.post("/mcp", json!([double, notice])).json();
    assert_eq!(batch.as_array().unwrap().len(), 1);
    assert_eq!(server.post("/mcp", notice).status, 202);
    assert_eq!(server.post("/mcp", json!(7)).status, 400);
    assert_eq!(server.get("/mcp").status, 405);
    let replies = exchange(&project, "--no-run", &[double]);
    assert_eq!(replies[0]["error"]["message"], "there is no tool `double`");
}
