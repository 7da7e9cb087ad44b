//! Notes as Obsidian, Logseq and sync programs leave them.

use crate::poking::{check_pokes, check_refusals};
use crate::rig::*;

fn peek(text: &str, path: &str) -> Value {
    let project = Project::new();
    let reply = project.node("n", text).json(&format!("peek 'n:{path}'"));
    reply.field("value")
}

fn page(text: &str) -> String {
    let project = Project::new();
    project.node("n", text).serve("").get("/view/n").body
}

#[test]
fn a_list_comes_before_a_fence_of_its_name() {
    let query = "## day\n```tasks\ndue today\n```\n";
    let both = format!("{query}\n- [ ] Dig\n");
    assert_eq!(peek(query, "day.tasks"), "due today");
    assert_eq!(peek(&both, "day.tasks[0].text"), "Dig");
    check_pokes(&[
        (query, "day.tasks Dig --op append", &both),
        (
            &both,
            "day.tasks Sow --op append",
            &format!("{both}- [ ] Sow\n"),
        ),
        (query, "day.tasks done", "## day\n```tasks\ndone\n```\n"),
    ]);
}

#[test]
fn a_mark_can_be_read_set_and_ticked() {
    let text = "- [/] Dig\n- [-] Sow\n";
    assert_eq!(
        peek(text, "tasks"),
        json!([{"text": "Dig", "done": false, "mark": "/"}, {"text": "Sow", "done": true, "mark": "-"}])
    );
    let (ticked, urgent) = (text.replace('/', "x"), text.replace('/', "!"));
    check_pokes(&[
        (text, "tasks[0].done false", text),
        (text, "tasks[mark=/].mark !", &urgent),
        (text, r#"tasks[0] {"done":true,"mark":"/"} --json"#, &ticked),
        (
            text,
            r#"tasks[0] {"done":true} --json --if-value {"text":"Dig","done":false}"#,
            &ticked,
        ),
    ]);
    check_refusals(&[
        (text, "tasks[0].mark xx", "bad_request"),
        (
            text,
            r#"tasks[0] a --if-value {"text":"Dig","done":false,"mark":"!"}"#,
            "stale",
        ),
    ]);
    let page = page(&format!("## s\n{text}- [ ] Reap\n"));
    for input in [
        r#"data-task="s.tasks[0]" aria-label="Dig"> [/] Dig"#,
        r#"data-task="s.tasks[1]" aria-label="Sow" checked> [-] Sow"#,
        r#"data-task="s.tasks[2]" aria-label="Reap"> Reap"#,
    ] {
        assert!(page.contains(input), "{page}");
    }
}

#[test]
fn a_stranger_sees_no_comment_in_a_substituted_cell_or_item() {
    let project = Project::new();
    let part = "## t\n| a | b %% secret %% |\n|-|-|\n| 5 %% secret %% | 6 <!-- secret --> |\n\n\
                ## l\n- [ ] dig %% secret %%deep <!-- secret -->\n- `%% code %%`\n";
    let page = "---\npublic: true\n---\nFrom ${part:t.rows[0].a} to ${part:t.rows[0].b}, \
                ${part:l.tasks[0].text}.\n\n${part:t.rows}\n\n${part:l.items}\n";
    project.node("part", part).node("n", page);
    let server = project
        .command("serve")
        .env("MOONFENCE_TOKEN", "full")
        .serve();
    let page = server.get("/view/n");
    page.has("From 5 to 6, dig deep.").has("%% code %%");
    assert!(!page.body.contains("secret"), "{}", page.body);
    project
        .run("peek 'part:t.rows[0].a'")
        .stdout_has("5 %% secret %%");
}

#[test]
fn a_stranger_sees_no_comment_even_below_a_lone_mark() {
    let project = Project::new();
    project
        .node("part", "## s\nPart %% secret %% one. <!-- secret -->\n")
        .node(
            "n",
            "---\npublic: true\n---\nWrite 5%% here.\n\n%%\n## secret\n\n![](secret.png)\n%%\n\n\
         `%%` and {{include:part}} ${part:s}\n\n| a |\n|---|\n| b %% secret %% |\n",
        );
    project.file("nodes/secret.png", "png");
    let server = project
        .command("serve")
        .env("MOONFENCE_TOKEN", "full")
        .serve();
    let page = server.get("/view/n");
    page.has("Write 5%% here.")
        .has("<code>%%</code>")
        .has("one.")
        .has("<td>b</td>");
    assert!(!page.body.contains("secret"), "{}", page.body);
    assert_eq!(server.get("/view/secret.png?page=n").status, 401);
}

#[test]
fn a_poke_neither_opens_nor_closes_a_comment() {
    let list = "## s\n- [ ] Dig\n%%\n- [ ] Old\n%%\n- [ ] Sow\n";
    check_pokes(&[
        (
            list,
            "s.tasks[1] --op delete",
            &list.replace("- [ ] Sow\n", ""),
        ),
        (
            list,
            "s.tasks[0] --op delete",
            &list.replace("- [ ] Dig\n", ""),
        ),
        (
            list,
            "s.tasks Reap --op append",
            &format!("{list}- [ ] Reap\n"),
        ),
    ]);
    check_refusals(&[
        (list, "s.tasks[0].text 5%%", "bad_request"),
        ("## a\nx\n## b\ny %% z\n", "a %%", "bad_request"),
    ]);
}

#[test]
fn block_ids_and_properties_stay_with_their_item() {
    let list = "- Dig ^a1\n  due:: friday\n- Use std::mem\n  or a::b\n";
    let table = "## s\n| a |\n|---|\n| 1 |\n^id\n";
    assert_eq!(peek(list, "items"), json!(["Dig", "Use std::mem or a::b"]));
    check_pokes(&[
        (list, "items[0] Sow", &list.replace("Dig", "Sow")),
        (
            list,
            "items[0] 'Sow ^b2'",
            &list.replace("Dig ^a1", "Sow ^b2"),
        ),
        (
            list,
            r#"items ["New","Dig"]"#,
            "- New\n- Dig ^a1\n  due:: friday\n",
        ),
        (
            table,
            "s '| 2 |' --op append",
            &table.replace('^', "| 2 |\n^"),
        ),
        (&format!("{table}| 2 |\n"), "s.rows[1] --op delete", table),
    ]);
    assert!(!page(table).contains("^id"));
}

#[test]
fn a_link_with_an_alias_is_one_cell_and_its_words_pick_the_row() {
    let table = "## s\n| **Who** | [[room|Room]] |\n|---|---|\n| [[ada lane|Ada]] | `${a:b}` |\n| *Bo* | 2 |\n| **Bo** | 3 |\n\n- [ ] Dig\n";
    assert_eq!(
        peek(table, "s.rows[Who=Ada]"),
        json!({"**Who**": "[[ada lane|Ada]]", "[[room|Room]]": "`${a:b}`"})
    );
    check_pokes(&[(
        table,
        "s.rows[Who=Ada] --op delete",
        &table.replace("| [[ada lane|Ada]] | `${a:b}` |\n", ""),
    )]);
    check_refusals(&[(table, "s.rows[Who=Bo] --op delete", "ambiguous")]);
    let page = page(table);
    assert!(
        page.contains(">Ada</a></td><td><code>${a:b}</code></td>"),
        "{page}"
    );
    assert!(page.contains(r#"data-task="s.tasks[0]""#), "{page}");
}

#[test]
fn tags_count_in_the_text_and_between_commas() {
    let project = Project::new();
    project.node("a", "(Sow **#Gärten/beds**, soon)\n");
    project.node(
        "b",
        "<!-- #gärten --> %% #gärten %% [a](#gärten) #gärtens #12\n```\n#gärten\n```\n",
    );
    let found = |tag| project.json(&format!("find --tag {tag}")).field("matches");
    assert_eq!(found("gärten").as_array().unwrap().len(), 1);
    assert_eq!(found("gärten/beds")[0]["slug"], "a");
    assert_eq!([found("beds"), found("12")], [json!([]), json!([])]);
    project.node("n", "---\ntags: a, b, c\n---\n");
    project.run("poke n:.meta.tags b --op delete").success();
    assert_eq!(
        project.json("peek n:.meta.tags").field("value"),
        json!(["a", "c"])
    );
}

#[test]
fn links_in_front_matter_count_but_lists_in_lists_do_not() {
    let front =
        "---\nup: [[home]]\nwho: ['[[ada|Ada]]']\ngrid: [[1]]\npairs: [[a, b]]\n# [[old]]\n---\n";
    assert_eq!(peek(front, ".links.links"), json!(["home", "ada"]));
}

#[test]
fn a_conflict_copy_starts_nothing_and_is_closed_to_strangers() {
    let project = Project::new();
    let node = |result| {
        fetch_under(
            "cron: 0 6 * * *\nroute: GET /w\nwebhook: true",
            "lua",
            result,
        )
    };
    project.node("w", node("result = 'original'"));
    let copies = [
        "w.sync-conflict-20260101-090000-AAAAAAA",
        "w (conflicted copy 2026-01-01)",
        "w (In Konflikt stehende Kopie von Ada 2026-01-01)",
        "w (Copie en conflit de Ada 2026-01-01)",
    ];
    for copy in copies {
        project.node(copy, node("result = 'copy'"));
    }
    let times = project.json("schedule --count 3").field("times");
    assert!(times.as_array().unwrap().iter().all(|it| it["slug"] == "w"));
    project
        .run("check")
        .success()
        .stdout_has(copies[0])
        .stdout_has(copies[1]);
    let server = project.serve("");
    server.get("/w").has("original");
    server.post("/hook/w", json!({})).has("original");
    server
        .post(&format!("/hook/{}", copies[0]), json!({}))
        .error("not_found");
}

#[test]
fn a_name_that_only_speaks_of_a_conflict_is_scheduled() {
    let project = Project::new();
    let slug = "w (Konflikt um eine Kopie 2026-01-01)";
    project.node(slug, fetch_under("cron: 0 6 * * *", "lua", "result = 1"));
    let times = project.json("schedule --count 1").field("times");
    assert_eq!(times[0]["slug"], slug);
}

#[test]
fn an_accent_is_found_whether_it_is_composed_or_not() {
    let project = Project::new();
    project.node("E\u{301}te\u{301}/Caf\u{e9}", "## log\n\nOld.\n");
    project
        .run("poke \u{c9}t\u{e9}/Cafe\u{301}:log New. --create")
        .success();
    project
        .run("poke \u{c9}t\u{e9}/other:log Too. --create")
        .success();
    project
        .run("peek \u{c9}t\u{e9}/Caf\u{e9}:log")
        .stdout_has("New.");
    let listed = project.json("list").field("nodes");
    let slugs: Vec<_> = listed
        .as_array()
        .unwrap()
        .iter()
        .map(|it| &it["slug"])
        .collect();
    assert_eq!(
        slugs,
        ["E\u{301}te\u{301}/Caf\u{e9}", "E\u{301}te\u{301}/other"]
    );
}

#[test]
fn a_colon_in_a_name_is_part_of_it_if_there_is_such_a_note() {
    let project = Project::new();
    project
        .node("Call 9:15", "## log\n\nOld.\n")
        .node("Idea: kites", "Fly.\n");
    project.node(
        "n",
        fetch(
            "lua",
            "poke('Call 9:15:log', 'Lua.') result = peek('Call 9:15:log')",
        ),
    );
    assert_eq!(project.json("call n").data(), "Lua.");
    project.run("poke 'Call 9:15:log' New.").success();
    let server = project.serve("");
    for place in [String::new(), format!("--server {}", server.url)] {
        let peek = |address| {
            project
                .json(&format!("peek {address} {place}"))
                .field("value")
        };
        assert_eq!(peek("'Call 9:15' log"), "New.");
        assert_eq!(peek("'Call 9:15:log'"), "New.");
        assert_eq!(peek("'Idea: kites'"), "Fly.\n");
    }
    let poke = json!({"path": "log", "value": "Sent."});
    server.post("/api/poke/Call%209:15", poke).field("etag");
    assert_eq!(project.read("nodes/Call 9:15.md"), "## log\n\nSent.\n");
}
