//! Options, formats, exit statuses and readable errors; and `--server`.

use std::process::Stdio;

use crate::rig::{Project, fetch, json};

fn project() -> Project {
    let project = Project::new();
    let config = "## config\n```yaml\nsize: 1\nname: a\n```\n";
    project.node(
        "ops/n",
        config.to_owned() + &fetch("lua", "print('hi') result = {size = config.size}"),
    );
    project
}

#[test]
fn each_format_prints_the_data_and_keeps_logs_apart() {
    let project = project();
    let printed = |format: &str| {
        let run = project
            .run(&format!("call ops/n --format {format}"))
            .success();
        assert_eq!(run.stderr, "hi\n");
        run.stdout
    };
    assert_eq!(printed("text"), "{\n  \"size\": 1\n}\n");
    assert_eq!(printed("yaml"), "size: 1\n");
    assert!(printed("markdown").contains("| size | 1"));
    assert_eq!(project.run("peek ops/n config.name").stdout, "a\n");
}

#[test]
fn any_option_may_stand_before_the_command() {
    let run = project().run("--level raw --nodes nodes/ops peek n:fetch");
    run.success().stdout_has("result = {size = config.size}");
}

#[test]
fn the_folder_comes_from_the_flag_and_else_from_the_variable() {
    let project = project();
    project
        .command("call n")
        .env("MOONFENCE_NODES", "nodes/ops")
        .run()
        .success();
    project
        .command("call ops/n --nodes nodes")
        .env("MOONFENCE_NODES", "absent")
        .run()
        .success();
    project
        .run("call n --nodes absent")
        .failure()
        .stderr_has("no folder `absent`");
}

#[test]
fn a_files_path_works_in_place_of_a_slug() {
    let project = project();
    project.file("elsewhere/top.md", fetch("graphnode:beside", ""));
    project.file("elsewhere/beside.md", fetch("lua", "result = 'beside'"));
    assert_eq!(
        project
            .json("call ./nodes/ops/n.md:fetch")
            .field("metadata")["slug"],
        "ops/n"
    );
    assert_eq!(project.json("call elsewhere/top.md").data(), "beside");
}

#[test]
fn an_error_shows_its_line_its_callers_and_what_was_printed() {
    let project = Project::new();
    project.node("inner", fetch("lua", "print('so far')\nerror('boom')"));
    project.node("outer", fetch("graphnode:inner", ""));
    let expected = "so far\nerror[fence_error]: boom\n  --> nodes/inner.md:4\n    4 | error('boom')\n  called from nodes/outer.md:2\n";
    assert_eq!(project.run("call outer").failure().stderr, expected);
}

#[test]
fn wrong_usage_exits_2() {
    let project = project();
    for line in [
        "",
        "call",
        "call ops/n size",
        "call ops/n --timeout soon",
        "poke ops/n:config.size",
        "check --server x",
        "list --format dot",
    ] {
        project.run(line).exits(2);
    }
}

#[test]
fn a_bad_parameter_file_is_named_with_its_line() {
    let project = project();
    project
        .file("p.yaml", "size: 1\nsize: 2\n")
        .file("list.yaml", "- 1\n");
    project
        .json("call ops/n --params p.yaml")
        .has("p.yaml, line 2")
        .error("bad_request");
    project
        .json("call ops/n --params list.yaml")
        .has("must hold a map")
        .error("bad_request");
    project
        .json("call ops/n --params absent")
        .has("absent")
        .error("bad_request");
}

#[test]
fn poke_takes_negative_numbers_and_piped_lines() {
    let project = project();
    project.run("poke ops/n:config.size -5").success();
    project
        .command("poke ops/n:config.name -")
        .stdin("b\r\n")
        .run()
        .success();
    assert_eq!(
        project.run("poke ops/n:config.size --op increment").stdout,
        "-4\n"
    );
    project
        .json("poke ops/n:config.size 0 --if-value 3")
        .error("stale");
    assert_eq!(
        project.json("peek ops/n:config").field("value"),
        json!({"size": -4, "name": "b"})
    );
}

#[test]
fn a_poke_without_a_path_does_not_replace_the_file() {
    let project = project();
    let before = project.read("nodes/ops/n.md");
    project.json("poke ops/n config.size").error("bad_request");
    assert_eq!(project.read("nodes/ops/n.md"), before);
}

#[test]
fn a_closed_pipe_ends_the_program_quietly() {
    let project = Project::new();
    project.node("n", fetch("lua", "result = ('x'):rep(1e6)"));
    let mut command = project.command("call n").into_std();
    let mut child = command
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    drop(child.stdout.take());
    let ended = child.wait_with_output().unwrap();
    assert_eq!((ended.status.code(), ended.stderr), (Some(0), Vec::new()));
}

#[test]
fn list_shows_parameters_and_marks_what_is_broken() {
    let project = project();
    project
        .node("bad", fetch("lua", "result = = 1"))
        .node(".hidden/x", "");
    let listed = project.run("list").success().stdout;
    let lines: Vec<Vec<_>> = listed
        .lines()
        .map(|line| line.split_whitespace().collect())
        .collect();
    assert_eq!(lines.len(), 3);
    assert_eq!(lines[1][..2], ["bad", "broken"]);
    assert_eq!(lines[2], ["ops/n", "lua", "size=1", "name=\"a\""]);
}

#[test]
fn completions_name_the_flags() {
    let run = Project::new().run("completions bash");
    run.success().stdout_has("--allow-read");
}

#[test]
fn a_command_prints_the_same_against_a_server() {
    let project = project();
    project.node("page ü", "Size ${ops/n:config.size}, ${absent:x}.\n");
    let server = project
        .command("serve")
        .env("MOONFENCE_TOKEN", "the-token")
        .serve();
    for line in [
        "call ops/n size=7 'name:=\"a&b\"'",
        "call ops/n --format json",
        "call ops/n:table --format markdown",
        "call ops/n size=big --format json",
        "peek ops/n:config --format yaml",
        "peek ops/n:fetch --format markdown",
        "peek ops/n:fetch.size --format json",
        "poke ops/n:config.name 5 --format json",
        "render 'page ü'",
        "list",
    ] {
        let here = project.run(line);
        let there = project
            .command(line)
            .args("--nodes absent --server")
            .arg(&server.url);
        let there = there.env("MOONFENCE_TOKEN", "the-token").run();
        assert_eq!(
            (here.code, here.stdout),
            (there.code, there.stdout),
            "{line}"
        );
    }
    project
        .json(&format!("list --server {}", server.url))
        .error("unauthorized");
}

#[test]
fn a_poked_value_may_start_with_a_hyphen_unless_it_looks_like_an_option() {
    let project = Project::new();
    project.node("n", "## tasks\n");
    let poke = project.command("poke n:tasks").arg("- [ ] shop");
    poke.args("--op append").run().success();
    project.run("poke n:tasks --craete").exits(2);
    project.run("poke n:tasks --op append -- -x").success();
    assert_eq!(project.read("nodes/n.md"), "## tasks\n\n- [ ] shop\n\n-x\n");
}

#[test]
fn slips_in_a_parameter_file_are_named() {
    let project = Project::new();
    project.node("n", fetch("lua", "result = 1"));
    for (text, cause) in [
        ("name:\u{a0}Ada\n", "no-break space"),
        ("// exported\n{\"name\": \"Ada\"}\n", "line 1: `//`"),
    ] {
        project.file("p", text);
        project.run("call n --params p").failure().stderr_has(cause);
    }
}
