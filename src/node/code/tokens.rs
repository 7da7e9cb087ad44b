//! Splits code into names, strings and signs. It accepts anything: syntax is the
//! compilers' business.

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Lexeme<'a> {
    /// A name, keyword or number.
    Name(&'a str),
    /// What stands between a string's quotes, escapes and all.
    Text(&'a str),
    /// The inside of a string with interpolation, such as Python's f-string, whose value isn't known.
    Pattern(&'a str),
    Sign(&'a str),
    Nothing,
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct Token<'a> {
    pub lexeme: Lexeme<'a>,
    pub line: usize,
}

/// How a language differs from others.
#[derive(Debug)]
pub(crate) struct Syntax {
    /// The comment or string that a text starts with, if any, and what follows it.
    pub lexeme: fn(&str) -> Option<(Lexeme<'_>, &str)>,
    /// The function that loads a module of the nodes folder.
    pub loader: Option<&'static str>,
    /// `a:b` is a method. Otherwise a colon, `as` and `for` may bind a global.
    pub has_methods: bool,
    /// An absent key can be read, and so `or` gives it a default.
    pub reads_absent_keys: bool,
}

/// Those that would be misread as `=` or `.` if they were split.
const LONG_SIGNS: [&str; 7] = ["==", "~=", "!=", "<=", ">=", ":=", ".."];

pub(super) fn scan<'a>(syntax: &Syntax, source: &'a str, mut line: usize) -> Vec<Token<'a>> {
    let mut tokens = Vec::new();
    let mut rest = source;
    while !rest.is_empty() {
        let (lexeme, after) = (syntax.lexeme)(rest).unwrap_or_else(|| common_lexeme(rest));
        if lexeme != Lexeme::Nothing {
            tokens.push(Token { lexeme, line });
        }
        line += rest[..rest.len() - after.len()].matches('\n').count();
        rest = after;
    }
    tokens
}

fn common_lexeme(text: &str) -> (Lexeme<'_>, &str) {
    let after_space = text.trim_start();
    if after_space.len() < text.len() {
        return (Lexeme::Nothing, after_space);
    }
    let after_name =
        text.trim_start_matches(|letter: char| letter.is_alphanumeric() || letter == '_');
    if after_name.len() < text.len() {
        let name = &text[..text.len() - after_name.len()];
        return (Lexeme::Name(name), after_name);
    }
    let long = LONG_SIGNS.iter().find(|sign| text.starts_with(*sign));
    let (sign, after) = text.split_at(long.map_or(text.ceil_char_boundary(1), |sign| sign.len()));
    (Lexeme::Sign(sign), after)
}

pub(crate) fn past_line(text: &str) -> &str {
    text.split_once('\n').map_or("", |(_, after)| after)
}

/// The inside of a string that opens with one of the quotes, and what follows it.
pub(crate) fn quoted<'a>(text: &'a str, quotes: &[&str]) -> Option<(&'a str, &'a str)> {
    let quote = quotes.iter().find(|quote| text.starts_with(**quote))?;
    let inside = &text[quote.len()..];
    let mut characters = inside.char_indices();
    while let Some((at, character)) = characters.next() {
        if character == '\\' {
            characters.next();
        } else if let Some(after) = inside[at..].strip_prefix(quote) {
            return Some((&inside[..at], after));
        }
    }
    Some((inside, ""))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::value::generate;

    proptest! {
        #![proptest_config(generate::config(512))]

        #[test]
        fn any_text_scans_with_its_lines_in_order(source in "[-\\[\\]='\"\\\\#frb.é \n]{0,24}", name in "lua|python") {
            let syntax = crate::engines::dialect(&name).unwrap().syntax.as_ref().unwrap();
            let lines: Vec<_> = scan(syntax, &source, 1).iter().map(|token| token.line).collect();
            prop_assert!(lines.is_sorted());
            prop_assert!(lines.last().is_none_or(|last| *last <= 1 + source.matches('\n').count()));
        }
    }
}
