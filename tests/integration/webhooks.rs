//! `/hook/{slug}`

use crate::rig::*;

fn hook(info: &str, code: &str) -> String {
    format!("---\nwebhook: true\n---\n{}", fetch(info, code))
}

/// Replies with the result that the request's body spells out.
fn obedient() -> (Project, Server) {
    let project = Project::new();
    project.node(
        "n",
        hook("lua", "result = json.decode(context.request.body)"),
    );
    let server = project.serve("");
    (project, server)
}

#[test]
fn the_whole_request_arrives_and_none_of_it_is_config() {
    let project = Project::new();
    let config = "## config\n```yaml\nkey: mine\n```\n";
    let lua = hook("lua", "result = {seen = context.request, config = config}") + config;
    project.node("ops/lua", &lua);
    let python = "result = {'seen': context.request, 'config': config}";
    project.node("ops/python", hook("python", python) + config);
    let server = project
        .command("serve --persist")
        .env("MOONFENCE_TOKEN", "t")
        .serve();
    for slug in ["ops/lua", "ops/python"] {
        let reply = server
            .request("PATCH", &format!("/hook/{slug}?key=a+%C3%A9&_persist=true"))
            .header("Host", "box.example")
            .header("Origin", "https://other.example")
            .header("X-Many", "1")
            .header("X-Many", "2")
            .body(" {\"key\":  1}\r\n")
            .send();
        let seen = reply.field("seen");
        assert_eq!(seen["method"], "PATCH");
        assert_eq!(seen["headers"]["x-many"], "1, 2");
        assert_eq!(seen["query"], json!({"key": "a é", "_persist": "true"}));
        assert_eq!(seen["body"], " {\"key\":  1}\r\n");
        assert_eq!(reply.field("config"), json!({"key": "mine"}));
    }
    assert_eq!(project.read("nodes/ops/lua.md"), lua);
}

#[test]
fn a_body_that_is_not_utf8_arrives_as_base64() {
    let project = Project::new();
    project.node(
        "n",
        hook(
            "lua",
            "result = {context.request.body == nil, context.request.body_base64}",
        ),
    );
    let server = project.serve("");
    let request = server
        .request("POST", "/hook/n")
        .header("Host", "box.example");
    let reply = request.body([0xff, 0, 1]).send();
    assert_eq!(reply.json(), json!([true, "/wAB"]));
}

#[test]
fn the_result_is_the_reply() {
    let (_project, server) = obedient();
    let headers = json!({"Content-Type": "text/csv", "Set-Cookie": ["a=1", "b=2"], "X-Count": 3});
    let reply = server.post(
        "/hook/n",
        json!({"status": 418, "headers": headers, "body": "a,b"}),
    );
    assert_eq!((reply.status, &*reply.body), (418, "a,b"));
    assert_eq!(reply.header("content-type"), Some("text/csv"));
    assert_eq!(reply.header("x-count"), Some("3"));
    assert_eq!(
        reply
            .headers
            .iter()
            .filter(|it| it.0 == "set-cookie")
            .count(),
        2
    );

    assert_eq!(server.post("/hook/n", json!({"body": [1]})).body, "[1]");
    assert_eq!(
        server.post("/hook/n", json!({"ok": true})).body,
        r#"{"ok":true}"#
    );
    let empty = server.post("/hook/n", json!({"status": 204}));
    assert_eq!((empty.status, &*empty.body), (204, ""));
}

#[test]
fn a_result_cannot_split_or_reframe_its_reply() {
    let (_project, server) = obedient();
    for result in [
        json!({"headers": {"X": "a\r\nY: b"}}),
        json!({"headers": {"X: a\r\nY": "b"}}),
    ] {
        server.post("/hook/n", result).error("bad_result");
    }
    let headers = json!({"Content-Length": 1, "Transfer-Encoding": "chunked"});
    let reply = server.post("/hook/n", json!({"headers": headers, "body": "whole"}));
    assert_eq!(
        (&*reply.body, reply.header("transfer-encoding")),
        ("whole", None)
    );
}

#[test]
fn a_failure_tells_the_log_and_not_the_sender() {
    let project = Project::new();
    project.node(
        "n",
        hook("lua", "print('on the way')\nerror('private words')"),
    );
    let server = project.serve("--max-body 100");
    let reply = server.post("/hook/n", json!({}));
    assert_eq!(
        (reply.status, reply.json()),
        (500, json!({"error": {"kind": "fence_error"}}))
    );
    let log = server.process.stderr();
    assert!(
        log.contains("private words") && log.contains("on the way"),
        "{log}"
    );
    server
        .post("/hook/n", json!("x".repeat(200)))
        .error("too_large");
}

#[test]
fn closed_broken_and_absent_nodes_look_the_same() {
    let project = Project::new();
    project.node("closed", fetch("lua", "result = 1"));
    project.node("broken", "---\nwebhook: true\nwebhook: true\n---\n");
    project.node(
        "open",
        hook("lua", "result = 1") + "## other\n```lua[execute=true]\nresult = 2\n```\n",
    );
    let server = project.serve("");
    for slug in [
        "closed",
        "broken",
        "opem",
        "open:other",
        "../open",
        "%ff",
        "",
    ] {
        let reply = server.get(&format!("/hook/{slug}"));
        assert_eq!(
            (reply.status, &*reply.body),
            (404, r#"{"error":{"kind":"not_found"}}"#)
        );
    }
}

#[test]
fn a_record_with_keys_like_a_replys_is_data() {
    let (_project, server) = obedient();
    for record in [
        json!({"id": 7, "author": "ann", "body": "Looks good"}),
        json!({"id": 7, "status": "open"}),
        json!({"id": 7, "status": 1}),
        json!({"headers": ["name", "age"], "rows": [1]}),
        json!({"status": "up"}),
        json!({"status": 101}),
        json!({"headers": "X", "body": "text"}),
        json!({"body_base64": 1}),
    ] {
        let reply = server.post("/hook/n", record.clone());
        assert_eq!((reply.status, reply.json()), (200, record));
    }
    for mixed in [
        json!({"status": 403, "reason": "no"}),
        json!({"headers": {"Location": "/"}, "id": 7}),
    ] {
        server.post("/hook/n", mixed).error("bad_result");
    }
    eventually("the cause in the log", || {
        let log = server.process.stderr();
        (log.contains("`reason` beside") && log.contains("wrap the data in `body`")).then_some(())
    });
}

#[test]
fn a_sender_is_told_of_its_own_fields_and_nothing_else() {
    let project = Project::new();
    let metadata =
        "webhook: true\nroute: POST /order\nparams: {count: {type: integer, minimum: 1}}";
    let code =
        "if config.count == 2 then call('inner', {private = 1}) end result = config.count or 0";
    project.node("n", fetch_under(metadata, "lua", code));
    project.node("inner", fetch_under("params: {}", "lua", "result = 1"));
    let server = project.serve("");
    let send = |kind, body: &str| {
        let request = server.request("POST", "/order").body(body);
        request.header("Content-Type", kind).send()
    };
    const JSON: &str = "application/json";
    assert_eq!(
        send(JSON, r#"{"count": 0}"#).error("bad_request")["message"],
        "the parameter `count`: the value is less than the minimum of 1"
    );
    assert_eq!(
        send(JSON, r#"{"count": 2}"#).json(),
        json!({"error": {"kind": "bad_request"}})
    );
    for broken in ["{", "[1", "count=1"] {
        send(JSON, broken).error("bad_request");
    }
    for (kind, body) in [
        (JSON, "[1]"),
        ("text/plain", "{not json"),
        ("application/xml", "<order count='1'/>"),
        ("multipart/form-data; boundary=B", "cut"),
    ] {
        assert_eq!(send(kind, body).body, "0", "{body}");
    }
}
