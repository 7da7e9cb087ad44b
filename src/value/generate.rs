//! Values for property tests.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::Value;

/// The same cases on every run, and no files left behind.
pub(crate) fn config(cases: u32) -> ProptestConfig {
    ProptestConfig {
        cases,
        rng_seed: RngSeed::Fixed(7778),
        failure_persistence: None,
        ..ProptestConfig::default()
    }
}

/// Text that leans towards what YAML, JSON and markdown give a meaning to.
pub(crate) fn text() -> impl Strategy<Value = String> {
    let awkward = [
        "",
        "no",
        "null",
        "~",
        "1.10",
        "02134",
        "a: b # c",
        "- x",
        "```",
        "~~~",
        "---",
        "<<",
        "get",
        " x ",
        "*a",
        "${n:config.x}",
        "$${",
        "{{include:n}}",
        "one\ntwo\n",
        "\r\n",
        "\u{0}",
        "\u{feff}",
        "\u{2028}",
        "é😀",
    ];
    prop_oneof![
        "[a-z]{1,6}",
        "[ -~\n\t]{0,12}",
        "\\PC{0,6}",
        prop::sample::select(awkward.to_vec()).prop_map(str::to_owned),
    ]
}

/// Any value that JSON can hold.
pub(crate) fn value() -> impl Strategy<Value = Value> {
    let scalar = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::Bool),
        any::<i64>().prop_map(Value::Int),
        (-9i64..99).prop_map(Value::Int),
        (prop::num::f64::NORMAL | prop::num::f64::ZERO).prop_map(Value::Float),
        text().prop_map(Value::String),
    ];
    scalar.prop_recursive(4, 24, 4, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..4).prop_map(Value::List),
            prop::collection::vec((text(), inner), 0..4)
                .prop_map(|pairs| Value::Map(pairs.into_iter().collect())),
        ]
    })
}

/// JSON as others write it, with repeated keys and odd numbers, and now and then a fault.
pub(crate) fn json() -> impl Strategy<Value = Vec<u8>> {
    let scalar = prop_oneof![
        value().prop_map(|value| format!("{value:#}")),
        "null|true|-?(0|[1-9][0-9]{0,20})(\\.[0-9]{1,20})?([eE][-+]?[0-9]{1,3})?",
        r#""([a-z é]{1,9}|\\[nt/"\\]|\\u00e9|\\ud83d|\\ud83d\\ude00){0,3}""#,
    ];
    let whole = scalar.prop_recursive(3, 16, 4, |inner| {
        let entry = ("a|b|get|\\\\u0061", inner.clone());
        let entry = entry.prop_map(|(key, value)| format!("\"{key}\": {value}"));
        prop_oneof![
            prop::collection::vec(inner, 0..4).prop_map(|items| format!("[{}]", items.join(","))),
            prop::collection::vec(entry, 0..4).prop_map(|all| format!("{{{}}}", all.join(",\t"))),
        ]
    });
    let stray = prop::sample::select(&b"\"\\,:[]{}-+.e0 \n\x0c\xff\xc3"[..]);
    let fault = prop::option::of((any::<prop::sample::Index>(), 0..2_usize, stray));
    ("\u{feff}?", whole, fault).prop_map(|(mark, text, fault)| {
        let mut bytes = (mark + &text).into_bytes();
        if let Some((place, replaced, stray)) = fault {
            let at = place.index(bytes.len());
            bytes.splice(at..at + replaced, [stray]);
        }
        bytes
    })
}
