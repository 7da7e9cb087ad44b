//! MQTT among kills, absent brokers, floods and nodes that fail.

use crate::rig::*;

const CONNECTED: &str = "moonfence_mqtt_connected";
const RECEIVED: &str = "moonfence_mqtt_messages_total{outcome=\"received\"}";

/// Code that waits until `open` has been called.
const GATE: &str = "db.set('waiting', true) while not db.get('open') do time.sleep(0.02) end";

fn gated() -> Project {
    let project = Project::new();
    project.node("open", fetch("lua", "result = db.incr('open')"));
    project.node(
        "waiting",
        fetch("lua", "result = db.get('waiting') or false"),
    );
    project
}

fn await_gate(server: &Server) {
    let is_waiting = || server.get("/api/call/waiting").data() == true;
    eventually("a run to start", || is_waiting().then_some(()));
}

fn without_repeats(mut payloads: Vec<String>) -> Vec<String> {
    let mut known = std::collections::HashSet::new();
    payloads.retain(|payload| known.insert(payload.clone()));
    payloads
}

#[test]
fn a_broker_may_be_absent_and_may_forget_the_session() {
    let (project, mut broker) = (Project::new(), Mosquitto::start());
    subscriber(&project, "n", "subscribe: t", "");
    project.node(
        "send",
        fetch("lua", "mqtt.publish('t', config.text) result = 1"),
    );
    broker.kill();
    let mut server = project.serve(&broker.flag());
    server.process.announced("trying again");
    for text in ["1", "2"] {
        await_metric(&server, CONNECTED, 0);
        let refused = server.call("send", json!({"text": "lost"}));
        refused.error("unavailable");
        broker.restart();
        await_metric(&server, CONNECTED, 1);
        server.call("send", json!({"text": text})).data();
        await_seen(&server, "n", text);
        broker.kill();
    }
    assert_eq!(seen(&server, "n"), ["1", "2"]);
    server.stop(Signal::TERM).success();
}

#[test]
fn what_is_sent_while_the_server_is_down_arrives_once() {
    let (project, broker) = (Project::new(), Mosquitto::start());
    subscriber(&project, "n", "subscribe: t", "");
    let mut server = broker.serve(&project, "");
    let mut sent = broker.publish_numbers("t", 0..5);
    await_seen(&server, "n", "4");
    server.stop(Signal::TERM).success();
    sent.extend(broker.publish_numbers("t", 5..100));
    let server = broker.serve(&project, "--nodes ./nodes/");
    assert_eq!(await_seen(&server, "n", "99"), sent);
}

#[test]
fn kills_among_messages_lose_none() {
    let (project, broker) = (Project::new(), Mosquitto::start());
    subscriber(&project, "n", "subscribe: t\nkeep: 5000", "");
    let mut sent = Vec::new();
    for round in 0..6 {
        let mut server = broker.serve(&project, "");
        sent.extend(broker.publish_numbers("t", round * 150..(round + 1) * 150));
        await_seen(&server, "n", &(round * 170).to_string());
        server.stop(Signal::KILL);
    }
    let server = broker.serve(&project, "");
    assert_eq!(without_repeats(await_seen(&server, "n", "899")), sent);
    eventually("a run for each message", || {
        let runs = server.runs("slug=n&status=ok&limit=5000");
        let payloads = runs
            .iter()
            .map(|it| it["params"]["_message"]["payload"].to_string());
        (without_repeats(payloads.collect()).len() == 900).then_some(())
    });
}

#[test]
fn a_run_that_was_cut_short_runs_again() {
    for signal in [Signal::KILL, Signal::TERM] {
        let (project, broker) = (gated(), Mosquitto::start());
        subscriber(&project, "n", "subscribe: t", GATE);
        let patient = project
            .read("nodes/n.md")
            .replace("```lua", "```lua[timeout=1h]");
        project.node("n", patient);
        let mut server = broker.serve(&project, "--timeout 3s");
        let sent = broker.publish_numbers("t", 0..3);
        await_gate(&server);
        broker.await_logged("Received PUBACK", 3);
        server.stop(signal);
        project.run("call open").success();
        assert_eq!(await_seen(&broker.serve(&project, ""), "n", "2"), sent);
    }
}

#[test]
fn nodes_that_fail_or_hang_block_no_others_and_lose_nothing() {
    let (project, broker) = (gated(), Mosquitto::start());
    subscriber(&project, "failing", "subscribe: t", "error('always')");
    subscriber(&project, "hanging", "subscribe: t", GATE);
    subscriber(&project, "well", "subscribe: t", "");
    let mut server = broker.serve(&project, "--timeout 1h");
    let sent = broker.publish_numbers("t", 0..100);
    assert_eq!(await_seen(&server, "well", "99"), sent);
    broker.await_logged("Received PUBACK", 80);
    let log = server.stop(Signal::KILL).stderr;
    assert_eq!(log.matches("always").count(), 1, "{log}");

    project.run("call open").success();
    let mut server = broker.serve(&project, "");
    assert_eq!(without_repeats(await_seen(&server, "hanging", "99")), sent);
    server.stop(Signal::TERM).success();

    let server = broker.serve(&project, "");
    broker.publish("t", "last");
    let all = await_seen(&server, "hanging", "last");
    assert_eq!(all.iter().filter(|it| *it == "0").count(), 1);
}

#[test]
fn a_stop_repeats_nothing_though_one_node_is_behind() {
    let (project, broker) = (Project::new(), Mosquitto::start());
    subscriber(&project, "slow", "subscribe: s", "time.sleep(0.1)");
    subscriber(&project, "quick", "subscribe: t", "");
    let mut server = broker.serve(&project, "");
    let slow = broker.publish_numbers("s", 0..15);
    let quick = broker.publish_numbers("t", 0..4);
    await_seen(&server, "quick", "3");
    server.stop(Signal::TERM).success();

    let server = broker.serve(&project, "");
    assert_eq!(await_seen(&server, "slow", "14"), slow);
    assert_eq!(seen(&server, "quick"), quick);
}

#[test]
fn a_flood_waits_on_disk() {
    let project = gated();
    let broker = Mosquitto::with(Project::empty(), "max_inflight_messages 0");
    let code = format!("{GATE}\nmessage = {{payload = message.payload:match('%d+')}}");
    subscriber(&project, "n", "subscribe: t", &code);
    let server = broker.serve(&project, "--timeout 1h");
    let sent: Vec<_> = (0..200).map(|number| number.to_string()).collect();
    for number in &sent {
        broker.publish("t", number.clone() + &" ".repeat(100_000));
    }
    await_gate(&server);
    broker.await_logged("Received PUBACK", 200);
    assert_eq!(metric(&server, RECEIVED), Some(200));
    server.call("open", json!({})).data();
    assert_eq!(await_seen(&server, "n", "199"), sent);
    assert_eq!(broker.logged(" as moonfence"), 1);
}

#[test]
fn an_oversized_message_is_dropped_and_the_connection_stays() {
    let (project, broker) = (Project::new(), Mosquitto::start());
    let measure = "message = {payload = tostring(#message.payload)}";
    subscriber(&project, "n", "subscribe: t", measure);
    let server = broker.serve(&project, "--max-body 1KiB");
    for size in [1024, 1025, 66_560, 66_561, 3_000_000, 1] {
        broker.publish("t", "x".repeat(size));
    }
    assert_eq!(await_seen(&server, "n", "1"), ["1024", "1"]);
    broker.await_logged("Received PUBACK", 6);
    assert_eq!(broker.logged(" as moonfence"), 1);
    assert_eq!(server.process.stderr().matches("--max-body").count(), 4);
    let dropped = "moonfence_mqtt_messages_total{outcome=\"dropped\"}";
    assert_eq!(metric(&server, dropped), Some(4));
}

#[test]
fn messages_stay_with_the_broker_while_nothing_can_be_written() {
    let (project, broker) = (Project::new(), Mosquitto::start());
    subscriber(&project, "n", "subscribe: t", "");
    project.file("data", "a file in the folder's place");
    let mut server = broker.serve(&project, "--data data");
    broker.publish("t", "1");
    server.process.announced("a run failed");
    server.process.announced("aren't being recorded");
    server.stop(Signal::TERM).success();
    assert_eq!(broker.logged("Received PUBACK"), 0);
    std::fs::remove_file(project.path("data")).unwrap();
    await_seen(&broker.serve(&project, "--data data"), "n", "1");
}

#[test]
fn a_node_that_needs_no_disk_works_without_one() {
    let (project, broker) = (Project::new(), Mosquitto::start());
    project.node(
        "n",
        fetch_under("subscribe: t", "lua", "result = state.incr('n')"),
    );
    project.file("data", "a file in the folder's place");
    let server = broker.serve(&project, "--data data");
    broker.publish_numbers("t", 0..50);
    broker.await_logged("Received PUBACK", 50);
    assert_eq!(server.call("n", json!({})).data(), 51);
}

#[test]
#[cfg(target_os = "linux")]
fn a_long_run_that_ends_on_a_full_disk_holds_up_no_later_message() {
    let (project, broker) = (Project::new(), Mosquitto::start());
    let code = "repeat time.sleep(0.01) until state.get('go')\nresult = 1";
    project.node("n", fetch_under("subscribe: t", "lua[timeout=1m]", code));
    project.node("go", fetch("lua", "state.set('go', true)\nresult = 1"));
    let server = serve_on_small_disk(&project, &format!("--timeout 2s {}", broker.flag()));
    await_metric(&server, CONNECTED, 1);
    broker.publish_numbers("t", 0..30);
    eventually("a row", || server.runs("status=running").pop());
    fill_disk(&server);
    server.call("go", json!({})).data();
    broker.await_logged("Received PUBACK", 30);
}

#[test]
fn a_hanging_node_blocks_no_other_behind_a_small_window() {
    let project = gated();
    let broker = Mosquitto::with(Project::empty(), "max_inflight_messages 5");
    subscriber(&project, "hanging", "subscribe: t", GATE);
    subscriber(&project, "well", "subscribe: t", "");
    let server = broker.serve(&project, "--timeout 1h");
    let sent = broker.publish_numbers("t", 0..30);
    assert_eq!(await_seen(&server, "well", "29"), sent);
}
