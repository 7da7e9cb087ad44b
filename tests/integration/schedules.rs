//! Nodes with `every:`.

use crate::rig::*;

const COUNT: &str = "result = state.incr(context.slug)";

fn scheduled(every: &str, code: &str) -> String {
    format!(
        "---\nevery: {every}\nside_effects: true\n---\n{}",
        fetch("lua", code)
    )
}

fn last(server: &Server, slug: &str) -> Value {
    server.get(&format!("/api/peek/{slug}?path=.last")).json()["value"].take()
}

fn runs(server: &Server, slug: &str) -> i64 {
    last(server, slug)["data"].as_i64().unwrap_or(0)
}

#[track_caller]
fn await_runs(server: &Server, slug: &str, count: i64) {
    eventually("scheduled runs", || {
        (runs(server, slug) >= count).then_some(())
    });
}

/// Returns once the server has seen every edit so far, by waiting for it to see one more.
fn await_survey(project: &Project, server: &Server, marker: &str) {
    project.node(marker, scheduled("50ms", COUNT));
    await_runs(server, marker, 5);
}

#[test]
fn a_slow_node_never_overlaps_itself_even_when_edited() {
    let code = "if state.incr('inside') > 1 then state.set('overlapped', true) end\n\
                time.sleep(0.3)\n\
                state.incr('inside', -1)\n\
                result = state.get('overlapped') and 1000 or state.incr('runs')";
    let project = Project::new();
    project.node("n", scheduled("10ms", code));
    let server = project.serve("");
    await_runs(&server, "n", 2);
    project.node("n", scheduled("20ms", code));
    await_runs(&server, "n", 7);
    assert!(runs(&server, "n") < 1000);
}

#[test]
fn a_failing_node_keeps_its_schedule_and_is_logged_once() {
    let project = Project::new();
    let code =
        "state.incr('tries')\nif not state.get('mended') then error('no signal') end\nresult = 1";
    project.node("n", scheduled("20ms", code));
    let mend =
        "result = (state.get('tries') or 0) > 3\nif result then state.set('mended', true) end";
    project.node("mend", fetch("lua", mend));
    let server = project.serve("");
    let error = eventually("a failure", || {
        Some(last(&server, "n")["error"].take()).filter(Value::is_object)
    });
    assert_eq!(
        (&error["kind"], &error["line"]),
        (&json!("fence_error"), &json!(8))
    );
    eventually("more tries", || {
        (server.call("mend", json!({})).data() == true).then_some(())
    });
    await_runs(&server, "n", 1);
    let run = last(&server, "n");
    assert!(run["error"].is_null() && run["time"].as_str().unwrap().ends_with("+00:00"));
    assert_eq!(server.process.stderr().matches("no signal").count(), 1);
}

#[test]
fn edits_take_effect_without_a_restart() {
    let project = Project::new();
    project.node("n", scheduled("1h", COUNT));
    let server = project.serve("");
    await_runs(&server, "n", 1);

    project.node(
        "n",
        scheduled("1h", COUNT) + "An edit that leaves the interval alone.\n",
    );
    await_survey(&project, &server, "new/folder/first");
    assert_eq!(runs(&server, "n"), 1);

    project.node("n", scheduled("20ms", COUNT));
    await_runs(&server, "n", 4);

    project.node("n", fetch("lua", COUNT));
    await_survey(&project, &server, "second");
    let stopped_at = runs(&server, "n");
    await_survey(&project, &server, "third");
    assert_eq!(runs(&server, "n"), stopped_at);
}

#[test]
fn a_schedule_is_found_in_utf16_and_under_the_title() {
    let project = Project::new();
    let text = format!(
        "\u{feff}# T\n```yaml\nmetadata:\n  every: 1h\n```\n{}",
        fetch("lua", COUNT)
    );
    let bytes = text
        .replace('\n', "\r\n")
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect::<Vec<_>>();
    project.node("n", bytes);
    await_runs(&project.serve(""), "n", 1);
}

#[test]
fn a_wrong_interval_shows_as_the_last_error() {
    let project = Project::new();
    project.node("n", scheduled("often", COUNT));
    let mut server = project.serve("");
    server.process.announced("`often` is not a duration");
    eventually("the error", || {
        (last(&server, "n")["error"]["kind"] == "bad_node").then_some(())
    });
}

#[test]
fn the_last_error_masks_secrets() {
    let upstream = Upstream::start(|_| Response::new(500, "hunter2-hunter2 is wrong"));
    let project = Project::new();
    let request = format!("url: {}/?key=${{env:KEY}}", upstream.url);
    project.node(
        "n",
        format!("---\nevery: 1h\n---\n{}", fetch("http:get", &request)),
    );
    let server = project
        .command("serve --allow-env KEY")
        .env("KEY", "hunter2-hunter2")
        .serve();
    let run = eventually("a failure", || {
        Some(last(&server, "n")).filter(|run| run["error"].is_object())
    });
    let shown = format!("{run}{}", server.process.stderr());
    assert!(
        shown.contains("***") && !shown.contains("hunter2"),
        "{shown}"
    );
}

#[test]
fn a_stop_finishes_the_run_under_way() {
    let project = Project::new();
    let code = "poke('log:config.stage', 'started')\ntime.sleep(0.5)\npoke('log:config.stage', 'done')\nresult = 1";
    project
        .node("n", scheduled("1h", code))
        .node("log", "# Log\n");
    let mut server = project.serve("");
    eventually("the run", || {
        project.read("nodes/log.md").contains("stage").then_some(())
    });
    server.stop(Signal::TERM).success();
    assert!(project.read("nodes/log.md").contains("stage: done"));
}

#[test]
fn a_poke_cannot_break_the_interval() {
    let project = Project::new();
    project.node("n", scheduled("5s", COUNT));
    for every in ["soon", "0s"] {
        let reply = project.json(&format!("poke n:.meta.every {every}"));
        reply.has("would break the node").error("bad_request");
    }
    assert_eq!(project.read("nodes/n.md"), scheduled("5s", COUNT));

    project.node("n", scheduled("soon", COUNT));
    project.run("poke n:.meta.owner me").success();
    project.run("poke n:.meta.every 1m").success();
}

#[test]
fn python_nodes_that_are_due_together_wait_outside_their_time_limit() {
    let project = Project::new();
    let slugs: Vec<_> = (0..12).map(|number| format!("job{number}")).collect();
    for slug in &slugs {
        let fence = fetch("python", "import time\ntime.sleep(1)\nresult = 1");
        project.node(slug, format!("---\nevery: 1h\n---\n{fence}"));
    }
    let server = project.serve("--python-workers 1 --max-queue 2 --timeout 5s");
    for slug in &slugs {
        let run = eventually("a run", || {
            Some(last(&server, slug)).filter(|run| run["time"].is_string())
        });
        assert_eq!(run["data"], 1, "{run}");
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_folder_that_cannot_be_read_for_a_while_neither_ends_nor_restarts_a_schedule() {
    use rustix::process::{Pid, Resource, getrlimit, prlimit};

    let project = Project::new();
    project.node("daily", scheduled("1d", COUNT));
    project.node("often", scheduled("50ms\nkeep: 9999", COUNT));
    let server = project.serve("");
    await_runs(&server, "daily", 1);

    let pid = Pid::from_raw(server.process.pid() as i32);
    let mut none = getrlimit(Resource::Nofile);
    none.current = Some(0);
    let usual = prlimit(pid, Resource::Nofile, none).unwrap();
    project.node("daily", scheduled("1d", COUNT) + "Edited.\n");
    // These beats take twice as long as a schedule outlives a file that is gone.
    let beats = || {
        project
            .json("runs often --limit 9999")
            .field("runs")
            .as_array()
            .unwrap()
            .len()
    };
    let enough = beats() + 80;
    eventually("80 more beats", || (beats() >= enough).then_some(()));
    prlimit(pid, Resource::Nofile, usual).unwrap();

    await_runs(&server, "often", runs(&server, "often") + 2);
    await_survey(&project, &server, "marker");
    assert_eq!(runs(&server, "daily"), 1);
}

#[test]
fn a_stop_cuts_off_a_run_after_the_servers_timeout() {
    let project = Project::new();
    let code = "state.set('begun', true)\ntime.sleep(600)\nresult = 1";
    let fence = fetch("lua[timeout=1h]", code);
    project.node("n", format!("---\nevery: 1h\n---\n{fence}"));
    project.node(
        "begun",
        fetch("lua", "result = state.get('begun') or false"),
    );
    let mut server = project.serve("--timeout 2s");
    eventually("the run", || {
        (server.call("begun", json!({})).data() == true).then_some(())
    });
    server.stop(Signal::TERM).success();
}
