//! No Lua fence gets round a limit, or keeps others from being answered.

use std::thread;
use std::time::{Duration, Instant};

use crate::rig::*;

const ENDLESS: &str = include_str!("../runaways/timeout.lua");
const GREEDY: &str = include_str!("../runaways/limit.lua");
const STALLING: &str = include_str!("../runaways/stall.lua");

/// Runs each paragraph on one thread, and after it a harmless fence.
fn assert_each_ends_in(kind: &str, paragraphs: &str, project: &Project, server: &Server) {
    for (number, code) in paragraphs.split("\n\n").enumerate() {
        // Shown if the request below is never answered.
        println!("{code}");
        project.node(&format!("n{number}"), fetch("lua", code));
        server.call(&format!("n{number}"), json!({})).error(kind);
        let reply = server.call("harmless", json!({}));
        assert_eq!(reply.data(), json!(1));
    }
}

fn project() -> Project {
    let project = Project::new();
    project.node(
        "harmless",
        fetch("lua[execute=true,timeout=60s]", "result = 1"),
    );
    project
}

#[test]
fn every_endless_fence_is_stopped() {
    let project = project();
    let server = project.serve("--threads 1 --timeout 200ms");
    assert_each_ends_in("timeout", ENDLESS, &project, &server);
}

/// A server in a process that ignores the watchdog's signal, as an embedder's may.
fn serve_without_signal(project: &Project, options: &str) -> Server {
    let shell = project.program("sh").arg("-c");
    let shell = shell.arg("trap '' URG; exec \"$0\" \"$@\"").arg(binary());
    shell.arg("serve").args(options).serve()
}

#[test]
fn every_endless_fence_is_stopped_in_a_process_that_ignores_the_signal() {
    let project = project();
    let server = serve_without_signal(&project, "--threads 1 --timeout 200ms");
    assert_each_ends_in("timeout", ENDLESS, &project, &server);
}

/// Left alone, each of these steps would take a minute or more.
fn assert_each_stall_is_stopped(project: &Project, server: &Server) {
    let (traps, fences) = STALLING.split_once("\n\n").unwrap();
    let ask = "result = state.get('trap') or false; state.set('trap', nil)";
    project.node("ask", fetch("lua", ask));
    for (number, code) in fences.split("\n\n").enumerate() {
        println!("{code}");
        // A busy machine may need more time to set the trap.
        let was_trapped = [1, 5, 15].into_iter().any(|seconds| {
            let slug = format!("n{number}-{seconds}");
            let info = format!("lua[execute=true,timeout={seconds}s]");
            project.node(&slug, fetch(&info, &format!("{traps}\n{code}")));
            let started = Instant::now();
            server.call(&slug, json!({})).error("timeout");
            assert!(started.elapsed() < Duration::from_secs(seconds + 5));
            server.call("ask", json!({})).data() == json!(true)
        });
        assert!(was_trapped);
    }
}

#[test]
fn every_fence_that_stalls_inside_lua_is_stopped() {
    let project = project();
    assert_each_stall_is_stopped(&project, &project.serve("--threads 1"));
}

#[test]
fn every_fence_that_stalls_is_stopped_in_a_process_that_ignores_the_signal() {
    let project = project();
    assert_each_stall_is_stopped(&project, &serve_without_signal(&project, "--threads 1"));
}

#[test]
fn a_fence_that_stalls_inside_lua_lets_other_calls_in() {
    let (traps, _) = STALLING.split_once("\n\n").unwrap();
    let project = project();
    project.node("ask", fetch("lua", "result = state.get('stalled') or ''"));
    let server = &project.serve("--threads 1 --timeout 5s");
    thread::scope(|scope| {
        for (slug, setup, stall) in [
            ("rehash", "local keys = full_table()", "keys[-1] = true"),
            ("collection", "weak_chain()", "collectgarbage()"),
            ("move", "", "table.move({}, 1, 1 << 60, 2)"),
        ] {
            let code = format!("{traps}\n{setup} state.set('stalled', '{slug}') {stall}");
            project.node(slug, fetch("lua", &code));
            let stalled = scope.spawn(move || server.call(slug, json!({})).error("timeout"));
            // More than once, since a slice may end just before the stall.
            for _ in 0..10 {
                eventually("the fence to stall", || {
                    (server.call("ask", json!({})).data() == json!(slug)).then_some(())
                });
            }
            assert!(!stalled.is_finished(), "{slug}");
            stalled.join().unwrap();
        }
    });
}

#[test]
fn every_greedy_fence_is_stopped() {
    let project = project();
    let server = project.serve("--threads 1 --memory 8MiB --timeout 50s");
    assert_each_ends_in("limit", GREEDY, &project, &server);
}

#[test]
fn a_stop_names_the_line_that_was_running() {
    let project = project();
    for code in ["while true do end", "table.move({}, 1, 1 << 60, 2)"] {
        project.node("n", fetch("lua", &format!("local a = 1\n{code}")));
        let error = project.json("call n --timeout 1s").error("timeout");
        assert_eq!((&error["slug"], &error["line"]), (&json!("n"), &json!(4)));
    }
}

#[test]
fn garbage_does_not_count_against_the_memory_limit() {
    let project = project();
    let code = "
        collectgarbage('stop')
        local kept = ('k'):rep(3 << 20)
        for i = 1, 100 do local dropped = ('x'):rep(1 << 20) .. i end
        result = #kept";
    project.node("n", fetch("lua", code));
    let reply = project.json("call n --memory 8MiB --timeout 50s");
    assert_eq!(reply.data(), json!(3 << 20));
}

#[test]
fn endless_recursion_is_an_error_and_not_a_crash() {
    let project = project();
    let server = project.serve("--threads 1");
    let recursions = [
        "local function f() coroutine.wrap(f)() end f()",
        "local function f() time.sleep(0) coroutine.wrap(f)() end f()",
        "local function f() ('a'):rep(5000):gsub('a+', f) end f()",
        "local t = setmetatable({}, {}) getmetatable(t).__tostring = function() print(t) end print(t)",
        "assert(load(('('):rep(100000)))",
    ];
    assert_each_ends_in("fence_error", &recursions.join("\n\n"), &project, &server);
}

#[test]
fn a_finalizer_never_runs() {
    let project = project();
    let late = "
        local metatable = {}
        setmetatable({}, metatable)
        metatable.__gc = function() result = 'ran' end
        result = select(2, pcall(setmetatable, object(), metatable))
        collectgarbage()";
    project.node("n", fetch("lua", late));
    project.json("call n").has("`__gc` is not allowed");
}

/// Each fence spins until another call sets `state`, which on one thread needs it to make way.
#[test]
fn a_spinning_fence_lets_other_calls_in() {
    let spin = "function() state.set('spinning', true) while state.get('spinning') do end end";
    let project = project();
    let release = "
        result = state.get('spinning') or false
        if result then state.set('spinning', nil) end";
    project.node("release", fetch("lua", release));
    let server = project.serve("--threads 1 --timeout 50s");
    for (slug, code) in [
        ("plain", format!("({spin})()")),
        ("coroutine", format!("coroutine.wrap(pcall)({spin})")),
        ("comparator", format!("table.sort({{1, 2}}, {spin})")),
        (
            "both",
            format!("string.gsub('a', 'a', coroutine.wrap({spin}))"),
        ),
    ] {
        project.node(slug, fetch("lua", &format!("{code} result = 'released'")));
        thread::scope(|scope| {
            let spinner = scope.spawn(|| server.call(slug, json!({})).data());
            eventually("the fence to spin", || {
                (server.call("release", json!({})).data() == json!(true)).then_some(())
            });
            assert_eq!(spinner.join().unwrap(), json!("released"));
        });
    }
}
