//! `db.record` in a subscriber, whose sync is shared by a batch of messages.

use crate::rig::*;

const RECORD: &str = "result = tonumber(context.message.payload) db.record('s', result)";
const REFUSE_13: &str = "db.execute('''create trigger picky before insert on moonfence_points
    when new.value = 13 begin select raise(abort, 'unlucky'); end''')";

fn recording(code: &str) -> Project {
    let project = Project::new();
    project.node("n", fetch_under("subscribe: t\nkeep: 5000", "lua", code));
    let read = "result = list.map(db.series('s'), 'value')";
    project.node("points", fetch("lua", read));
    project
}

/// Waits for the point, and gives all without their repeats.
fn await_point(server: &Server, last: u64) -> Vec<u64> {
    eventually("a point", || {
        let data = server.call("points", json!({})).data();
        let mut points: Vec<u64> = serde_json::from_value(data).unwrap_or_default();
        points.sort();
        points.dedup();
        points.contains(&last).then_some(points)
    })
}

/// All runs, newest first, once so many have ended.
fn await_ended(server: &Server, count: usize) -> Vec<Value> {
    eventually("the runs", || {
        let mut runs = server.runs("slug=n&limit=5000");
        // A long run gets its row while those before it still wait for their commit.
        runs.sort_by(|one, other| other["time"].as_str().cmp(&one["time"].as_str()));
        (runs.len() == count && runs.iter().all(|run| run["status"] != "running")).then_some(runs)
    })
}

/// A server that has recorded one point.
fn warm_server(project: &Project, broker: &Mosquitto, options: &str) -> Server {
    let server = broker.serve(project, options);
    broker.publish("t", "0");
    await_ended(&server, 1);
    server
}

#[test]
fn a_run_reads_every_point_before_it() {
    for count in [
        "#db.series('s')",
        "db.sql('select count(*) n from moonfence_points')[1].n",
    ] {
        let code = format!(
            "for _ = 1, context.message.payload * 3 do db.record('s', 1) end result = {count}"
        );
        let (project, broker) = (recording(&code), Mosquitto::start());
        let server = broker.serve(&project, "");
        broker.publish_numbers("t", 1..21);
        let runs = await_ended(&server, 20);
        let counts: Vec<_> = runs.iter().rev().map(|run| run["data"].clone()).collect();
        let expected: Vec<_> = (1..21).map(|last| 3 * last * (last + 1) / 2).collect();
        assert_eq!(counts, expected, "{count}");
    }
}

#[test]
fn kills_lose_no_point() {
    let (project, broker) = (recording(RECORD), Mosquitto::start());
    for round in 0..4 {
        let mut server = broker.serve(&project, "");
        broker.publish_numbers("t", round * 210..(round + 1) * 210);
        broker.await_logged("Received PUBACK", round as usize * 210 + 100);
        server.stop(Signal::KILL);
    }
    let server = broker.serve(&project, "");
    assert_eq!(await_point(&server, 839), Vec::from_iter(0..840));
}

#[test]
fn a_message_whose_point_is_refused_fails_alone() {
    let (project, broker) = (recording(RECORD), Mosquitto::start());
    let server = warm_server(&project, &broker, "");
    outsider(&project, REFUSE_13).run().success();
    broker.publish_numbers("t", 1..21);
    await_ended(&server, 21);
    let others: Vec<_> = (0..21).filter(|number| *number != 13).collect();
    assert_eq!(await_point(&server, 20), others);
    let failed = server.runs("status=failed");
    assert_eq!(failed.len(), 1);
    assert_eq!(failed[0]["params"]["_message"]["payload"], "13");
    assert_eq!(broker.logged(" as moonfence"), 1);
}

#[test]
fn behind_a_lock_points_wait_and_others_read_on() {
    let (project, broker) = (
        recording(&format!("state.incr('runs') {RECORD}")),
        Mosquitto::start(),
    );
    project.node("runs", fetch("lua", "result = state.get('runs')"));
    let server = warm_server(&project, &broker, "--timeout 1m");
    let mut holder = outsider(&project, HOLD_LOCK).spawn();
    holder.announced("locked");
    broker.publish_numbers("t", 1..21);
    eventually("a second run", || {
        (server.call("runs", json!({})).data() == 2).then_some(())
    });
    assert_eq!(server.call("points", json!({})).data(), json!([0]));
    drop(holder);
    assert_eq!(await_point(&server, 20), Vec::from_iter(0..21));
}

#[test]
fn a_full_file_is_the_fences_error() {
    let code = "result = context.message.payload
        for number = 1, 20 do db.record(result .. ('.'):rep(400) .. number, 1) end";
    let (project, broker) = (recording(code), Mosquitto::start());
    let server = broker.serve(&project, "--max-data 3MiB");
    broker.publish_numbers("t", 0..240);
    assert_eq!(await_ended(&server, 240)[0]["error"]["kind"], "limit");
    assert_eq!(broker.logged(" as moonfence"), 1);
}

#[test]
fn messages_flow_on_while_the_file_stays_locked() {
    let (project, broker) = (recording(RECORD), Mosquitto::start());
    project.node("other", fetch_under("subscribe: u", "lua", "result = 1"));
    let _server = warm_server(&project, &broker, "--timeout 1s");
    let mut holder = outsider(&project, HOLD_LOCK).spawn();
    holder.announced("locked");
    broker.publish("t", "1");
    broker.publish_numbers("u", 0..59);
    broker.await_logged("Received PUBACK", 61);
}
