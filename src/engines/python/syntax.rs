//! Python, as far as it can be read without running it.

use crate::node::code::{Lexeme, Syntax, past_line, quoted};

pub(super) const SYNTAX: Syntax = Syntax {
    lexeme,
    loader: None,
    has_methods: false,
    reads_absent_keys: false,
};

fn lexeme(text: &str) -> Option<(Lexeme<'_>, &str)> {
    if text.starts_with('#') {
        return Some((Lexeme::Nothing, past_line(text)));
    }
    let prefix = text
        .bytes()
        .take(2)
        .take_while(|letter| b"rbfuRBFU".contains(letter))
        .count();
    let (inside, after) = quoted(&text[prefix..], &["\"\"\"", "'''", "\"", "'"])?;
    match text[..prefix].contains(['f', 'F']) {
        true => Some((Lexeme::Pattern(inside), after)),
        false => Some((Lexeme::Text(inside), after)),
    }
}
