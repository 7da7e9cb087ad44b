//! `find`, by every way in.

use crate::rig::*;

fn notes() -> Project {
    let project = Project::new();
    project.node(
        "a",
        "---\ntags: ['#Home', tools]\nsize: {shelves: 3}\n---\n# Shed\n\n## Left\n### Notes\nRake.\n\
         ## Right\n### Notes\nThe Straße sign.\nA RAKE too.\n",
    );
    project.node("b", "\u{feff}---\r\ntags: home, car\r\nowners: [Al, Bo]\r\n---\r\n\r\nNo heading, one rake.\r\n");
    project
        .node("broken", "---\n[\n---\nrake\n")
        .node("binary", b"rake\xFF");
    project.node("runs", fetch("sh", "touch ran # rake"));
    project
}

fn slugs(matches: &Value) -> Vec<&str> {
    let matches = matches.as_array().unwrap().iter();
    matches.map(|it| it["slug"].as_str().unwrap()).collect()
}

#[test]
fn words_tags_and_metadata_must_all_fit_here_and_on_a_server() {
    let project = notes();
    let server = project.serve("");
    for place in [String::new(), format!("--server {}", server.url)] {
        let find = |query: &str| project.json(&format!("find {query} {place}"));
        for (query, expected) in [
            ("rAk", vec!["a", "b", "broken", "runs"]),
            ("rake --limit 2", vec!["a", "b"]),
            ("rake sign", vec!["a"]),
            ("rake hoe", vec![]),
            ("--tag HOME", vec!["a", "b"]),
            ("--tag home --tag car", vec!["b"]),
            ("--where size.shelves=3", vec!["a"]),
            ("one --where owners=Bo", vec!["b"]),
            ("--where owners=B", vec![]),
        ] {
            assert_eq!(slugs(&find(query).field("matches")), expected, "{query}");
        }
        let hit =
            json!({"slug": "a", "path": "right.notes", "line": 12, "text": "The Straße sign."});
        assert_eq!(find("sign STRASSE").field("matches"), json!([hit]));
        assert_eq!(find("--tag car").field("matches")[0]["line"], 6);
        find("--where owners").has("key=value").error("bad_request");
    }
    server
        .get("/api/find?tags=a")
        .has("`tag`")
        .error("bad_request");
    assert!(!project.path("ran").exists());
    project.run("find sign").stdout_has("a:right.notes");
}

#[test]
fn a_server_sees_each_edit_and_cuts_long_lines_around_the_hit() {
    let project = notes();
    let server = project.serve("");
    let find = || server.get("/api/find?q=trowel").field("matches");
    assert_eq!(find(), json!([]));
    project.node("b", format!("{0} trowel {0}", "é".repeat(900)));
    let text = find()[0]["text"].as_str().unwrap().to_owned();
    assert!(text.contains("trowel") && text.chars().count() == 200);
    std::fs::remove_file(project.path("nodes/b.md")).unwrap();
    assert_eq!(find(), json!([]));
}

#[test]
fn a_fence_can_find() {
    let project = notes();
    for (language, code) in [
        (
            "lua",
            "result = context.registry.find('rake', {tag = 'home', where = {owners = 'Al'}})",
        ),
        (
            "python",
            "result = context.registry.find(['one', 'rake'], tag=['car'], limit=5)",
        ),
    ] {
        project.node("n", fetch(language, code));
        assert_eq!(slugs(&project.json("call n").data()), ["b"]);
    }
}

#[test]
fn the_call_token_may_not_find() {
    let project = notes();
    let command = project.command("serve").env("MOONFENCE_TOKEN", "full");
    let server = command.env("MOONFENCE_CALL_TOKEN", "call").serve();
    let request = server.request("GET", "/api/find?q=rake");
    request
        .header("Authorization", "Bearer call")
        .send()
        .error("forbidden");
}

#[test]
fn a_limit_cuts_the_matches_but_not_the_total() {
    let project = Project::new();
    for number in 0..60 {
        project.node(
            &format!("job-{number:02}"),
            "---\nstatus: open\n---\nWeed.\n",
        );
    }
    project.node("done", "---\nstatus: [old, done]\n---\nWeed.\n");
    project.node(
        "n",
        fetch(
            "lua",
            "result = #context.registry.find('', {where = 'status!=done'})",
        ),
    );
    let server = project.serve("");
    let counts = |reply: Reply| (slugs(&reply.field("matches")).len(), reply.field("total"));
    for place in [String::new(), format!("--server {}", server.url)] {
        let find = |query: &str| counts(project.json(&format!("find {query} {place}")));
        assert_eq!(find("weed"), (61, json!(61)));
        assert_eq!(find("weed --limit 2"), (2, json!(61)));
        assert_eq!(find("--where 'status != open'"), (2, json!(2)));
    }
    assert_eq!(
        counts(server.get("/api/find?where=status%3Dopen")),
        (50, json!(60))
    );
    assert_eq!(project.json("call n").data(), 61);
    project.run("find weed --limit 2").stderr_has("2 of 61");
    server.get("/?q=weed").has("The first 50 of 61 matches.");
}

#[test]
fn reading_the_folder_keeps_the_timeout_and_goes_on_from_where_it_stopped() {
    let project = Project::new();
    for number in 0..40 {
        project.node(
            &format!("n{number}"),
            "A *long* [[note]].\n\n".repeat(10_000),
        );
    }
    for path in [
        "/api/find?q=absent",
        "/",
        "/api/nodes",
        "/api/peek/n0?path=.links.backlinks",
    ] {
        let server = project.serve("--timeout 10ms");
        assert_eq!(server.get(path).status, 504, "{path}");
        if path.contains("find") {
            eventually("a whole search", || {
                (server.get(path).status == 200).then_some(())
            });
        }
    }
}

#[test]
fn numbers_and_dates_are_compared() {
    let project = Project::new();
    for (slug, metadata) in [
        ("a", "n: 9\nat: 2031-03-04"),
        ("b", "n: [1, 10.5]\nat: 2031-03-04T23:30:00-02:00"),
        ("c", "n: many\nat: 2031-03-05 01:00"),
        ("d", "n: 9007199254740993\nat: 7\nsum: 1<2"),
    ] {
        project.node(slug, format!("---\n{metadata}\n---\n"));
    }
    for (condition, expected) in [
        ("n>9", vec!["b", "d"]),
        ("n <= 9.0", vec!["a", "b"]),
        ("n>9007199254740992", vec!["d"]),
        ("at<=2031-03-04", vec!["a", "b"]),
        ("at>2031-03-04", vec!["c"]),
        ("at>2031-03-05T01:10:00Z", vec!["b"]),
        ("sum=1<2", vec!["d"]),
    ] {
        let found = project.json(&format!("find --where '{condition}'"));
        assert_eq!(slugs(&found.field("matches")), expected, "{condition}");
    }
    let wrong = project.json("find --where 'at<friday'");
    wrong.has("friday").error("bad_request");
    let code = "result = context.registry.find('', {where = {['n>='] = 10, ['at<'] = 8}})";
    project.node("n", fetch("lua", code));
    assert_eq!(slugs(&project.json("call n").data()), ["d"]);
}

#[test]
fn a_large_folder_gives_the_same_matches_as_its_index_fills() {
    let project = Project::new();
    for number in 0..700 {
        let (rest, word) = (number % 7, ["Cafe\u{301}", "ΟΔΟΣ", "tea"][number % 3]);
        let text = format!("---\nbin: {{row: [{rest}]}}\na.b: {rest}\n---\n{word} #in/{rest}\n");
        project.node(&format!("n{number:03}"), text);
    }
    let server = project.serve("");
    for _ in 0..3 {
        for (query, total, last) in [
            ("q=CAF%C3%89&limit=200", 234, "n597"),
            ("q=%CE%BF%CE%B4%CE%BF%CF%83&limit=2", 233, "n004"),
            ("where=bin.row%3D6&limit=999", 100, "n699"),
            ("where=a.b%3D1&q=tea&limit=1", 33, "n008"),
            ("where=bin%3D%7B%22row%22:%5B2%5D%7D&limit=1", 100, "n002"),
            ("tag=in/3&tag=in&limit=60", 100, "n416"),
        ] {
            let reply = server.get(&format!("/api/find?{query}"));
            assert_eq!(reply.field("total"), total, "{query}");
            assert_eq!(slugs(&reply.field("matches")).last(), Some(&last));
        }
    }
}
