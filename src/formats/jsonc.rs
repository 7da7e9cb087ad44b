//! JSON with comments and trailing commas, as editors' settings are written.

use std::ops::Range;

/// The text with spaces in place of its comments and trailing commas, which is strict JSON. All
/// else keeps its offset and its line.
pub(crate) fn blanked(text: &str) -> String {
    let mut strict = String::with_capacity(text.len());
    for extra in extras(text) {
        strict.push_str(&text[strict.len()..extra.start]);
        let blank = |byte| if byte == b'\n' { '\n' } else { ' ' };
        strict.extend(text[extra].bytes().map(blank));
    }
    strict.push_str(&text[strict.len()..]);
    strict
}

/// The line, from 1, on which the first comment starts.
pub(super) fn first_comment_line(text: &str) -> Option<usize> {
    let mut starts = extras(text).into_iter().map(|extra| extra.start);
    let start = starts.find(|start| text[*start..].starts_with('/'))?;
    Some(text[..start].matches('\n').count() + 1)
}

/// The comments and trailing commas, in order. A `/*` that is never closed doesn't count.
fn extras(text: &str) -> Vec<Range<usize>> {
    let bytes = text.as_bytes();
    let mut found = Vec::new();
    let (mut at, mut in_string) = (0, false);
    // The last byte that means something, and a comma that follows a value.
    let (mut last, mut comma) = (b'[', None);
    while let Some(&byte) = bytes.get(at) {
        let start = at;
        at += 1;
        match (byte, bytes.get(at)) {
            (b'"', _) => in_string = !in_string,
            (b'\\', _) if in_string => at += 1,
            _ if in_string || byte.is_ascii_whitespace() => continue,
            (b'/', Some(b'/')) => {
                at = super::lines::line_end(text, start);
                found.push(start..at);
                continue;
            }
            (b'/', Some(b'*')) => {
                let Some(length) = text[at + 1..].find("*/") else {
                    break;
                };
                at += length + 3;
                found.push(start..at);
                continue;
            }
            (b']' | b'}', _) => found.extend(comma.clone()),
            _ => {}
        }
        comma = (byte == b',' && !b"[{,".contains(&last)).then_some(start..at);
        last = byte;
    }
    found.sort_by_key(|extra| extra.start);
    found
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::formats::json;
    use crate::value::generate;

    proptest! {
        #![proptest_config(generate::config(256))]

        #[test]
        fn comments_and_a_last_comma_change_no_value(value in generate::value(), note in "[a-zé\"/\\\\,\\]]{0,8}") {
            let text = format!("[ /*{note}*/ {value:#}, //{note}\n]");
            let read = json::parse(blanked(&text).as_bytes(), 100);
            prop_assert_eq!(read, Ok(vec![value].into()));
        }

        #[test]
        fn any_text_keeps_its_length(text in "[é\"/*\\\\,\\]\n1]{0,16}") {
            prop_assert_eq!(blanked(&text).len(), text.len());
        }
    }
}
