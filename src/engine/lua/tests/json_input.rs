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
