//! `concurrency:`.

use crate::rig::*;

fn limited(limit: &str, code: &str) -> String {
    format!("---\nconcurrency: {limit}\n---\n{}", fetch("lua", code))
}

#[test]
fn calls_peeks_and_nested_calls_share_the_limit() {
    // Nobody leaves before two are inside, which shows that two can be.
    let code = "local inside = state.incr('inside')\n\
                if inside == 2 then state.set('met', true) end\n\
                repeat time.sleep(0.02) until state.get('met')\n\
                state.incr('inside', -1)\n\
                result = inside";
    let project = Project::new();
    project.node("n", limited("2", code));
    project.node("outer", fetch("lua", "result = call('n')"));
    let server = project.serve("--timeout 60s");
    std::thread::scope(|threads| {
        for _ in 0..4 {
            for (path, field) in [
                ("/api/call/n", "data"),
                ("/api/call/outer", "data"),
                ("/api/peek/n?path=fetch", "value"),
            ] {
                let server = &server;
                threads
                    .spawn(move || assert!(server.get(path).field(field).as_i64().unwrap() <= 2));
            }
        }
    });
}

#[test]
fn a_node_that_would_wait_for_itself_is_busy_but_may_use_its_other_fences() {
    let project = Project::new();
    project.node("a", limited("1", "result = call('b')"));
    project.node("b", fetch("lua", "result = call('a')"));
    project.json("call a").error("busy");

    let helper = "## helper\n```lua[execute=true]\nresult = 7\n```\n";
    project.node("a", limited("1", "result = call(':helper')") + helper);
    assert_eq!(project.json("call a").data(), 7);
}

#[test]
fn of_two_nodes_that_would_wait_for_each_other_one_gives_way() {
    let code = "if not config.other then result = 1 else\n\
                state.incr('inside')\n\
                repeat time.sleep(0.01) until state.get('inside') == 2\n\
                result = call(config.other) end";
    let project = Project::new();
    project.node("a", limited("1", code));
    project.node("b", limited("1", code));
    let server = project.serve("--timeout 50s");
    let mut statuses = std::thread::scope(|threads| {
        let first = threads.spawn(|| server.call("a", json!({"other": "b"})).status);
        let second = server.call("b", json!({"other": "a"})).status;
        [first.join().unwrap(), second]
    });
    statuses.sort();
    assert_eq!(statuses, [200, 503]);
}

#[test]
fn a_wrong_limit_is_logged_once_and_fails_no_call() {
    let project = Project::new();
    project.node("n", limited("one", "result = 1"));
    let mut server = project.serve("");
    for _ in 0..2 {
        assert_eq!(server.call("n", json!({})).data(), 1);
    }
    let log = server.stop(Signal::TERM).stderr;
    assert_eq!(log.matches("`concurrency` must be").count(), 1);
}
