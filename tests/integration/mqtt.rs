//! `subscribe` and `mqtt.publish`, with a broker that works.

mod backlog;
mod brokers;
mod status;

use crate::rig::*;

fn await_runs(server: &Server, query: &str, count: usize) -> Vec<Value> {
    eventually(query, || {
        Some(server.runs(query)).filter(|runs| runs.len() == count)
    })
}

#[test]
fn a_message_is_a_run_in_lua_and_python() {
    let (project, broker) = (Project::new(), Mosquitto::start());
    for language in ["lua", "python"] {
        let node = fetch_under("subscribe: s/+/temp", language, "result = context.message");
        project.node(language, node);
    }
    let server = broker.serve(&project, "");
    broker.publish("s/küche/temp", "21.5 \"°C\"");
    broker.publish("s/hall/humidity", "40");
    broker.publish("s/hall/temp", [0xFF, 0, 1]);
    let empty = broker.client("mosquitto_pub", "-q 0 -n -t s//temp");
    empty.run().success();
    let expected = [
        json!({"topic": "s//temp", "payload": "", "retained": false}),
        json!({"topic": "s/hall/temp", "payload": null, "payload_base64": "/wAB", "retained": false}),
        json!({"topic": "s/küche/temp", "payload": "21.5 \"°C\"", "retained": false}),
    ];
    for slug in ["lua", "python"] {
        let runs = await_runs(&server, &format!("slug={slug}&status=ok"), 3);
        for (run, message) in runs.iter().zip(&expected) {
            assert_eq!(run["trigger"], "message");
            assert_eq!(run["params"]["_message"], run["data"]);
            let mut data = run["data"].as_object().unwrap().clone();
            let received = data.remove("received").unwrap();
            assert!(received.as_str() <= run["time"].as_str(), "{run}");
            assert_eq!(&Value::from(data), message, "{slug}");
        }
    }
    let received = "moonfence_mqtt_messages_total{outcome=\"received\"}";
    assert_eq!(metric(&server, received), Some(3));
    let calls = "moonfence_calls_total{node=\"lua\",trigger=\"message\"}";
    assert_eq!(metric(&server, calls), Some(3));
}

#[test]
fn each_node_gets_each_message_once_and_in_order() {
    let project = Project::new();
    let broker = Mosquitto::with(Project::empty(), "allow_duplicate_messages true");
    let uneven = "time.sleep(tonumber(message.payload) % 3 / 1000)";
    subscriber(&project, "both", "subscribe: [a/+, +/b, a/b]", uneven);
    subscriber(&project, "cached", "subscribe: a/#\ncache: 1h\nkeep: 7", "");
    subscriber(&project, "other", "subscribe: c/b", "");
    let server = broker.serve(&project, "");
    let sent = broker.publish_numbers("a/b", 0..200);
    broker.publish("c/d", "for nobody");
    broker.publish("c/b", "200");
    assert_eq!(await_seen(&server, "both", "200")[..200], sent);
    assert_eq!(await_seen(&server, "cached", "199"), sent);
    assert_eq!(await_seen(&server, "other", "200"), ["200"]);
    broker.await_logged("Received PUBACK", 202);
    assert_eq!(server.runs("slug=cached&limit=500").len(), 7);
}

#[test]
fn a_broker_that_sends_one_at_a_time_is_not_held_to_one_a_second() {
    let project = Project::new();
    let broker = Mosquitto::with(Project::empty(), "max_inflight_messages 1");
    subscriber(&project, "n", "subscribe: t", "");
    let server = broker.serve(&project, "");
    let sent = broker.publish_numbers("t", 0..150);
    assert_eq!(await_seen(&server, "n", "149"), sent);
}

#[test]
fn a_retained_message_is_replayed_only_to_who_asks() {
    let (project, broker) = (Project::new(), Mosquitto::start());
    let retain = |payload| {
        let command = broker.client("mosquitto_pub", "-r -t t -m");
        command.arg(payload).run().success();
    };
    let mark = "if message.retained then message = {payload = 'old ' .. message.payload} end";
    let asking = "subscribe: {topic: t, retained: true}";
    subscriber(&project, "plain", "subscribe: t", mark);
    subscriber(&project, "asking", asking, mark);
    retain("1");
    let server = broker.serve(&project, "");
    retain("2");
    assert_eq!(await_seen(&server, "asking", "2"), ["old 1", "2"]);
    subscriber(&project, "late", asking, mark);
    assert_eq!(await_seen(&server, "late", "old 2"), ["old 2"]);
    retain("3");
    assert_eq!(await_seen(&server, "plain", "3"), ["2", "3"]);
}

#[test]
fn subscriptions_follow_edits_even_those_made_while_down() {
    let (project, broker) = (Project::new(), Mosquitto::start());
    let mut server = broker.serve(&project, "");
    subscriber(&project, "n", "subscribe: one", "");
    broker.await_logged("Sending SUBACK", 1);
    broker.publish("one", "1");
    await_seen(&server, "n", "1");
    project.run("poke n:.meta.subscribe two").success();
    broker.await_logged("Received UNSUBSCRIBE", 1);
    broker.publish("one", "unwanted");
    broker.publish("two", "2");
    assert_eq!(await_seen(&server, "n", "2"), ["1", "2"]);

    server.stop(Signal::TERM).success();
    project.run("poke n:.meta.subscribe three").success();
    let server = broker.serve(&project, "");
    broker.publish("two", "unwanted");
    broker.publish("three", "3");
    assert_eq!(await_seen(&server, "n", "3"), ["1", "2", "3"]);
    assert_eq!(broker.logged("Sending PUBLISH"), 3);
}

#[test]
fn a_failed_run_alerts_and_can_be_repeated_with_its_message() {
    let (project, broker) = (Project::new(), Mosquitto::start());
    subscriber(&project, "n", "subscribe: t\nalert: tell", "error('no')");
    project.node("tell", fetch("lua", "result = config.status"));
    let server = broker.serve(&project, "");
    broker.publish("t", "1");
    let failed = await_runs(&server, "slug=n&status=failed", 1).remove(0);
    let alerts = await_runs(&server, "slug=tell&status=ok", 1);
    assert_eq!(alerts[0]["data"], "failed");

    subscriber(&project, "n", "subscribe: t", "");
    let retry = format!("runs --retry {}", failed["id"].as_str().unwrap());
    project.run(&retry).success();
    assert_eq!(await_seen(&server, "n", "1"), ["1"]);
}

#[test]
fn a_message_that_is_retried_keeps_its_place() {
    let (project, broker) = (Project::new(), Mosquitto::start());
    let metadata = "subscribe: t\nretry: {attempts: 3, backoff: 200ms}";
    subscriber(&project, "n", metadata, "assert(db.incr('tries') > 2)");
    let server = broker.serve(&project, "");
    let sent = broker.publish_numbers("t", 0..3);
    assert_eq!(await_seen(&server, "n", "2"), sent);
    assert_eq!(await_runs(&server, "status=ok", 3)[2]["attempts"], 3);
}

#[test]
fn the_command_line_publishes_text_bytes_and_json() {
    let (project, broker) = (Project::new(), Mosquitto::start());
    let lua = r#"mqtt.publish("t", "é") mqtt.publish("t", "\255\0", {qos = 0})
        mqtt.publish("t", {a = 1}, {retain = true})"#;
    let python = r#"mqtt.publish("t", "é"); mqtt.publish("t", b"\xff\0", qos=0)
mqtt.publish("t", {"a": 1}, {"retain": True})"#;
    for (round, (language, code)) in [("lua", lua), ("python", python)].into_iter().enumerate() {
        project.node("n", fetch(language, &format!("{code}\nresult = 1")));
        let listener = broker.client("mosquitto_sub", "-t t -R -C 3 -F '%q %x'");
        let mut listener = listener.spawn();
        broker.await_logged("Sending SUBACK", 2 * round + 1);
        project.run(&format!("call n {}", broker.flag())).success();
        assert_eq!(listener.wait().stdout, "1 c3a9\n0 ff00\n1 7b2261223a317d\n");
        let retained = broker.client("mosquitto_sub", "-t t -C 1").run();
        assert_eq!(retained.stdout, "{\"a\":1}\n");
        let forget = broker.client("mosquitto_pub", "-t t -r -n");
        forget.run().success();
    }
}

#[test]
fn a_subscriber_publishes_and_commands_never_evict_it() {
    let (project, broker) = (Project::new(), Mosquitto::start());
    let relay = "mqtt.publish('out', message.payload)";
    subscriber(&project, "relay", "subscribe: in", relay);
    subscriber(&project, "n", "subscribe: out", "");
    let burst = "for n = 1, 60 do mqtt.publish('in', n) end result = 1";
    project.node("burst", fetch("lua", burst));
    let server = broker.serve(&project, "--mqtt-client-id box");
    let call = format!("call burst {} --mqtt-client-id box", broker.flag());
    project.run(&call).success();
    assert_eq!(await_seen(&server, "n", "60").len(), 60);
    assert_eq!(broker.logged(" as box "), 1);
    let published = "moonfence_mqtt_messages_total{outcome=\"published\"}";
    await_metric(&server, published, 60);

    let others = [Project::new(), Project::new()];
    let _servers = others.each_ref().map(|it| broker.serve(it, ""));
    assert_eq!(broker.logged("already connected"), 0);
}

#[test]
fn a_wrong_publish_is_named_and_sends_nothing() {
    let (project, broker) = (Project::new(), Mosquitto::start());
    for (arguments, words) in [
        ("'a/+', 1", "is no topic"),
        ("'', 1", "is no topic"),
        ("'a\\0', 1", "is no topic"),
        ("'a', 1, {qos = 2}", "`qos` is 0 or 1"),
        ("'a', 1, {retain = 'yes'}", "true or false"),
        ("'a', 1, {retian = true}", "retain"),
        ("'a', print", "payload"),
    ] {
        project.node("n", fetch("lua", &format!("mqtt.publish({arguments})")));
        let run = project.run(&format!("call n {}", broker.flag()));
        run.failure().stderr_has(words);
    }
    assert_eq!(broker.logged("Received PUBLISH"), 0);
    project.node("n", fetch("lua", "mqtt.publish('a', 1)"));
    project.json("call n").has("--mqtt").error("unavailable");
}

#[test]
fn check_names_a_wrong_subscription() {
    let project = Project::new();
    for wrong in [
        "a/#/b",
        "a+",
        "''",
        "7",
        "[a, [[b]]]",
        "{retained: true}",
        "{topic: a, retain: true}",
        "{topic: a, retained: perhaps}",
        "$share/group/a",
    ] {
        project.node("n", fetch_under(&format!("subscribe: {wrong}"), "lua", ""));
        let run = project.run("check").failure();
        assert!((run.stdout + &run.stderr).contains("subscribe"), "{wrong}");
    }
    let right = "subscribe: ['#', {topic: [a/+, $SYS/#], retained: true}]";
    project.node("n", fetch_under(right, "lua", "result = 1"));
    project.run("check").success();
    project.serve("").process.announced("needs a broker");
}
