//! Tokens, origins, hosts, TLS, read-only, and the line between data and code.

mod keys;
mod signing_in;

use crate::rig::{Project, Server, fetch, json};

const NODE: &str = "## config\n```yaml\nsize: 1\n```\n## fetch\n```lua\nresult = config.size\n```\n## notes\nText.\n";

fn project() -> Project {
    let project = Project::new();
    project.node("n", NODE);
    project
}

fn guarded(project: &Project, options: &str) -> Server {
    project.file("token", "\u{feff}full\r\n");
    let command = project.command("serve --token-file token").args(options);
    command.env("MOONFENCE_CALL_TOKEN", "caller").serve()
}

#[test]
fn an_open_address_needs_a_token_that_is_not_empty() {
    let project = project();
    let run = project
        .command("serve --listen 0.0.0.0:0")
        .env("MOONFENCE_TOKEN", "")
        .run();
    run.failure().stderr_has("MOONFENCE_TOKEN");
}

#[test]
fn each_route_asks_for_its_token() {
    let project = project();
    let server = guarded(&project, "");
    // The statuses with no token, a wrong one, the call token and the full one.
    for (method, path, expected) in [
        ("GET", "/healthz", [200, 200, 200, 200]),
        ("GET", "/api/nodes", [401, 401, 200, 200]),
        ("POST", "/api/oculus/call/n", [401, 401, 200, 200]),
        ("POST", "/api/call/n?_persist=true", [401, 401, 403, 200]),
        ("GET", "/api/peek/n", [401, 401, 403, 200]),
        ("GET", "/api/node/n", [401, 401, 403, 200]),
        ("POST", "/api/poke/n", [401, 401, 403, 400]),
    ] {
        let status = |token| {
            server
                .request(method, path)
                .header("Authorization", token)
                .send()
                .status
        };
        assert_eq!(
            ["", "Bearer ful", "Bearer caller", "bearer full"].map(status),
            expected,
            "{path}"
        );
    }
}

#[test]
fn a_browser_sends_the_token_as_its_password() {
    let project = project();
    let server = guarded(&project, "");
    assert!(
        server
            .get("/api/nodes")
            .header("www-authenticate")
            .unwrap()
            .starts_with("Basic")
    );
    // "me:full"
    let request = server
        .request("GET", "/api/peek/n?path=notes")
        .header("Authorization", "Basic bWU6ZnVsbA==");
    assert_eq!(
        request.header("Host", "box.example").send().field("value"),
        "Text."
    );
}

#[test]
fn the_call_token_never_persists() {
    let project = project();
    let server = guarded(&project, "--persist");
    let call = |body: &str| {
        server
            .request("POST", "/api/call/n")
            .header("Authorization", "Bearer caller")
            .body(body)
            .send()
    };
    assert_eq!(call(r#"{"size": 2}"#).data(), 2);
    call(r#"{"size": 2, "_persist": true}"#).error("forbidden");
    assert_eq!(project.read("nodes/n.md"), NODE);

    project.node("outer", fetch("lua", "result = call('n', {size = 3})"));
    let call_outer = |method, token| {
        let request = server.request(method, "/api/call/outer");
        request.header("Authorization", token).send().data()
    };
    assert_eq!(call_outer("POST", "Bearer caller"), 3);
    assert_eq!(call_outer("GET", "Bearer full"), 3);
    assert_eq!(project.read("nodes/n.md"), NODE);
    call_outer("POST", "Bearer full");
    assert!(project.read("nodes/n.md").contains("size: 3"));
}

#[test]
fn another_site_cannot_use_a_visitors_browser() {
    let project = project();
    let server = project.serve("");
    let status = |name, value: &str| {
        server
            .request("POST", "/api/call/n")
            .header(name, value)
            .send()
            .status
    };
    assert_eq!(status("Origin", &server.url), 200);
    assert_eq!(status("Host", "localhost:1"), 200);
    for origin in [
        "null",
        "http://127.0.0.1:1",
        &format!("{}.example", server.url),
    ] {
        assert_eq!(status("Origin", origin), 403, "{origin}");
    }
    assert_eq!(status("Sec-Fetch-Site", "cross-site"), 403);
    assert_eq!(status("Host", "localhost.example"), 403);
}

#[test]
fn read_only_refuses_every_way_to_write() {
    let project = project();
    project.node(
        "pokes",
        fetch("python", "result = poke('n:config.size', 2)"),
    );
    project.node("persists", fetch("graphnode:n[persist=true]", "size: 2"));
    for line in [
        "poke n:config.size 2",
        "call n size=2 --persist",
        "call pokes",
        "call persists",
        "init",
    ] {
        project
            .json(&format!("{line} --read-only"))
            .error("forbidden");
    }
    assert_eq!(project.read("nodes/n.md"), NODE);
}

#[test]
fn a_fence_changes_code_only_with_leave() {
    let project = project();
    project.node(
        "edits",
        fetch(
            "lua",
            "poke('n:fetch.lua', 'result = 7') result = call('n')",
        ),
    );
    project
        .json("call edits")
        .has("--allow-code")
        .error("forbidden");
    assert_eq!(project.read("nodes/n.md"), NODE);
    assert_eq!(project.json("call edits --allow-code").data(), 7);
}

#[test]
fn a_request_cannot_bring_code_in_by_another_door() {
    let project = project();
    let server = project.serve("");
    for (slug, poke) in [
        (
            "n",
            json!({"path": "content", "value": NODE.replace("config.size", "1")}),
        ),
        ("n", json!({"path": "fetch", "operation": "delete"})),
        (
            "n",
            json!({"path": "notes", "value": "~~~graphnode:n\n~~~", "operation": "prepend"}),
        ),
        (
            "n",
            json!({"path": "config.size", "value": "${n:notes}", "level": "raw"}),
        ),
        (
            "new",
            json!({"path": "fetch", "value": "```sh\ntrue\n```", "create": true}),
        ),
    ] {
        server
            .post(&format!("/api/poke/{slug}"), poke)
            .error("forbidden");
    }
    assert_eq!(project.read("nodes/n.md"), NODE);
    assert!(!project.path("nodes/new.md").exists());
}

#[test]
fn https_is_served_and_spoken() {
    let project = project();
    let request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem -out cert.pem \
                   -subj /CN=test -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=critical,CA:FALSE";
    project.program("openssl").args(request).run().success();
    let server = project.serve("--tls-cert cert.pem --tls-key key.pem");
    let url = format!("{}/api/call/n?size=4", server.url);
    project
        .program("curl")
        .args("-sS --cacert cert.pem")
        .arg(url)
        .run()
        .stdout_has(r#""data":4"#);

    let call = || project.command("call n --server").arg(&server.url);
    assert_eq!(call().env("SSL_CERT_FILE", "cert.pem").json().data(), 1);
    call().json().error("unavailable");
    project
        .run("serve --tls-cert key.pem --tls-key key.pem")
        .failure()
        .stderr_has("certificate from key.pem");
}
