//! The HTTP API, and the server over time: reload, overload, slow clients and shutdown.

use std::fs;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Duration;

use crate::rig::{PATIENCE, Project, Server, Signal, eventually, fetch, is_running, json};

const ECHO: &str = "## config\n```yaml\nsize: 1\n```\n## fetch\n```lua\nresult = config\n```\n";

/// A node that counts its calls in the file `arrived`, and then waits for the node `go` to exist.
fn add_gate(project: &Project) {
    let code = "poke('arrived:config.calls', 1, {op = 'increment'})\n\
                repeat time.sleep(0.005) until context.registry.exists('go')\nresult = 'through'";
    project
        .node("gate", fetch("lua[timeout=60s]", code))
        .node("arrived", "## config\n```yaml\ncalls: 0\n```\n");
}

fn await_arrivals(project: &Project, count: usize) {
    let expected = format!("calls: {count}\n");
    eventually("calls to arrive", || {
        project
            .read("nodes/arrived.md")
            .contains(&expected)
            .then_some(())
    });
}

fn connect(server: &Server, sent: &str) -> TcpStream {
    let mut stream = TcpStream::connect(&server.address).unwrap();
    stream.set_read_timeout(Some(PATIENCE)).unwrap();
    stream.write_all(sent.as_bytes()).unwrap();
    stream
}

fn read_until_closed(mut stream: TcpStream) -> String {
    let mut received = String::new();
    stream.read_to_string(&mut received).unwrap();
    received
}

#[test]
fn parameters_come_as_json_a_form_or_a_query() {
    let project = Project::new();
    project.node("a b/ü", ECHO);
    let server = project.serve("");
    let post = |query: &str, body: &str| {
        server
            .request("POST", &format!("/api/call/a%20b/%C3%BC{query}"))
            .body(body)
            .send()
    };
    assert_eq!(
        post("", "\u{feff} {\"size\": 2}").data(),
        json!({"size": 2})
    );
    assert_eq!(
        post("", "size=3&note=a+%26\n").data(),
        json!({"size": 3, "note": "a &"})
    );
    assert_eq!(post("?size=5", "{\"size\": 4}").data(), json!({"size": 5}));
    for (query, body) in [
        ("", "[1]"),
        ("", "words"),
        ("", "{\"size\": 1e999}"),
        ("?note=%FF", ""),
    ] {
        post(query, body).error("bad_request");
    }
}

#[test]
fn a_body_is_limited_however_it_is_sent() {
    let project = Project::new();
    project.node("n", ECHO);
    let server = project.serve("--max-body 16");
    let chunked = |chunks: &str| {
        server
            .request("POST", "/api/call/n")
            .header("Transfer-Encoding", "chunked")
            .body(chunks)
            .send()
    };
    assert_eq!(
        chunked("4\r\n{\"si\r\n7\r\nze\": 2}\r\n0\r\n\r\n").data()["size"],
        2
    );
    chunked("9\r\nsize=1234\r\n9\r\n&note=123\r\n0\r\n\r\n").error("too_large");
    let announced = server
        .request("POST", "/api/call/n")
        .header("Content-Length", "17")
        .send();
    assert_eq!(announced.status, 413);
}

#[test]
fn replies_of_any_size_follow_each_other_whole_and_without_a_requests_headers() {
    let project = Project::new();
    let config = "## config\n```yaml\nsize: 1\n```\n".to_owned();
    project.node(
        "n",
        config + &fetch("lua", "result = ('x'):rep(config.size)"),
    );
    let server = project.serve("--threads 1");
    let sizes = [3_000_000, 1, 32 * 1024, 100_000, 0];
    let request = |size| format!("GET /api/call/n?size={size} HTTP/1.1\r\nx-private: 1\r\n\r\n");
    let last = "GET /healthz HTTP/1.1\r\nconnection: close\r\n\r\n";
    let replies = read_until_closed(connect(&server, &(sizes.map(request).concat() + last)));

    assert!(!replies.contains("x-private"));
    let replies: Vec<_> = replies.split("HTTP/1.1 200 OK\r\n").skip(1).collect();
    assert_eq!(replies.len(), sizes.len() + 1);
    for (reply, size) in replies.into_iter().zip(sizes) {
        let (head, body) = reply.split_once("\r\n\r\n").unwrap();
        assert!(head.contains(&format!("content-length: {}\r\n", body.len())));
        assert!(
            serde_json::from_str::<serde_json::Value>(body).unwrap()["data"] == "x".repeat(size)
        );
    }
}

#[test]
fn a_path_names_a_route_only_as_a_whole() {
    let project = Project::new();
    project.node("a/b", ECHO);
    let server = project.serve("");
    for path in [
        "/api/nodes/",
        "/api/oculus/nodes",
        "/api/oculus/call/a/b",
        "/api/node/a%2Fb",
    ] {
        assert_eq!(server.get(path).status, 200, "{path}");
    }
    for path in [
        "/api/call",
        "/api/call/",
        "/api/nodes/a",
        "/api/nodesa",
        "/api/healthz",
        "/api/oculus/",
        "/healthz/",
        "/nodes",
        "/hook",
    ] {
        server.get(path).has("there is no route").error("not_found");
    }
}

#[test]
fn a_streamed_reply_ends_and_leaves_its_connection_usable() {
    let project = Project::new();
    let server = project.serve("--idle-timeout 500ms");
    let requests = "GET /metrics HTTP/1.1\r\n\r\nHEAD /metrics HTTP/1.1\r\n\r\n\
                    GET /healthz HTTP/1.1\r\n\r\nGET /metrics HTTP/1.1\r\n\r\n";
    let received = read_until_closed(connect(&server, requests));
    assert_eq!(received.matches("200 OK").count(), 4, "{received}");
    let end = " 0\n\r\n0\r\n\r\n";
    assert_eq!(received.matches(end).count(), 2, "{received}");
}

#[test]
fn a_wrong_method_names_the_right_ones() {
    let project = Project::new();
    let reply = project.serve("").get("/api/poke/n");
    assert_eq!((reply.status, reply.header("allow")), (405, Some("POST")));
}

#[test]
fn a_malformed_poke_changes_nothing() {
    let project = Project::new();
    project.node("n", ECHO);
    let server = project.serve("--allow-code");
    for body in [
        json!({"value": 1}),
        json!({"path": "", "value": "x"}),
        json!({"path": "config.size"}),
        json!({"path": "config.size", "value": 2, "if_valeu": 3}),
        json!({"path": "config.size", "value": 2, "operation": "multiply"}),
        json!({"path": "fetch.lua", "value": "result = = 1"}),
    ] {
        server.post("/api/poke/n", body).error("bad_request");
    }
    assert_eq!(project.read("nodes/n.md"), ECHO);
}

#[test]
fn an_etag_guards_a_poke() {
    let project = Project::new();
    project.node("n", ECHO);
    let server = project.serve("");
    let etag = server
        .get("/api/peek/n?path=config")
        .header("etag")
        .unwrap()
        .to_owned();
    let poke = |etag: &str| {
        server
            .request("POST", "/api/poke/n")
            .header("If-Match", etag)
            .body(r#"{"path": "config.size", "operation": "increment", "value": 1}"#)
            .send()
    };
    let next = poke(&etag).field("etag");
    assert_eq!(poke(&etag).status, 412);
    assert_eq!(poke(next.as_str().unwrap()).field("value"), 3);
}

#[test]
fn the_oculus_routes_create_sections_but_not_nodes() {
    let project = Project::new();
    project.node("n", ECHO);
    let server = project.serve("");
    let poke = json!({"path": "notes", "value": "Hi.", "mode": "append", "context": "from a test"});
    server.post("/api/poke/n", poke.clone()).error("not_found");
    server
        .post("/api/oculus/poke/absent", poke.clone())
        .error("not_found");
    server.post("/api/oculus/poke/n", poke).field("etag");
    assert_eq!(
        server.get("/api/oculus/peek/n?path=notes").field("value"),
        "Hi."
    );
    assert!(server.process.stderr().contains("from a test"));
}

#[test]
fn files_that_appear_break_and_go_take_effect() {
    let project = Project::new();
    let server = project.serve("");
    let becomes = |status| {
        eventually("a change", || {
            (server.call("new/n", json!({})).status == status).then_some(())
        })
    };
    becomes(404);
    project.node("new/n", ECHO);
    becomes(200);
    project.node("new/n", ECHO.replace("size: 1", "size: ["));
    becomes(422);
    fs::remove_dir_all(project.path("nodes/new")).unwrap();
    becomes(404);
}

#[test]
fn saving_a_node_under_load_fails_no_call() {
    let project = Project::new();
    let version = |number: usize| fetch("lua", &format!("result = {number}"));
    project.node("n", version(0));
    let (server, is_done) = (project.serve(""), AtomicBool::new(false));
    server.call("n", json!({})).data();
    thread::scope(|threads| {
        let keep_calling = || {
            while !is_done.load(Ordering::Relaxed) {
                assert!(server.call("n", json!({})).data().is_u64());
            }
        };
        threads.spawn(keep_calling);
        threads.spawn(keep_calling);
        let (path, aside) = (project.path("nodes/n.md"), project.path("nodes/n.md~"));
        for number in 1..=300 {
            // As editors do it: in place, by moving the old file aside, or by renaming a new one.
            match number % 3 {
                0 => fs::write(&path, version(number)),
                1 => fs::rename(&path, &aside).and_then(|()| fs::write(&path, version(number))),
                _ => fs::write(&aside, version(number)).and_then(|()| fs::rename(&aside, &path)),
            }
            .unwrap();
            thread::sleep(Duration::from_millis(2));
        }
        is_done.store(true, Ordering::Relaxed);
    });
    eventually("the last version", || {
        (server.call("n", json!({})).data() == 300).then_some(())
    });
}

#[test]
fn past_its_capacity_the_server_is_busy_and_then_recovers() {
    let project = Project::new();
    add_gate(&project);
    project.node("n", ECHO);
    let server = project.serve("--max-calls 2 --max-queue 0");
    thread::scope(|threads| {
        for _ in 0..2 {
            threads.spawn(|| assert_eq!(server.call("gate", json!({})).data(), "through"));
        }
        await_arrivals(&project, 2);
        let (refused, health) = (server.call("n", json!({})), server.get("/healthz"));
        project.node("go", "");
        refused.error("busy");
        assert_eq!(
            (refused.header("retry-after"), health.status),
            (Some("1"), 200)
        );
    });
    server.call("n", json!({})).data();
}

#[test]
fn calls_in_the_queue_get_their_turn() {
    let project = Project::new();
    project.node(
        "n",
        fetch(
            "lua",
            "local inside = state.incr('n') time.sleep(0.01) state.incr('n', -1) result = inside",
        ),
    );
    let server = project.serve("--max-calls 1");
    thread::scope(|threads| {
        for _ in 0..16 {
            threads.spawn(|| assert_eq!(server.call("n", json!({})).data(), 1));
        }
    });
}

#[test]
fn idle_and_slow_clients_are_closed_but_a_long_call_is_not() {
    let project = Project::new();
    project.node("n", fetch("lua", "time.sleep(2) result = 'slept'"));
    let server = project.serve("--idle-timeout 500ms");
    let silent = connect(&server, "");
    let in_the_head = connect(&server, "GET /healthz HTTP/1.1\r\nHost: loc");
    let in_the_body = connect(
        &server,
        "POST /api/call/n HTTP/1.1\r\nContent-Length: 9\r\n\r\n{",
    );
    let kept_alive = connect(&server, "POST /api/call/n HTTP/1.1\r\n\r\n");
    assert_eq!(
        [silent, in_the_head, in_the_body].map(read_until_closed),
        ["", "", ""]
    );
    assert!(read_until_closed(kept_alive).contains("slept"));
}

#[test]
fn a_stop_finishes_the_calls_under_way_and_ends_the_workers() {
    for signal in [Signal::TERM, Signal::INT] {
        let project = Project::new();
        add_gate(&project);
        project.node("pid", fetch("python", "import os\nresult = os.getpid()"));
        let mut server = project.serve("");
        let worker = server.call("pid", json!({})).data().as_u64().unwrap();
        let _idle = connect(&server, "");
        let under_way = connect(&server, "POST /api/call/gate HTTP/1.1\r\n\r\n");
        await_arrivals(&project, 1);

        server.process.signal(signal);
        server.process.announced("stopping");
        project.node("go", "");
        assert!(read_until_closed(under_way).contains("through"));
        server.process.wait().success();
        assert!(!is_running(worker));
    }
}

#[test]
fn a_taken_port_is_a_clear_error() {
    let project = Project::new();
    let server = project.serve("");
    project
        .run(&format!("serve --listen {}", server.address))
        .failure()
        .stderr_has("can't listen on");
}

#[test]
fn listings_and_backlinks_follow_each_edit() {
    let project = Project::new();
    project.node("target", "# Target\n");
    let server = project.serve("");
    let seen = || {
        let title = server.get("/api/nodes").field("nodes")[0]["title"].take();
        let links = server.get("/api/peek/target?path=.links").field("value");
        json!([title, links["backlinks"]])
    };
    // The sizes are equal, and the pauses let some versions get old enough to be kept.
    for pause in [0, 0, 50, 50, 0] {
        for (text, expected) in [
            ("# A\n[[target]]", json!(["A", ["source"]])),
            ("# B\n[[absent]]", json!(["B", []])),
        ] {
            project.node("source", text);
            thread::sleep(Duration::from_millis(pause));
            assert_eq!([seen(), seen()], [expected.clone(), expected]);
        }
    }
    fs::remove_file(project.path("nodes/source.md")).unwrap();
    assert_eq!(seen(), json!(["Target", []]));
}
