//! Lua, as far as it can be read without running it.

use crate::node::code::{Lexeme, Syntax, past_line, quoted};

pub(super) const SYNTAX: Syntax = Syntax {
    lexeme,
    loader: Some("require"),
    has_methods: true,
    reads_absent_keys: true,
};

fn lexeme(text: &str) -> Option<(Lexeme<'_>, &str)> {
    if let Some(comment) = text.strip_prefix("--") {
        let after = long_bracket(comment).map_or_else(|| past_line(comment), |(_, after)| after);
        return Some((Lexeme::Nothing, after));
    }
    let (inside, after) = long_bracket(text).or_else(|| quoted(text, &["\"", "'"]))?;
    Some((Lexeme::Text(inside), after))
}

/// The inside of `[==[ … ]==]`, and what follows it.
fn long_bracket(text: &str) -> Option<(&str, &str)> {
    let opened = text.strip_prefix('[')?;
    let level = opened.bytes().take_while(|byte| *byte == b'=').count();
    let inside = opened[level..].strip_prefix('[')?;
    let closing = format!("]{}]", "=".repeat(level));
    Some(inside.split_once(&closing).unwrap_or((inside, "")))
}
