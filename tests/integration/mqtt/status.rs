//! `--mqtt-status`, and client certificates.

use crate::rig::*;

#[track_caller]
fn await_status(broker: &Mosquitto, status: &str) {
    eventually(status, || {
        let reading = broker.client("mosquitto_sub", "-t box/status -C 1 -W 5 -F '%r %p'");
        (reading.run().stdout == format!("1 {status}\n")).then_some(())
    });
}

#[test]
fn the_status_is_online_while_the_server_is_and_whatever_commands_do() {
    let (project, mut broker) = (Project::new(), Mosquitto::start());
    project.node("send", fetch("lua", "mqtt.publish('t', 1) result = 1"));
    for signal in [Signal::TERM, Signal::KILL] {
        let mut server = broker.serve(&project, "--mqtt-status box/status");
        await_status(&broker, "online");
        broker.restart();
        await_status(&broker, "online");
        project
            .json(&format!(
                "call send {} --mqtt-status box/status",
                broker.flag()
            ))
            .data();
        assert_eq!(broker.logged("Will message specified"), 1);
        server.stop(signal);
        await_status(&broker, "offline");
    }
    let wrong = format!("serve {} --mqtt-status box/#", broker.flag());
    project.run(&wrong).failure().stderr_has("--mqtt-status");
}

#[test]
fn a_client_certificate_lets_a_server_and_a_command_in() {
    let (project, home) = (Project::new(), Project::empty());
    for name in ["broker", "box"] {
        let request = format!(
            "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN={name} \
             -addext subjectAltName=IP:127.0.0.1 -keyout {name}.key -out {name}.pem"
        );
        home.program("openssl").args(&request).run().success();
    }
    for file in ["broker.pem", "broker.key", "box.pem", "box.key"] {
        project.file(file, home.read(file));
    }
    let lines = "certfile broker.pem\nkeyfile broker.key\ncafile box.pem\nrequire_certificate true";
    let broker = Mosquitto::with(home, lines);
    subscriber(&project, "n", "subscribe: t", "");
    project.node(
        "send",
        fetch("lua", "mqtt.publish('t', 'secure') result = 1"),
    );

    let anonymous = format!(
        "--mqtt mqtts://127.0.0.1:{} --mqtt-ca broker.pem",
        broker.port
    );
    let known = format!("{anonymous} --mqtt-cert box.pem --mqtt-key box.key");
    let server = project.serve(&known);
    await_metric(&server, "moonfence_mqtt_connected", 1);
    project
        .json(&format!("call send {anonymous}"))
        .error("unavailable");
    project.json(&format!("call send {known}")).data();
    assert_eq!(await_seen(&server, "n", "secure"), ["secure"]);

    for (options, cause) in [
        (known.replace("box.key", "broker.key"), "--mqtt-key"),
        (known.replace("box.pem", "absent.pem"), "absent.pem"),
        (
            format!("{} --mqtt-cert box.pem --mqtt-key box.key", broker.flag()),
            "mqtts://",
        ),
    ] {
        project
            .run(&format!("serve {options}"))
            .failure()
            .stderr_has(cause);
    }
}
