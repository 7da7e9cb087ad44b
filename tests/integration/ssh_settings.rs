//! Logins and sessions under the settings that real clients, servers and targets have.

use crate::rig::*;

/// Each run adds a line to the file `runs`.
const NOTE: &str = "echo >> runs";

fn password() -> Value {
    json!({"type": "password", "username": "tester", "password": Sshd::PASSWORD})
}

/// With a tool `n`, and a plan that runs it on a host `a` whose `ssh_config` holds these lines.
fn aimed_at(sshd: &Sshd, credential: Value, configuration: &str) -> Project {
    let project = Project::new();
    let mut entry = sshd.entry();
    entry["ssh_config"] = json!("my config");
    let execution = "execution: {connection: {type: ssh}, requires_credentials: true, timeout: 1m}";
    project
        .file("my config", configuration)
        .file("hosts.yaml", json!({"hosts": {"a": entry}}).to_string())
        .file("keys.yaml", json!({"hosts": {"a": credential}}).to_string())
        .node("n", tool(execution, "sh", "eval \"$CONFIG_code\""));
    project.plan(&json!([step("a", NOTE)]).to_string());
    project
}

fn step(id: &str, code: &str) -> Value {
    json!({"id": id, "tool": "n", "targets": "a", "inputs": {"code": code}})
}

#[track_caller]
fn assert_applies(project: &Project, status: &str, words: &str) {
    assert_ended(first_target(&project.apply(""), 0), status, words);
}

#[test]
fn a_job_is_ok_only_if_its_fence_ran() {
    let sshd = Sshd::start();
    let project = aimed_at(&sshd, sshd.key(), "");
    let home = &sshd.home;
    let path = std::env::var("PATH").unwrap();
    sshd.set(&format!("SetEnv \"PATH={}:{path}\"", home.root().display()));
    for (program, script, status, words) in [
        ("head", "echo unknown option >&2; exit 1", "ok", ""),
        ("dd", "exit 127", "failed", "needs head or dd"),
        ("head", "exit 0", "unknown", "whether the fence ran"),
    ] {
        home.file(program, format!("#!/bin/sh\n{script}\n"));
        home.program("chmod").arg("+x").arg(program).run().success();
        project.plan(&json!([step(status, NOTE)]).to_string());
        assert_applies(&project, status, words);
        assert_eq!(home.read("runs"), "\n");
    }
    sshd.set("ForceCommand echo \"refused: $SSH_ORIGINAL_COMMAND\"");
    project.plan(&json!([step("forced", NOTE)]).to_string());
    assert_applies(&project, "failed", "can't start the fence's shell");
}

#[test]
fn the_users_configuration_does_not_break_a_login() {
    let sshd = Sshd::start();
    let configuration = "PasswordAuthentication no\nPubkeyAuthentication no\n\
        KbdInteractiveAuthentication no\nForkAfterAuthentication yes\nRequestTTY force\n\
        IgnoreUnknown UseKeychain\nUseKeychain yes\nSetEnv \"A=b c\"\nIdentityFile absent\n\
        ControlPath \"/no where\"\nLocalForward 1 localhost:1\nRemoteCommand tmux\nCompression yes";
    for credential in [password(), sshd.key()] {
        assert_applies(&aimed_at(&sshd, credential, configuration), "ok", "");
    }
}

#[test]
fn the_users_configuration_adds_no_key_of_a_user_or_a_host() {
    let sshd = Sshd::start();
    sshd.make_key("stranger", "");
    let home = sshd.home.root().display();
    let mut stranger = sshd.key();
    stranger["key"]["file"] = json!(sshd.home.path("stranger"));
    let project = aimed_at(&sshd, stranger, &format!("IdentityFile {home}/user_key"));
    assert_applies(&project, "unreachable", "refused the key");

    sshd.home.file("elsewhere", sshd.known_as("host_key"));
    sshd.home.file("known_hosts", "");
    let command = format!("KnownHostsCommand /bin/cat {home}/elsewhere");
    let project = aimed_at(&sshd, sshd.key(), &command);
    assert_applies(&project, "unreachable", "is not known");
}

#[test]
fn a_credentials_key_is_not_left_in_the_users_agent() {
    let sshd = Sshd::start();
    let project = aimed_at(&sshd, sshd.key(), "AddKeysToAgent yes");
    let socket = project.path("agent");
    let agent = project.program("ssh-agent").args("-D -a");
    let _agent = agent.arg(&socket).spawn();
    eventually("the agent", || socket.exists().then_some(()));
    let applying = project.applying("").env("SSH_AUTH_SOCK", &socket);
    applying.run().success();
    let list = project.program("ssh-add").arg("-l");
    let listed = list.env("SSH_AUTH_SOCK", &socket).run();
    listed.stdout_has("no identities");
}

#[test]
fn a_jump_host_takes_the_users_keys_and_never_sees_the_targets_password() {
    let (target, jump) = (Sshd::start(), Sshd::start());
    let (home, port) = (jump.home.root().display(), jump.port);
    let jump_host = format!(
        "Host gate\nHostName 127.0.0.1\nUserKnownHostsFile {home}/known_hosts\nIdentityAgent none"
    );
    let by_jump = format!("Host 127.0.0.1\nProxyJump tester@gate:{port}\n{jump_host}");
    let by_command = format!(
        "Host 127.0.0.1\nProxyCommand ssh -F 'my config' -p {port} -W %h:%p tester@gate\n{jump_host}"
    );
    for configuration in [by_jump, by_command] {
        let keyless = format!("{configuration}\nPubkeyAuthentication no");
        let project = aimed_at(&target, password(), &keyless);
        assert_applies(&project, "unreachable", "through its proxy");
        assert!(!jump.home.read("log").contains("Accepted password"));

        let keyed = format!("{configuration}\nHost *\nIdentityFile {home}/user_key");
        for credential in [password(), target.key()] {
            assert_applies(&aimed_at(&target, credential, &keyed), "ok", "");
        }
    }
    assert_eq!(jump.home.read("log").matches("Accepted").count(), 4);
}

#[test]
fn jobs_wait_for_the_sessions_that_sshd_allows() {
    for (most, status) in [(2, "ok"), (1, "ok"), (0, "unreachable")] {
        let sshd = Sshd::start();
        sshd.set(&format!("MaxSessions {most}"));
        let project = aimed_at(&sshd, sshd.key(), "");
        let steps = ["a", "b", "c", "d", "e"].map(|id| step(id, "sleep 0.4"));
        project.plan(&json!(steps).to_string());
        let report = project.apply("--forks 5");
        assert_eq!(
            each(&report["steps"], "status"),
            Value::from(vec![status; 5])
        );
    }
}

#[test]
fn logins_that_sshd_turns_away_are_tried_again() {
    let sshd = Sshd::start();
    sshd.set("MaxStartups 1");
    let (mut daemon, port) = sshd.as_daemon();
    let known = sshd.known_as("host_key");
    let known = known.replace(&format!(":{} ", sshd.port), &format!(":{port} "));
    sshd.home.file("known_hosts", known);
    let project = aimed_at(&sshd, sshd.key(), "");
    let hosts = project.read("hosts.yaml");
    let port_of = |port| format!("\"port\":{port}");
    project.file(
        "hosts.yaml",
        hosts.replace(&port_of(sshd.port), &port_of(port)),
    );

    let dawdler = std::net::TcpStream::connect(("127.0.0.1", port)).unwrap();
    let mut applying = project.applying("").spawn();
    daemon.announced("past MaxStartups");
    drop(dawdler);
    assert_ended(first_target(&report_of(&applying.wait()), 0), "ok", "");
}

#[cfg(target_os = "linux")]
#[test]
fn a_password_is_still_given_after_the_program_is_replaced() {
    let sshd = Sshd::start();
    let project = aimed_at(&sshd, password(), "");
    project
        .program("cp")
        .arg(binary())
        .arg("old")
        .run()
        .success();
    project.node("upgrade", fetch("sh", "rm old"));
    let mut login = step("a", NOTE);
    login["depends_on"] = json!(["upgrade"]);
    project.plan(&json!([{"id": "upgrade", "tool": "upgrade"}, login]).to_string());
    let old = project.program(project.path("old").to_str().unwrap());
    let applying = old.args("apply plan.json --inventory hosts.yaml --credentials keys.yaml");
    assert_ended(first_target(&report_of(&applying.run()), 1), "ok", "");
    assert!(!project.path("old").exists());
}
