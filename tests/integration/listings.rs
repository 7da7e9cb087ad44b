//! Tables, tasks and lists as data, and the outline.

use crate::poking::{check_pokes, check_refusals};
use crate::rig::{Project, Value, fetch, json};

const SEEDS: &str = "## Seeds\n\n| Name  | Grams | Note  |\n|-------|------:|:-----:|\n| kale  |  2.10 | `a\\|b` |\n| 白菜  |    40 |\n";

fn peek(project: &Project, address: &str) -> Value {
    project.json(&format!("peek '{address}'")).field("value")
}

#[test]
fn a_table_reads_as_typed_rows() {
    let project = Project::new();
    project.node("n", SEEDS);
    let rows = json!([{"Name": "kale", "Grams": "2.10", "Note": "`a|b`"}, {"Name": "白菜", "Grams": 40, "Note": ""}]);
    assert_eq!(peek(&project, "n:seeds.rows"), rows);
    assert_eq!(peek(&project, "n:seeds.rows[ Name ~= AL ].Grams"), "2.10");
    assert_eq!(peek(&project, "n:seeds.rows[Note=].Name"), "白菜");
    project
        .json("peek n:seeds.rows[Nme=kale]")
        .has("Name")
        .error("not_found");
    project.json("peek n:seeds.tasks").error("not_found");
    project.json("peek n:seeds.rows[=x]").error("bad_request");
    project.node("n", "a | a | \\|\n-|-|-\ntrue | 1.5 | x | extra\n");
    assert_eq!(
        peek(&project, "n:rows"),
        json!([{"a": true, "a 2": 1.5, "|": "x"}])
    );
}

#[test]
fn a_row_is_written_in_its_tables_layout() {
    let with = |old, new| SEEDS.replace(old, new);
    check_pokes(&[
        (
            SEEDS,
            "seeds.rows[0].Grams 0.2 --op increment",
            &with("2.10", "2.30"),
        ),
        (
            SEEDS,
            "seeds.rows[Grams=40].Name 葱",
            &with("白菜  ", "葱    "),
        ),
        (
            SEEDS,
            "seeds.rows[1].Grams unknown",
            &with("    40 ", " unknown "),
        ),
        (SEEDS, "seeds.rows[1].Note x", &with("40 |", "40 |   x   |")),
        (
            SEEDS,
            "seeds.rows[0].Name --op delete",
            &with("kale", "    "),
        ),
        (
            SEEDS,
            "seeds.rows[1] --op delete",
            &with("| 白菜  |    40 |\n", ""),
        ),
        (
            SEEDS,
            r#"seeds.rows {"Grams":7} --op append"#,
            &format!("{SEEDS}|       |     7 |       |\n"),
        ),
        (
            "## t\n| Who | n |\n|-|-|\n| a | 10 |",
            "t.rows[0].n 9",
            "## t\n| Who | n |\n|-|-|\n| a | 9 |",
        ),
        (
            "## t\n> |a|\n> |-|\n> |1|\n",
            r#"t.rows [{"a":2},{"a":3}]"#,
            "## t\n> |a|\n> |-|\n> |2|\n> | 3 |\n",
        ),
        (
            "## t\nSo:\n### u\n",
            r#"t.rows {"Day":"x|\ny"} --op append"#,
            "## t\nSo:\n\n| Day      |\n| -------- |\n| x\\|<br>y |\n\n### u\n",
        ),
    ]);
    check_refusals(&[
        (SEEDS, r#"seeds.rows {"Kind":1} --op append"#, "bad_request"),
        (SEEDS, "seeds.rows kale --op append", "bad_request"),
        (SEEDS, "seeds.rows[0].Name --op increment", "bad_request"),
        (SEEDS, "seeds.rows[0].Name [1] --json", "bad_request"),
        (SEEDS, "seeds.rows[2].Name x", "not_found"),
        (SEEDS, "seeds.rows[1].Grams 1 --if-value 41", "stale"),
        (SEEDS, "seeds.rows[Name~=].Grams 1", "ambiguous"),
    ]);
}

#[test]
fn items_and_tasks_keep_their_lists_style() {
    let tasks = "## t\n+ Shed\n  1) [-] Sweep\n     - [ ] Floor\n+ Rest\n";
    let with = |old, new| tasks.replace(old, new);
    check_pokes(&[
        (tasks, "t.tasks[0].done yes", tasks),
        (
            tasks,
            "t.tasks[text~=sweep].done false",
            &with("[-]", "[ ]"),
        ),
        (tasks, "t.tasks[1] Mop", &with("Floor", "Mop")),
        (
            tasks,
            r#"t.tasks {"text":"Oil","done":true} --json --op append"#,
            &with("Floor\n", "Floor\n  2) [x] Oil\n"),
        ),
        (tasks, "t.tasks Sweep --op delete", "## t\n+ Shed\n+ Rest\n"),
        (tasks, "t.items[0] --op delete", "## t\n+ Rest\n"),
        (
            tasks,
            "t.items '# 1' --op prepend",
            &with("+ Shed", "+ \\# 1\n+ Shed"),
        ),
        (
            "## t\n1. a\n\n1. b\n",
            "t.items c --op append",
            "## t\n1. a\n\n1. b\n\n1. c\n",
        ),
        (
            "## t\nDo:\n1. a\n2. b\n",
            "t.items a --op delete",
            "## t\nDo:\n1. b\n",
        ),
        (
            "## t\n- a\n  b\n- c\n- d\n",
            r#"t.items '["a b","x"]'"#,
            "## t\n- a\n  b\n- x\n",
        ),
        (
            "## t\n\n## u\n",
            "t.tasks a --op append",
            "## t\n\n- [ ] a\n\n## u\n",
        ),
        ("- [ ] a\n", "tasks[0].done true", "- [x] a\n"),
    ]);
    check_refusals(&[
        (tasks, "t.tasks[0].done perhaps", "bad_request"),
        (tasks, "t.tasks[0].due today", "bad_request"),
        (tasks, "u.tasks a --op append", "not_found"),
    ]);
}

#[test]
fn other_names_come_first() {
    let project = Project::new();
    let config = "## config\n- about\n```yaml\n```\n";
    let run = |code| fetch("lua", code) + "- listed\n";
    project.node(
        "n",
        format!(
            "{config}## s\n- a\n### items\nSub.\n{}",
            run("result = {items = 1}")
        ),
    );
    assert_eq!(peek(&project, "n:s.items"), "Sub.");
    assert_eq!(peek(&project, "n:fetch.items"), 1);
    project.node("n", run("result = {}"));
    assert_eq!(peek(&project, "n:fetch.items"), json!(["listed"]));
    check_pokes(&[
        (
            config,
            "config.items a --op append",
            &config.replace("yaml\n", "yaml\nitems:\n  - a\n"),
        ),
        (
            "## d\n```yaml\n```\n",
            "d.rows a --op append",
            "## d\n```yaml\nrows:\n  - a\n```\n",
        ),
    ]);
}

#[test]
fn fences_substitutions_and_requests_use_the_same_addresses() {
    let project = Project::new();
    let code = "poke('n:seeds.rows[Name=白菜].Grams', 2, {op = 'increment'})\nresult = peek('n:seeds.rows')";
    project.node("n", SEEDS).node("weigh", fetch("lua", code));
    project.node(
        "page",
        "| a | b |\n|-|-|\n| ${n:seeds.rows[Name=\"白菜\"].Grams} | ${:rows[0].a} g |\n",
    );
    assert_eq!(peek(&project, "weigh:fetch[Name~=白].Grams"), 42);
    assert_eq!(peek(&project, "page:rows"), json!([{"a": 42, "b": "42 g"}]));
    let server = project.serve("");
    let poke = json!({"path": "seeds.rows[Grams=42]", "value": {"Name": "leek"}});
    server.post("/api/poke/n", poke).field("etag");
    let row = server
        .get("/api/peek/n?path=seeds.rows%5BName%3Dleek%5D")
        .field("value");
    assert_eq!(row, json!({"Name": "leek", "Grams": "", "Note": ""}));
}

#[test]
fn a_cell_or_an_item_never_becomes_code() {
    let project = Project::new();
    let text = "## s\n| a | b |\n|-|-|\n| x | `${k:key}` |\n\n- x\n- [ ] x\n  ```lua[execute=true]\n  result = {}\n  ```\n";
    project.node("n", text).node("k", "## key\nsecret\n");
    let server = project.serve("");
    let poke = |body| server.post("/api/poke/n", body);
    for value in [
        "${k:key}",
        "{{include:k}}",
        "`",
        "```graphnode:k",
        "## fetch",
        "\\{{include:k}} $${k:key}",
    ] {
        for path in ["s.rows[0].a", "s.items[0]", "s.tasks[0].text"] {
            poke(json!({"path": path, "value": value})).field("etag");
            assert_eq!(peek(&project, &format!("n:{path}")), value);
            assert!(!server.get("/api/node/n").body.contains("secret"));
        }
    }
    poke(json!({"path": "s.rows[0].a", "value": "$"})).field("etag");
    poke(json!({"path": "s.rows[0].a", "value": "{k:key}", "op": "append"})).field("etag");
    assert_eq!(peek(&project, "n:s.rows[0].a"), "${k:key}");
    poke(json!({"path": "s.items[0]", "value": "${k:key}", "level": "raw"})).error("forbidden");
    poke(json!({"path": "s.tasks[0]", "op": "delete"})).error("forbidden");
}

#[test]
fn a_notes_properties_are_data_unless_they_grant_or_start() {
    let project = Project::new();
    project
        .node("note", "Words.\n")
        .node("tool", fetch("lua", ""));
    let server = project.serve("");
    let poke = |slug, path: &str, value| {
        server.post(
            &format!("/api/poke/{slug}"),
            json!({"path": path, "value": value}),
        )
    };
    for key in ["tags", "status", "due", "type"] {
        poke("note", &format!(".meta.{key}"), json!("x")).field("etag");
        poke("tool", &format!(".meta.{key}"), json!("x")).error("forbidden");
    }
    let keys =
        "public webhook every cron alert route subscribe agent call_page uses params side-effects";
    for key in keys.split(' ') {
        poke("note", &format!(".meta.{key}"), json!(null)).error("forbidden");
    }
    for text in [
        "---\n<<: {public: true}\n---\n",
        "+++\npublic = true\n+++\n",
        "# N\n```yaml\nmetadata: {public: on}\n```\n",
    ] {
        poke("note", ".content", json!(text)).error("forbidden");
    }
}

#[test]
fn every_path_of_an_outline_can_be_peeked() {
    let project = Project::new();
    let text = "- top\n# Title\n## Content\n|a|\n|-|\n\n|b|\n|-|\n## v1.2\n```yaml\n```\n```yaml\n```\n```json[sizes]\n```\n\
        ```\n```\n### Notes\n1. a\n   - b\n\n- [ ] c\n### Same\n### Same\n";
    project.node("n", text);
    let outline = peek(&project, "n:.outline");
    let line = |entry: &Value| {
        let path = entry["path"].as_str().unwrap();
        peek(&project, &format!("n:{path}"));
        format!(
            "{} {} {path}",
            entry["line"],
            entry["kind"].as_str().unwrap()
        )
    };
    let lines: Vec<_> = outline.as_array().unwrap().iter().map(line).collect();
    let wanted = "1 list items, 2 section title, 3 section Content, 4 table Content.rows, 7 table Content.text, \
        9 section v1-2, 10 fence v1-2.yaml, 12 fence v1-2.yaml[1], 14 fence v1-2.sizes, 16 fence v1-2.text, \
        18 section v1-2.notes, 19 list v1-2.notes.items, 22 list v1-2.notes.tasks, 23 section v1-2.same~1, 24 section v1-2.same~2";
    assert_eq!(lines.join(", "), wanted);
    assert_eq!(peek(&project, "n:.outline[line=4].kind"), "table");
}

#[test]
fn a_page_can_substitute_every_row_of_a_long_table() {
    let project = Project::new();
    let each = |line: fn(usize) -> String| (0..4000).map(line).collect::<String>();
    let rows = each(|at| format!("| {at} | **p{at}** | {} |\n", at * 2));
    project.node("t", format!("| id | name | n |\n|-|-|-|\n{rows}"));
    let marks = each(|at| format!("${{t:rows[{at}].n}} ${{t:rows[name=p{at}].id}}\n"));
    project.node("page", marks);
    let expected = each(|at| format!("{} {at}\n", at * 2));
    project.run("render page").stdout_has(&expected);
}

#[test]
fn a_server_picks_rows_from_the_table_as_it_is_now() {
    let project = Project::new();
    project.node("t", "| id | n |\n|-|-|\n| a | 1 |\n| b | 2 |\n");
    let server = project.serve("");
    let pick = |id: &str| server.get(&format!("/api/peek/t?path=rows%5Bid={id}%5D.n"));
    let rename = |at: usize, id: &str| {
        let poke = json!({"path": format!("rows[{at}].id"), "value": id});
        assert_eq!(server.post("/api/poke/t", poke).status, 200);
    };
    assert_eq!(pick("b").field("value"), 2);
    rename(1, "c");
    pick("b").error("not_found");
    assert_eq!(pick("c").field("value"), 2);
    rename(0, "c");
    pick("c").has("item [0] and item [1]").error("ambiguous");
}
