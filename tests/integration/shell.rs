//! `sh` and `bash` fences on this machine.

use crate::python::{assert_all_end, written_pids};
use crate::rig::*;

const SPINNER: &str = "sleep 600 &\necho $$ $! >pids\nwhile :; do :; done";

/// The same call in each shell.
fn call(script: &str, params: Value) -> [Reply; 2] {
    ["sh", "bash"].map(|shell| {
        let project = Project::new();
        project.node("n", fetch(shell, script));
        let command = project
            .command("call n --params -")
            .stdin(params.to_string());
        command.env("MOONFENCE_TOKEN", "secret").json()
    })
}

#[track_caller]
fn assert_prints(script: &str, params: Value, expected: &str) {
    for reply in call(script, params) {
        assert_eq!(reply.data()["stdout"], expected);
    }
}

#[test]
fn the_result_is_both_streams_and_the_status() {
    for reply in call("echo out; echo err >&2", json!({})) {
        let expected = json!({"stdout": "out\n", "stderr": "err\n", "exit_code": 0});
        assert_eq!(reply.data(), expected);
    }
}

#[test]
fn another_status_fails_with_standard_error_and_the_line() {
    for reply in call("true\nno-such-program", json!({})) {
        reply.has("status 127").has("4: ").has("no-such-program");
        assert_eq!(reply.error("fence_error")["line"], 2);
    }
}

#[test]
fn config_is_data_in_the_environment() {
    let text = "'; $(echo no) `echo no` \"\\\n";
    let params = json!({"text": text, "n": 1.5, "none": null, "list": [1, "a"]});
    let script = r#"printf '%s|' "$CONFIG_text" "$CONFIG_n" "$CONFIG_none"; printenv CONFIG_list"#;
    assert_prints(script, params, &format!("{text}|1.5||[1,\"a\"]\n"));
    assert_prints("printenv CONFIG", json!({"a": [1]}), "{\"a\":[1]}\n");
}

#[test]
fn an_odd_key_gets_underscores_unless_two_keys_would_share_a_variable() {
    let params = json!({"a-b": "odd", "x; y": "z"});
    assert_prints("echo $CONFIG_a_b $CONFIG_x__y", params, "odd z\n");
    for params in [json!({"a-b": 1, "a_b": 2}), json!({"a.b": 1, "a-b": 2})] {
        for reply in call("true", params) {
            reply.has("`a-b`").has("$CONFIG_a_b").error("bad_request");
        }
    }
}

#[test]
fn a_value_too_large_for_the_environment_is_still_a_variable() {
    let script = r#"printf %s "$CONFIG_big" | wc -c | tr -d ' '"#;
    assert_prints(script, json!({"big": "x".repeat(1_000_000)}), "1000000\n");
}

#[test]
fn a_nul_is_refused_rather_than_dropped() {
    for reply in call("true", json!({"name": "a\0b"})) {
        reply.has("`name`").error("bad_request");
    }
}

#[test]
fn the_script_has_no_input_and_no_tokens() {
    assert_prints("cat\necho ${MOONFENCE_TOKEN-unset}", json!({}), "unset\n");
}

#[test]
fn endless_output_is_a_limit() {
    for reply in call("yes", json!({})) {
        reply.error("limit");
    }
}

#[test]
fn a_background_process_ends_with_the_script() {
    let project = Project::new();
    project.node("n", fetch("sh", "sleep 600 &\necho $! >pids"));
    let server = project.serve("");
    assert_eq!(server.call("n", json!({})).data()["exit_code"], 0);
    assert_all_end(&written_pids(&project));
}

#[test]
fn a_timeout_ends_the_script_and_its_children() {
    let project = Project::new();
    project.node("n", fetch("sh[timeout=1s]", SPINNER));
    let server = project.serve("");
    server.call("n", json!({})).error("timeout");
    assert_all_end(&written_pids(&project));
}

#[test]
fn nothing_outlives_a_killed_caller() {
    let project = Project::new();
    project.node("n", fetch("bash[timeout=600s]", SPINNER));
    let mut caller = project.command("call n").spawn();
    let pids = written_pids(&project);
    caller.signal(Signal::KILL);
    assert_all_end(&pids);
}

#[test]
fn a_missing_shell_is_unavailable() {
    let project = Project::new();
    project.node("n", fetch("powershell", "1"));
    let reply = project.command("call n").env("PATH", project.root()).json();
    reply.has("pwsh").error("unavailable");
}
