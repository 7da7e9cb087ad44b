use proptest::prelude::*;

use super::expression::MAX_OPERATORS;
use super::functions::{from_variable, to_variable};
use super::*;
use crate::error::ErrorKind;
use crate::formats::json;
use crate::middleware::invocation::example;
use crate::value::{Map, generate};

/// Its keys are sorted, so that the crate's interpreter can be compared with ours.
const DATA: &str =
    r#"{"a": [{"a": [1, [2]], "b": 3}, {"b": 1}, null, [4, 5], 0], "b": {"a": "", "b": [3, 1]}}"#;

fn search(expression: &str, data: &str) -> Result<Value> {
    let (data, blocks) = (json::parse(data.as_bytes(), 100)?, Map::new());
    let call = example(&blocks);
    let found = Query::parse(expression)?.search(&data, &Allowance::new(&data, &call))?;
    Ok(found.into_owned())
}

#[test]
fn functions_work_and_maps_keep_their_order() {
    let data = r#"[{"z": 2, "a": "x"}, {"z": 1, "a": "y"}]"#;
    for (expression, expected) in [
        ("sort_by(@, &z)[0]", r#"{"z":1,"a":"y"}"#),
        ("max_by(@, &z).a", r#""x""#),
        ("[?a > 'x'].{q: z, b: a}", r#"[{"q":1,"b":"y"}]"#),
        ("merge([0], {b: `1`}) | keys(@)", r#"["z","a","b"]"#),
        ("join('+', map(&to_string(z), @))", r#""2+1""#),
        ("sum([].z)", "3"),
        ("length([0].missing)", "null"),
    ] {
        assert_eq!(search(expression, data).unwrap().to_string(), expected);
    }
    for expression in ["nothing(@)", "sort_by(@, &@)", "abs('x')", "[::0]", "[?"] {
        let error = search(expression, data).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::BadRequest, "{expression}");
    }
}

#[test]
fn an_expression_can_neither_explode_nor_overflow_the_stack() {
    for expression in [["[@,@,@,@]"; 40].join("|"), "(".repeat(4000)] {
        assert_eq!(
            search(&expression, DATA).unwrap_err().kind(),
            ErrorKind::Limit
        );
    }
    let deepest = "[".repeat(MAX_OPERATORS) + "@" + &"]".repeat(MAX_OPERATORS);
    assert!(search(&deepest, "1").is_ok());
}

fn expression() -> impl Strategy<Value = String> {
    let index = "(-[1-6]|[0-6])";
    let step = format!(
        r"\.[ab*]|\[\*?\]|\[{index}\]|\[{index}?:{index}?:(-?[12])?\]|\[\?!?[ab]\]|\[\?b (<|>=|==|!=) `[13]`\]|\.\[a, b\]|\.\{{a: b, b: a\}}"
    );
    let chain = format!("[ab]({step}){{0,3}}");
    prop::string::string_regex(&format!(r"{chain}( (\||\|\||&&) {chain})?")).unwrap()
}

proptest! {
    #![proptest_config(generate::config(2048))]

    #[test]
    fn results_agree_with_the_crates_interpreter(expression in expression()) {
        let data = to_variable(&json::parse(DATA.as_bytes(), 100).unwrap());
        let theirs = jmespath::compile(&expression).ok().and_then(|it| it.search(data).ok());
        prop_assert_eq!(search(&expression, DATA).ok(), theirs.map(|it| from_variable(&it)));
    }
}
