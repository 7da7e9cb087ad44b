//! Parameters, templates and tables as people write them, and the hints for their mistakes.

use crate::rig::*;

const ECHO: &str = "## config\n```yaml\nloud: true\nname: x\nports: [80]\ntags: []\n\
                    db: {host: a, tls: true}\n```\n## fetch\n```lua\nresult = config\n```\n";

fn echo() -> Project {
    let project = Project::new();
    project.node("n", ECHO);
    project
}

#[test]
fn json_may_quote_a_switch_and_reach_into_a_map() {
    let project = echo();
    let server = project.serve("");
    let body = json!({"loud": "No", "name": "no", "db.tls": "false", "db.more": [1], "a.org": 1});
    let data = server.call("n", body).data();
    assert_eq!(
        (&data["loud"], &data["name"]),
        (&json!(false), &json!("no"))
    );
    assert_eq!(data["db"], json!({"host": "a", "tls": false, "more": [1]}));
    assert_eq!(data["a.org"], 1);
    let beside_a_list = server.call("n", json!({"loud": "false", "tags": [1]}));
    assert_eq!(beside_a_list.data()["loud"], false);
    project.run("call n db.port:=5 --persist").success();
    assert_eq!(project.json("peek n:config.db.port").field("value"), 5);
}

#[test]
fn a_repeated_key_fills_a_list() {
    let project = echo();
    let data = project
        .json("call n ports=1 tags=7 ports=2 name=a name=b")
        .data();
    assert_eq!(data["ports"], json!([1, 2]));
    assert_eq!((&data["tags"], &data["name"]), (&json!(["7"]), &json!("b")));
    for wrong in ["tags=a,b", "ports=http", "tags=[a"] {
        project
            .json(&format!("call n {wrong}"))
            .error("bad_request");
    }
}

#[test]
fn a_multipart_form_brings_fields_and_text_files() {
    let project = echo();
    let server = project.serve("");
    let send = |parts: &[(&str, &[u8])], end: &str| {
        let mut body = Vec::new();
        for (names, bytes) in parts {
            body.extend(
                format!("--json\r\nContent-Disposition: form-data; {names}\r\n\r\n").bytes(),
            );
            body.extend([*bytes, b"\r\n"].concat());
        }
        body.extend(end.bytes());
        let request = server.request("POST", "/api/call/n").body(body);
        let content_type = "multipart/form-data; boundary=\"json\"";
        request.header("Content-Type", content_type).send()
    };
    let parts: [(_, &[u8]); 4] = [
        ("name=tags", "é&=".as_bytes()),
        ("name=\"tags\"", b"b"),
        ("name=\"name\"; filename=\"a.txt\"", b"\xEF\xBB\xBFone\r\n"),
        ("name=\"loud\"; filename=\"\"", b""),
    ];
    let data = send(&parts, "--json--").data();
    assert_eq!(data["tags"], json!(["é&=", "b"]));
    assert_eq!(
        (&data["name"], &data["loud"]),
        (&json!("one\n"), &json!(true))
    );
    send(&parts, "").has("multipart").error("bad_request");
    let binary = send(
        &[("name=\"photo\"; filename=\"a.png\"", b"\x89PNG")],
        "--json--",
    );
    binary.has("photo").error("bad_request");
}

#[test]
fn a_json_file_of_parameters_has_no_bare_words() {
    let project = echo();
    for word in ["NaN", "-Infinity", "None", "nan"] {
        project.file("p.json", format!("{{\n\"name\": {word}}}"));
        let reply = project.json("call n --params p.json");
        reply.has("p.json, line 2").error("bad_request");
    }
    let piped = project
        .command("call n --params -")
        .stdin(r#"{"name": NaN}"#);
    piped.json().error("bad_request");
    for text in ["{\"name\": \"NaN\", // said\n}", "{name: 'NaN'}"] {
        project.file("p.json", text);
        assert_eq!(project.json("call n --params p.json").data()["name"], "NaN");
    }
}

fn present(result: &str, language: &str, template: &str) -> Run {
    let project = Project::new();
    let code = fetch("lua", &format!("result = {result}"));
    project.node(
        "n",
        format!("{code}## template\n```{language}\n{template}\n```\n"),
    );
    project.run("call n --format markdown")
}

#[test]
fn jinja_orders_no_string_against_a_number() {
    let show = |it: &str| present("{s = '5', n = 5}", "jinja2", &format!("{{{{ {it} }}}}"));
    for wrong in [
        "s <= 20",
        "1.5 > s",
        "20 > s > '1'",
        "[s] | select('gt', 1) | list",
    ] {
        show(wrong).failure().stderr_has("string can't be ordered");
    }
    let right = show("[s < '6', 9 > n > 1, 9 < n, n is le 5, s == n == 5] | map('int') | join");
    assert_eq!(right.success().stdout.trim(), "11010");
}

#[test]
fn handlebars_compares_numbers_by_value_and_hints_at_mustache() {
    let show = |result, template| present(result, "handlebars", template);
    for (result, template, text) in [
        (
            "{n = 2.0}",
            "{{ne n 2}} {{eq n 2.5}} {{#eq 2 n}}y{{else}}n{{/eq}}",
            "false false y",
        ),
        ("{'a', 'b'}", "{{#each this}}{{this}};{{/each}}", "a;b;"),
        ("7", "{{data}}", "7"),
    ] {
        assert_eq!(show(result, template).success().stdout.trim(), text);
    }
    for mustache in ["{{ . }}", "{{#a}}x{{/a}}", "{{^a}}x{{/a}}"] {
        show("{a = {1}}", mustache)
            .failure()
            .stderr_has("{{#each name}}");
    }
}

#[test]
fn one_xml_element_is_a_row_and_one_json_map_is_not() {
    let upstream = Upstream::start(|request| match request.first_line.contains("xml") {
        true => Response::new(200, "<a><b><c>1</c></b></a>").header("Content-Type", "text/xml"),
        false => Response::json(json!({"a": {"b": {"c": 1}}})),
    });
    let project = Project::new();
    for name in ["xml", "json"] {
        project.node(
            name,
            fetch("http:get", &format!("url: {}/{name}", upstream.url)),
        );
    }
    let table = |name| {
        project.json(&format!(
            "call {name} TableConfig.array_path=a.b TableConfig.format=json"
        ))
    };
    assert_eq!(
        table("xml").data(),
        json!({"headers": ["c"], "rows": [["1"]]})
    );
    table("json").error("bad_request");
    let listed = project.json("call xml XmlConfig.lists=b").data();
    assert_eq!(listed, json!({"a": {"b": [{"c": "1"}]}}));
    project
        .json("call xml XmlConfig.list=b")
        .error("bad_request");
}

#[test]
fn a_function_of_nothing_is_null() {
    let project = Project::new();
    project.node("n", fetch("lua", "result = {{v = {}}}"));
    let block = r#"'TableConfig:={"format": "json", "columns": ["avg(v)", "length(w)"]}'"#;
    let table = project.json(&format!("call n {block}")).data();
    assert_eq!(table["rows"], json!([[null, null]]));
}

#[test]
fn an_ansible_host_is_where_a_dry_run_would_go() {
    let project = Project::new();
    let execution = "execution: {requires_credentials: false, connection: {type: ssh}}";
    project.node(
        "t",
        format!("---\n{execution}\n---\n{}", fetch("sh", "true")),
    );
    project.file("draft.yaml", "steps: [{id: a, tool: t, targets: [a, b]}]");
    let hosts = "hosts: {a: {ansible_host: a.invalid}, b: {address: b.invalid, ansible_host: x}}";
    project.file("hosts.yaml", hosts);
    project.run("plan draft.yaml -o plan.json").success();
    let run = project.run("apply plan.json --dry-run --inventory hosts.yaml --format markdown");
    run.success()
        .stdout_has("a (a.invalid)")
        .stdout_has("b (b.invalid)");
}

#[test]
fn a_failed_script_keeps_its_output() {
    let project = Project::new();
    project.node("n", fetch("sh", "echo one; echo two; echo why >&2; exit 1"));
    let reply = project.json("call n");
    assert_eq!(reply.has("why").field("logs"), json!(["one", "two"]));
}

#[test]
fn a_counters_lifetime_is_its_first() {
    let project = Project::new();
    let lua = "state.incr('a', 1, 0) state.incr('b', 1, 900) state.incr('b', 1, 0)\n\
               result = {state.incr('a'), state.incr('b')}";
    let python = "state.incr('a', 1, 0); state.incr('b', seconds=900); state.incr('b', 1, 0)\n\
                  result = [state.incr('a'), state.incr('b')]";
    for (language, code) in [("lua", lua), ("python", python)] {
        project.node("n", fetch(language, code));
        assert_eq!(project.json("call n").data(), json!([1, 3]));
    }
}

#[test]
fn equal_tables_are_one_group() {
    let project = Project::new();
    let code = "result = list.group_by({1, 2, 3}, function(n) return {n % 2, 'x'} end)";
    project.node("n", fetch("lua", code));
    let groups = json!({r#"[0,"x"]"#: [2], r#"[1,"x"]"#: [1, 3]});
    assert_eq!(project.json("call n").data(), groups);
}

#[test]
fn a_nested_timeout_names_the_limit_that_was_reached() {
    let project = Project::new();
    project.node("outer", fetch("graphnode:inner[timeout=2s]", ""));
    for (timeout, hint) in [("1h", "on the calling fence"), ("10ms", "this fence's own")] {
        project.node(
            "inner",
            fetch(&format!("lua[timeout={timeout}]"), "time.sleep(60)"),
        );
        project.json("call outer").has(hint).error("timeout");
    }
}
