//! The budget of memory, and what else keeps a server answering under abuse.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::Stdio;
use std::thread;

use crate::rig::*;

/// With these the budget is 28 MiB, of which 16 are the reserve.
const SMALL_BOX: &str =
    "--max-memory 32MiB --memory 8MiB --max-output 4MiB --max-body 1MiB --timeout 50s";
const BUDGET: usize = 28 << 20;

const HOLD: &str = "local held = {} for i = 1, 66 do held[i] = ('x'):rep(100000) end\n";

fn project() -> Project {
    let project = Project::new();
    project.node("small", fetch("lua", "result = 1"));
    project
}

fn drawn(server: &Server) -> usize {
    let metrics = server.get("/metrics").body;
    let value = |line: &str| {
        line.strip_prefix("moonfence_requests_memory_bytes ")?
            .parse()
            .ok()
    };
    metrics.lines().find_map(value).unwrap()
}

fn await_drawn(server: &Server, fits: impl Fn(usize) -> bool) {
    eventually("the budget's level", || fits(drawn(server)).then_some(()));
}

fn stall(server: &Server, sent: &str) -> TcpStream {
    let mut stream = TcpStream::connect(&server.address).unwrap();
    stream.write_all(sent.as_bytes()).unwrap();
    stream
}

fn at_once<T: Send>(count: usize, work: impl Fn() -> T + Sync) -> Vec<T> {
    thread::scope(|threads| {
        let all: Vec<_> = (0..count).map(|_| threads.spawn(&work)).collect();
        all.into_iter().map(|it| it.join().unwrap()).collect()
    })
}

#[test]
fn calls_that_do_not_fit_together_take_turns_and_all_succeed() {
    let project = project();
    let code = "result = state.incr('inside') time.sleep(0.1) state.incr('inside', -1)";
    project.node("large", fetch("lua", &format!("{HOLD}{code}")));
    for threads in [1, 2] {
        let server = project.serve(&format!("{SMALL_BOX} --threads {threads}"));
        let inside = at_once(16, || server.call("large", json!({})).data().as_u64());
        assert!(inside.iter().all(|it| it.unwrap() <= 4), "{inside:?}");
        await_drawn(&server, |bytes| bytes < 4 << 20);
    }
}

#[test]
fn a_call_that_gets_no_memory_in_time_is_busy_and_small_ones_go_on() {
    let project = project();
    let wait = "repeat time.sleep(0.01) until context.registry.exists('go') result = 1";
    project.node("holds", fetch("lua", &format!("{HOLD}{wait}")));
    project.node(
        "late",
        fetch("lua[timeout=2s]", &format!("{HOLD}result = 1")),
    );
    let server = project.serve(SMALL_BOX);
    thread::scope(|threads| {
        for held in [5 << 20, 11 << 20, 0] {
            threads.spawn(|| server.call("holds", json!({})).data());
            await_drawn(&server, |bytes| bytes > held);
        }
        await_drawn(&server, |bytes| bytes > 12 << 20);
        let (late, small) = (
            server.call("late", json!({})),
            server.call("small", json!({})),
        );
        project.node("go", "");
        late.has("--max-memory").error("busy");
        assert_eq!(small.data(), 1);
    });
    assert_eq!(server.call("late", json!({})).data(), 1);
}

#[test]
fn a_recursion_is_stopped_by_the_budget_and_its_caller_can_catch_that() {
    let project = project();
    let deep = "state.incr('depth') result = call('deep') + #held";
    project.node("deep", fetch("lua", &format!("{HOLD}{deep}")));
    let catches = "local _, why = pcall(call, 'deep') result = {why.kind, state.get('depth')}";
    project.node("catches", fetch("lua", catches));
    let caught = project.json(&format!("call catches {SMALL_BOX}")).data();
    assert_eq!(caught, json!(["limit", 4]));
    let error = project
        .json(&format!("call deep {SMALL_BOX}"))
        .error("limit");
    assert_eq!(error["hint"], "raise --max-memory");
}

#[test]
fn the_budget_is_never_less_than_one_call_needs() {
    let project = project();
    let code = "local held = {} for i = 1, 60 do held[i] = ('x'):rep(1 << 20) end
                result = table.move(held, 1, 30, 1, {})";
    project.node("n", fetch("lua[timeout=60s]", code));
    let server = project.serve("--max-memory 1KiB");
    let data = server.call("n", json!({})).data();
    assert_eq!(data.as_array().unwrap().len(), 30);
}

#[test]
fn strangers_stalled_bodies_leave_room_for_others_and_are_cut_off() {
    let project = project();
    let hook = format!(
        "---\nwebhook: true\n---\n{}",
        fetch("lua", "result = #context.request.body")
    );
    project.node("open", hook);
    let server = project.serve(&format!("{SMALL_BOX} --idle-timeout 1h"));
    let start = format!(
        "POST /hook/open HTTP/1.1\r\ncontent-length: 1000000\r\n\r\n{}",
        " ".repeat(20_000)
    );
    let _stalled: Vec<_> = (0..6).map(|_| stall(&server, &start)).collect();
    await_drawn(&server, |bytes| bytes == 3_000_000);
    let large = "x".repeat(900_000);
    assert_eq!(server.call("small", json!({"text": large})).data(), 1);
    let delivery = server.request("POST", "/hook/open").body(large).send();
    assert_eq!(delivery.body, "900000");
}

#[test]
fn replies_that_nobody_reads_are_bounded_and_make_way() {
    let project = project();
    let code = "local part = ('x'):rep(5 << 20) result = {part, part, part}";
    project.node("lua", fetch("lua", code));
    project.node("text", "x".repeat(15 << 20));
    let limits = "--memory 16MiB --max-output 16MiB --max-file 16MiB --max-body 1MiB";
    let server = project.serve(&format!("--max-memory 1MiB {limits} --timeout 50s"));
    for path in ["/api/call/lua", "/api/peek/text?level=raw"] {
        let request = format!("GET {path} HTTP/1.1\r\n\r\n");
        let unread: Vec<_> = (0..6).map(|_| stall(&server, &request)).collect();
        await_drawn(&server, |bytes| bytes >= 30 << 20);
        eventually("a reader to be served", || {
            assert!(drawn(&server) <= 68 << 20);
            assert_eq!(server.call("small", json!({})).data(), 1);
            (server.get(path).body.len() > 15 << 20).then_some(())
        });
        drop(unread);
        await_drawn(&server, |bytes| bytes < 2 << 20);
    }
}

#[test]
fn what_fences_take_in_draws_on_the_budget() {
    let upstream = Upstream::start(|_| Response::new(200, "x".repeat(3_000_000)));
    let project = project();
    let fetches = format!("result = #http.get('{}').text", upstream.url);
    project.node("fetches", fetch("lua", &fetches));
    project.node(
        "prints",
        fetch("sh", "yes x | tr -d '[:space:]' | head -c 3000000"),
    );
    for large in ["fetches", "prints"] {
        let code = format!("result = call('{large}') and 1");
        project.node(&format!("{large}-quietly"), fetch("lua", &code));
    }
    let holds = "local held = {} for i = 1, 66 do held[i] = ('x'):rep(100000) end
                 local target = config.depth > 1 and 'holds' or config.target
                 result = call(target, {depth = config.depth - 1, target = config.target}) and #held";
    project.node("holds", fetch("lua", holds));
    let server = project.serve(SMALL_BOX);
    for target in ["fetches", "prints"] {
        let quietly = format!("{target}-quietly");
        let under = |depth: usize| server.call("holds", json!({"depth": depth, "target": quietly}));
        assert_eq!(under(1).data(), 66);
        under(4).has("--max-memory").error("limit");
        at_once(8, || server.call(target, json!({})).data());
    }
}

#[test]
fn more_large_bodies_than_fit_are_all_taken_in_turn() {
    let project = project();
    project.node("count", fetch("lua", "result = #config.rows"));
    let server = project.serve(SMALL_BOX);
    let body = json!({"rows": vec![json!({"note": "x".repeat(40), "size": 1}); 15_000]});
    let counts = at_once(24, || server.call("count", body.clone()).data());
    assert_eq!(counts, [15_000; 24]);
}

#[test]
fn a_body_is_weighed_by_its_values() {
    let project = project();
    let server = project.serve(SMALL_BOX);
    let send = |path, body: String| server.request("POST", path).body(body).send();
    let dense = format!(r#"{{"items":[{}[0]]}}"#, "[0],".repeat(200_000));
    for path in ["/api/call/small", "/api/poke/small"] {
        send(path, dense.clone())
            .has("--max-memory")
            .error("too_large");
    }
    send("/api/call/small", "a=1&".repeat(200_000)).error("too_large");
    let as_text = json!({"text": dense}).to_string();
    assert_eq!(send("/api/call/small", as_text).data(), 1);
    assert!(drawn(&server) < BUDGET / 4);
}

#[test]
fn a_log_that_nobody_reads_stops_no_call_and_says_what_it_lost() {
    let project = project();
    project.node("fails", fetch("lua", "error(('x'):rep(10000))"));
    let mut command = project.command("serve --listen 127.0.0.1:0").into_std();
    let mut child = command.stderr(Stdio::piped()).spawn().unwrap();
    let mut log = BufReader::new(child.stderr.take().unwrap()).lines();
    let first = log.next().unwrap().unwrap();
    let (_, address) = first.split_once("://").unwrap();
    let call = |_| {
        Request::new(address, "POST", "/api/call/fails")
            .try_send()
            .ok()
    };
    let answered = (0..300).map_while(call).count();
    let has_note = answered == 300 && log.any(|line| line.unwrap().contains("were dropped"));
    child.kill().unwrap();
    child.wait().unwrap();
    assert_eq!((answered, has_note), (300, true));
}

#[test]
fn calls_are_answered_beside_many_fences_that_spin_and_each_of_those_is_stopped() {
    for spin in [
        "while true do end",
        "table.sort({2, 1}, function() while true do end end)",
    ] {
        let project = project();
        let code = format!("state.incr('spinning') {spin}");
        project.node("spin", fetch("lua[timeout=6s]", &code));
        project.node("count", fetch("lua", "result = state.get('spinning') or 0"));
        let server = project.serve("--threads 1");
        thread::scope(|threads| {
            let spinning = threads.spawn(|| at_once(64, || server.call("spin", json!({}))));
            eventually("all to spin", || {
                (server.call("count", json!({})).data() == 64).then_some(())
            });
            for _ in 0..15 {
                assert_eq!(server.call("small", json!({})).data(), 1);
            }
            assert!(!spinning.is_finished());
            for reply in spinning.join().unwrap() {
                reply.error("timeout");
            }
        });
    }
}

#[test]
fn past_the_limit_on_connections_only_the_health_check_is_answered() {
    let project = project();
    let server = project.serve("--max-connections 1");
    let mut held = stall(&server, "GET /healthz HTTP/1.1\r\n\r\n");
    held.read_exact(&mut [0]).unwrap();
    let _silent: Vec<_> = (0..100).map(|_| stall(&server, "")).collect();
    assert_eq!(server.get("/healthz").status, 200);
    server
        .get("/api/call/small")
        .has("--max-connections")
        .error("busy");
    drop(held);
    eventually("a free connection", || {
        (server.get("/api/call/small").status == 200).then_some(())
    });
}

#[test]
fn a_large_page_waits_for_memory_and_a_small_one_does_not() {
    let project = project();
    let wait = "repeat time.sleep(0.01) until context.registry.exists('go') result = 1";
    let table = format!("| a | b |\n|---|---|\n{}", "| 1 | 2 |\n".repeat(15_000));
    project.node("stock", format!("{table}\n{}", fetch("lua", wait)));
    project.node("includes", "{{include:stock}}");
    let server = project.serve(SMALL_BOX);
    thread::scope(|threads| {
        let view = |slug| {
            let server = &server;
            threads.spawn(move || server.get(&format!("/view/{slug}")).body)
        };
        let views = ["stock", "includes"].repeat(4).into_iter().map(view);
        let views: Vec<_> = views.collect();
        await_drawn(&server, |bytes| bytes > 12 << 20);
        server.get("/view/small").has("<article");
        assert!(drawn(&server) <= BUDGET);
        project.node("go", "");
        for page in views {
            assert_eq!(page.join().unwrap().matches("<td>2</td>").count(), 15_000);
        }
    });
    await_drawn(&server, |bytes| bytes < 4 << 20);
}

#[test]
fn views_of_a_long_chart_take_turns_and_all_succeed() {
    let project = project();
    let fill = "for i = 1, 12000 do db.record('heat', i % 97, {time = 1700000000 + 60 * i}) end result = 1";
    project.node("fill", fetch("lua", fill));
    project.node(
        "chart",
        fetch_under("chart: {}", "lua", "result = db.series('heat')"),
    );
    let server = project.serve(SMALL_BOX);
    server.call("fill", json!({})).data();
    for page in at_once(16, || server.get("/view/chart")) {
        page.has("<svg").has("of 12000 rows");
    }
    await_drawn(&server, |bytes| bytes < 8 << 20);
}
