//! Messages that wait for a broken node, and those that have failed.

use crate::rig::*;

const WAITING: &str = "moonfence_mqtt_messages_waiting";
const DROPPED: &str = "moonfence_mqtt_messages_total{outcome=\"dropped\"}";

/// Code that fails for a payload that starts with `!`, until `mend` has been called.
const PICKY: &str = "assert(message.payload:sub(1, 1) ~= '!' or db.get('mended'), 'down')";

fn picky(metadata: &str) -> Project {
    let project = Project::new();
    subscriber(&project, "n", &format!("subscribe: t\n{metadata}"), PICKY);
    project.node("mend", fetch("lua", "result = db.incr('mended')"));
    project
}

/// Newest first.
fn await_failed(server: &Server, count: usize) -> Vec<Value> {
    let failed = || server.runs("slug=n&status=failed");
    eventually("failed runs", || {
        Some(failed()).filter(|runs| runs.len() == count)
    })
}

fn payloads(runs: &[Value]) -> Vec<&str> {
    let payloads = runs.iter().map(|run| &run["params"]["_message"]["payload"]);
    payloads.map(|payload| payload.as_str().unwrap()).collect()
}

#[test]
fn messages_wait_for_a_broken_node_across_a_restart() {
    let (project, broker) = (Project::new(), Mosquitto::start());
    let broken = [
        ("lua", fetch_under("subscribe: t", "lua", "local = 1")),
        ("python", fetch_under("subscribe: t", "python", "x = = 1")),
        (
            "module",
            fetch_under("subscribe: t", "lua", "require 'bad'"),
        ),
        ("metadata", fetch_under("subscribe: t\na: b: c", "lua", "")),
        (
            "unclosed",
            "---\nsubscribe: t\n--\n".to_owned() + &fetch("lua", "result = 1"),
        ),
        ("emptied", String::new()),
        ("heading", "---\nsubscribe: t\n---\n## fecth\n".to_owned()),
    ];
    project.file("nodes/lib/bad.lua", "local = 1");
    let mend_all =
        || (broken.iter()).for_each(|(slug, _)| subscriber(&project, slug, "subscribe: t", ""));
    mend_all();
    subscriber(&project, "well", "subscribe: t", "");
    broker.serve(&project, "").stop(Signal::TERM).success();
    for (slug, text) in &broken {
        project.node(slug, text);
    }
    let mut sent = Vec::new();
    for signal in [Signal::KILL, Signal::TERM] {
        let mut server = broker.serve(&project, "");
        sent.extend(broker.publish_numbers("t", sent.len() as u32..sent.len() as u32 + 30));
        await_seen(&server, "well", sent.last().unwrap());
        broker.await_logged("Received PUBACK", sent.len());
        assert_eq!(metric(&server, WAITING), Some(sent.len() as u64));
        server.stop(signal);
    }
    let server = broker.serve(&project, "");
    mend_all();
    for (slug, _) in &broken {
        assert_eq!(await_seen(&server, slug, "59"), sent, "{slug}");
    }
    await_metric(&server, WAITING, 0);
}

#[test]
fn an_emptied_node_stays_subscribed_and_the_end_of_a_subscription_is_logged() {
    let (project, broker) = (Project::new(), Mosquitto::start());
    for slug in ["emptied", "leaving"] {
        subscriber(&project, slug, "subscribe: t", "");
    }
    let mut server = broker.serve(&project, "");
    project.node("emptied", "");
    // An empty file is given a moment to be written, and so is a missing one.
    std::fs::remove_file(project.path("nodes/leaving.md")).unwrap();
    let ended = server.process.announced("subscription has ended");
    assert!(ended.contains("leaving"), "{ended}");
    let sent = broker.publish_numbers("t", 0..3);
    await_metric(&server, WAITING, 3);
    subscriber(&project, "emptied", "subscribe: t", "");
    assert_eq!(await_seen(&server, "emptied", "2"), sent);
}

#[test]
fn a_broken_node_alerts_and_loses_only_its_oldest_past_the_bound() {
    let (project, broker) = (Project::new(), Mosquitto::start());
    let metadata = "subscribe: t\nalert: {call: tell, after: 3}";
    subscriber(&project, "n", metadata, "local = 1");
    project.node("tell", fetch("lua", "result = config.message"));
    let mut server = broker.serve(&project, "");
    broker.publish("t", "first");
    server.process.announced("until their node is mended");
    broker.publish_numbers("t", 0..3);
    let alert = eventually("the alert", || server.runs("slug=tell&status=ok").pop());
    assert!(alert["data"].as_str().unwrap().contains("near '='"));

    subscriber(&project, "n", "subscribe: t", "local = 1");
    // mosquitto_pub has only 65,535 packet ids.
    broker.publish_numbers("t", 3..50_000);
    broker.publish_numbers("t", 50_000..100_001);
    await_metric(&server, DROPPED, 2);
    server.process.announced("dropping the oldest");
    assert_eq!(metric(&server, WAITING), Some(100_000));
    subscriber(&project, "n", "subscribe: t", "");
    assert_eq!(await_seen(&server, "n", "2")[..2], ["1", "2"]);
}

#[test]
fn the_messages_of_a_broken_node_that_is_deleted_become_failed_runs() {
    let (project, broker) = (Project::new(), Mosquitto::start());
    subscriber(&project, "n", "subscribe: t", "local = 1");
    let server = broker.serve(&project, "");
    broker.publish_numbers("t", 0..2);
    await_metric(&server, WAITING, 2);
    std::fs::remove_file(project.path("nodes/n.md")).unwrap();
    await_metric(&server, WAITING, 0);
    subscriber(&project, "n", "subscribe: t", "");
    eventually("their records", || {
        project.run("runs n --retry-failed").success();
        (seen(&server, "n") == ["0", "1"]).then_some(())
    });
}

#[test]
fn failed_messages_outlast_keep_and_are_retried_once_in_order() {
    let (project, broker) = (picky("keep: 3"), Mosquitto::start());
    let server = broker.serve(&project, "");
    for payload in ["!1", "!2", "!3", "!4"] {
        broker.publish("t", payload);
    }
    broker.publish_numbers("t", 0..20);
    await_seen(&server, "n", "19");
    let failed = await_failed(&server, 4);
    let cancel = format!("runs --cancel {}", failed[1]["id"].as_str().unwrap());
    assert_eq!(project.run(&cancel).success().stdout, "cancelled\n");

    let retry = format!("runs n --retry-failed --server {}", server.url);
    assert_eq!(project.run(&retry).success().stdout, "3\n");
    eventually("the second failures", || {
        let runs = server.runs("slug=n&status=failed&limit=3");
        let has_failed_again = |run: &Value| failed.iter().all(|old| old["id"] != run["id"]);
        (runs.iter().all(has_failed_again) && payloads(&runs) == ["!4", "!2", "!1"]).then_some(())
    });
    server.call("mend", json!({})).data();
    assert_eq!(project.run("runs n --retry-failed").success().stdout, "3\n");
    assert_eq!(await_seen(&server, "n", "!4")[20..], ["!1", "!2", "!4"]);
    assert_eq!(project.run(&retry).success().stdout, "0\n");
    project
        .json("runs absent --retry-failed")
        .error("not_found");
    project.run("runs n --retry-failed --read-only").failure();
}

#[test]
fn only_the_full_token_retries_failed_messages() {
    let project = picky("");
    let command = project.command("serve").env("MOONFENCE_TOKEN", "full");
    let server = command.env("MOONFENCE_CALL_TOKEN", "call").serve();
    for (token, status) in [("wrong", 401), ("call", 403), ("full", 200)] {
        let request = server.request("POST", "/api/retry-failed/n");
        let request = request.header("Authorization", &format!("Bearer {token}"));
        assert_eq!(request.send().status, status, "{token}");
    }
}

#[test]
fn past_max_runs_the_oldest_failed_message_goes() {
    let (project, broker) = (picky(""), Mosquitto::start());
    let mut server = broker.serve(&project, "--max-runs 2");
    for payload in ["!1", "!2", "!3"] {
        broker.publish("t", payload);
    }
    await_metric(&server, DROPPED, 1);
    server.process.announced("oldest failed messages");
    assert_eq!(payloads(&await_failed(&server, 2)), ["!3", "!2"]);
}

#[test]
fn a_large_message_is_kept_only_until_it_succeeds() {
    let (project, broker) = (picky(""), Mosquitto::start());
    let server = broker.serve(&project, "");
    let (good, bad) = ("x".repeat(100_000), "!".repeat(100_000));
    broker.publish("t", &*good);
    broker.publish("t", &*bad);
    let retry = |run: &Value| {
        let path = format!("/api/runs/{}/retry", run["id"].as_str().unwrap());
        server.post(&path, json!({}))
    };
    let failed = await_failed(&server, 1).remove(0);
    retry(&server.runs("status=ok")[0])
        .has("64 KiB")
        .error("bad_request");
    server.call("mend", json!({})).data();
    let again = retry(&failed).field("run");
    assert_eq!(server.ended(again["id"].as_str().unwrap())["status"], "ok");
    assert_eq!(seen(&server, "n"), [good, bad]);
    retry(&again).error("bad_request");
}

#[test]
fn a_late_or_retried_message_has_the_time_of_its_arrival() {
    let (project, broker) = (Project::new(), Mosquitto::start());
    let code = "assert(db.get('mended')) db.record('s', 1)
        result = {context.message.received, db.series('s')[1].time}";
    project.node("n", fetch_under("subscribe: t", "lua", code));
    project.node("mend", fetch("lua", "result = db.incr('mended')"));
    let clock = Clock::new(&project, "2027-01-05 10:00:00");
    let server = clock
        .drive(project.command("serve"))
        .args(&broker.flag())
        .serve();
    await_metric(&server, "moonfence_mqtt_connected", 1);
    broker.publish("t", "1");
    await_failed(&server, 1);
    clock.set("2027-01-05 11:00:00");
    server.call("mend", json!({})).data();
    project.run("runs n --retry-failed").success();
    let run = eventually("the retry", || server.runs("status=ok").pop());
    assert_eq!(
        run["data"],
        json!([
            "2027-01-05T10:00:00.000000+00:00",
            "2027-01-05T10:00:00+00:00"
        ])
    );
}

#[test]
fn a_stop_keeps_the_waiting_messages_of_qos_0() {
    let (project, broker) = (Project::new(), Mosquitto::start());
    subscriber(&project, "n", "subscribe: t", "time.sleep(0.3)");
    let mut server = broker.serve(&project, "");
    let sent: Vec<_> = (0..50).map(|number| number.to_string()).collect();
    let publish = broker.client("mosquitto_pub", "-q 0 -l -t t");
    publish.stdin(sent.join("\n") + "\n").run().success();
    broker.await_logged("Sending PUBLISH", 50);
    server.stop(Signal::TERM).success();
    subscriber(&project, "n", "subscribe: t", "");
    assert_eq!(await_seen(&broker.serve(&project, ""), "n", "49"), sent);
}

#[test]
#[cfg(target_os = "linux")]
fn a_failed_sync_fails_only_the_runs_that_wrote() {
    require("strace");
    let (project, broker) = (Project::new(), Mosquitto::start());
    project.node(
        "n",
        fetch_under("subscribe: t", "lua", "result = db.incr('n')"),
    );
    project.node(
        "other",
        fetch_under("subscribe: t", "lua", "result = state.incr('n')"),
    );
    project.run("call n").success();
    // With a reader, the log outlasts each writer, and opening the file needs no sync.
    let keep_open =
        "db.execute('create table t (x)'); print('open', file=sys.stderr); time.sleep(600)";
    let mut reader = outsider(&project, keep_open).spawn();
    reader.announced("open");
    let failing = project
        .program("strace")
        .args("-Dfqq -o trace -e inject=fsync,fdatasync:error=EIO -P");
    let failing = failing
        .arg(project.path(&format!("{DATA}-wal")))
        .arg(binary());
    let server = failing.arg("serve").args(&broker.flag()).serve();
    await_metric(&server, "moonfence_mqtt_connected", 1);
    broker.publish("t", "1");
    assert_eq!(await_failed(&server, 1)[0]["error"]["kind"], "io");
    broker.await_logged("Received PUBACK", 1);
    let other = eventually("the other run", || {
        server.runs("slug=other&status=ok").pop()
    });
    assert_eq!(
        (&other["data"], broker.logged(" as moonfence")),
        (&json!(1), 1)
    );
    assert_eq!(project.run("runs n --retry-failed").success().stdout, "1\n");
}
