//! Nodes with URLs of their own.

mod base_path;
mod streams;

use std::fs;

use crate::rig::*;

fn node(metadata: &str, code: &str) -> String {
    format!("---\n{metadata}\n---\n{}", fetch("lua", code))
}

/// A node that answers with its slug and its `config`.
fn routed(project: &Project, slug: &str, route: &str) {
    project.node(
        slug,
        node(
            &format!("route: {route}"),
            "result = {context.slug, config}",
        ),
    );
}

fn send(server: &Server, line: &str) -> Reply {
    let (method, path) = line.split_once(' ').unwrap();
    server.request(method, path).send()
}

#[test]
fn the_most_literal_route_for_the_method_answers() {
    let project = Project::new();
    routed(&project, "one", "['GET /items/{id}', 'put /items/{key}']");
    routed(&project, "new", "/items/new");
    routed(&project, "rest", "GET /items/{rest...}");
    routed(&project, "parts", "GET /{kind}/a/parts");
    routed(&project, "100% é", "POST /café/a%2Fb");
    let server = project.serve("");
    for (line, expected) in [
        (
            "GET /items/a%2Fb%20%C3%A9+",
            json!(["one", {"id": "a/b é+"}]),
        ),
        (
            "PUT /items/7?key=8&other=9&_format=markdown",
            json!(["one", {"key": "7"}]),
        ),
        ("GET /items/new", json!(["new", {}])),
        ("DELETE /items/n%65w", json!(["new", {}])),
        ("GET /items/a/parts", json!(["rest", {"rest": "a/parts"}])),
        ("GET /items/", json!(["rest", {"rest": ""}])),
        ("GET /boxes/a/parts", json!(["parts", {"kind": "boxes"}])),
        ("POST /caf%C3%A9/a%2fb", json!(["100% é", {}])),
    ] {
        assert_eq!(send(&server, line).json(), expected, "{line}");
    }
    for line in [
        "GET /items",
        "GET //a/parts",
        "GET /api/a/parts",
        "POST /caf%C3%A9/a/b",
    ] {
        send(&server, line).has("no route").error("not_found");
    }
    send(&server, "GET /items/%FF").error("bad_request");
    assert_eq!(send(&server, "HEAD /items/7").status, 200);
    let wrong = send(&server, "POST /items/7");
    assert_eq!(
        (wrong.status, wrong.header("allow")),
        (405, Some("GET, HEAD, PUT"))
    );
}

#[test]
fn declared_parameters_come_from_the_query_and_the_body_and_the_path_wins() {
    let project = Project::new();
    let metadata = "route: /stock/{id}\nparams: {id: integer, count: {type: integer, minimum: 0}}";
    let text = node(metadata, "result = config");
    project.node("n", &text);
    let server = project.serve("--persist");
    let put = |query: &str, kind: &str, body: &[u8]| {
        let request = server.request("PUT", &format!("/stock/7{query}"));
        request.header("Content-Type", kind).body(body).send()
    };
    let parts = "--B\r\ncontent-disposition: form-data; name=count\r\n\r\n3\r\n\
                 --B\r\ncontent-disposition: form-data; name=photo; filename=a\r\n\r\nx\r\n--B--\r\n";
    for (query, kind, body) in [
        ("?count=3&id=8", "image/png", &b""[..]),
        (
            "",
            "application/json",
            br#"{"id": "x", "id.y": 1, "count": 3}"#,
        ),
        ("", "application/x-www-form-urlencoded", b"id=8&count=3"),
        ("", "multipart/form-data; boundary=B", parts.as_bytes()),
    ] {
        assert_eq!(
            put(query, kind, body).json(),
            json!({"id": 7, "count": 3}),
            "{kind}"
        );
    }
    for query in [
        "?count=-1",
        "?other=1",
        "?_persist=true",
        "?_background=true",
        "?TableConfig.format=csv",
    ] {
        put(query, "text/plain", b"").error("bad_request");
    }
    for (kind, body) in [
        ("application/json", &b"{"[..]),
        ("application/json", b"[1]"),
        ("application/json", b"count=3"),
        ("application/x-www-form-urlencoded", b"'{count:3}'"),
        ("application/xml", b"<stock count='3'/>"),
        ("image/png", b"\x89=PNG"),
    ] {
        put("?count=3", kind, body).error("bad_request");
    }
    server.get("/stock/seven").error("bad_request");
    assert_eq!(project.read("nodes/n.md"), text);
}

#[test]
fn a_reply_is_made_as_a_webhooks_is_and_never_cached() {
    let project = Project::new();
    let code = "result = ({ text = 'plain', rows = {{status = 'up'}}, inner = {a = {status = 404}},
                            parts = {status = 201, headers = {Location = '/x'}, body = {n = 1}},
                            count = state.incr('n') })[config.kind]";
    project.node(
        "n",
        format!(
            "---\nroute: /give/{{kind}}\n---\n{}",
            fetch("lua[cache=1h]", code)
        ),
    );
    let server = project.serve("");
    assert_eq!([(); 2].map(|()| server.get("/give/count").body), ["1", "2"]);
    for (kind, status, body) in [
        ("text", 200, "plain"),
        ("rows", 200, r#"[{"status":"up"}]"#),
        ("inner", 200, r#"{"a":{"status":404}}"#),
        ("parts", 201, r#"{"n":1}"#),
    ] {
        let reply = server.get(&format!("/give/{kind}"));
        assert_eq!((reply.status, &*reply.body), (status, body));
        assert_eq!(reply.header("content-security-policy"), Some("sandbox"));
    }
    server
        .get("/metrics")
        .has(r#"moonfence_calls_total{node="n",trigger="route"} 6"#);
}

#[test]
fn a_route_has_the_apis_guards_unless_it_is_a_webhook() {
    let project = Project::new();
    let shows = "result = {context.request.headers.authorization or 'none'}";
    project.node("closed", node("route: /closed\nside_effects: true", shows));
    project.node(
        "open",
        node("route: GET /open\nside_effects: true\nwebhook: true", shows),
    );
    project.node(
        "fails",
        node("route: /fails\nwebhook: true", "error('hush')"),
    );
    let command = project.command("serve").env("MOONFENCE_TOKEN", "full");
    let server = command.env("MOONFENCE_CALL_TOKEN", "call").serve();
    let calling = |method, path| {
        server
            .request(method, path)
            .header("Authorization", "Bearer call")
    };
    send(&server, "POST /closed").error("unauthorized");
    send(&server, "POST /absent").error("unauthorized");
    assert_eq!(calling("POST", "/closed").send().json(), json!(["none"]));
    calling("GET", "/closed")
        .send()
        .has("side effects")
        .error("forbidden");
    let foreign = |method, path| {
        calling(method, path)
            .header("Origin", "http://other.example")
            .send()
    };
    foreign("POST", "/closed").error("forbidden");
    assert_eq!(foreign("GET", "/open").json(), json!(["none"]));
    assert_eq!(
        [
            send(&server, "GET /open").status,
            send(&server, "PUT /open").status
        ],
        [200, 405]
    );
    assert_eq!(
        server.get("/fails").json(),
        json!({"error": {"kind": "fence_error"}})
    );

    project.node("open", node("route: GET /open", shows));
    std::thread::sleep(std::time::Duration::from_millis(5));
    assert_ne!(server.get("/open").status, 200);

    let server = project.serve("");
    let renamed = server
        .request("POST", "/closed")
        .header("Host", "other.example");
    renamed.send().error("forbidden");
    let poke = json!({"path": ".meta.route", "value": "/mine"});
    server.post("/api/poke/closed", poke).error("forbidden");
}

#[test]
fn routes_follow_edits_and_a_clash_is_ambiguous() {
    let project = Project::new();
    project.node("note", "---\nroute: /a/{x}\n---\nThe way to the hut.\n");
    let mut server = project.serve("");
    let becomes = |server: &Server, status| {
        eventually("a change", || {
            (server.get("/a/1").status == status).then_some(())
        });
    };
    becomes(&server, 404);
    routed(&project, "first", "GET /a/{x}");
    becomes(&server, 200);
    routed(&project, "sub/second", "/a/{y}");
    becomes(&server, 409);
    server
        .get("/a/1")
        .has("`first`")
        .has("`sub/second`")
        .error("ambiguous");
    assert_eq!(send(&server, "POST /a/1").json()[0], "sub/second");
    server.process.announced("is also that of");
    fs::remove_file(project.path("nodes/first.md")).unwrap();
    becomes(&server, 200);

    routed(&project, "sub/second", "a/{y}");
    becomes(&server, 404);
    server.process.announced("starts with `/`");
    assert_eq!(server.call("sub/second", json!({})).data()[0], "sub/second");
}

#[test]
fn check_names_what_is_wrong_with_a_route() {
    for (route, complaint) in [
        ("/", "the server's own"),
        ("GET /api/items", "the server's own"),
        ("/%68ook/{x}", "the server's own"),
        ("GTE /a", "not a method"),
        ("7", "starts with `/`"),
        ("/a/{_format}", "like an option"),
        ("/a/{TableConfig}", "like an option"),
        ("/a/{b.c}", "can't name a parameter"),
        ("/a/:id", "whole segment"),
        ("/a/{id}.json", "whole segment"),
        ("/a/{id}/{id}", "twice"),
        ("/a/{rest...}/b", "nothing can follow"),
        ("/a?b=1", "no query"),
        ("GET /taken/{y}", "also that of `other`"),
        ("/a/{id}\nparams: {count: integer}", "`params` lacks `id`"),
    ] {
        let project = Project::new();
        routed(&project, "other", "['GET /taken/{x}', 'GET /taken/{z}']");
        routed(
            &project,
            "beside",
            "['POST /taken/{x}', '/taken/{x...}', /metrics/daily]",
        );
        project.node("note", "---\nroute: north ridge\n---\n");
        project.run("check").success();
        routed(&project, "n", route);
        let run = project.run("check n").failure();
        assert!((run.stdout + &run.stderr).contains(complaint), "{route}");
    }
}

#[test]
fn routes_are_in_a_valid_openapi_document() {
    let project = Project::new();
    let params = "params: {id: integer, count: {type: integer, required: true}}";
    project.node(
        "n",
        node(
            &format!("route: ['/a/{{id}}', 'GET /b/{{id}}']\n{params}"),
            "result = 1",
        ),
    );
    project.node(
        "open",
        node("route: GET /é/{rest...}\nwebhook: true", "result = 1"),
    );
    let reply = project.serve("").get("/openapi.json");
    project.file("openapi.json", &reply.body);
    let validator = project
        .program("python3")
        .args("-m openapi_spec_validator openapi.json");
    validator.run().success();

    let paths = reply.field("paths");
    let parameter = |name, place| json!({"name": name, "in": place, "required": true, "schema": {"type": "integer"}});
    let (id, count) = (parameter("id", "path"), parameter("count", "query"));
    assert_eq!(paths["/b/{id}"]["get"]["parameters"], json!([id, count]));
    let body = &paths["/a/{id}"]["put"]["requestBody"]["content"]["application/json"];
    assert_eq!(body["schema"]["required"], json!(["count"]));
    assert_eq!(paths["/%C3%A9/{rest}"]["get"]["security"], json!([]));
}

#[test]
fn an_empty_params_key_lets_no_field_reach_config() {
    let project = Project::new();
    let text = node(
        "route: /send\nwebhook: true\nparams:",
        "result = config.url",
    );
    project.node("n", text + "## config\n```yaml\nurl: mine\n```\n");
    let server = project.serve("");
    assert_eq!(
        server
            .post("/send?url=theirs", json!({"url": "theirs"}))
            .body,
        "mine"
    );
}
