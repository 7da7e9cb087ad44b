//! JSON that goes straight into Lua, against the same text by way of a tree.

use proptest::prelude::*;

use super::*;
use crate::value::generate;

/// Shows all that a fence can tell of a value: what `pairs` finds, and the nulls that it doesn't.
const SHOW: &str = r#"
    local function show(value)
      if type(value) ~= "table" then return (math.type(value) or type(value)) .. ":" .. tostring(value) end
      local seen = {}
      for key, item in pairs(value) do seen[#seen + 1] = key .. "=" .. show(item) end
      table.sort(seen)
      return json.encode(value) .. "(" .. table.concat(seen, ",") .. ")"
    end
"#;

/// Mostly with the same keys, at two levels.
fn row() -> impl Strategy<Value = String> {
    let value = || prop_oneof![9 => r#"[1-9]|true|"[a-z]{1,50}"|\[1\]"#, 1 => "null"];
    let key = prop_oneof![9 => "b", 1 => "a|c"];
    (value(), key, value(), value()).prop_map(|(first, key, second, third)| {
        format!(r#"{{"a": {first}, "{key}": {second}, "inner": {{"x": {third}}}}}"#)
    })
}

proptest! {
    #![proptest_config(generate::config(600))]

    #[test]
    fn decoding_gives_the_values_and_errors_of_the_parser(text in generate::json()) {
        let mut bench = Bench::with_limits(Limits { nesting: 5, ..Limits::default() });
        let escaped: String = text.iter().map(|byte| format!("\\{byte:03}")).collect();
        let decoded = bench.run(&format!("{SHOW} result = show(json.decode('{escaped}'))"));
        match json::parse(&text, 5) {
            Ok(value) => {
                bench.config = map! {"list" => vec![value]};
                prop_assert_eq!(decoded, bench.run(&format!("{SHOW} result = show(config.list[1])")));
            }
            Err(error) => {
                let told = decoded.unwrap_err();
                prop_assert_eq!(told.message(), error.message());
                prop_assert_eq!(told.kind() == ErrorKind::Limit, error.kind() == ErrorKind::Limit);
            }
        }
    }

    /// The collector is made to run all the time, as rows are written without Lua's help.
    #[test]
    fn rows_are_decoded_as_they_were_written(rows in prop::collection::vec(row(), 4..60), pause in 0..3) {
        let text = format!("[{}]", rows.join(","));
        let mut bench = Bench::new();
        bench.config = map! {"text" => text.as_str(), "rows" => parse(&text)};
        let collector = ["'incremental', 1, 1, 1", "'generational', 1", "'count'"][pause as usize];
        let lua = format!("{SHOW} collectgarbage({collector}) local rows = json.decode(config.text)
            collectgarbage() result = show(rows) == show(config.rows)");
        prop_assert_eq!(bench.run(&lua), Ok(true.into()));
    }

    #[test]
    fn a_body_gives_the_same_config_built_or_unbuilt(
        entries in prop::collection::vec(("a|b|get", generate::json()), 0..5),
    ) {
        let valid = entries.iter().filter(|(_, text)| json::parse(text, 50).is_ok());
        let written = valid.map(|(key, text)| format!("\"{key}\":{}", String::from_utf8_lossy(text)));
        let body = format!("{{{}}}", written.collect::<Vec<_>>().join(",").replace(":\u{feff}", ":"));
        let tape = Tape::parse(body.as_bytes(), 100, usize::MAX).unwrap();
        let lua = format!("{SHOW} result = show(config)");

        let mut bench = Bench::new().config(&body);
        let built = bench.run(&lua).unwrap();
        bench.config = tape.entries().into_outline();
        prop_assert_eq!(bench.run_on(Some(&tape), Form::Tree, &lua), Ok(built));
    }
}
