//! The server behind a real nginx.

use crate::rig::*;

#[test]
fn a_refusal_reaches_the_client_however_much_it_was_still_sending() {
    let project = Project::new();
    project
        .node("n", fetch("lua", "result = 1"))
        .file("token", "secret");
    let server = project.serve("--max-body 1KiB --token-file token");
    for buffering in ["on", "off"] {
        let settings = format!("client_max_body_size 0; proxy_request_buffering {buffering};");
        let nginx = Nginx::before(&server, &settings);
        for (path, token, kind) in [
            ("/api/call/n", "Bearer secret", "too_large"),
            ("/api/call/n", "Bearer wrong", "unauthorized"),
            ("/hook/n", "", "not_found"),
        ] {
            for _ in 0..5 {
                let request = nginx.request("POST", path).header("Authorization", token);
                request.body(vec![b' '; 9_000_000]).send().error(kind);
            }
        }
    }
}

#[test]
fn the_servers_own_pages_may_call_through_a_proxy_that_drops_the_port() {
    let project = Project::new();
    project.node("n", fetch("lua", "result = 1"));
    project.file("token", "secret");
    let server = project.serve("--token-file token");
    let nginx = Nginx::before(&server, "proxy_set_header Host $host;");
    let from = |origin: &str| {
        nginx
            .request("POST", "/api/call/n")
            .header("Authorization", "Bearer secret")
            .header("Origin", origin)
    };
    let own = format!("http://{}", nginx.address);
    assert_eq!(from(&own).send().data(), 1);
    let said_to_be = |site| from(&own).header("Sec-Fetch-Site", site).send().status;
    assert_eq!(["same-origin", "same-site"].map(said_to_be), [200, 403]);
    for other in ["http://localhost:81", "http://127.0.0.1.example:81", "null"] {
        from(other).send().error("forbidden");
    }
}

#[test]
fn without_a_token_a_proxy_reaches_only_webhooks_and_the_health_check() {
    let project = Project::new();
    project
        .node("open", fetch_under("webhook: true", "lua", "result = 1"))
        .node("own", fetch_under("route: /own", "lua", "result = 1"));
    let server = project.serve("");
    let nginx = Nginx::before(&server, "");
    for (path, status) in [
        ("/api/call/open", 403),
        ("/view/open", 403),
        ("/own", 403),
        ("/metrics", 403),
        ("/hook/open", 200),
        ("/healthz", 200),
    ] {
        assert_eq!(server.get(path).status, 200, "{path}");
        assert_eq!(nginx.request("GET", path).send().status, status, "{path}");
        for name in [
            "Forwarded",
            "Via",
            "X-Forwarded-For",
            "X-Forwarded-Proto",
            "X-Real-IP",
            "CF-Connecting-IP",
        ] {
            let request = server.request("GET", path).header(name, "192.0.2.7");
            assert_eq!(request.send().status, status, "{path} {name}");
        }
    }
}
