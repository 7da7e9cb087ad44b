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
    let server = project.serve("");
    let nginx = Nginx::before(&server, "proxy_set_header Host $host;");
    let from = |origin: &str| {
        nginx
            .request("POST", "/api/call/n")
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
