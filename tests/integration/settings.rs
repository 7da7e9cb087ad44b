//! The settings file.

use crate::rig::*;

fn project(settings: &str) -> Project {
    let project = Project::new();
    project.file("etc/box.yaml", settings);
    for folder in ["nodes", "etc/own", "other"] {
        project.file(
            &format!("{folder}/n.md"),
            fetch("lua", &format!("result = '{folder}'")),
        );
    }
    project
}

#[test]
fn a_flag_beats_a_variable_which_beats_the_file() {
    let project = project("\u{feff}nodes: own\r\nlisten: 127.0.0.1:1\r\npython: python3\r\n");
    project.file("etc/own/py.md", fetch("python", "result = 1"));
    let call = |more| project.command("--config=etc/box.yaml call n").args(more);
    assert_eq!(call("").json().data(), "etc/own");
    assert_eq!(
        call("").env("MOONFENCE_NODES", "other").json().data(),
        "other"
    );
    let flagged = call("--nodes nodes").env("MOONFENCE_NODES", "other");
    assert_eq!(flagged.json().data(), "nodes");
    let named = project
        .command("call py")
        .env("MOONFENCE_CONFIG", "etc/box.yaml");
    assert_eq!(named.json().data(), 1);
    assert_eq!(project.json("call n").data(), "nodes");
}

#[test]
fn a_tilde_is_the_home_folder() {
    let project = project("nodes: ~/own\nverbose: 2\n");
    let call = project.command("call n --config etc/box.yaml");
    let reply = call.env("HOME", project.path("etc")).json();
    assert_eq!(reply.data(), "etc/own");
}

#[test]
fn lists_and_switches_grant_and_forbid() {
    let project = project("allow-read: [a, b]\nread-only: yes\npersist: false\ntimeout: 30\n");
    project.file("etc/a", "A").file("etc/b", "B");
    project.node(
        "both",
        fetch("lua", "result = fs.read('etc/a') .. fs.read('etc/b')"),
    );
    let run = |line: &str| project.json(&format!("{line} --config etc/box.yaml"));
    assert_eq!(run("call both x=1").data(), "AB");
    run("call both --allow-read etc/a").error("forbidden");
    run("poke n:config.x 1").error("forbidden");
    assert_eq!(run("call n --read-only").data(), "nodes");
}

#[test]
fn a_server_takes_its_own_keys() {
    let project = project("token-file: token\nthreads: 1\n");
    project.file("etc/token", "filed");
    for (variable, accepted, refused) in [("", "filed", "set"), ("set", "set", "filed")] {
        let command = project.command("serve --config etc/box.yaml");
        let server = command.env("MOONFENCE_TOKEN", variable).serve();
        let status = |token| {
            let request = server.request("GET", "/api/nodes");
            request
                .header("Authorization", &format!("Bearer {token}"))
                .send()
                .status
        };
        assert_eq!((status(accepted), status(refused)), (200, 401));
    }
}

#[test]
fn a_wrong_file_is_wrong_usage() {
    for (settings, cause) in [
        ("allow_code: true", "did you mean `allow-code`?"),
        ("config: other.yaml", "no setting `config`"),
        ("read-only: perhaps", "true or false"),
        ("timeout: soon", "box.yaml: invalid value 'soon'"),
        ("format: xml", "box.yaml: invalid value 'xml'"),
        ("timeout: [1s, 2s]", "box.yaml: `timeout` is one value"),
        ("allow-net: []", "would allow every host"),
        ("timeout: {a: 1}", "`timeout`"),
        ("- nodes", "a map"),
        ("a: 1\nb: [", "box.yaml, line"),
    ] {
        let run = project(settings).run("list --config etc/box.yaml");
        run.exits(2).stderr_has(cause);
    }
    project("").run("list --config etc/box.yaml").success();
    project("")
        .run("list --config none")
        .exits(2)
        .stderr_has("none");
}

#[test]
fn one_file_serves_a_server_and_its_clients() {
    let project = project("nodes: own\ncredentials: secrets.yaml\nserver: http://127.0.0.1:1\n");
    project.file("etc/secrets.yaml", "{}");
    let server = project.serve("--config etc/box.yaml");
    let call = format!("call n --config etc/box.yaml --server {}", server.url);
    assert_eq!(project.json(&call).data(), "etc/own");
}
