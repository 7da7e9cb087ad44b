use proptest::prelude::*;

use super::*;
use crate::formats::yaml::{parse, to_string};
use crate::value::generate;

fn read(text: &str) -> Result<Value> {
    parse(text, &Limits::default())
}

#[test]
fn scalars_follow_the_core_schema() {
    assert_eq!(
        read(
            "[no, on, 2026-01-02, 02134, 1.0, 1e3, 0x1F, -7, ~, True, '1', !!str 1, !!float 1, 1.2.3, inf]"
        ),
        Ok(value(
            r#"["no", "on", "2026-01-02", "02134", 1.0, 1e3, 31, -7, null, true, "1", "1", 1.0, "1.2.3", "inf"]"#
        ))
    );
    assert_eq!(read("# nothing\n"), Ok(Value::Null));
}

#[test]
fn own_keys_win_over_merged_ones_and_earlier_merges_over_later() {
    let merged =
        read("- &a {x: 1, y: 1}\n- &b {x: 2, z: 2}\n- {y: 3, <<: [*a, *b], '<<': 4}").unwrap();
    assert_eq!(
        merged.as_list().unwrap()[2],
        value(r#"{"x": 1, "y": 3, "z": 2, "<<": 4}"#)
    );
}

#[test]
fn what_is_not_data_is_refused_on_its_line() {
    for fault in [
        "a: 2",
        "b: .nan",
        "b: -.inf",
        "b: 9223372036854775808",
        "b: !Ref x",
        "b: {{ x }}",
        "b: &b [*b]",
        "<<: 1",
        "b: [",
    ] {
        let error = read(&format!("a: 1\n{fault}\n")).unwrap_err();
        assert_eq!(
            (error.kind(), error.line()),
            (ErrorKind::BadNode, Some(2)),
            "{fault}"
        );
    }
    assert!(
        read(r#"{"a": 1, "a": 2}"#)
            .unwrap_err()
            .message()
            .contains("duplicate key `a`")
    );
    assert!(read("a: 1\n---\nb: 2").is_err());
}

#[test]
fn depth_and_alias_expansion_are_limited() {
    let aliases = |levels, item: &str| {
        let level = |n: usize| format!("- &a{n} {}\n", item.replace('*', &format!("*a{}", n - 1)));
        "- &a0 x\n".to_owned() + &(1..levels).map(level).collect::<String>()
    };
    for text in [
        "[".repeat(100_000),
        "- ".repeat(101),
        aliases(200, "[*]"),
        aliases(30, "[*, *, *, *, *]"),
    ] {
        assert_eq!(read(&text).unwrap_err().kind(), ErrorKind::Limit);
    }
    assert!(read(&"- ".repeat(100)).is_ok());
}

#[test]
fn a_very_long_key_is_read_back() {
    let map = Value::from(map! {"k".repeat(2000) => map! {"j".repeat(2000) => 1}});
    assert_eq!(read(&to_string(&map)), Ok(map));
}

proptest! {
    #![proptest_config(generate::config(512))]

    #[test]
    fn what_is_written_is_read_back(value in generate::value()) {
        prop_assert_eq!(read(&to_string(&value)), Ok(value));
    }

    #[test]
    fn json_is_yaml(value in generate::value()) {
        prop_assert_eq!(read(&format!("{value:#}")), Ok(value.clone()));
        prop_assert_eq!(read(&format!("{value} # not only JSON")), Ok(value));
    }
}
