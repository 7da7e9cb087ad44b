//! Several pokes at once, and dry runs.

use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::{Config, RngAlgorithm, TestRng, TestRunner};

use crate::rig::*;

const ACCOUNTS: &str = "## config\n```yaml\nfrom: 100\nto: 0\n```\n";

fn transfer() -> Value {
    json!({"pokes": [
        {"path": "config.from", "operation": "increment", "value": -1},
        {"path": "config.to", "operation": "increment"},
    ]})
}

#[test]
fn a_reader_never_sees_half_a_batch() {
    let project = Project::new();
    let server = project.node("n", ACCOUNTS).serve("");
    let first = server.post("/api/poke/n", transfer());
    assert_eq!(
        first.field("pokes")[1],
        json!({"path": "config.to", "operation": "increment", "value": 1})
    );
    assert_eq!(first.header("etag"), first.field("etag").as_str());
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| {
                for _ in 0..10 {
                    server.post("/api/poke/n", transfer()).field("etag");
                    let config = server.get("/api/peek/n?path=config").field("value");
                    assert_eq!(
                        config["from"].as_i64().unwrap() + config["to"].as_i64().unwrap(),
                        100
                    );
                }
            });
        }
    });
    assert_eq!(project.json("peek n:config.to").field("value"), 41);
}

#[test]
fn a_batch_that_fails_names_its_poke_and_changes_nothing() {
    let project = Project::new();
    let server = project.node("n", ACCOUNTS).serve("");
    let code = fetch("lua", "result = 1");
    for (second, kind) in [
        (
            json!({"path": "config.to", "value": 9, "if_value": 0}),
            "stale",
        ),
        (json!({"path": "absent.key", "value": 9}), "not_found"),
        (json!({"path": "content", "value": code}), "forbidden"),
        (json!({"path": "config.to", "valu": 9}), "bad_request"),
        (json!(7), "bad_request"),
    ] {
        let pokes = json!({"pokes": [{"path": "config.to", "value": 1}, second]});
        server.post("/api/poke/n", pokes).has("poke 2").error(kind);
    }
    server
        .post("/api/poke/n", json!({"pokes": []}))
        .error("bad_request");
    let mixed = json!({"path": "config.to", "pokes": transfer()["pokes"]});
    server
        .post("/api/poke/n", mixed)
        .has("`path`")
        .error("bad_request");
    let many = vec![json!({"path": "config.to", "value": 1}); 1001];
    server
        .post("/api/poke/n", json!({"pokes": many}))
        .error("too_large");
    assert_eq!(project.read("nodes/n.md"), ACCOUNTS);
    assert!(!project.path("nodes/.moonfence").exists());
}

#[test]
fn the_command_takes_a_batch_here_and_for_a_server() {
    let project = Project::new();
    let server = project.node("n", ACCOUNTS).serve("");
    let pokes = "- {path: config.to, op: increment}\n- {path: config.from, text: '7'}\n";
    for place in [String::new(), format!("--server {}", server.url)] {
        project
            .command("poke n --batch -")
            .args(&place)
            .stdin(pokes)
            .run()
            .success();
    }
    assert_eq!(
        project.json("peek n:config").field("value"),
        json!({"from": 7, "to": 2})
    );
}

#[test]
fn a_dry_run_gives_a_diff_that_git_applies() {
    require("git");
    let project = Project::new();
    let text = format!(
        "{ACCOUNTS}{}\n## notes\n\nNo last newline",
        "\nFiller.\n".repeat(5)
    );
    let server = project.node("n", &text).serve("--read-only");
    let mut body = json!({"dry_run": true, "pokes": [
        {"path": "config.from", "value": 5},
        {"path": "notes", "operation": "append", "value": "More."},
    ]});
    let preview = server.post("/api/poke/n", body.clone());
    assert_eq!(
        preview.header("etag"),
        server.get("/api/peek/n").header("etag")
    );
    let run = project.run("poke new:config.x 1 --create --dry-run");
    run.success()
        .stdout_has("+++ b/new.md\n@@ -0,0 ")
        .stdout_has("+x: 1\n");
    assert_eq!(std::fs::read_dir(project.path("nodes")).unwrap().count(), 1);
    let code = json!({"path": "content", "value": fetch("lua", "result = 1"), "dry_run": true});
    server.post("/api/poke/n", code).error("forbidden");

    let diff = preview.field("diff");
    let git = project.file("n.md", &text).program("git").args("apply");
    git.stdin(diff.as_str().unwrap()).run().success();
    body["dry_run"] = false.into();
    project
        .command("poke n --batch -")
        .stdin(body.to_string())
        .run()
        .success();
    assert_eq!(project.read("n.md"), project.read("nodes/n.md"));
}

const MIXED: &str = "---\ntags: [a]\n---\n# Farm\n\n## config\n```yaml\nprice: 2.50  # each\nbase: &base {size: 1}\ncopy: *base\n\
    beds:\n  - 1  # first\n  - 1  # second\n  - 1  # third\nflow: [a, b, c]\nhosts:\n  - name: one\n    port: 1\n  - name: two\n    port: 1\n```\n\n\
    ## data\n```json\n{\n  \"x\": 1,\n  \"y\": [1, 2]\n}\n```\n\n\
    ## stock\n\n| Item | Left |\n|------|------|\n| tea  | 4    |\n| rice | 5    |\n| oats | 5    |\n\n\
    ## todo\n\n- [ ] sweep\n- [ ] oil\n- [x] paint\n  - [ ] door\n- [ ] saw\n\n## notes\n\nOld words.\n\n## last\n\nThe end.\n";

fn mixed_pokes() -> Vec<Value> {
    let sets = [
        ("config.price", json!(30.25)),
        ("config.base.size", json!(2)),
        ("config.copy.size", json!(5)),
        ("config.beds[1]", json!(7)),
        ("config.hosts[name=two].port", json!(2)),
        ("config.hosts[0].up", json!(true)),
        ("config.new.deep", json!("no")),
        ("data.x", json!("a")),
        ("data.z", json!([1])),
        (".meta.status", json!("open")),
        ("stock.rows[0].Left", json!(9)),
        ("stock.rows[Item=rice].Item", json!("salt")),
        ("stock.rows[Item=salt].Left", json!(1)),
        ("todo.tasks[text=saw].done", json!(true)),
        ("todo.tasks[0].text", json!("mop")),
        ("todo.text", json!("- [ ] anew")),
        ("notes", json!("New ${words}.")),
        ("last", json!("### Inner\n\nText.")),
    ];
    let appends = [
        ("config.beds", json!(1)),
        ("config.flow", json!("d")),
        ("data.y", json!(3)),
        (".meta.tags", json!("b")),
        ("stock.rows", json!({"Item": "figs", "Left": 1})),
        ("todo.tasks", json!("dig")),
        ("notes", json!("More.")),
        ("notes", json!("<div>")),
        ("notes", json!("<!-- open")),
    ];
    let deletes = [
        "config.beds[0]",
        "config.flow[1]",
        "config.hosts[0]",
        "config.price",
        "data.y[0]",
        "stock.rows[0]",
        "todo.tasks[0]",
        "notes",
    ];
    let increments = ["config.price", "config.beds[0]", "stock.rows[0].Left"];
    let mut pokes = Vec::from(sets.map(|(path, value)| json!({"path": path, "value": value})));
    for op in ["append", "prepend"] {
        pokes.extend(
            (appends.iter()).map(|(path, value)| json!({"path": path, "op": op, "value": value})),
        );
    }
    pokes.extend(deletes.map(|path| json!({"path": path, "op": "delete"})));
    pokes.extend(increments.map(|path| json!({"path": path, "op": "increment"})));
    pokes
}

#[test]
fn a_batch_gives_what_its_pokes_give_one_by_one() {
    check_batches(MIXED, mixed_pokes(), 120);
}

#[test]
fn so_does_a_batch_that_makes_or_deletes_sections() {
    let made = [
        ("new", json!("Words.")),
        ("other", json!("# Inner\n\n${text}")),
        ("inner", json!("Again.")),
        ("new.x", json!(1)),
        ("data.x", json!(1)),
        ("data.y", json!([2])),
        ("v1.2", json!("Dotted.")),
        ("log.tuesday", json!("- [ ] one")),
        ("log.friday", json!({"a": 1})),
        ("log.friday.b", json!(2)),
        ("end.more", json!("<div>")),
    ];
    let made = made.map(|(path, value)| json!({"path": path, "value": value, "create": true}));
    let gone = ["log", "monday", "a", "b", "c", "end"];
    let gone = gone.map(|path| json!({"path": path, "op": "delete"}));
    let body =
        "## log\n\n### monday\n\nRain.\n\n## a\n\n\n## b\nText.\n## c\n\nText.\n\n## end\n\nLast.";
    for text in [
        format!("{body}\n"),
        format!("# Title\n\n{body}"),
        format!("{}\n\n", body.replace("## ", "# ")),
    ] {
        check_batches(&text, made.to_vec(), 15);
        check_batches(&text, gone.to_vec(), 8);
    }
}

#[test]
fn so_does_a_batch_for_a_table_and_a_list_in_one_section() {
    let text = "## s\n\n| a |\n|---|\n| 1 |\n| 2 |\n- [ ] one\n- [ ] two\n";
    let pokes = vec![
        json!({"path": "s.rows[0].a", "op": "increment"}),
        json!({"path": "s.rows", "op": "append", "value": {"a": 5}}),
        json!({"path": "s.rows[1]", "op": "delete"}),
        json!({"path": "s.tasks[1].done", "value": true}),
        json!({"path": "s.tasks", "op": "prepend", "value": "first"}),
        json!({"path": "s.items[0]", "op": "delete"}),
    ];
    check_batches(text, pokes, 20);
}

/// Compares random batches of these pokes with the same pokes made in turn.
fn check_batches(text: &str, pokes: Vec<Value>, count: usize) {
    let project = Project::new();
    let server = project.node("n", text).serve("--allow-code --no-history");
    let seeded = TestRng::deterministic_rng(RngAlgorithm::ChaCha);
    let mut runner = TestRunner::new_with_rng(Config::default(), seeded);
    let batches = prop::collection::vec(prop::sample::select(pokes), 2..12);
    for _ in 0..count {
        let mut pokes = batches.new_tree(&mut runner).unwrap().current();
        project.node("single", text).node("batch", text);
        let mut sums = Vec::new();
        for (index, poke) in pokes.clone().into_iter().enumerate() {
            let reply = server.post("/api/poke/single", poke).json();
            if let Some(kind) = reply["error"]["kind"].as_str() {
                let refusal = server.post("/api/poke/batch", json!({"pokes": pokes}));
                refusal.has(&format!("poke {}, ", index + 1)).error(kind);
                pokes.truncate(index);
                break;
            }
            sums.push(reply["value"].clone());
        }
        if !pokes.is_empty() {
            let replies = server
                .post("/api/poke/batch", json!({"pokes": pokes}))
                .field("pokes");
            let found = replies
                .as_array()
                .unwrap()
                .iter()
                .map(|it| it["value"].clone());
            assert_eq!(found.collect::<Vec<_>>(), sums);
        }
        let [batch, single] = ["batch", "single"].map(|it| project.read(&format!("nodes/{it}.md")));
        assert_eq!(batch, single, "{}", json!(pokes));
    }
}

/// With a parse of the node for each poke, any of these would time out.
#[test]
fn a_thousand_pokes_of_a_large_node_are_saved_and_undone() {
    let layouts = [
        ("## config\n```yaml\n", "key@: =\n", "```\n", "config.key@"),
        (
            "## Stock\n\n|Item|Left|\n|-|-|\n",
            "|item@|=|\n",
            "",
            "stock.rows[@].Left",
        ),
        ("", "## Part @\n\n=\n\n", "", "part-@"),
    ];
    for (head, entry, foot, path) in layouts {
        let text = |changed| {
            let value = |number: usize| {
                if number.is_multiple_of(5) {
                    changed
                } else {
                    "0"
                }
            };
            let entry = |it: usize| entry.replace('@', &it.to_string()).replace('=', value(it));
            format!("{head}{}{foot}", (0..5000).map(entry).collect::<String>())
        };
        let poke =
            |number: usize| json!({"path": path.replace('@', &number.to_string()), "text": "1"});
        let pokes: Vec<_> = (0..5000).step_by(5).map(poke).collect();
        let project = Project::new();
        let server = project.node("n", text("0")).serve("");
        server
            .post("/api/poke/n", json!({"pokes": pokes}))
            .field("etag");
        assert!(project.read("nodes/n.md") == text("1"), "{path}");
        project.node("n", format!("# Title\n\n{}", text("1")));
        server.post("/api/undo/n", json!({})).field("etag");
        assert!(
            project.read("nodes/n.md") == format!("# Title\n\n{}", text("0")),
            "{path}"
        );
    }
}

#[test]
fn a_thousand_sections_are_made_and_deleted_in_a_large_node() {
    let text = format!(
        "## log\n\n### first\n\n## rest\n\n{}",
        "Some *words*.\n\n".repeat(20_000)
    );
    let project = Project::new();
    let server = project.node("n", &text).serve("--no-history");
    let send = |poke: fn(String) -> Value| {
        let pokes = Vec::from_iter((0..1000).map(|day| poke(format!("log.day-{day}"))));
        server
            .post("/api/poke/n", json!({"pokes": pokes}))
            .field("etag");
    };
    send(|path| json!({"path": path, "value": "Rain.", "create": true}));
    let days: String = (0..1000)
        .map(|day| format!("### day-{day}\n\nRain.\n\n"))
        .collect();
    assert!(project.read("nodes/n.md") == text.replace("## rest", &format!("{days}## rest")));
    send(|path| json!({"path": path, "op": "delete"}));
    assert!(project.read("nodes/n.md") == text);
}
