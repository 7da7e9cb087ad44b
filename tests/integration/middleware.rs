//! Tables, XML, and how a result is presented.

use crate::rig::*;

/// A node, `slug`, whose result is this JSON, with its keys in their order.
fn giving(slug: &str, data: &Value) -> Project {
    let project = Project::new();
    let code = format!("result = json.loads({})", json!(data.to_string()));
    project.node(slug, fetch("python", &code));
    project
}

fn table(data: &Value, options: Value) -> Reply {
    let project = giving("n", data);
    let params = json!({"TableConfig": options}).to_string();
    project.command("call n --params -").stdin(params).json()
}

#[track_caller]
fn presented(project: &Project, arguments: &str) -> String {
    let command = format!("call {arguments} --format markdown");
    project.run(&command).success().stdout.trim().to_owned()
}

#[test]
fn columns_are_keys_paths_or_expressions() {
    let data = json!({"hosts": [
        {"a.b": 1, "cpu": {"load": 0.5}, "tags": ["x", "y"], "Price (USD)": 2, "größe": 3},
        {"a": {"b": 4}},
    ]});
    let columns = [
        "a.b",
        "cpu.load",
        "join('+', tags)",
        "Price (USD)",
        "größe",
        "no such",
    ];
    let made = table(&data, json!({"columns": columns, "format": "json"})).data();
    let rows = json!([
        [1, 0.5, "x+y", 2, 3, null],
        [4, null, null, null, null, null]
    ]);
    assert_eq!(made, json!({"headers": columns, "rows": rows}));
}

#[test]
fn a_filter_keeps_the_order_of_keys() {
    let data = json!([{"z": 1, "a": true}, {"z": 2, "a": false}, {"m": 3, "a": true}]);
    let made = table(&data, json!({"array_path": "[?a]", "format": "csv"}));
    assert_eq!(made.data(), "z,a,m\n1,true,\n,true,3");
}

#[test]
fn headers_and_rows_are_accepted_and_their_columns_chosen() {
    let data = json!({"headers": ["a", "b"], "rows": [[1, [2]], [3, [], "extra"]]});
    let all = table(&data, json!({"format": "csv"}));
    assert_eq!(all.data(), "a,b,3\n1,[2],\n3,[],extra");
    let chosen = json!({"columns": {"B": "length(b)", "A": "a"}, "format": "csv"});
    assert_eq!(table(&data, chosen).data(), "B,A\n1,1\n0,3");
}

#[test]
fn cells_and_headings_stay_text_in_every_format() {
    let data = json!([{"=<h>": "@a|\"b\"\r\n&"}, {"=<h>": -1}, {}]);
    let written = |format: &str| table(&data, json!({"format": format})).data();
    assert_eq!(written("csv"), "'=<h>\n\"'@a|\"\"b\"\"\r\n&\"\n-1\n\"\"");
    for (format, parts) in [
        (
            "html",
            ["<th>=&lt;h&gt;</th>", "<td>@a|\"b\"<br>&amp;</td>"],
        ),
        ("markdown", ["| =&lt;h&gt; ", "| @a\\|\"b\"<br>&amp; |"]),
    ] {
        let text = written(format);
        let text = text.as_str().unwrap();
        assert!(parts.iter().all(|part| text.contains(part)), "{text}");
    }
}

#[test]
fn a_table_that_cannot_be_made_says_why() {
    let data = json!({"items": [{}], "others": [], "count": 1});
    for (options, cause) in [
        (json!({}), "several lists"),
        (json!({"array_path": "count"}), "finds an integer"),
        (json!({"array_path": "itmes"}), "did you mean `items`"),
        (json!({"array_path": "items[?"}), "not JMESPath"),
        (
            json!({"array_path": "items", "columns": "a"}),
            "a map or a list",
        ),
        (json!({"format": "cvs"}), "did you mean `csv`"),
        (json!("csv"), "must be a map"),
    ] {
        table(&data, options).has(cause).error("bad_request");
    }
    let misspelt = giving("n", &data).json("call n TabelConfig:={}");
    misspelt.has("`TableConfig`").error("bad_request");
}

#[test]
fn a_vast_table_of_blanks_is_refused() {
    let project = Project::new();
    let code = "result = {} for i = 1, 20000 do result[i] = {['k' .. i] = i} end";
    project.node("n", fetch("lua", code));
    project.json("call n:table").error("limit");
}

#[test]
fn each_shape_of_result_has_its_presentation() {
    for (data, expected) in [
        (json!([{"a": 1}]), "| a   |\n| --- |\n| 1   |"),
        (
            json!({"a": [1]}),
            "| Key | Value |\n| --- | ----- |\n| a   | [1]   |",
        ),
        (json!("*as it is*"), "*as it is*"),
        (json!(["```"]), "````json\n[\n  \"```\"\n]\n````"),
        (json!({}), "```json\n{}\n```"),
    ] {
        assert_eq!(presented(&giving("n", &data), "n"), expected);
    }
}

#[test]
fn a_table_is_presented_whatever_its_format() {
    let project = giving("n", &json!([{"a": 1}]));
    let shown = |format| {
        presented(
            &project,
            &format!(r#"n TableConfig:={{"format":"{format}"}}"#),
        )
    };
    assert_eq!(shown("csv"), "```csv\na\n1\n```");
    assert_eq!(shown("json"), shown("markdown"));
    assert!(shown("html").starts_with("<table>"));
}

#[test]
fn a_shell_fences_output_is_a_code_block_even_through_a_call() {
    let project = Project::new();
    project.node("n", fetch("sh", "echo '# hi'"));
    project.node("caller", fetch("graphnode:n", ""));
    for target in ["n", "caller"] {
        assert_eq!(presented(&project, target), "```\n# hi\n```");
    }
}

#[test]
fn only_the_fortune_node_is_quoted() {
    let data = json!({"fortunes": ["one\ntwo", {"text": "three", "author": "Anon"}]});
    let quotes = "> one\n> two\n\n> three\n>\n> — Anon";
    assert_eq!(presented(&giving("fortune", &data), "fortune"), quotes);
    assert!(presented(&giving("n", &data), "n").starts_with("| Key"));
}

#[test]
fn xml_is_parsed_by_its_content_type_and_before_the_table() {
    let xml = "<r><i n='1'/><i n='2'/></r>";
    let call = |content_type: &'static str, arguments: &str| {
        let upstream =
            Upstream::start(move |_| Response::new(200, xml).header("Content-Type", content_type));
        let project = Project::new();
        project.node("n", fetch("http:get", &format!("url: {}", upstream.url)));
        project.json(&format!("call n {arguments}")).data()
    };
    assert_eq!(call("text/html", ""), xml);
    let options = r#"TableConfig:={"array_path":"r.i","columns":{"n":"@n"},"format":"csv"}"#;
    assert_eq!(call("application/rss+xml", options), "n\n1\n2");
}
