//! SIGHUP: a server reloads its token and certificate, and other commands stop in good order.

use std::thread;

use crate::rig::*;

#[test]
fn a_call_outlives_the_token_that_started_it() {
    let project = Project::new();
    let code = "poke('started:note', 'yes', {create = true})\n\
                repeat time.sleep(0.005) until context.registry.exists('go') result = 1";
    project
        .node("slow", fetch("lua[timeout=60s]", code))
        .file("token", "old");
    let mut server = project.serve("--token-file token");
    let address = server.address.clone();
    let status = |path, token| {
        let request = Request::new(&address, "POST", path);
        request
            .header("Authorization", &format!("Bearer {token}"))
            .send()
            .status
    };
    thread::scope(|threads| {
        let slow = threads.spawn(|| status("/api/call/slow", "old"));
        eventually("the call", || {
            project.path("nodes/started.md").exists().then_some(())
        });
        project.file("token", "new\n");
        server.process.signal(Signal::HUP);
        server.process.announced("reloaded the token");
        project.node("go", "");
        assert_eq!(slow.join().unwrap(), 200);
    });
    let statuses = || ["old", "new", ""].map(|token| status("/api/call/slow", token));
    assert_eq!(statuses(), [401, 200, 401]);

    project.file("token", "");
    server.process.signal(Signal::HUP);
    server.process.announced("kept the old token");
    assert_eq!(statuses(), [401, 200, 401]);
}

#[test]
fn a_renewed_certificate_is_served_and_a_broken_one_is_not() {
    let project = Project::new();
    let renew = || {
        let request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem \
                       -out cert.pem -subj /CN=test -addext subjectAltName=IP:127.0.0.1";
        project.program("openssl").args(request).run().success();
    };
    renew();
    let mut server = project.serve("--tls-cert cert.pem --tls-key key.pem");
    let url = format!("{}/healthz", server.url);
    let is_trusted = || {
        project
            .program("curl")
            .args("-s --cacert cert.pem")
            .arg(&url)
            .run()
            .code
            == Some(0)
    };
    renew();
    assert!(!is_trusted());
    server.process.signal(Signal::HUP);
    server.process.announced("reloaded the certificate");
    assert!(is_trusted());

    project.file("key.pem", "half a key");
    server.process.signal(Signal::HUP);
    server.process.announced("kept the old certificate");
    assert!(is_trusted());
}

#[test]
fn another_command_stops_in_good_order_unless_it_ignores_the_signal() {
    use std::io::{BufRead, BufReader, Write};
    use std::process::Stdio;

    for (option, goes_on) in [
        ("--default-signal=HUP", false),
        ("--ignore-signal=HUP", true),
    ] {
        let project = Project::new();
        let mut command = project
            .program("env")
            .arg(option)
            .arg(binary())
            .arg("mcp")
            .into_std();
        let mut child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let mut input = child.stdin.take().unwrap();
        let mut output = BufReader::new(child.stdout.take().unwrap()).lines();
        let mut answers = || {
            let sent = writeln!(input, r#"{{"jsonrpc":"2.0","id":1,"method":"ping"}}"#);
            sent.is_ok() && output.next().is_some()
        };
        assert!(answers());
        rustix::process::kill_process(rustix::process::Pid::from_child(&child), Signal::HUP)
            .unwrap();
        match goes_on {
            true => assert!((0..50).all(|_| answers())),
            false => eventually("the end", || (!answers()).then_some(())),
        }
        drop(input);
        assert!(child.wait().unwrap().success());
    }
}
