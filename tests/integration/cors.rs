//! `--cors`.

use crate::rig::*;

const APP: &str = "https://app.example";
/// `any:secret`
const BASIC: &str = "Basic YW55OnNlY3JldA==";

fn project() -> Project {
    let project = Project::new();
    let code = "result = {body = 'in', headers = {['Access-Control-Allow-Credentials'] = 'true'}}";
    project.node(
        "n",
        format!("---\nroute: PUT /n\n---\n{}", fetch("lua", code)),
    );
    project.file("token", "secret");
    project
}

#[test]
fn an_allowed_origin_reads_replies_and_errors_but_only_with_a_bearer_token() {
    let project = project();
    for (allowed, told) in [
        ("http://localhost:3000,HTTPS://App.example:443/", APP),
        ("*", "*"),
    ] {
        let server = project.serve(&format!("--token-file token --cors {allowed}"));
        let from = |origin, method, path| server.request(method, path).header("Origin", origin);
        for (method, path, token, status) in [
            ("POST", "/api/call/n", "Bearer secret", 200),
            ("PUT", "/n", "Bearer secret", 200),
            ("GET", "/n", "Bearer secret", 405),
            ("POST", "/api/call/absent", "Bearer secret", 404),
            ("PUT", "/n", BASIC, 401),
            ("GET", "/api/nodes", BASIC, 401),
        ] {
            let reply = from(APP, method, path)
                .header("Authorization", token)
                .send();
            let label = |name| reply.header(name);
            assert_eq!(
                (reply.status, label("access-control-allow-origin")),
                (status, Some(told))
            );
            assert_eq!(
                (label("vary"), label("access-control-allow-credentials")),
                (Some("Origin"), None)
            );
        }
        assert_eq!(
            from(&server.url, "PUT", "/n")
                .header("Authorization", BASIC)
                .send()
                .body,
            "in"
        );
        let page = from(APP, "GET", "/")
            .header("Authorization", "Bearer secret")
            .send();
        assert_eq!(page.header("access-control-allow-origin"), None);
    }
}

#[test]
fn other_origins_stay_out() {
    let project = project();
    let server = project.serve(&format!("--cors {APP}"));
    for origin in [
        "https://app.example.other.example",
        "http://app.example",
        "null",
    ] {
        for method in ["OPTIONS", "PUT"] {
            let request = server.request(method, "/n").header("Origin", origin);
            let reply = request
                .header("Access-Control-Request-Method", "PUT")
                .send();
            assert_eq!(
                (reply.status, reply.header("access-control-allow-origin")),
                (403, None)
            );
        }
    }
    project
        .run("serve --cors *")
        .failure()
        .stderr_has("without a token");
    for wrong in [
        "app.example",
        "https://app.example/page",
        "null",
        "https://*.example",
    ] {
        project
            .run(&format!("serve --cors {wrong}"))
            .exits(2)
            .stderr_has("write an origin");
    }
}

#[test]
fn a_real_browser_gets_through_the_preflight() {
    let project = project();
    let page = |_: &_| Response::new(200, "<p>App</p>").header("Content-Type", "text/html");
    let (app, other) = (Upstream::start(page), Upstream::start(page));
    let server = project.serve(&format!("--token-file token --cors {}", app.url));
    let browser = Browser::start(&project);
    for (site, outcome) in [(&app, "in"), (&other, "refused")] {
        browser.open(&site.url);
        let options = "{method: 'PUT', body: '{}', headers: {Authorization: 'Bearer secret', 'Content-Type': 'application/json'}}";
        let reading = format!(
            "fetch('{}/n', {options}).then(it => it.text(), () => 'refused')",
            server.url
        );
        browser.evaluate(&format!(
            "void {reading}.then(text => document.title = text)"
        ));
        browser.until(&format!("document.title == '{outcome}'"));
    }
}
