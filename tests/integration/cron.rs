//! Nodes with `cron:`, and the `schedule` command.

use crate::rig::*;

fn node(metadata: &str) -> String {
    fetch_under(metadata, "lua", "result = state.incr(context.slug)")
}

#[track_caller]
fn times(metadata: &str, from: &str, count: usize) -> Vec<String> {
    let project = Project::new();
    project.node("n", node(metadata));
    let command = project.command(&format!("schedule n --from {from} --count {count}"));
    let times = command.env("TZ", "Asia/Tokyo").json().field("times");
    let times = times.as_array().unwrap().iter();
    times
        .map(|it| it["time"].as_str().unwrap()[5..].into())
        .collect()
}

fn last(server: &Server, slug: &str) -> Value {
    let reply = server.get(&format!("/api/peek/{slug}?path=.last"));
    reply.field("value")
}

/// Moves the clock, and returns once the server has had time to read it. `pulse` counts that time.
fn jump(clock: &Clock, server: &Server, time: &str) {
    let pulses = || last(server, "pulse")["data"].as_i64().unwrap_or(0);
    clock.set(time);
    let enough = pulses() + 16;
    eventually("the pulse", || (pulses() >= enough).then_some(()));
}

#[test]
fn fields_are_read_as_in_a_crontab() {
    let from = "2027-01-01T00:00:00+09:00";
    for (cron, expected) in [
        (
            "\"0\\t9 *  * 7\"",
            ["01-03T09:00", "01-10T09:00", "01-17T09:00"],
        ),
        ("0 9 5 * sun", ["01-03T09:00", "01-05T09:00", "01-10T09:00"]),
        (
            "0 9 */2 * sun",
            ["01-03T09:00", "01-17T09:00", "01-31T09:00"],
        ),
        (
            "10-50/30 8 * Feb mon-fri",
            ["02-01T08:10", "02-01T08:40", "02-02T08:10"],
        ),
        ("'@monthly'", ["02-01T00:00", "03-01T00:00", "04-01T00:00"]),
        (
            "['@weekly', '0 0 3,4 * *']",
            ["01-03T00:00", "01-04T00:00", "01-10T00:00"],
        ),
    ] {
        let expected = expected.map(|time| format!("{time}:00+09:00"));
        assert_eq!(times(&format!("cron: {cron}"), from, 3), expected, "{cron}");
    }
}

#[test]
fn times_of_day_happen_once_when_the_clocks_change_and_hourly_ones_go_on() {
    let zoned = |cron| format!("cron: {cron}\ntimezone: America/New_York");
    let (spring, autumn) = ("2027-03-14T06:00Z", "2027-11-07T04:50Z");
    assert_eq!(
        times(&zoned("15,45 2 * * *"), spring, 2),
        ["03-14T03:00:00-04:00", "03-15T02:15:00-04:00"]
    );
    assert_eq!(
        times(&zoned("15 1-2 * * *"), autumn, 2),
        ["11-07T01:15:00-04:00", "11-07T02:15:00-05:00"]
    );
    assert_eq!(
        times(&zoned("15 * * * *"), autumn, 2),
        ["11-07T01:15:00-04:00", "11-07T01:15:00-05:00"]
    );
}

#[test]
fn the_times_of_all_nodes_are_merged_each_in_its_zone() {
    let project = Project::new();
    project.node("a", node("cron: 0 12 * * *\ntimezone: Europe/London"));
    project.node("b", node("cron: 0 12 * * *\ntimezone: Asia/Kolkata"));
    project.node("note", "---\ncron: weekly\n---\nWords.\n");
    let run = project.run("schedule --from 2027-01-01T00:00Z --count 2");
    let expected = "NODE  TIME\nb     2027-01-01T12:00:00+05:30\na     2027-01-01T12:00:00+00:00\n";
    assert_eq!(run.success().stdout, expected);
    project.json("schedule note").error("bad_node");
    project.node("unquoted", node("cron: * * * * *"));
    project.run("schedule").failure().stderr_has("unquoted.md");
}

#[test]
fn wrong_values_fail_check_and_pokes_but_no_call() {
    for (metadata, cause) in [
        ("cron: 0 24 * * *", "`0 24 * * *`"),
        ("cron: 0 0 0 * * *", "five fields"),
        ("cron: 0 0 30 2 *", "never comes"),
        ("cron: {at: 5}", "`cron`"),
        ("cron: 0 0 * * *\ntimezone: Europe/Olso", "`Europe/Olso`"),
        ("cron: 0 0 * * *\ncatch_up: maybe", "`catch_up`"),
        ("concurrency: 0", "`concurrency`"),
        ("retry: 3", "`retry`"),
        ("retry: {attemps: 3}", "did you mean `attempts`"),
        ("retry: {backoff: soon}", "`retry.backoff`"),
        ("keep: -1", "`keep`"),
        ("keep: 1.5", "`keep`"),
        ("alert: {call: n, after: 0}", "`alert.after`"),
        ("alert: [a, b]", "`alert`"),
    ] {
        let project = Project::new();
        project.node("n", node(metadata));
        project.json("check").has(cause).has("bad_node");
        assert_eq!(project.json("call n").data(), 1);
    }
    let project = Project::new();
    project.node("n", node("cron: 0 0 * * *"));
    project.json("poke n:.meta.cron soon").error("bad_request");
    let lost = project.command("schedule n").env("TZ", "Mars/Olympus");
    lost.run().failure().stderr_has("Mars/Olympus");
}

#[test]
fn a_clock_that_jumps_neither_repeats_nor_silences_a_node() {
    let project = Project::new();
    project.node("n", node("cron: 0 * * * *"));
    project.node("pulse", node("every: 100ms"));
    let clock = Clock::new(&project, "2027-01-05 09:59:00");
    let server = clock.drive(project.command("serve")).serve();
    for (time, runs) in [
        ("2027-01-05 09:59:30", Value::Null),
        ("2027-01-05 10:00:00", json!(1)),
        ("2027-01-05 09:59:00", json!(1)),
        ("2027-01-05 10:00:01", json!(1)),
        ("2027-01-05 12:30:00", json!(2)),
        ("2031-06-01 00:30:00", json!(2)),
        ("2027-01-05 10:30:00", json!(2)),
        ("2027-01-05 11:00:00", json!(3)),
    ] {
        jump(&clock, &server, time);
        eventually(time, || (last(&server, "n")["data"] == runs).then_some(()));
    }
}

#[test]
fn a_correction_of_the_clock_runs_only_a_node_that_catches_up() {
    let project = Project::new();
    project.node("skips", node("cron: 0 6 * * *"));
    project.node("catches", node("cron: 0 6 * * *\ncatch_up: true"));
    project.node("pulse", node("every: 100ms"));
    let clock = Clock::new(&project, "2027-01-05 01:00:00");
    let server = clock.drive(project.command("serve")).serve();
    for (time, skips, catches) in [
        ("2027-01-05 01:00:01", Value::Null, Value::Null),
        ("2027-01-06 05:00:00", Value::Null, json!(1)),
        ("2027-01-06 06:00:00", json!(1), json!(2)),
    ] {
        jump(&clock, &server, time);
        let runs = |slug| last(&server, slug)["data"].take();
        eventually(time, || {
            (runs("catches") == catches && runs("skips") == skips).then_some(())
        });
    }
}

#[test]
fn the_list_of_times_names_a_node_whose_metadata_does_not_parse() {
    let project = Project::new();
    let code = fetch("lua", "result = 1");
    project.node("sweep", format!("---\ncron: */5 * * * *\n---\n{code}"));
    let run = project.run("schedule");
    run.stderr_has("sweep.md:2");
}
