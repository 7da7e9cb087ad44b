//! The session with a broker: its filters, its rules, older versions and slow links.

use crate::rig::*;

const CONNECTED: &str = "moonfence_mqtt_connected";

fn sender(project: &Project) {
    let code = "mqtt.publish(config.topic, config.text) result = 1";
    project.node("send", fetch("lua", code));
}

#[test]
fn the_broker_is_asked_for_exactly_the_filters_of_the_nodes() {
    let (project, broker) = (Project::new(), Mosquitto::start());
    subscriber(&project, "temps", "subscribe: s/+/temp", "");
    subscriber(&project, "both", "subscribe: [s/+/temp, s/hall/#]", "");
    broker.serve(&project, "").stop(Signal::TERM).success();
    broker.publish("s/meter/power", "unwanted");
    for payload in ["same", "same", "other"] {
        broker.publish("s/hall/temp", payload);
    }
    broker.publish("s/hall/door", "door");

    // The backlog was queued for filters of which one is gone.
    subscriber(&project, "both", "subscribe: [+/hall/door, s/+/temp]", "");
    let server = broker.serve(&project, "");
    broker.publish("s/attic/temp", "last");
    let temps = await_seen(&server, "temps", "last");
    assert_eq!(temps, ["same", "same", "other", "last"]);
    let both = await_seen(&server, "both", "last");
    assert_eq!(both, ["same", "same", "other", "door", "last"]);
    assert_eq!(broker.logged("'s/meter/power'"), 1);
}

#[test]
fn a_kept_session_is_subscribed_only_for_changes_and_retained_messages() {
    let (project, broker) = (Project::new(), Mosquitto::start());
    subscriber(&project, "plain", "subscribe: plain", "");
    let asking = "subscribe: {topic: [old/+, +/x], retained: true}";
    subscriber(&project, "asking", asking, "");
    for topic in ["plain", "old/x"] {
        let retain = broker.client("mosquitto_pub", "-r -m kept -t");
        retain.arg(topic).run().success();
    }
    let mut server = broker.serve(&project, "");
    await_seen(&server, "asking", "kept");
    server.stop(Signal::TERM).success();
    assert_eq!(broker.logged("Received SUBSCRIBE"), 3);

    let server = broker.serve(&project, "");
    broker.publish("old/x", "live");
    let seen = await_seen(&server, "asking", "live");
    assert_eq!(seen, ["kept", "kept", "live"]);
    assert_eq!(broker.logged("Received SUBSCRIBE"), 5);
    assert_eq!(broker.logged("'plain'"), 1);
}

#[test]
fn a_lost_session_and_a_shared_id_are_named() {
    let (project, mut broker) = (Project::new(), Mosquitto::start());
    subscriber(&project, "n", "subscribe: t", "");
    let mut server = broker.serve(&project, "--mqtt-client-id box");
    broker.restart();
    let line = server.process.announced("has lost the session");
    assert!(line.contains("box"), "{line}");
    await_metric(&server, CONNECTED, 1);
    assert!(!server.process.stderr().contains("same id"));

    let _twin = Project::new().serve(&format!("{} --mqtt-client-id box", broker.flag()));
    assert!(server.process.announced("same id").contains("box"));
}

/// Lets anyone subscribe to these filters only.
fn broker_that_allows(filters: &[&str]) -> Mosquitto {
    let allow = |filter| json!({"acltype": "subscribePattern", "topic": filter, "allow": true});
    let rules = json!({
        "defaultACLAccess": {
            "publishClientSend": true, "publishClientReceive": true,
            "subscribe": false, "unsubscribe": true,
        },
        "clients": [],
        "roles": [{"rolename": "some", "acls": filters.iter().map(allow).collect::<Vec<_>>()}],
        "groups": [{"groupname": "guests", "roles": [{"rolename": "some"}]}],
        "anonymousGroup": "guests",
    });
    let home = Project::empty();
    home.file("rules.json", rules.to_string());
    let folders = std::fs::read_dir("/usr/lib").unwrap().flatten();
    let mut plugins = folders.map(|folder| folder.path().join("mosquitto_dynamic_security.so"));
    let plugin = plugins
        .find(|path| path.exists())
        .expect("mosquitto's plugin");
    let lines = format!(
        "plugin {}\nplugin_opt_config_file rules.json",
        plugin.display()
    );
    Mosquitto::with(home, &lines)
}

#[test]
fn a_refused_filter_costs_only_itself_in_either_version() {
    for is_old in [false, true] {
        let (project, broker) = (Project::new(), broker_that_allows(&["hall/+"]));
        subscriber(&project, "hall", "subscribe: hall/+", "");
        subscriber(&project, "all", "subscribe: '#'", "");
        let flag = if is_old {
            Relay::RefusesVersion5.to(&broker)
        } else {
            broker.flag()
        };
        let mut server = project.serve(&flag);
        let line = server.process.announced("refused a subscription");
        assert!(line.contains("\"#\""), "{line}");
        broker.await_logged("Sending SUBACK", 2);
        broker.publish("hall/temp", "1");
        assert_eq!(await_seen(&server, "hall", "1"), ["1"]);
        assert_eq!(metric(&server, CONNECTED), Some(0));
        std::fs::remove_file(project.path("nodes/all.md")).unwrap();
        await_metric(&server, CONNECTED, 1);
    }
}

#[test]
fn a_denied_publish_is_forbidden_and_the_connection_stays() {
    let (project, home) = (Project::new(), Project::empty());
    home.file("acl", "topic read #\npattern write own/%c\n");
    // With no bound on its queue, mosquitto 2.0.11 drops the client after a denial.
    let lines = "acl_file acl\nmax_packet_size 1000\nmax_queued_messages 1000";
    let broker = Mosquitto::with(home, lines);
    sender(&project);
    let server = broker.serve(&project, "--mqtt-client-id box");
    let send = |topic, text: &str| server.call("send", json!({"topic": topic, "text": text}));
    send("own/other", "1")
        .has("not authorized")
        .error("forbidden");
    send("own/box", &"x".repeat(1000)).error("forbidden");
    send("own/box", "1").data();
    assert_eq!(broker.logged("New client connected"), 1);
    let call = format!("call send topic=own/box text=1 {}", broker.flag());
    project.json(&call).error("forbidden");
}

#[test]
fn no_publish_destroys_a_session_that_is_named_after_the_user() {
    let project = Project::new();
    let broker = Mosquitto::with(Project::empty(), "use_username_as_clientid true");
    subscriber(
        &project,
        "relay",
        "subscribe: in",
        "mqtt.publish('out', message.payload)",
    );
    subscriber(&project, "n", "subscribe: out", "");
    sender(&project);
    let flag = format!("--mqtt mqtt://box@127.0.0.1:{}", broker.port);
    let mut server = project.serve(&flag);
    await_metric(&server, CONNECTED, 1);
    server.stop(Signal::TERM).success();
    let backlog = broker.client("mosquitto_pub", "-u sensor -l -t in");
    backlog.stdin("1\n2\n").run().success();
    project
        .run(&format!("call send topic=in text=3 {flag}"))
        .success();

    let mut server = project.serve(&flag);
    assert_eq!(await_seen(&server, "n", "3"), ["1", "2", "3"]);
    assert!(!server.stop(Signal::TERM).stderr.contains("WARN"));
}

#[test]
fn a_broker_with_only_the_older_version_works() {
    for relay in [Relay::RefusesVersion5, Relay::HangsUpOnVersion5] {
        let project = Project::new();
        let broker = Mosquitto::with(Project::empty(), "allow_duplicate_messages true");
        subscriber(&project, "n", "subscribe: [a/#, a/b]", "");
        sender(&project);
        let flag = relay.to(&broker);
        let mut server = project.serve(&flag);
        await_metric(&server, CONNECTED, 1);
        server
            .call("send", json!({"topic": "a/b", "text": "1"}))
            .data();
        await_seen(&server, "n", "1");
        server.stop(Signal::TERM).success();
        project
            .run(&format!("call send topic=a/b text=2 {flag}"))
            .success();

        let server = project.serve(&flag);
        assert_eq!(await_seen(&server, "n", "2"), ["1", "2"]);
        assert_eq!(
            (broker.logged("(p5,"), broker.logged("Received SUBSCRIBE")),
            (0, 1)
        );
    }
}

#[test]
fn under_the_older_version_filters_that_partly_overlap_deliver_once() {
    let project = Project::new();
    let broker = Mosquitto::with(Project::empty(), "allow_duplicate_messages true");
    subscriber(&project, "left", "subscribe: a/+", "");
    subscriber(&project, "right", "subscribe: +/b", "");
    let server = project.serve(&Relay::RefusesVersion5.to(&broker));
    await_metric(&server, CONNECTED, 1);
    for topic in ["a/b", "a/b", "c/d", "a/d", "c/b"] {
        broker.publish(topic, topic);
    }
    assert_eq!(await_seen(&server, "right", "c/b"), ["a/b", "a/b", "c/b"]);
    assert_eq!(await_seen(&server, "left", "a/d"), ["a/b", "a/b", "a/d"]);
}

#[test]
fn filters_go_back_to_their_own_if_the_one_that_covers_them_is_refused() {
    let (project, broker) = (Project::new(), broker_that_allows(&["a/+", "+/b"]));
    subscriber(&project, "n", "subscribe: [a/+, +/b]", "");
    let server = project.serve(&Relay::RefusesVersion5.to(&broker));
    broker.await_logged("Sending SUBACK", 3);
    await_metric(&server, CONNECTED, 1);
    broker.publish("a/d", "1");
    broker.publish("c/b", "2");
    assert_eq!(await_seen(&server, "n", "2"), ["1", "2"]);
}

#[test]
fn a_message_that_takes_longer_than_the_keep_alive_arrives_once() {
    let project = Project::new();
    // A broker that is silent for 15 s is then taken to be gone, and this message takes 20.
    let broker = Mosquitto::with(Project::empty(), "max_keepalive 10");
    let measure = "message = {payload = tostring(#message.payload)}";
    subscriber(&project, "n", "subscribe: t", measure);
    let server = project.serve(&Relay::Slow(50_000).to(&broker));
    await_metric(&server, CONNECTED, 1);
    broker
        .client("mosquitto_pub", "-k 10 -s -t t")
        .stdin("x".repeat(1_000_000))
        .run()
        .success();
    assert_eq!(await_seen(&server, "n", "1000000"), ["1000000"]);
    assert_eq!(broker.logged(" as moonfence"), 1);
}

#[test]
fn a_publish_is_answered_behind_messages_that_have_no_room() {
    let project = Project::new();
    let code = "mqtt.publish('out', 1) message = {payload = message.payload:match('%d+')}";
    subscriber(
        &project,
        "n",
        "subscribe: t",
        &format!("repeat time.sleep(0.01) until state.get('go')\n{code}"),
    );
    project.node("go", fetch("lua", "state.set('go', true) result = 1"));
    let broker = Mosquitto::start();
    let server = broker.serve(&project, "--timeout 1m");
    let lock = format!(
        "db = sqlite3.connect('nodes/.moonfence/runs.db', isolation_level=None)\n{HOLD_LOCK}"
    );
    let mut holder = outsider(&project, &lock).spawn();
    holder.announced("locked");
    // More than the inbox and the connection's buffer hold, so that some are skipped and sent again.
    let sent: Vec<_> = (0..45).map(|number| number.to_string()).collect();
    for number in &sent {
        broker.publish("t", number.clone() + &" ".repeat(1_000_000));
    }
    let received = metric(
        &server,
        "moonfence_mqtt_messages_total{outcome=\"received\"}",
    );
    assert!(received.unwrap() < 10);
    server.call("go", json!({})).data();
    await_seen(&server, "n", "0");
    drop(holder);
    assert_eq!(await_seen(&server, "n", "44"), sent);
}
