//! Repeated headings, and names with colons.

use super::*;

#[test]
fn repeated_headings_are_numbered_unless_one_is_spelt_so() {
    let project = Project::new();
    let log =
        "# Log\n## Meeting\nA\n### Notes\nA1\n### Notes\nA2\n## Meeting\nB\n## Meeting 1\nC\n";
    project
        .node("log", log)
        .node("odd", "## x\nA\n## x\nB\n## x~1\nC\n");
    let peek = |address| project.json(&format!("peek {address}"));
    let hint = peek("log:meeting").error("ambiguous")["hint"].to_string();
    assert!(hint.contains("`meeting~1` or `meeting~2`"), "{hint}");
    peek("log:meeting~3").error("not_found");
    let paths = |address| {
        let outline = peek(address).field("value");
        Value::from_iter(
            outline
                .as_array()
                .unwrap()
                .iter()
                .map(|it| it["path"].clone()),
        )
    };
    assert_eq!(
        paths("log:.outline"),
        json!([
            "log",
            "meeting~1",
            "meeting~1.notes~1",
            "meeting~1.notes~2",
            "meeting~2",
            "meeting-1"
        ])
    );
    assert_eq!(paths("odd:.outline"), json!(["x~01", "x~2", "x-1"]));
    for (address, text) in [
        ("log:meeting~1.notes~2", "A2"),
        ("log:Meeting~2", "B"),
        ("odd:x~1", "C"),
        ("odd:x~01", "A"),
    ] {
        assert_eq!(peek(address).field("value"), text);
    }
    assert_eq!(
        project.json("find A2").field("matches")[0]["path"],
        "meeting~1.notes~2"
    );
}

#[test]
fn thousands_of_repeated_headings_all_have_addresses() {
    let project = Project::new();
    project.node("log", "## Day\n- [ ] a\n### Notes\n- [ ] b\n".repeat(5000));
    let last = "select address from graph.tasks order by line desc limit 1";
    let rows = project.command("sql --timeout 50s").arg(last).json().data();
    assert_eq!(rows, json!([{"address": "log:day~5000.notes.tasks[0]"}]));
}

#[test]
fn a_name_with_a_colon_works_wherever_a_slug_does() {
    let project = Project::new();
    let tasks = "## Log\n\n- [ ] Oil\n\n## twice\n```lua[execute=true]\nresult = 2\n```\n";
    project.node("At 9:15", fetch("lua", "result = 1") + tasks);
    project.node("re:run", "## log\n\nAgain.\n");
    project.node(
        "n",
        fetch("lua", "result = call('At 9:15') + call('At 9:15:twice')"),
    );
    project.node(
        "page",
        "${At 9:15:log.tasks[0].text} ${re:run:log} ${a:b:c} ${V:0:n}\n\n{{include:re:run}}\n\n\
         ```graphnode:At 9:15:twice\n```\n",
    );
    assert_eq!(project.json("call n").data(), 3);
    let page = project.run("render page").success();
    (page.stdout_has("Oil Again. ${a:b:c} ${V:0:n}\n\n## log")).stdout_has("2");
    assert_eq!(
        project.json("peek n:.links.calls").field("value"),
        json!(["At 9:15"])
    );
    project.run("check n page").success();
    let server = project.serve("");
    for (place, is_done) in [
        (String::new(), true),
        (format!("--server {}", server.url), false),
    ] {
        assert_eq!(project.json(&format!("call 'At 9:15' {place}")).data(), 1);
        assert_eq!(
            project
                .json(&format!("call 'At 9:15:twice' {place}"))
                .data(),
            2
        );
        let poke = format!("poke 'At 9:15:log.tasks[0].done' {is_done} {place}");
        project.run(&poke).success();
        assert_eq!(project.read("nodes/At 9:15.md").contains("[x]"), is_done);
    }
}

#[test]
fn a_key_for_a_name_gets_nothing_of_a_longer_one_with_a_colon() {
    let project = Project::new();
    project.node("job:x", fetch("lua", "result = 'hushed'"));
    project.file(
        "keys.yaml",
        "narrow: {token: narrow-token-0123456789, call: [job]}",
    );
    let server = project.serve("--keys keys.yaml");
    for path in ["/api/call/job:x", "/api/call/job:x:fetch"] {
        with_key(&server, "narrow", "POST", path)
            .send()
            .error("not_found");
    }
}
