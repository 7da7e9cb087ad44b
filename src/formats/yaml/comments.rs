//! The comments that describe a map's keys.

use std::collections::HashMap;

use granit_parser::Event;

use crate::value::Map;

/// For each top-level key, the comment on its line, else the comment lines right above it.
pub(crate) fn key_comments(text: &str) -> Map {
    let mut keys = Vec::new();
    let mut comments = HashMap::new();
    let (mut depth, mut nodes) = (0, 0);
    for (event, span) in super::events(text, true).map_while(Result::ok) {
        if depth == 1 && event.is_node() {
            if let (Some((key, _)), 0) = (event.scalar(), nodes % 2) {
                keys.push((key.to_owned(), span.start.line()));
            }
            nodes += 1;
        }
        match event {
            Event::MappingStart { .. } | Event::SequenceStart { .. } => depth += 1,
            Event::MappingEnd { .. } | Event::SequenceEnd { .. } => depth -= 1,
            Event::Comment { value, .. } => {
                let comment = value.trim_start_matches('#').trim().to_owned();
                if !is_disabled_setting(&comment) {
                    comments.insert(span.start.line(), (comment, span.start.col() == 0));
                }
            }
            _ => {}
        }
    }
    let mut described = Map::new();
    for (key, line) in keys {
        let mut lines = Vec::from_iter(comments.remove(&line).map(|(comment, _)| comment));
        if lines.is_empty() {
            let above = (1..line).rev().map_while(|line| comments.remove(&line));
            lines.extend(above.map_while(|(comment, is_alone)| is_alone.then_some(comment)));
            lines.reverse();
        }
        if lines.iter().any(|line| !line.is_empty()) {
            described.insert(key, lines.join(" ").trim());
        }
    }
    described
}

/// Whether a comment is an entry that was commented out, such as `api_key: sk-123`. Descriptions are
/// shown to callers who may not see the values, and an old value may still be a secret.
fn is_disabled_setting(comment: &str) -> bool {
    let Some((key, value)) = comment.split_once(": ") else {
        return false;
    };
    let value = value.split(" #").next().unwrap_or(value).trim();
    !key.contains(' ') && (!value.contains(' ') || value.starts_with(['"', '\'', '[', '{']))
}

#[cfg(test)]
mod tests {
    #[test]
    fn an_entry_that_is_commented_out_describes_nothing() {
        let text = "# key: sk-old  # until May\nkey: sk-new\n# token: 'Bearer x'\n# Note: in whole seconds\nwait: 3\n";
        let expected = map! {"wait" => "Note: in whole seconds"};
        assert_eq!(super::key_comments(text), expected);
    }
}
