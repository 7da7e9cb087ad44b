//! The tables of `graph`.

use super::*;

const SHED: &str = "---\nstatus: active\ntags: [Straße, '#Work']\n---\n# Shed\n\n## Jobs\n
- [ ] Oil 📅 2020-01-05\n- [x] Mend\n  - [/] Paint [due:: 2020-02-03]\n- [ ] Sort\n  due:: 2021-03-04
- [ ] Never 📅 2020-13-45, overdue:: 2020-01-01\n\n#work and #Beds/Kale, but not `#code`.\n";

#[test]
fn the_tables_have_what_the_notes_say_and_make_no_file() {
    let project = Project::new();
    project.node("shed", SHED.replace('\n', "\r\n"));
    project
        .node("broken", "---\na: b: c\n---\n- [-] Skip\n")
        .node("plain", "");
    assert_eq!(
        select(
            &project,
            "select slug, title, meta ->> 'status', meta is null, size from graph.notes"
        ),
        json!([
            ["broken", null, null, 1, 27],
            ["plain", null, null, 0, 0],
            [
                "shed",
                "Shed",
                "active",
                0,
                SHED.replace('\n', "\r\n").len()
            ],
        ])
    );
    let age = "select max(abs(unixepoch() - unixepoch(modified))) < 300 from graph.notes";
    assert_eq!(select(&project, age), json!([[1]]));
    assert_eq!(
        select(
            &project,
            "select address, section, line, done, mark, due from graph.tasks"
        ),
        json!([
            ["broken:tasks[0]", null, 4, 1, "-", null],
            ["shed:jobs.tasks[0]", "jobs", 9, 0, " ", "2020-01-05"],
            ["shed:jobs.tasks[1]", "jobs", 10, 1, "x", null],
            ["shed:jobs.tasks[2]", "jobs", 11, 0, "/", "2020-02-03"],
            ["shed:jobs.tasks[3]", "jobs", 12, 0, " ", "2021-03-04"],
            ["shed:jobs.tasks[4]", "jobs", 14, 0, " ", null],
        ])
    );
    let tags = select(&project, "select tag from \"GRAPH\" . tags");
    assert_eq!(tags, json!([["beds/kale"], ["straße"], ["work"]]));
    assert!(!project.path("nodes/.moonfence").exists());
}

#[test]
fn each_link_is_a_row_with_the_slug_that_it_leads_to() {
    let project = Project::new();
    project.node(
        "days/monday",
        "[[Disk]] [[disk|again]]\n[x](../ops/disk.md) [y](Top.md) [z](gone.md)\n![[map.svg]] ${Top:x}\n\
         {{include:At 9:15:log}}\n## fetch\n```lua\ncall('Top')\n```\n## East\n```yaml\nslots:\n- Top\n- {slug: none}\n```\n",
    );
    project
        .node("ops/disk", "")
        .node("Top", "")
        .node("At 9:15", "");
    project.file("nodes/img/map.svg", "<svg/>");
    assert_eq!(
        select(
            &project,
            "select distinct line, kind, target, broken from graph.links"
        ),
        json!([
            [1, "link", "ops/disk", 0],
            [2, "link", "ops/disk", 0],
            [2, "link", "Top", 0],
            [2, "link", "days/gone", 1],
            [3, "link", "img/map.svg", 0],
            [4, "include", "At 9:15", 0],
            [7, "call", "Top", 0],
            [12, "slot", "Top", 0],
            [13, "slot", "none", 1],
        ])
    );
    let checked = project.run("check days/monday");
    let printed = checked.stdout + &checked.stderr;
    assert!(
        printed.contains("link to `days/gone`") && !printed.contains("days/Top"),
        "{printed}"
    );
    let counts = "select notes.slug, count(links.slug) from graph.notes
        left join graph.links on links.target = graph.notes.slug group by 1";
    assert_eq!(
        select(&project, counts),
        json!([
            ["At 9:15", 1],
            ["Top", 3],
            ["days/monday", 0],
            ["ops/disk", 3]
        ])
    );
    let any_case = "select slug from graph.notes where slug = 'top' collate nocase";
    assert_eq!(select(&project, any_case), json!([["Top"]]));
}

#[test]
fn a_bare_name_never_means_the_graph_and_the_graph_is_never_written() {
    let project = Project::new();
    project.node("shed", SHED).node("7", "");
    project.node("sql", fetch("lua", "result = db.sql(config.text)"));
    // On one server, whose connections have had the graph's tables before.
    let server = project.serve("");
    let run = |text: &str| server.call("sql", json!({"text": text}));
    let rows = |text: &str| cells(run(text).data());
    for _ in 0..2 {
        assert_eq!(rows("select count(*) from graph.tasks"), json!([[5]]));
        for text in [
            "select count(*) from tasks",
            "select * from graph.tasks join tasks using (slug)",
            "select * from graph.notes where slug in (select slug from tags)",
        ] {
            run(text).has("no such table").error("fence_error");
        }
        assert_eq!(rows("pragma table_info(tasks)"), json!([]));
        for text in [
            "delete from graph.tasks",
            "drop table graph.tags",
            "create table graph.x (a)",
        ] {
            assert_ne!(run(text).status, 200, "{text}");
        }
        run("create virtual table tags using moonfence_graph").error("fence_error");
        let copy = "drop table if exists links; create table links as select text from graph.tasks;
            insert into links select title from graph.notes; select count(text) from links";
        assert_eq!(rows(copy), json!([[6]]));
        run("drop table links").data();
    }
    run("create table notes (slug integer, stars); insert into notes values ('shed', 5), (7, 1)")
        .data();
    let joined = "select stars, title from notes cross join graph.notes using (slug)";
    assert_eq!(rows(joined), json!([[5, "Shed"], [1, null]]));
}

#[test]
fn a_query_is_fresh_runs_nothing_and_reads_only_the_graph() {
    let project = Project::new();
    project.node("shed", SHED);
    project.run("sql 'create table pay (sum)'").success();
    let server = project.serve("--no-run --mcp-tools read");
    let open = "select count(*) from graph.tasks where not done";
    for is_done in [true, false, true] {
        let poke = json!({"path": "jobs.tasks[0].done", "value": is_done});
        server.post("/api/poke/shed", poke).field("etag");
        assert_eq!(query(&server, open), json!([[4 - i32::from(is_done)]]));
    }
    project.node("new/attic", "- [ ] Sort\n");
    assert_eq!(query(&server, open), json!([[4]]));
    server
        .get(&query_path("select * from pay"))
        .error("bad_request");
    server
        .get(&query_path("create table t (a)"))
        .error("forbidden");
    server.get("/api/query").error("bad_request");

    let sql = "select address from graph.tasks where text = :text and line = 1";
    let result = use_tool(
        &server,
        "moonfence_query",
        json!({"sql": sql, "params": {"text": "Sort"}}),
    );
    let rows = json!([{"address": "new/attic:tasks[0]"}]);
    assert_eq!(result["structuredContent"]["rows"], rows);
    let remote = project.command(&format!("sql --server {}", server.url));
    assert_eq!(remote.arg(sql).arg("text=Sort").json().data(), rows);
}

#[test]
fn an_endless_query_stops_at_the_timeout() {
    let project = Project::new();
    project.node("shed", SHED);
    let server = project.serve("--timeout 500ms");
    let endless = "with recursive n(i) as (select 1 union all select i + 1 from n)
        select count(*) from n, graph.tasks";
    server.get(&query_path(endless)).error("timeout");
}

#[test]
fn a_key_queries_only_what_it_may_peek_at() {
    let project = Project::new();
    project
        .node("open/a", "[[b]] [[Salaries]] #t\n\n- [ ] Seen\n")
        .node("open/b", "");
    project.node("secret/salaries", "[[a]] #hushed\n\n- [ ] Hushed\n");
    let server = serve_with_keys(&project, "");
    let ask = |key, sql| with_key(&server, key, "GET", &query_path(sql)).send();
    let all = "select slug from graph.notes union all select text from graph.tasks
        union all select tag from graph.tags union all select target || broken from graph.links";
    assert_eq!(
        cells(ask("reader", all).field("rows")),
        json!([
            ["open/a"],
            ["open/b"],
            ["Seen"],
            ["t"],
            ["open/b0"],
            ["Salaries1"]
        ])
    );
    let named = "select size from graph.notes where slug = 'secret/salaries'";
    assert_eq!(ask("reader", named).field("rows"), json!([]));
    ask("boss", all).has("Hushed").has("secret/salaries0");
    ask("caller", all).error("forbidden");
    assert_eq!(server.get(&query_path(all)).status, 401);
}

#[test]
fn a_keys_links_are_the_same_with_hidden_notes_as_without() {
    let links = "[[plan]] [a](layoffs.md) [[layoffs#z]] [b](/plan.md) ![[scan.png]] [[a]]
{{include:open/b:c}} ${plan:config.x} [[open/B]]\n";
    let rows = |hidden: &[&str]| {
        let project = Project::new();
        project
            .node("open/deep/a", links)
            .node("open/plan", "")
            .node("open/b", "## c\n");
        project.file("nodes/open/scan.png", "");
        for path in hidden {
            project.file(&format!("nodes/{path}"), "");
        }
        let keys = "
boss: {token: boss-token-0123456789, admin: true}
reader: {token: reader-token-0123456789, peek: ['open/deep/*', open/plan, open/b, open/scan.png]}";
        project.file("keys.yaml", keys);
        let server = project.serve("--keys keys.yaml");
        let path = query_path("select target, broken from graph.links order by 1");
        ["reader", "boss"]
            .map(|key| cells(with_key(&server, key, "GET", &path).send().field("rows")))
    };
    let hidden = [
        "plan.md",
        "a.md",
        "hr/layoffs.md",
        "scan.png",
        "open/b:c.md",
        "open/B.md",
    ];
    let ([narrow, whole], [_, expected]) = (rows(&hidden), rows(&[]));
    assert_eq!(narrow, expected);
    assert_ne!(whole, expected);
    assert!(
        narrow
            .as_array()
            .unwrap()
            .contains(&json!(["open/plan", 0]))
    );
}
