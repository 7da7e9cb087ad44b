//! What `keep` removes from a node's runs, when the clock is wrong and when it is shortened.

use crate::rig::*;

fn keeping(project: &Project, age: &str) {
    project.node(
        "n",
        fetch_under(&format!("keep: {age}"), "lua", "result = 1"),
    );
}

fn count(project: &Project) -> usize {
    let runs = project.json("runs n --limit 999").field("runs");
    runs.as_array().unwrap().len()
}

/// Starts a server, and waits until it has pruned. `z` is pruned after `n`, and shows when that was.
fn prune_at_a_start(project: &Project, clock: &Clock) {
    project.node("z", fetch_under("keep: 9", "lua", "result = 1"));
    project.run("call z").success();
    project.node("z", fetch_under("keep: 0", "lua", "result = 1"));
    let mut server = clock
        .drive(project.command("serve --listen 127.0.0.1:0"))
        .serve();
    eventually("the pruning", || {
        server.runs("slug=z").is_empty().then_some(())
    });
    server.stop(Signal::TERM);
}

#[test]
fn a_wrong_clock_costs_two_old_runs_for_each_new_one() {
    let project = Project::new();
    keeping(&project, "30d");
    let clock = Clock::new(&project, "2030-01-01 00:00:00");
    let call = |times| {
        (0..times).for_each(|_| drop(clock.drive(project.command("call n")).run().success()))
    };
    call(12);
    clock.set("2031-01-01 00:00:00");
    call(3);
    prune_at_a_start(&project, &clock);
    assert_eq!(count(&project), 12 - 6 + 3);

    // The three from the future don't keep later runs from ageing.
    clock.set("2030-03-01 00:00:00");
    call(3);
    clock.set("2030-06-01 00:00:00");
    call(2);
    assert_eq!(count(&project), 3 + 2);
}

#[test]
fn a_shorter_age_removes_all_that_is_older() {
    let project = Project::new();
    keeping(&project, "30d");
    let clock = Clock::new(&project, "2030-01-01 00:00:00");
    let mut server = clock
        .drive(project.command("serve --listen 127.0.0.1:0"))
        .serve();
    (0..120).for_each(|_| drop(server.call("n", json!({})).data()));
    clock.set("2030-01-10 00:00:00");
    server.call("n", json!({})).data();
    server.stop(Signal::TERM);
    assert_eq!(count(&project), 121);
    keeping(&project, "1d");
    prune_at_a_start(&project, &clock);
    assert_eq!(count(&project), 1);
}

#[test]
fn a_capital_m_is_refused_with_its_cause() {
    let project = Project::new();
    for metadata in ["keep: 6M", "every: 1M", "retry: {backoff: 2M}"] {
        project.node("n", fetch_under(metadata, "lua", "result = 1"));
        project.run("check").failure().stdout_has("capital `M`");
    }
    project
        .json("history --since 6M")
        .has("capital `M`")
        .error("bad_request");
    project
        .run("call n --timeout 1M")
        .exits(2)
        .stderr_has("capital `M`");
}
