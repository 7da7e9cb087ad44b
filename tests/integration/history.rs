//! The history of pokes, and undo.

use crate::rig::*;

const NODE: &str = "## config\n```yaml\nx: 0\ny: 0\n```\n";

fn column(entries: &Value, name: &str) -> Value {
    let entries = entries.as_array().unwrap().iter();
    entries.map(|entry| entry[name].clone()).collect()
}

#[test]
fn commands_and_requests_are_remembered_and_fences_are_not() {
    let project = Project::new();
    project
        .node("n", NODE)
        .node("other", NODE)
        .file("outside.md", NODE);
    project.node("f", fetch("lua", "poke('n:config.fence', 1) result = 1"));
    let server = project.serve("");
    project.run("poke n:config.x 1 --context first").success();
    let batch = json!({"context": "both", "pokes": [
        {"path": "config.x", "value": 2}, {"path": "config.y", "operation": "delete"},
    ]});
    server.post("/api/poke/n", batch).field("etag");
    for command in [
        "call f",
        "poke n:config.z 1 --no-history",
        "poke n:config.x 2",
        "poke outside.md:config.x 1",
        "poke other:config.x 1",
    ] {
        project.run(command).success();
    }
    assert!(!project.path(".moonfence").exists());
    let entries = project.json("peek n:.history").field("value");
    assert_eq!(column(&entries, "by"), json!(["http", "command"]));
    assert_eq!(
        column(&entries, "path"),
        json!(["config.x, config.y", "config.x"])
    );
    assert_eq!(column(&entries, "operation"), json!(["batch", "set"]));
    assert_eq!(column(&entries, "context"), json!(["both", "first"]));

    for place in [String::new(), format!("--server {}", server.url)] {
        let listed = |flags| project.command("history").args(flags).args(&place).json();
        let slugs = |flags| column(&listed(flags).field("history"), "slug");
        assert_eq!(slugs("--since 1h"), json!(["other", "n", "n"]));
        assert_eq!(slugs("--by command"), json!(["other", "n"]));
        assert_eq!(slugs("n --limit 1"), json!(["n"]));
        assert_eq!(slugs("--since 2999-01-01"), json!([]));
        listed("--by nobody").error("bad_request");
        listed("absent").error("not_found");
    }
    project
        .run("history n")
        .stdout_has("# first\n@@")
        .stdout_has("\n-x: 0\n+x: 1\n");
}

#[test]
fn pokes_made_at_once_are_undone_in_their_order() {
    let project = Project::new();
    let server = project.node("n", NODE).serve("");
    let count = json!({"path": "config.x", "operation": "increment"});
    std::thread::scope(|scope| {
        for who in 0..12 {
            let (project, server, count) = (&project, &server, &count);
            scope.spawn(move || {
                for _ in 0..10 {
                    match who % 4 {
                        0 => project
                            .json("poke n:config.x --op increment")
                            .field("value"),
                        _ => server.post("/api/poke/n", count.clone()).field("value"),
                    };
                }
            });
        }
    });
    for left in (20..120).rev() {
        server.request("POST", "/api/undo/n").send().field("etag");
        assert_eq!(server.get("/api/peek/n?path=config.x").field("value"), left);
    }
    server.post("/api/undo/n", json!({})).error("not_found");
}

#[test]
fn one_poke_is_undone_once_and_a_refusal_leaves_it_to_undo() {
    let project = Project::new();
    let server = project.node("n", NODE).serve("");
    project.json("undo n").error("not_found");
    assert!(!project.path("nodes/.moonfence").exists());
    for poke in ["x --op delete", "y 1", "y 2"] {
        project.run(&format!("poke n:config.{poke}")).success();
    }
    let ids = column(&project.json("peek n:.history").field("value"), "id");
    project.json(&format!("undo n {}", ids[1])).error("stale");
    project.json("undo n --read-only").error("forbidden");
    project
        .node("other", NODE)
        .json(&format!("undo other {}", ids[0]))
        .error("not_found");
    let statuses: Vec<_> = std::thread::scope(|scope| {
        let undo = || server.post("/api/undo/n", json!({"id": ids[2]})).status;
        [(); 6]
            .map(|()| scope.spawn(undo))
            .map(|it| it.join().unwrap())
            .into()
    });
    assert_eq!(
        statuses.iter().filter(|it| **it == 200).count(),
        1,
        "{statuses:?}"
    );
    assert_eq!(project.read("nodes/n.md"), NODE.replace("y: 0", "y: 2"));
    project
        .run(&format!("undo n --server {}", server.url))
        .success()
        .stdout_has("set config.y");
    project.run("undo n").success();
    assert_eq!(project.read("nodes/n.md"), NODE);
}

#[test]
fn undoing_the_making_of_a_node_removes_its_file() {
    let project = Project::new();
    project.run("poke new:config.x 1 --create").success();
    project.run("undo new").success();
    assert!(!project.path("nodes/new.md").exists());
    project.run("history new").stdout_has("(undone)");
}

#[test]
fn undo_and_the_history_need_the_rights_of_a_poke() {
    let project = Project::new();
    project.node("n", fetch("lua", "result = 1"));
    project.run("poke n:fetch.lua 'result = 2'").success();
    let serve = project.command("serve").env("MOONFENCE_TOKEN", "full");
    let server = serve.env("MOONFENCE_CALL_TOKEN", "call").serve();
    let ask = |method, path, token| {
        let request = server.request(method, path);
        request
            .header("Authorization", &format!("Bearer {token}"))
            .send()
    };
    ask("GET", "/api/history", "call").error("forbidden");
    ask("POST", "/api/undo/n", "call").error("forbidden");
    ask("POST", "/api/undo/n", "full")
        .has("--allow-code")
        .error("forbidden");
    project
        .serve("--allow-code")
        .post("/api/undo/n", json!({}))
        .field("etag");
    assert_eq!(project.json("call n").data(), 1);
}

#[test]
fn pokes_go_on_beside_a_damaged_history_and_say_so_once() {
    let project = Project::new();
    project.file("nodes/.moonfence/runs.db", [7; 9000]);
    let mut server = project.node("n", NODE).serve("");
    for value in 1..4 {
        server
            .post("/api/poke/n", json!({"path": "config.x", "value": value}))
            .field("etag");
    }
    server
        .post("/api/undo/n", json!({}))
        .has("runs.db")
        .error("io");
    assert_eq!(
        server
            .stop(Signal::TERM)
            .stderr
            .matches("aren't being recorded")
            .count(),
        1
    );
    assert_eq!(project.json("peek n:config.x").field("value"), 3);
}

#[test]
fn the_order_outlasts_a_clock_that_goes_back() {
    let project = Project::new();
    project.node("n", NODE).run("poke n:config.x 1").success();
    let a_year_on = "import sqlite3
with sqlite3.connect('nodes/.moonfence/runs.db') as db:
    db.execute('update pokes set position = position + 31536000000000')";
    project
        .program("python3")
        .arg("-c")
        .arg(a_year_on)
        .run()
        .success();
    project.run("poke n:config.x 2").success();
    project.run("undo n").success();
    assert_eq!(project.json("peek n:config.x").field("value"), 1);
}

/// A note after a deletion, an editor's replacements and an undo; `None` if that is stale.
fn undeleted(text: &str, path: &str, edits: &[(&str, &str)]) -> Option<String> {
    let project = Project::new();
    project.node("n", text);
    project.run(&format!("poke n:{path} --op delete")).success();
    let edit = |text: String, (old, new): &(&str, &str)| text.replace(old, new);
    let edited = edits.iter().fold(project.read("nodes/n.md"), edit);
    let reply = project.node("n", &edited).json("undo n").json();
    let now = project.read("nodes/n.md");
    if reply["error"]["kind"] == "stale" {
        assert_eq!(now, edited);
        return None;
    }
    Some(now)
}

#[test]
fn a_deleted_row_comes_back_only_under_its_own_headings() {
    const TABLE: &str = "|Item|Left|Place|\n|-|-|-|\n|tea|4|shelf|\n";
    let note = format!("## Stock\n\n{TABLE}|salt|2|cellar|\n\n## Other\n");
    for (table, fits) in [
        ("|Item|Count|Place|\n|-|-|-|\n|tea|4|shelf|\n", true),
        ("|Item|Left|Place|Shop|\n|-|-|-|-|\n|tea|4|shelf||\n", true),
        ("|Item|Shop|Left|Place|\n|-|-|-|-|\n|tea||4|shelf|\n", false),
        ("|Item|Place|Left|\n|-|-|-|\n|tea|shelf|4|\n", false),
        ("|Item|Place|\n|-|-|\n|tea|shelf|\n", false),
        ("See the app.\n", false),
    ] {
        let undone = undeleted(&note, "stock.rows[Item=salt]", &[(TABLE, table)]);
        assert_eq!(undone, fits.then(|| note.replace(TABLE, table)), "{table}");
    }
}

#[test]
fn a_deleted_item_comes_back_with_the_marker_that_its_list_has_now() {
    let note = "## Todo\n\n- [ ] sweep\n  - [ ] stairs\n  - [ ] hall\n- [x] paint\n- [ ] oil\n";
    for (task, edit) in [("paint", ("\n- ", "\n* ")), ("hall", ("  - ", "\t- "))] {
        let undone = undeleted(note, &format!("todo.tasks[text={task}]"), &[edit]);
        assert_eq!(undone, Some(note.replace(edit.0, edit.1)));
    }
}

#[test]
fn a_row_that_was_picked_by_a_key_is_found_by_that_key() {
    let project = Project::new();
    let note =
        "## Log\n\n| Day | Item | Left |\n|---|---|---|\n| mon | tea | 1 |\n| mon | rice | 1 |\n";
    project.node("n", note);
    project.run("poke n:log.rows[Item=rice].Left 2").success();
    project.run("poke n:log.rows[Item=rice].Day tue").success();
    project.run("poke n:log.rows[Item=tea].Left 2").success();
    project.run("undo n 1").success();
    assert_eq!(
        project.json("peek n:log.rows").field("value"),
        json!([{"Day": "mon", "Item": "tea", "Left": 2}, {"Day": "tue", "Item": "rice", "Left": 1}])
    );
}

#[test]
fn an_undo_beside_other_changes_gives_back_comments_spelling_and_aliases() {
    let text = "+++\nrate = 2.50\n+++\n## config\n```yaml\nbase: &base {price: 2.50}\nshop: *base\n\
                word: 'hi'  # a greeting\nlist:\n  - 1  # one\n  - 1  # two\nother: 0\n```\n\
                ## fetch\n```lua\nlocal a = 1\nresult = a\n```\n";
    for poke in [
        "config.base.price 3",
        "config.word --op delete",
        "config.list 1 --op append",
        ".meta.rate 4",
        "fetch.lua 'print(a)' --op append",
    ] {
        let project = Project::new();
        project
            .node("n", text)
            .run(&format!("poke n:{poke}"))
            .success();
        project.run("poke n:config.other 1").success();
        project.run("undo n 1").success();
        assert_eq!(
            project.read("nodes/n.md"),
            text.replace("other: 0", "other: 1"),
            "{poke}"
        );
    }
}

#[test]
fn of_equal_items_an_undo_takes_the_one_with_its_own_comment() {
    let text = "## config\n```yaml\nlist:\n  - 1  # one\n  - 1  # two\n```\n\n## Notes\n\nOld.\n";
    for poke in [
        "list 1 --op prepend",
        "list[0] --op delete",
        "list[1] --op delete",
    ] {
        let project = Project::new();
        project
            .node("n", text)
            .run(&format!("poke n:config.{poke}"))
            .success();
        project.run("poke n:notes New.").success();
        project.run("undo n 1").success();
        assert_eq!(
            project.read("nodes/n.md"),
            text.replace("Old", "New"),
            "{poke}"
        );
    }
}

/// Stands in for a record of version 0.2.0, which has the changed lines and three on either side.
fn record_as_lines(project: &Project, old: &str, written: &str, sides: [[&str; 3]; 2]) {
    let hunk = json!({"offset": 0, "old": old, "written": written, "sides": sides});
    let patch = json!({"hunks": [hunk], "old_line_ends": [["Lf", 0]]});
    let script = "import sqlite3, sys
with sqlite3.connect('nodes/.moonfence/runs.db') as db:
    db.execute('update pokes set patch = ?', [sys.argv[1]])";
    let python = project.program("python3").arg("-c").arg(script);
    python.arg(patch.to_string()).run().success();
}

#[test]
fn a_record_of_lines_is_not_undone_in_a_section_that_looks_alike() {
    let day = |name, mark| format!("## {name}\n\n- [ ] a\n- [ ] b\n- [ ] c\n- [{mark}] run\n\n");
    for (marks, is_undone) in [(['x', ' '], true), ([' ', 'x'], false), (['x', 'x'], false)] {
        let project = Project::new();
        project.node("n", day("mon", ' '));
        project
            .run("poke n:mon.tasks[text=run].done true")
            .success();
        let above = ["- [ ] c\n", "- [ ] b\n", "- [ ] a\n"];
        record_as_lines(&project, "- [ ] run\n", "- [x] run\n", [above, [""; 3]]);
        let edited = day("mon", marks[0]) + &day("tue", marks[1]);
        let reply = project.node("n", &edited).json("undo n").json();
        assert_eq!(reply["error"]["kind"] == "stale", !is_undone, "{marks:?}");
        let expected = if is_undone {
            edited.replace("[x]", "[ ]")
        } else {
            edited
        };
        assert_eq!(project.read("nodes/n.md"), expected);
    }
}
