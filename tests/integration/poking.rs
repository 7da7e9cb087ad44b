//! A poke does what was meant, or nothing.

mod long_json;
mod long_yaml;

use crate::rig::{Project, eventually, fetch, json, metric};

/// Each row is a document, the arguments after `poke n:`, and the document after that.
#[track_caller]
pub fn check_pokes(rows: &[(&str, &str, &str)]) {
    let project = Project::new();
    let wrong = rows.iter().filter_map(|(before, poke, after)| {
        let run = project.node("n", before).run(&format!("poke n:{poke}"));
        let text = project.read("nodes/n.md");
        (run.code != Some(0) || text != *after).then(|| {
            format!(
                "{poke:?} on {before:?}\n  gave {text:?} {}\n   not {after:?}\n",
                run.stderr
            )
        })
    });
    let wrong: String = wrong.collect();
    assert!(wrong.is_empty(), "{wrong}");
}

/// Each row is a document, the arguments after `poke n:`, and the kind of error that leaves it alone.
#[track_caller]
pub fn check_refusals(rows: &[(&str, &str, &str)]) {
    let project = Project::new();
    for (text, poke, kind) in rows {
        let reply = project.node("n", text).json(&format!("poke n:{poke}"));
        assert_eq!(
            reply.json()["error"]["kind"],
            *kind,
            "{poke}: {}",
            reply.body
        );
        assert_eq!(project.read("nodes/n.md"), *text);
    }
}

#[test]
fn the_whole_document_is_not_mistaken_for_a_section() {
    let text = "## content\n\nA\n\n## more\n";
    check_refusals(&[
        (text, "content B", "ambiguous"),
        (text, "content B --op append", "ambiguous"),
        (text, ".content.x B", "bad_request"),
    ]);
    check_pokes(&[
        (text, "Content B", "## content\n\nB\n\n## more\n"),
        (text, ".content B", "B"),
    ]);
}

#[test]
fn a_delete_with_a_value_removes_only_that() {
    let list = "## ports\n```yaml\n- 80 # web\n- 22\n- {a: 1}\n- 22\n```\n";
    let lone = "---\ntags: red\nsize: 2\nbox: {a: 1}\n---\n## notes\nred\n## fetch\n```lua\n```\n";
    check_pokes(&[
        (
            list,
            "ports 22 --op delete",
            &list.replacen("- 22\n", "", 1),
        ),
        (
            list,
            r#"ports {"a":1} --json --op delete"#,
            &list.replace("- {a: 1}\n", ""),
        ),
        (
            lone,
            ".meta.tags red --op delete",
            &lone.replace("tags: red\n", ""),
        ),
    ]);
    check_refusals(&[
        (list, "ports 8 --op delete", "not_found"),
        (list, "ports '' --op delete", "not_found"),
        (lone, ".meta.tags blue --op delete", "not_found"),
        (lone, ".meta.size 3 --op delete", "bad_request"),
        (lone, ".meta.box a --op delete", "bad_request"),
        (lone, "notes.text red --op delete", "bad_request"),
        (lone, "fetch red --op delete", "bad_request"),
    ]);
}

#[test]
fn rows_and_items_join_the_block_beside_them() {
    let table = "## t\n| a |\n|---|\n| 1 |\n";
    check_pokes(&[
        (
            table,
            "t '| 2 |' --op append",
            "## t\n| a |\n|---|\n| 1 |\n| 2 |\n",
        ),
        (
            table,
            "t '| 0 |' --op prepend",
            "## t\n| a |\n|---|\n| 0 |\n| 1 |\n",
        ),
        (table, "t 'x | y' --op append", &format!("{table}\nx | y\n")),
        (
            table,
            "t '| b |\n|---|' --op append",
            &format!("{table}\n| b |\n|---|\n"),
        ),
        (
            "## t\na | b\n--|--",
            "t '1 | 2' --op append",
            "## t\na | b\n--|--\n1 | 2",
        ),
        (
            "## l\r\n* a\r\n  * b\r\n",
            "l '- c' --op append",
            "## l\r\n* a\r\n  * b\r\n* c\r\n",
        ),
        (
            "## l\n1. a\n\n2. b\n",
            "l '3. c' --op append",
            "## l\n1. a\n\n2. b\n\n3. c\n",
        ),
        ("## l\n1. a\n", "l '- c' --op append", "## l\n1. a\n\n- c\n"),
        (
            "## l\n- a\n\nEnd.\n",
            "l '- c' --op append",
            "## l\n- a\n\nEnd.\n\n- c\n",
        ),
        (
            "## l\n- a\n",
            "l 'Buy:\n- c' --op prepend",
            "## l\nBuy:\n- c\n- a\n",
        ),
    ]);
}

#[test]
fn numbers_keep_their_digits_and_a_lone_name_becomes_a_list() {
    let data = |json| format!("## d\n```json\n{json}\n```\n");
    check_pokes(&[
        (
            "---\nv: 1.2 # c\n---\n",
            ".meta.v 1.20",
            "---\nv: 1.20 # c\n---\n",
        ),
        ("---\nv: 1\n---\n", ".meta.v 007", "---\nv: 7\n---\n"),
        (&data("[1]"), "d[0] 0.50", &data("[0.50]")),
        (&data("[1.5]"), "d[0] .50", &data("[0.5]")),
        (
            "---\naliases: b\n---\n",
            ".meta.aliases a --op prepend",
            "---\naliases:\n  - a\n  - b\n---\n",
        ),
    ]);
}

#[test]
fn a_sentence_is_not_added_to_the_example_in_a_section() {
    let text = "## how\n\nLike so:\n\n```json\n[{\"a\": 1}]\n```\n";
    check_refusals(&[
        (text, "how First. --op prepend", "ambiguous"),
        (
            "## how\nSo:\n```yaml\na: 1\n```\n",
            "how Done. --op append",
            "ambiguous",
        ),
    ]);
    check_pokes(&[(
        text,
        "how.json x --op append",
        &text.replace("}]", "}, \"x\"]"),
    )]);
}

#[test]
fn a_new_section_gets_the_heading_that_was_typed() {
    check_pokes(&[
        ("## C++\nA\n", "C B --create", "## C++\nA\n\n## C\n\nB\n"),
        ("## 🚧 Jobs\nA\n", "jobs B --create", "## 🚧 Jobs\nB\n"),
        ("## F\nA\n", "F# B --create", "## F\nA\n\n## F#\n\nB\n"),
        (
            "## 1\nA\n",
            "2.0.1 B --create",
            "## 1\nA\n\n## 2.0.1\n\nB\n",
        ),
        (
            "",
            "10.0.0.1.port 80 --create",
            "## 10.0.0.1\n\n```yaml\nport: 80\n```\n",
        ),
        (
            "## v1.2\nA\n",
            "v1.2.1 B --create",
            "## v1.2\nA\n\n## v1.2.1\n\nB\n",
        ),
        (
            "## ✅ Jobs\nA\n",
            "'🚧 Jobs' B --create",
            "## ✅ Jobs\nA\n\n## 🚧 Jobs\n\nB\n",
        ),
    ]);
}

#[test]
fn a_selector_picks_one_map_of_a_list() {
    let text = "## d\n```yaml\n- {id: 1, at: 'a]b'}\n- {id: 2, at: Loft} # up\n- 2\n```\n";
    check_pokes(&[
        (
            text,
            "d[id=2].size 3",
            &text.replace("Loft", "Loft, size: 3"),
        ),
        (
            text,
            r#"d["at"="a]b"] --op delete"#,
            &text.replace("- {id: 1, at: 'a]b'}\n", ""),
        ),
    ]);
    check_refusals(&[
        (text, "d[at=loft].id 3", "not_found"),
        (text, "d[at~=].id 3", "ambiguous"),
    ]);
}

#[test]
fn front_matter_of_another_kind_is_not_buried() {
    check_refusals(&[
        (
            "{\n  \"title\": \"A\"\n}\n\nText.\n",
            ".meta.a 1",
            "bad_request",
        ),
        ("---toml\na = 2\n---\n", ".meta.a 1", "bad_request"),
    ]);
}

#[test]
fn toml_front_matter_is_metadata() {
    let project = Project::new();
    project.node("n", "+++\nday = 2025-01-02\n[[a.b]]\nc = 1.5\n+++\n");
    project.node("broken", "+++\na = 1\nb =\n+++\n");
    let wanted = json!({"day": "2025-01-02", "a": {"b": [{"c": 1.5}]}});
    assert_eq!(project.json("peek n:.meta").field("value"), wanted);
    assert_eq!(
        project.json("peek broken:.meta").error("bad_node")["line"],
        3
    );
}

#[test]
fn toml_front_matter_keeps_its_layout() {
    let rows = [
        ("a = 'x' # c", "a y", "a = 'y' # c"),
        ("a = 'x'", "a 'one\n+++'", "a = \"one\\n+++\""),
        ("a = 2025-01-02", "a 2026-03-04", "a = 2026-03-04"),
        ("a = 1.0", "a 1.10", "a = 1.10"),
        (
            "a.x = 1\nb = 2\na.y = 3",
            "a.y 1 --op increment",
            "a.x = 1\nb = 2\na.y = 4",
        ),
        ("# top\na = 1\nb = 2", "a --op delete", "# top\nb = 2"),
        ("a = 1\n\n[t]\nb = 2", "c 3", "a = 1\nc = 3\n\n[t]\nb = 2"),
        ("[t]\nb = 2\n[u]", "t.c x", "[t]\nb = 2\nc = \"x\"\n[u]"),
        ("a = 1\n[t]\nb = 2", "t --op delete", "a = 1"),
        ("t = { b = 2 }", "t.c 3", "t = { b = 2, c = 3 }"),
        ("a = [ 1, 2 ]", "a 3 --op append", "a = [ 1, 2, 3 ]"),
        ("a = [1, 2]", "a 0 --op prepend", "a = [0, 1, 2]"),
        ("a = [1, 2]", "a 1 --op delete", "a = [2]"),
        ("a = []", "a 1 --op append", "a = [1]"),
        (
            "a = [\n  1, # one\n]",
            "a 2 --op append",
            "a = [\n  1, # one\n  2,\n]",
        ),
        (
            "a = [\n  1, # one\n  2 # two\n]",
            "a[1] --op delete",
            "a = [\n  1 # one\n]",
        ),
        (
            "[[m]]\nn = 1",
            r#"m {"n":2} --json --op append"#,
            "[[m]]\nn = 1\n\n[[m]]\nn = 2",
        ),
        ("tags = 'a'", "tags b --op append", "tags = [\"a\", \"b\"]"),
    ];
    let file = |toml: &str| format!("+++\n{toml}\n+++\nText.\n").replace('\n', "\r\n");
    for (before, poke, after) in rows {
        check_pokes(&[(&file(before), &format!(".meta.{poke}"), &file(after))]);
    }
    check_refusals(&[(&file("a = 1"), ".meta.a null --json", "bad_request")]);
}

#[test]
fn content_is_the_files_own_text_and_goes_back_unchanged() {
    let text = "Hi ${:config.who}, $${kept}.\r\n\r\n## config\r\n```yaml\r\nwho: Ada\r\n```\r\n\
                ## fetch\r\n```lua\r\nresult = 6 * 7\r\n```";
    let project = Project::new();
    let server = project.node("n", text).serve("");
    for place in [String::new(), format!("--server {}", server.url)] {
        let peek = |flags| {
            project
                .command("peek n:.content")
                .args(flags)
                .args(&place)
                .run()
        };
        let read = peek("").stdout;
        assert_eq!(read, text.replace('\r', ""));
        project
            .command("poke n:.content -")
            .args(&place)
            .stdin(read)
            .run()
            .success();
        assert_eq!(project.read("nodes/n.md"), text);
        peek("--level rendered")
            .stdout_has("Hi Ada")
            .stdout_has("42");
    }
    project.run("peek n").stdout_has("Hi Ada");

    let code = "poke('n:.content', (peek('n:.content'):gsub('Hi', 'Hello'))) result = 1";
    project
        .node("reword", fetch("lua", code))
        .run("call reword")
        .success();
    assert_eq!(project.read("nodes/n.md"), text.replace("Hi", "Hello"));
    let poke = |body| server.post("/api/poke/n", body);
    poke(json!({"path": ".content", "value": text.replace('7', "8")})).error("forbidden");
    poke(json!({"path": ".content", "op": "prepend", "value": "${:config.who}"}))
        .error("forbidden");
    poke(json!({"path": ".content", "op": "prepend", "value": "${:config.who}", "level": "rendered"}))
        .field("etag");
    assert!(project.read("nodes/n.md").starts_with("$${:config.who}"));
}

#[test]
fn an_increment_adds_decimals_as_a_person_would() {
    for (old, amount, sum) in [
        ("20.1", "0.1", "20.2"),
        ("2.10", "0.2", "2.30"),
        ("0.3", "-0.1", "0.2"),
        ("1.1", "2", "3.1"),
        ("0.1", "0.0000002", "0.1000002"),
        ("7", "0.25", "7.25"),
    ] {
        for (layout, path) in [
            ("## config\n```yaml\nx: @\n```\n", "config.x"),
            ("## config\n```json\n{\"x\": @}\n```\n", "config.x"),
            ("+++\nx = @\n+++\n", ".meta.x"),
            ("## Log\n\n|x|\n|-|\n|@|\n", "log.rows[0].x"),
        ] {
            let project = Project::new();
            project.node("n", layout.replace('@', old));
            let reply = project.json(&format!("poke n:{path} {amount} --op increment"));
            assert_eq!(reply.field("value"), sum.parse::<f64>().unwrap());
            assert_eq!(project.read("nodes/n.md"), layout.replace('@', sum));
        }
    }
}

#[test]
fn pokes_far_apart_in_a_long_list_keep_its_layout() {
    let numbers =
        |range: std::ops::Range<usize>| range.map(|it| format!("  - {it}\n")).collect::<String>();
    let note = |list: String| format!("## config\n```yaml\nlist:\n{list}last: [1, [2]]\n```\n");
    let project = Project::new();
    project.node("n", note(numbers(1..40)));
    for poke in [
        "list 40 --op append",
        "list 0 --op prepend",
        "list[20] --op delete",
        "list[30] 99",
    ] {
        project.run(&format!("poke n:config.{poke}")).success();
    }
    let list = numbers(0..20) + &numbers(21..31) + "  - 99\n" + &numbers(32..41);
    assert_eq!(project.read("nodes/n.md"), note(list));
}

#[test]
fn half_an_emoji_is_read_and_a_bare_word_is_named() {
    let project = Project::new();
    let server = project
        .node("n", "## config\n```yaml\nx: 0\n```\n")
        .serve("");
    let poke = |value: &str| {
        let body = format!("{{\"path\": \"config.x\",\n\"value\": {value}}}");
        server.request("POST", "/api/poke/n").body(body).send()
    };
    poke(r#"["\ud83d", "\ude00a", "\ud83d\u0041", "\ud83d\ud83d\ude00"]"#).field("etag");
    assert_eq!(
        server.get("/api/peek/n?path=config.x").field("value"),
        json!(["\u{fffd}", "\u{fffd}a", "\u{fffd}A", "\u{fffd}😀"])
    );
    for word in ["nan", "NaN", "-Infinity", "undefined"] {
        poke(word)
            .has(&format!("`{word}` is not a value at line 2 column 10"))
            .error("bad_request");
    }
}

fn digits(count: usize) -> String {
    let list = "1,".repeat(count);
    format!("## config\n```json\n{{\"n\": 0, \"list\": [{list}1]}}\n```\n")
}

#[test]
fn a_poke_of_a_large_node_draws_on_the_memory_budget() {
    let project = Project::new();
    let server = project.node("n", digits(50_000)).serve("");
    let drawn = || metric(&server, "moonfence_requests_memory_bytes").unwrap();
    // While another program has the file open for writing, the poke waits with its share.
    let writer = std::fs::File::options()
        .append(true)
        .open(project.path("nodes/n.md"));
    std::thread::scope(|scope| {
        scope.spawn(|| {
            server
                .post("/api/poke/n", json!({"path": "config.n", "value": 1}))
                .field("etag")
        });
        eventually("the poke's share", || (drawn() > 1_000_000).then_some(()));
        drop(writer.unwrap());
    });
    assert_eq!(drawn(), 0);
}

#[test]
fn large_nodes_that_were_read_long_ago_are_not_kept() {
    let project = Project::new();
    let server = project.node("n", "").serve("--max-memory 32MiB");
    // As values, each takes 10 MB.
    for number in 0..20 {
        project.node(&format!("n{number}"), digits(300_000));
        assert_eq!(
            server
                .get(&format!("/api/peek/n{number}?path=config.n"))
                .field("value"),
            0
        );
    }
    let status = std::fs::read_to_string(format!("/proc/{}/status", server.process.pid())).unwrap();
    let own = status
        .lines()
        .find_map(|line| line.strip_prefix("RssAnon:"));
    let kilobytes: usize = own.unwrap().trim_end_matches("kB").trim().parse().unwrap();
    assert!(kilobytes < 130_000, "{kilobytes} kB");
}
