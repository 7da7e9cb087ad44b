//! Calls on workers, and what crosses the broker: secrets, logins and large values.

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::rig::*;

/// A project with a self-signed `cert.pem` and its `key.pem`.
fn with_certificate(constraint: &str) -> Project {
    let project = Project::new();
    let request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem -out cert.pem \
                   -subj /CN=test -addext subjectAltName=IP:127.0.0.1 -addext";
    let openssl = project.program("openssl").args(request);
    let constraints = format!("basicConstraints=critical,{constraint}");
    openssl.arg(constraints).run().success();
    project
}

#[test]
fn a_call_on_a_worker_is_like_a_call_here() {
    let fleet = Fleet::start();
    let config = "## config\n```yaml\nsize: 1\n```\n".to_owned();
    let sections = fetch("lua", "print('hi') result = {config.size + 1}")
        + "## bad\n```lua[execute=true]\nerror('no')\n```\n";
    fleet.project.node("n", config + &sections);
    let _worker = fleet.worker("", "--location edge --nodes absent");
    let there = |line| fleet.command(line).args("--on edge");
    assert_eq!(there("call n size=4").json().data(), json!([5]));
    for line in [
        "call n size=4",
        "call n:bad",
        "call n size=x",
        "call n --format markdown",
    ] {
        let (there, here) = (there(line).run(), fleet.project.run(line));
        assert_eq!(
            (there.code, there.stdout),
            (here.code, here.stdout),
            "{line}"
        );
    }
    there("call n:bad").json().error("fence_error");
}

#[test]
fn the_manuals_first_call_and_plan_run_on_a_worker() {
    let fleet = Fleet::start();
    fleet.project.run("init").success();
    let _worker = fleet.worker("", "--location shop");
    let manual = include_str!("../../docs/fleets.md");
    let start = manual.find("moonfence call hello").unwrap();
    let (commands, _) = manual[start..].split_once("```").unwrap();
    let shell = fleet.project.program("sh").arg("-ec");
    let run = shell
        .arg(format!("moonfence() {{ \"$BINARY\" \"$@\"; }}\n{commands}"))
        .env("BINARY", binary())
        .env("MOONFENCE_NATS", &fleet.address)
        .run();
    run.success().stdout_has("Ada").stdout_has("greet");
}

#[test]
fn a_subscriber_to_every_subject_sees_no_secret() {
    let fleet = Fleet::start();
    let code = "local key = context.credentials.key print(key) \
                if config.fail then error(key) end result = {key, #key}";
    fleet.project.node("leak", fetch("lua", code));
    fleet.project.file(
        "own.yaml",
        "nodes: {leak: {type: api_key, key: hunter2-hunter2}}",
    );
    let execution = json!({"execution_location": "edge", "requires_credentials": true,
                           "connection": {"type": "local", "requires_target_host": false}});
    let plan = json!({"steps": [{"id": "s", "tool": "leak", "execution": execution}]});
    fleet.project.file("plan.json", plan.to_string());
    let mut everything = fleet.listen(">");
    let _worker = fleet.worker("", "--location edge --credentials own.yaml");

    fleet.apply("").wait().success().stdout_has(r#"["***",15]"#);
    assert_eq!(
        fleet.command("call leak --on edge").json().data(),
        json!(["***", 15])
    );
    fleet
        .command("call leak fail:=true --on edge")
        .json()
        .has("***")
        .error("fence_error");

    // Stored messages are read back in base64.
    let mut heard = everything.heard();
    let decoded: Vec<u8> = heard
        .split('"')
        .flat_map(|it| BASE64_STANDARD.decode(it))
        .flatten()
        .collect();
    heard += &String::from_utf8_lossy(&decoded);
    assert!(heard.contains("***") && heard.contains("context.credentials.key"));
    assert!(!heard.contains("hunter2"));
}

#[test]
fn values_over_the_brokers_limit_get_through_both_ways() {
    let fleet = Fleet::with(Project::new(), "max_payload: 8192");
    let text = "é\"x".repeat(30_000);
    fleet
        .project
        .node("n", fetch("lua", "result = config.text .. config.text"));
    fleet
        .project
        .file("params.json", json!({"text": text}).to_string());
    let _worker = fleet.worker("", "--location edge");
    let reply = fleet
        .command("call n --params params.json --on edge")
        .json();
    assert!(reply.data() == text.repeat(2));
}

#[test]
fn the_brokers_password_and_tls_work_and_the_password_is_never_shown() {
    let project = with_certificate("CA:FALSE");
    project.node("n", fetch("lua", "result = 'hunter' .. 2 .. '@x'"));
    let fleet = Fleet::with(
        project,
        r#"tls {cert_file: "cert.pem", key_file: "key.pem", ca_file: "cert.pem", verify: true}
           authorization {user: "ops", password: "hunter2@x"}"#,
    );
    let url = |password| format!("-v --nats tls://ops:{password}@{}", fleet.address);
    let tls = "--nats-ca cert.pem --nats-cert cert.pem --nats-key key.pem";
    let worker = fleet.worker("", &format!("--location edge {} {tls}", url("hunter2%40x")));
    let call = |password, tls| {
        fleet
            .project
            .run(&format!("call n --on edge {} {tls}", url(password)))
    };
    let runs = [
        call("hunter2%40x", tls).success().stdout_has("***"),
        call("hunter2", tls).failure().stderr_has("unauthorized"),
        call("hunter2%40x", "").failure().stderr_has("--nats-ca"),
    ];
    assert!(!format!("{runs:?}{}", worker.stderr()).contains("hunter2"));
}

#[test]
fn each_mistake_with_tls_or_a_token_gets_its_own_hint() {
    let project = with_certificate("CA:TRUE");
    let secure = Fleet::with(
        project,
        r#"tls {cert_file: "cert.pem", key_file: "key.pem"}"#,
    );
    for (ca, hint) in [
        ("cert.pem", "CA:FALSE"),
        ("key.pem", "key.pem holds no PEM certificate"),
    ] {
        let run = secure
            .command("call gate --on edge --nats-ca")
            .arg(ca)
            .run();
        run.failure().stderr_has(hint);
    }

    let plain = Fleet::with(Project::new(), "authorization {token: right}");
    plain.project.node("n", fetch("lua", "result = 1"));
    let url = |start| format!("--nats {start}{}", plain.address);
    let _worker = plain.worker("", &format!("--location edge {}", url("right@")));
    let call = |start| plain.command("call n --on edge").args(&url(start)).run();
    call("right@").success();
    call("").failure().stderr_has("TOKEN@");
    call("wrong@").failure().stderr_has("wrong or has expired");
    call("tls://right@").failure().stderr_has("it has no TLS");
}

#[test]
fn mistakes_are_named_before_anything_runs() {
    let mut fleet = Fleet::start();
    for name in ["a.b", "*", ">", "automation-service"] {
        for line in ["worker --location", "call gate --on"] {
            let run = fleet.command(line).arg(name).run();
            run.failure().stderr_has("bad_request").stderr_has(name);
        }
    }
    fleet.plan("gate", 1, 1);
    fleet
        .project
        .run("apply plan.json")
        .failure()
        .stderr_has("--nats");
    fleet
        .project
        .run("call gate --on edge")
        .failure()
        .stderr_has("--nats");
    fleet
        .command("call gate --nats")
        .arg(&fleet.address)
        .run()
        .exits(2);

    fleet.kill_broker();
    let dry_run = fleet
        .command("apply plan.json --dry-run --format markdown")
        .run();
    dry_run.success().stdout_has(", at edge");
    fleet
        .apply("")
        .wait()
        .failure()
        .stdout_has("can't reach the broker");
    fleet.project.file(
        "plan.json",
        fleet.project.read("plan.json").replace("edge", "a b"),
    );
    fleet
        .apply("")
        .wait()
        .failure()
        .stdout_has("can't name a location");
}

#[test]
fn an_nkey_logs_in() {
    // The example pair of NATS's manual.
    let seed = "SUACSSL3UAHUDXKFSNVUZRF5UHPMWZ6BFDTJ7M6USDXIEDNPPQYYYCU3VY";
    let user = "UDXU4RCSJNZOIQHZNWXHXORDPRTGNJAHAHFRGZNEEJCPQTT2M7NLCNF4";
    let users = format!("authorization {{users: [{{nkey: {user}}}]}}");
    let fleet = Fleet::with(Project::new(), &users);
    fleet
        .project
        .node("n", fetch("lua", "result = 1"))
        .file("seed", format!("{seed}\r\n"));
    let _worker = fleet.worker("", "--location edge --nats-creds seed");
    let call = |options| fleet.command("call n --on edge").args(options).json();
    assert_eq!(call("--nats-creds seed").data(), 1);
    call("").error("unauthorized");
    call("--nats-creds nats.conf").error("bad_request");
}

#[test]
fn an_outcome_that_the_broker_has_no_room_for_is_unknown() {
    let fleet = Fleet::with(Project::new(), "jetstream {max_file_store: 300KB}");
    fleet
        .project
        .node("large", fetch("lua", "result = ('x'):rep(1000000)"));
    fleet.plan("large", 1, 1);
    let _worker = fleet.worker("", "--location edge");
    let run = fleet.apply("").wait().failure();
    run.stdout_has(r#""unknown""#)
        .stdout_has("its outcome is lost");
}
