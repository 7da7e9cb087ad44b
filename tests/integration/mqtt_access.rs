//! Who may reach the broker, and what can be reached through it.

use crate::rig::*;

const PASSWORD: &str = "open-sesame";

#[test]
fn tls_and_a_password_are_checked_and_the_password_is_never_shown() {
    let (project, home) = (Project::new(), Project::empty());
    for name in ["broker", "stranger"] {
        let request = format!(
            "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=box \
             -addext subjectAltName=IP:127.0.0.1 -keyout {name}.key -out {name}.pem"
        );
        home.program("openssl").args(&request).run().success();
        project.file(name, home.read(&format!("{name}.pem")));
    }
    let users = home.program("mosquitto_passwd").args("-c -b users a@b");
    users.arg(PASSWORD).run().success();
    let lines = "certfile broker.pem\nkeyfile broker.key\npassword_file users";
    let broker = Mosquitto::with(home, lines);
    subscriber(&project, "n", "subscribe: t", "");
    project.node(
        "send",
        fetch("lua", "mqtt.publish('t', 'secure') result = 1"),
    );
    project.node("pry", fetch("sh", "env"));
    let url = format!("mqtts://a%40b@127.0.0.1:{}", broker.port);
    let command = |line: &str, password: &str| {
        let command = project.command(line).arg("-v").env("MOONFENCE_MQTT", &url);
        command.env("MOONFENCE_MQTT_PASSWORD", password)
    };

    let mut server = command("serve --mqtt-ca broker", PASSWORD).serve();
    await_metric(&server, "moonfence_mqtt_connected", 1);
    let mut shown = server.call("pry", json!({})).has("PATH").body.clone();
    for (line, password, words) in [
        ("--mqtt-ca broker", "open-sesame-not", "or the password"),
        ("--mqtt-ca stranger", PASSWORD, "certificate"),
        ("--mqtt-ca absent", PASSWORD, "absent"),
        ("", PASSWORD, "certificate"),
    ] {
        let run = command("call send", password).args(line).run().failure();
        shown += &run.stderr_has("unavailable").stderr_has(words).stderr;
    }
    let send = command("call send --mqtt-ca broker", PASSWORD);
    shown += &send.run().success().stderr;
    assert_eq!(await_seen(&server, "n", "secure"), ["secure"]);
    shown += &command("serve --help", PASSWORD).run().stdout;
    shown += &server.stop(Signal::TERM).stderr;
    assert!(!shown.contains(PASSWORD), "{shown}");
}

#[test]
fn a_wrong_url_is_refused_and_not_repeated() {
    let project = Project::new();
    for (flags, words) in [
        ("mqtt://u:open-sesame@127.0.0.1:1", "MQTT_PASSWORD"),
        ("mqtt://u:open-sesame/@127.0.0.1:1", "is written as"),
        ("mqtt://127.0.0.1:1#open-sesame", "is written as"),
        ("http://127.0.0.1:1", "is written as"),
        ("127.0.0.1:1", "is written as"),
        ("mqtt://127.0.0.1:99999", "is written as"),
        ("mqtt://127.0.0.1:1 --mqtt-ca ca.pem", "mqtts://"),
    ] {
        let run = project.run(&format!("list --mqtt {flags}")).failure();
        assert!(!run.stderr_has(words).stderr.contains(PASSWORD));
    }
}

#[test]
fn only_an_explicit_call_publishes_and_no_caller_forges_a_message() {
    let (project, broker) = (Project::new(), Mosquitto::start());
    let send = fetch_under(
        "public: true",
        "lua[execute=true]",
        "mqtt.publish('t', 1) result = 1",
    );
    project.node("send", send);
    let echo = "result = context.message.topic or 'none'";
    project.node("n", fetch_under("subscribe: t", "lua", echo));
    let command = project.command("serve").args(&broker.flag());
    let command = command.env("MOONFENCE_TOKEN", "full");
    let server = command.env("MOONFENCE_CALL_TOKEN", "call").serve();
    let ask = |method, path: &str, token: &str| {
        let request = server.request(method, path);
        request.header("Authorization", &format!("Bearer {token}"))
    };

    assert_ne!(server.get("/view/send").status, 401);
    for path in ["/api/call/send", "/api/peek/send?path=fetch"] {
        ask("GET", path, "full").send().error("forbidden");
    }
    assert_eq!(broker.logged("Received PUBLISH"), 0);
    ask("POST", "/api/call/send", "call").send().data();
    assert_eq!(broker.logged("Received PUBLISH"), 1);
    for path in ["/api/runs", "/metrics", "/api/peek/n:.runs"] {
        ask("GET", path, "call").send().error("forbidden");
    }

    let call = |path, key: &str| {
        let forged = json!({key: {"topic": "t"}}).to_string();
        ask("POST", path, "call").body(forged).send()
    };
    let (at_once, later) = ("/api/call/n", "/api/call/n?_background=true");
    for path in [at_once, later] {
        call(path, "_message").error("bad_request");
    }
    assert_eq!(call(at_once, "message").data(), "none");
    let queued = call(later, "message").field("run");
    let path = format!("/api/runs/{}?wait=50s", queued["id"].as_str().unwrap());
    let run = ask("GET", &path, "call").send().field("run");
    assert_eq!(run["data"], "none");
}

#[test]
fn subscribe_is_code() {
    let (project, broker) = (Project::new(), Mosquitto::start());
    subscriber(&project, "n", "subscribe: t", "");
    project.node("note", "---\ntags: [a]\n---\nWords.\n");
    let server = broker.serve(&project, "");
    for slug in ["n", "note", "seen"] {
        let poke = json!({"path": ".meta.subscribe", "value": "#"});
        let reply = server.post(&format!("/api/poke/{slug}"), poke);
        reply.has("--allow-code").error("forbidden");
    }
    assert_eq!(broker.logged("Received SUBSCRIBE"), 1);
}
