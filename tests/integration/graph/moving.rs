//! `mv`.

use std::os::unix::fs::PermissionsExt;

use super::*;

/// Each way to lead to `plan`, with a mark for each name that a move must rewrite.
const WAYS: &str = r#"---
project: "[[@]]"
---
[[@]] ![[@#Goals|all]] [[ @.md ]] [a](%.md#goals "plan") [b](<./@.md>) [![c](%.md)](/%.md) [d][ref] [e](%)
`[[plan]]` %% [[plan]] %% $${plan:x} ${@:config.year} {{include:@:goals}} the plan

[ref]: %.md

## North
> ```yaml
> title: plan  # plan
> slots: [@, {slug: '@'}, "@"]
> note: ${@:config.year}
> ```

```graphnode:@:fetch[label=plan]
```
"#;

fn ways(name: &str) -> String {
    let marked = WAYS
        .replace("%%", "\0")
        .replace('%', &name.replace(' ', "%20"));
    marked.replace('@', name).replace('\0', "%%")
}

#[test]
fn every_way_to_a_node_is_rewritten_in_its_style_and_no_other_byte() {
    let project = Project::new();
    let saved = |text: String| format!("\u{feff}{}", text.replace('\n', "\r\n"));
    project
        .node("plan", "## Goals\n")
        .node("home", saved(ways("plan")));
    project.node(
        "job",
        fetch_under(
            "title: plan\nalert:\n  call: plan",
            "lua",
            "x = 'planet'\ncall('plan:a')",
        ),
    );
    project.file("nodes/lib/m.lua", "\npeek(\"plan\")");
    let before = files(&project);
    let reply = json!({
        "slug": "plan", "to": "road map", "changed": ["home"],
        "unchanged": [{"slug": "job", "line": 4}, {"slug": "job", "line": 9}, {"slug": "lib/m.lua", "line": 2}],
    });
    assert_eq!(project.json("mv plan 'road map' --dry-run").json(), reply);
    assert_eq!(files(&project), before);
    assert!(!project.path("nodes/.moonfence").exists());
    assert_eq!(
        project.json("mv nodes/plan.md 'nodes/road map.md'").json(),
        reply
    );
    assert_eq!(project.read("nodes/home.md"), saved(ways("road map")));
    project
        .run("mv 'road map' plan")
        .success()
        .stdout_has("rewrote home");
    assert_eq!(files(&project), before);
}

#[test]
fn links_that_the_new_name_would_capture_keep_their_note() {
    let project = Project::new();
    project.node("old/notes", "").node("draft", "");
    project.node("home", "[[Notes]] [[Draft]] [x](notes.md)\n");
    project.run("mv draft notes").success();
    assert_eq!(
        project.read("nodes/home.md"),
        "[[old/notes]] [[notes]] [x](old/notes.md)\n"
    );
    project.run("mv notes draft").success();
    assert_eq!(
        project.read("nodes/home.md"),
        "[[Notes]] [[Draft]] [x](notes.md)\n"
    );
}

#[test]
fn a_moved_node_keeps_its_own_links_its_ending_and_its_records() {
    let project = Project::new();
    let text = "[a](home.md) ![b](img/a%20b.svg) [c](../README.md) [d](todo.md) [e](#top) [f](https://a.b/c.md)\n";
    let code = "## config\n```yaml\nn: 1\n```\n".to_owned() + &fetch("lua", "result = 1");
    project.file("nodes/plan.markdown", [text, &code].concat());
    project.node("home", "").file("nodes/img/a b.svg", "<svg/>");
    project.run("poke plan:config.n 2").success();
    let id = project.json("call plan _background=true").field("run")["id"].take();
    assert_eq!(
        project.json("mv plan old/").field("changed"),
        json!(["old/plan"])
    );
    project.run("undo old/plan").success();
    let text = "[a](../home.md) ![b](../img/a%20b.svg) [c](../../README.md) [d](../todo.md) [e](#top) [f](https://a.b/c.md)\n";
    assert_eq!(
        project.read("nodes/old/plan.markdown"),
        [text, &code].concat()
    );
    let server = project.serve("");
    let run = eventually("the queued run", || {
        server.runs("slug=old/plan&status=ok").pop()
    });
    assert_eq!(run["id"], id);
}

#[test]
fn a_move_that_cannot_be_whole_changes_nothing() {
    let project = Project::new();
    project
        .node("a", "[[plan]]")
        .node("plan", "")
        .node("z", "[[plan]]");
    project
        .file("nodes/taken.markdown", "")
        .file("nodes/file", "");
    std::os::unix::fs::symlink("plan.md", project.path("nodes/alias.md")).unwrap();
    let before = files(&project);
    for arguments in [
        "plan taken",
        "plan plan",
        "plan ../out",
        "plan .hidden/x",
        "plan file/x",
        "plan 'a#b'",
        "alias b",
    ] {
        project
            .json(&format!("mv {arguments}"))
            .error("bad_request");
    }
    project.json("mv plam b").error("not_found");
    project.json("mv plan b --read-only").error("forbidden");
    fs::set_permissions(
        project.path("nodes/z.md"),
        fs::Permissions::from_mode(0o444),
    )
    .unwrap();
    project
        .json("mv plan b")
        .has("read-only")
        .error("forbidden");
    assert_eq!(files(&project), before);
}

#[test]
fn a_move_that_is_killed_is_finished_by_doing_it_again() {
    let project = Project::new();
    project
        .node("old/notes", "")
        .node("deep/draft", "[x](../a.md)");
    let slugs = Vec::from_iter((100..400).map(|number| format!("n{number}")));
    for slug in &slugs {
        project.node(slug, "[[draft]] [[notes]]");
    }
    // The files are saved in order, so the move gets no further than the last one's lock.
    let lock = fs::File::open(project.path("nodes/n399.md")).unwrap();
    let mut mover = project.command("mv deep/draft notes").spawn();
    while !project.read("nodes/n100.md").contains("old/notes") {
        assert!(is_running(mover.pid().into()) && mover.stderr().is_empty());
    }
    lock.lock().unwrap();
    mover.signal(Signal::KILL);
    mover.wait();
    drop(lock);
    assert_eq!(project.read("nodes/n399.md"), "[[draft]] [[notes]]");

    assert_eq!(
        project
            .json("mv deep/draft notes")
            .field("changed")
            .as_array()
            .unwrap()
            .len(),
        301
    );
    for slug in &slugs {
        assert_eq!(
            project.read(&format!("nodes/{slug}.md")),
            "[[notes]] [[old/notes]]"
        );
    }
    assert_eq!(project.read("nodes/notes.md"), "[x](a.md)");
}

#[test]
fn only_an_admin_moves_and_code_only_where_it_is_allowed() {
    let project = Project::new();
    project
        .node("open/a", "Words.")
        .node("home", "[[a]]")
        .node("part", "Words.");
    project
        .node("page", "{{include:part}}")
        .node("job", fetch("lua", "result = 1"));
    let server = serve_with_keys(&project, "");
    let send = |key, slug| {
        let request = with_key(&server, key, "POST", &format!("/api/move/{slug}"));
        let request = request.header("Content-Type", "application/json");
        request.body(r#"{"to": "b"}"#).send()
    };
    send("writer", "open/a").error("forbidden");
    for slug in ["part", "page", "job"] {
        send("boss", slug).has("--allow-code").error("forbidden");
    }
    assert_eq!(send("boss", "open/a").field("changed"), json!(["home"]));
    with_key(&server, "boss", "GET", "/api/node/open/a")
        .send()
        .error("not_found");

    let server = project.serve("--allow-code --mcp-tools write");
    let result = use_tool(
        &server,
        "moonfence_move",
        json!({"slug": "part", "to": "piece"}),
    );
    assert_eq!(result["structuredContent"]["changed"], json!(["page"]));
    project
        .run(&format!("mv job task --server {}", server.url))
        .success();
    assert_eq!(server.call("task", json!({})).data(), 1);
}

#[test]
fn waiting_messages_follow_a_node_with_its_server_running_or_not() {
    let (project, broker) = (Project::new(), Mosquitto::start());
    project.node("a", fetch_under("subscribe: t", "lua", "local = 1"));
    let mut server = broker.serve(&project, "");
    let mut sent = broker.publish_numbers("t", 0..10);
    broker.await_logged("Received PUBACK", sent.len());
    server.stop(Signal::TERM).success();
    project.run("mv a b").success();

    let server = broker.serve(&project, "");
    sent.extend(broker.publish_numbers("t", 10..20));
    broker.await_logged("Received PUBACK", sent.len());
    project.run("mv b c").success();
    subscriber(&project, "c", "subscribe: t", "");
    assert_eq!(await_seen(&server, "c", "19"), sent);
}

/// The `unchanged` of a move, as pairs.
#[track_caller]
fn left_alone(project: &Project, arguments: &str) -> Value {
    cells(project.json(&format!("mv {arguments}")).field("unchanged"))
}

#[test]
fn a_file_in_a_wrong_encoding_is_named_where_it_leads_to_the_node() {
    let project = Project::new();
    let latin = b"The caf\xe9.\n[[Caf\xe9]]\n[[other]]\n[a](deep/caf%C3%A9.md)\n";
    project.node("deep/café", "").node("latin", latin);
    let unmarked = "\n[[café]]".encode_utf16().flat_map(u16::to_le_bytes);
    project.node("wide", Vec::from_iter(unmarked));
    project.node("other", b"\xff [[latin]]");
    project.file("nodes/lib/m.lua", b"peek('deep/caf\xe9')");
    assert_eq!(
        left_alone(&project, "deep/café bar"),
        json!([["latin", 2], ["latin", 4], ["lib/m.lua", 1], ["wide", 2]])
    );
    assert_eq!(fs::read(project.path("nodes/latin.md")).unwrap(), latin);
}

#[test]
fn a_file_that_cannot_be_read_is_named() {
    let project = Project::new();
    let long = format!("[[plan]] 'plan' {}", "x".repeat(2000));
    project.node("plan", "").node("short", "[[plan]]");
    project.node("long", &long).file("nodes/lib/m.lua", &long);
    let reply = project.json("mv plan aims --dry-run --max-file 1KB");
    assert_eq!(reply.field("changed"), json!(["short"]));
    assert_eq!(reply.field("unreadable"), json!(["lib/m.lua", "long"]));
    let run = project.run("mv plan aims --max-file 1KB").success();
    run.stdout_has("long can't be read, and may still name plan");
}

#[test]
fn fences_that_do_not_run_and_broken_metadata_are_named_too() {
    let project = Project::new();
    let text = "```dataview\nLIST FROM [[Work/Notes]]\nOR [[notes]]\nOR [[elsewhere]]\n```
```lua\npeek(\"Work/Notes:tasks\")\n```
```yaml\nsrc: Work/Notes\nall: [a, Work/Notes:tasks]\nnot: Work/Notes2\nWork/Notes:\n```\n";
    project.node("Work/Notes", "").node("d", text);
    project.node("e", "---\nup: \"[[Notes]]\"\na: b: c\n---\n");
    assert_eq!(
        left_alone(&project, "Work/Notes Work/N2"),
        json!([["d", 2], ["d", 3], ["d", 7], ["d", 10], ["d", 11], ["e", 2]])
    );
    assert_eq!(project.read("nodes/d.md"), text);
}

#[test]
fn a_name_in_another_letter_case_is_taken_unless_it_is_the_nodes_own() {
    let project = Project::new();
    project.node("Work/Été", "").node("draft", "");
    project
        .json("mv draft work/été")
        .has("Work/Été")
        .error("bad_request");
    project.run("mv draft Draft").success();
    assert_eq!(
        Vec::from_iter(files(&project).into_keys()),
        ["Draft.md", "Work/Été.md"]
    );
}

#[test]
fn a_node_is_not_moved_away_from_its_override() {
    let project = Project::new();
    project
        .node("rate", "## config\n```yaml\nlimit: 4\n```\n")
        .node("other", "");
    let refused = project.json("mv rate pace --override rate:limit=6");
    refused.has("--override names `rate`").error("bad_request");
    project
        .run("mv other more --override rate:limit=6")
        .success();
    assert_eq!(
        Vec::from_iter(files(&project).into_keys()),
        ["more.md", "rate.md"]
    );
}

#[test]
fn moving_back_removes_the_empty_folders_that_the_move_made_and_no_other() {
    let project = Project::new();
    project.node("inbox/a", "");
    fs::create_dir(project.path("nodes/old")).unwrap();
    let exists = |path| project.path(&format!("nodes/{path}")).exists();
    project.run("mv inbox/a old/2026/may/a").success();
    assert!(exists("inbox"));
    project.run("mv old/2026/may/a inbox/a").success();
    assert!(exists("old") && !exists("old/2026"));

    project.run("mv inbox/a old/2026/may/a").success();
    project.node("old/2026/b", "");
    project.run("mv old/2026/may/a inbox/a").success();
    assert!(exists("old/2026/b.md") && !exists("old/2026/may"));
}
