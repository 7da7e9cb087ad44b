use super::*;

fn bind(node: &Node, pairs: &[&str]) -> Result<Value> {
    let given = pairs.iter().map(|pair| pair.split_once('=').unwrap());
    let given = given.map(|(key, text)| (key.into(), Parameter::Text(text.to_owned())));
    node.bind(node.config()?.value, given.collect())
        .map(Value::Map)
}

#[test]
fn text_takes_the_type_of_its_default() {
    let node = node(&config(
        "zip: '1'\ncount: 1\nloud: false\ntags: []\ndb: {host: a, port: 1}\nnone:",
    ));
    assert_eq!(
        bind(
            &node,
            &[
                "zip=02",
                "count=7",
                "loud=True",
                "tags=[1]",
                "db.port=2",
                "none=3",
                "new.a=4"
            ]
        ),
        Ok(value(
            r#"{"zip": "02", "count": 7, "loud": true, "tags": [1], "db": {"host": "a", "port": 2}, "none": "3", "new": {"a": "4"}}"#
        ))
    );
    for pair in [
        "count=abc",
        "count=99999999999999999999",
        "count=nan",
        "tags={}",
        "loud=maybe",
        "count.x=1",
        "db..x=1",
    ] {
        assert_eq!(
            bind(&node, &[pair]).unwrap_err().kind(),
            ErrorKind::BadRequest,
            "{pair}"
        );
    }
}

const STRICT: &str = "---\nparams:\n  size: {type: integer, required: true, minimum: 1}\n  unit: {enum: [GB, TB]}\n---\n";

#[test]
fn declared_parameters_make_a_node_strict() {
    let node = node(&(STRICT.to_owned() + &config("unit: GB\ninternal: 1")));
    assert_eq!(
        bind(&node, &["size=5"]),
        Ok(value(r#"{"unit": "GB", "internal": 1, "size": 5}"#))
    );
    for pairs in [
        &[][..],
        &["size=1.5"],
        &["size=0"],
        &["size=5", "unit=PB"],
        &["size=5", "internal=2"],
    ] {
        assert_eq!(
            bind(&node, pairs).unwrap_err().kind(),
            ErrorKind::BadRequest,
            "{pairs:?}"
        );
    }
}

#[test]
fn the_schema_comes_from_defaults_comments_and_declarations() {
    let schema = |text: &str| Value::from(node(text).input_schema().unwrap());
    assert_eq!(
        schema(&config(
            "a: 1  # how many\n# what\n# for\nb:\n  c: '#' # inner\nd:"
        )),
        value(
            r##"{"type": "object", "properties": {"a": {"type": "integer", "description": "how many", "default": 1},
            "b": {"type": "object", "description": "what for", "default": {"c": "#"}}, "d": {"default": null}}}"##
        )
    );
    assert_eq!(
        schema(STRICT),
        value(
            r#"{"type": "object", "required": ["size"], "additionalProperties": false,
            "properties": {"size": {"type": "integer", "minimum": 1}, "unit": {"enum": ["GB", "TB"]}}}"#
        )
    );
}
