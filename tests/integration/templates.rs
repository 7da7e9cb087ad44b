//! A node's `template` section.

use std::io::Write;

use crate::rig::*;

const ROWS: &str = "result = {rows = {}} for i = 1, config.count do result.rows[i] = {n = i} end";

/// The template's text starts on line 11.
fn project(language: &str, template: &str) -> Project {
    let project = Project::new();
    let config = "## config\n```yaml\ncount: 2\n```\n";
    let template = format!("## template\n```{language}\n{template}\n```\n");
    project.node("n", [config, &fetch("lua", ROWS), &template].concat());
    project
}

#[test]
fn a_template_sees_the_result_and_the_calls_registers() {
    let template = "{{ config.count }}: {% for row in rows %}<{{ row.n }}>{% endfor %}";
    for language in ["jinja2", "jinja", "", "markdown"] {
        let run = project(language, template).run("call n count=3 --format markdown");
        assert_eq!(run.success().stdout.trim_end(), "3: <1><2><3>");
    }
}

#[test]
fn a_template_presents_but_never_changes_the_data_and_a_table_comes_first() {
    let project = project("jinja2", "shown");
    assert_eq!(
        project.json("call n count=1").data(),
        json!({"rows": [{"n": 1}]})
    );
    project
        .run("call n:table --format markdown")
        .stdout_has("| n ");
}

#[test]
fn a_fault_is_reported_at_its_line_of_the_file() {
    for (template, kind) in [
        ("fine\n{% if %}", "bad_node"),
        ("fine\n{{ rows | nonsense }}", "bad_node"),
    ] {
        let project = project("jinja2", template);
        let reply = project.serve("").get("/api/call/n?_format=markdown");
        assert_eq!(reply.error(kind)["line"], 12);
    }
}

#[test]
fn a_long_result_is_shown_in_full() {
    let project = project(
        "jinja2",
        "{% for row in rows %}- {{ row.n * 2 }}\n{% endfor %}",
    );
    let run = project.run("call n count=100000 --timeout 60s --format markdown");
    assert_eq!(
        run.success().stdout.trim_end().lines().last(),
        Some("- 200000")
    );
}

#[test]
fn a_runaway_template_is_stopped_and_the_server_goes_on() {
    let loops = "{% for a in rows %}{% for b in rows %}{% for c in rows %}";
    let endless = [
        ("jinja2", loops.to_owned() + &"{% endfor %}".repeat(3)),
        (
            "handlebars",
            "{{#each @root.rows}}".repeat(3) + &"{{/each}}".repeat(3) + "x",
        ),
    ];
    for (language, template) in endless {
        let project = project(language, &template);
        let server = project.serve("--threads 1 --timeout 500ms");
        let error = server
            .get("/api/call/n?count=5000&_format=markdown")
            .field("error");
        assert!(
            error["kind"] == "timeout" || error["kind"] == "limit",
            "{error}"
        );
        assert_eq!(server.get("/api/call/n?_format=markdown").status, 200);
    }
}

#[test]
fn handlebars_renders() {
    let project = project(
        "handlebars",
        "{{#each rows}}<{{n}}/{{../config.count}}>{{/each}}",
    );
    let run = project.run("call n --format markdown");
    assert_eq!(run.success().stdout.trim_end(), "<1/2><2/2>");
}

#[test]
fn an_edited_template_serves_the_next_call_and_each_call_has_its_own_data() {
    for (language, name) in [
        ("jinja2", "{{ config.count }}"),
        ("handlebars", "{{config.count}}"),
    ] {
        let project = project(language, &format!("version0 {name}"));
        let server = project.serve("");
        for version in 0..3 {
            for count in 1..4 {
                let reply = server.get(&format!("/api/call/n?count={count}&_format=markdown"));
                reply.has(&format!("version{version} {count}"));
            }
            let next = format!("version{}", version + 1);
            let text = project.read("nodes/n.md");
            project.node("n", text.replace(&format!("version{version}"), &next));
        }
    }
}

#[test]
fn a_template_that_was_quick_holds_up_no_request_when_it_is_slow() {
    let loops = "{% for a in rows %}{% for b in rows %}{% for c in rows %}";
    for (language, template) in [
        ("jinja2", loops.to_owned() + &"{% endfor %}".repeat(3)),
        (
            "handlebars",
            "{{#each @root.rows}}".repeat(3) + &"{{/each}}".repeat(3),
        ),
    ] {
        let project = project(language, &format!("{template}done"));
        let server = project.serve("--threads 1 --timeout 10m --memory 1000GB");
        server.get("/api/call/n?_format=markdown").has("done");

        let mut slow = std::net::TcpStream::connect(&server.address).unwrap();
        let request =
            "GET /api/call/n?count=3000&_format=markdown HTTP/1.1\r\nHost: localhost\r\n\r\n";
        slow.write_all(request.as_bytes()).unwrap();
        for _ in 0..50 {
            server.get("/api/call/n?_format=markdown").has("done");
        }
        slow.set_nonblocking(true).unwrap();
        let unanswered = slow.peek(&mut [0]).unwrap_err();
        assert_eq!(unanswered.kind(), std::io::ErrorKind::WouldBlock);
    }
}

#[test]
fn a_template_that_holds_much_draws_on_the_budget() {
    let project = project(
        "jinja2",
        "{% set text = 'x' * 6000000 %}{{ text | length }}",
    );
    let server = project.serve("--timeout 50s");
    let is_drawn = || {
        let gauge = "moonfence_requests_memory_bytes ";
        let bytes = |line: &str| line.strip_prefix(gauge)?.parse::<usize>().ok();
        server.get("/metrics").body.lines().find_map(bytes).unwrap() > 6_000_000
    };
    eventually("the template's share", || {
        std::thread::scope(|threads| {
            let page = threads.spawn(|| server.get("/api/call/n?_format=markdown").body);
            let mut was_drawn = false;
            while !page.is_finished() {
                was_drawn |= is_drawn();
            }
            assert_eq!(page.join().unwrap().trim(), "6000000");
            was_drawn.then_some(())
        })
    });
}
