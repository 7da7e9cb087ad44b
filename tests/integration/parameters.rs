//! What `params` allows, and the types in which parameters arrive.

use crate::rig::*;

const DECLARED: &str = r##"params:
  code: {type: string, pattern: '^(?!X)[A-Z]+$', maxLength: 3}
  sizes: {type: array, items: integer, uniqueItems: true}
  day: {type: string, format: date}
  even: {anyOf: [{type: integer, multipleOf: 2}, {type: 'null'}]}
  count: integer
  small: {$ref: '#/$defs/digit', $defs: {digit: {maximum: 9}}}
  to:
    type: object
    required: [zip]
    properties: {zip: string, floor: integer, city: {type: [string, null], required: true}}"##;

fn declaring() -> Project {
    let project = Project::new();
    project.node("n", fetch_under(DECLARED, "lua", "result = config"));
    project
}

#[test]
fn every_keyword_is_checked_and_the_error_names_the_parameter() {
    let project = declaring();
    let server = project.serve("");
    for (key, right, wrong) in [
        ("code", json!("ABC"), json!(["abc", "XYZ", "ABCD", 1])),
        ("sizes", json!([1, 2]), json!([[1, "big"], [1, 1], [1.5]])),
        ("day", json!("2026-02-28"), json!(["2026-02-30"])),
        ("even", json!(4), json!([3, "4"])),
        ("count", json!(3), json!([3.5, "3", 1e30])),
        ("small", json!(9), json!([10])),
        (
            "to",
            json!({"zip": "0150", "city": null}),
            json!([{"zip": "0150"}, {"city": "Oslo"}, {"zip": 150, "city": "Oslo"}]),
        ),
    ] {
        assert_eq!(server.call("n", json!({key: right})).data()[key], right);
        for value in wrong.as_array().unwrap() {
            let reply = server.call("n", json!({key: value}));
            reply.has(&format!("`{key}`")).error("bad_request");
        }
    }
}

#[test]
fn text_and_whole_floats_arrive_in_their_declared_types() {
    let project = declaring();
    assert_eq!(
        project
            .json("call n even=4 sizes=1 sizes=2 to.zip=0150 to.city=Oslo")
            .data(),
        json!({"even": 4, "sizes": [1, 2], "to": {"zip": "0150", "city": "Oslo"}})
    );
    let to = json!({"zip": "1", "city": "Oslo", "floor": 2.0});
    let given = json!({"count": 3.0, "even": 4.0, "sizes": [1.0], "to": to});
    let data = project.serve("").call("n", given).data();
    let numbers = [
        &data["count"],
        &data["even"],
        &data["sizes"][0],
        &data["to"]["floor"],
    ];
    assert_eq!(numbers.map(Value::as_i64), [3, 4, 1, 2].map(Some));
}

#[test]
fn a_quoted_number_is_a_number_where_the_default_is_one_and_it_prints_the_same() {
    let project = Project::new();
    let config = "## config\n```yaml\na: 1\nb: 1.5\nc: 1\nd: '1'\nrows: []\n```\n";
    project.node("n", fetch("lua", "result = config") + config);
    let server = project.serve("");
    // A body with a list takes another way into Lua than one without.
    for rows in [json!(null), json!([1])] {
        let given = json!({"a": "3", "b": "-2.5", "c": "007", "d": "3", "rows": rows});
        let data = server.call("n", given).data();
        let found = json!([data["a"], data["b"], data["c"], data["d"]]);
        assert_eq!(found, json!([3, -2.5, "007", "3"]));
    }
}

#[test]
fn a_broken_schema_is_the_nodes_fault_and_no_reference_is_fetched() {
    let project = Project::new();
    let upstream = Upstream::start(|_| Response::new(200, "{}"));
    project.file("schema.json", "{}");
    for declaration in [
        format!("{{$ref: '{}/schema.json'}}", upstream.url),
        format!(
            "{{$ref: 'file://{}'}}",
            project.path("schema.json").display()
        ),
        "{pattern: '('}".into(),
        "{maxLength: long}".into(),
    ] {
        let metadata = format!("params: {{x: {declaration}}}");
        project.node("n", fetch_under(&metadata, "lua", "result = 1"));
        project.json("call n x=1").has("params.x").error("bad_node");
        project.run("check").failure();
    }
    assert!(upstream.received().is_empty());
}
