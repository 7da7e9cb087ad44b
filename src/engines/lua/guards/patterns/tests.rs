//! The interruptible functions against Lua's own, side by side in one VM.

use proptest::prelude::*;

use super::*;
use crate::engines::lua::vm::{Native, Vm};
use crate::value::generate;

/// Each without its guard, so that it runs on short subjects too.
const OURS: [(&str, Native); 4] = [
    ("find", |stack| {
        let (query, start) = Query::with_start(stack).unwrap();
        interruptibly(stack, |stack| find_from(stack, query, start))
    }),
    ("match", |stack| {
        let (query, start) = Query::with_start(stack).unwrap();
        interruptibly(stack, |stack| match_from(stack, query, start))
    }),
    ("gmatch", |stack| {
        push_iterator(stack, Query::with_start(stack).unwrap().1)
    }),
    ("gsub", |stack| {
        let query = Query::of(stack).unwrap();
        let most = optional_integer(stack, 4, i64::MAX).unwrap();
        interruptibly(stack, |stack| substitute(stack, query, most))
    }),
];

/// Returns what Lua's functions give, or raises the first difference.
const COMPARISON: &str = r#"
    local ours, subject, pattern, template, number = ...
    local function show(...)
      local parts = table.pack(...)
      for at = 1, parts.n do parts[at] = ("%q"):format(parts[at]) end
      return table.concat(parts, " ")
    end
    local function each(library)
      local following, seen = library.gmatch(subject, pattern, number), {}
      repeat
        local step = table.pack(pcall(following))
        seen[#seen + 1] = show(table.unpack(step, 1, step.n))
      until not step[1] or step.n == 1
      return table.concat(seen, "; ")
    end
    local function compare(name, ...)
      local theirs = show(pcall(string[name], subject, pattern, ...))
      local mine = show(pcall(ours[name], subject, pattern, ...))
      if mine ~= theirs then error(name .. " gave " .. mine .. " and not " .. theirs) end
      return theirs
    end
    if each(ours) ~= each(string) then error("gmatch gave " .. each(ours) .. " and not " .. each(string)) end
    compare("find", number)
    compare("find", number, true)
    compare("match", number)
    compare("gsub", template)
    compare("gsub", 1.5, number)
    compare("gsub", {a = "A", b = false, ab = {}, 7, [""] = "_"})
    compare("gsub", function(first, ...) if first == "1" then error("one") end return first ~= "b" and show(first, ...) end)
    return compare("find")
"#;

fn compare(subject: &[u8], pattern: &[u8], template: &[u8], number: i64) -> Result<String, String> {
    let outcome = Vm::with_standard_libraries(true)
        .unwrap()
        .enter(None, |stack| {
            assert!(stack.compile(COMPARISON.as_bytes(), b"=comparison").is_ok());
            let ours = stack.push_table(0, OURS.len());
            for (name, native) in OURS {
                stack.set_field(ours, name, |stack| stack.push_function(native, 0));
            }
            for text in [subject, pattern, template] {
                stack.push_bytes(text);
            }
            stack.push_integer(number);
            let agreed = stack.call(5).is_ok();
            let text = String::from_utf8_lossy(stack.bytes(stack.top()).unwrap()).into_owned();
            if agreed { Ok(text) } else { Err(text) }
        });
    outcome.unwrap()
}

/// Up to `most` of the pieces, which `|` parts.
fn text_of(pieces: &'static [u8], most: usize) -> impl Strategy<Value = Vec<u8>> {
    let pieces: Vec<_> = pieces.split(|byte| *byte == b'|').collect();
    prop::collection::vec(prop::sample::select(pieces), 0..=most).prop_map(|it| it.concat())
}

proptest! {
    #![proptest_config(generate::config(3000))]

    #[test]
    fn generated_patterns_give_luas_results_and_errors(
        subject in text_of(b"a|a|a|b|b|ab|1| |(|)|]|-|%|^|\0|\xe9|Z", 10),
        pattern in text_of(
            b"a|a|b|.|.|*|+|-|?|(|)|()|(a*)|a+|%d*|(%a+)|(.-)|(.)|^|$|%|%a|%W|%d|%s|%1|%2|%0|%b()|%baa|%b|%f|%f[%w]|%f[^a]|[|]|[ab]|[^a]|\0",
            6,
        ),
        template in text_of(b"x|%0|%1|%2|%%|%", 3),
        number in -12_i64..14,
    ) {
        prop_assert_eq!(compare(&subject, &pattern, &template, number).err(), None);
    }
}

proptest! {
    #![proptest_config(generate::config(500))]

    #[test]
    fn generated_sets_hold_the_bytes_that_luas_do(members in text_of(b"a|f|-|-|%|%|]|^|d|S|\0|\xff", 6)) {
        let every_byte: Vec<u8> = (0..=255).collect();
        let pattern = [b"[", &members[..], b"]"].concat();
        prop_assert_eq!(compare(&every_byte, &pattern, b"", 1).err(), None);
    }
}

#[test]
fn every_class_holds_the_bytes_that_luas_does() {
    let every_byte: Vec<u8> = (0..=255).collect();
    for letter in 0..=255 {
        assert_eq!(compare(&every_byte, &[b'%', letter], b"", 1).err(), None);
    }
}

#[test]
fn the_limits_on_depth_and_captures_are_luas() {
    let subject = "a".repeat(250);
    for (piece, most, message) in [("a?", 199, "too complex"), ("(a)", 32, "too many captures")] {
        let outcome = |count| {
            let pattern = piece.repeat(count);
            compare(subject.as_bytes(), pattern.as_bytes(), b"", i64::MIN).unwrap()
        };
        assert!(outcome(most).starts_with("true"));
        assert!(outcome(most + 1).contains(message));
    }
}
