//! Marks the words of a search in a text.

use std::fmt::Write;
use std::ops::Range;

use super::html::Text;
use crate::folder::fold;

/// A search has no more.
const MAX_WORDS: usize = 64;

/// The words of a query, as they are compared.
pub(super) fn words_of(query: &str) -> Vec<String> {
    query.split_whitespace().take(MAX_WORDS).map(fold).collect()
}

/// The text, escaped, with `<mark>` around each hit.
pub(super) fn to_html(text: &str, words: &[String]) -> String {
    let mut html = String::with_capacity(text.len());
    for token in text.split_inclusive(char::is_whitespace) {
        let mut done = 0;
        for hit in hits(token.trim_end(), words) {
            if hit.end > done {
                let start = hit.start.max(done);
                let (before, word) = (Text(&token[done..start]), Text(&token[start..hit.end]));
                let _infallible = write!(html, "{before}<mark>{word}</mark>");
                done = hit.end;
            }
        }
        let _infallible = write!(html, "{}", Text(&token[done..]));
    }
    html
}

/// In order. Where folding has moved the letters of a token, the hit is all of it.
fn hits(token: &str, words: &[String]) -> Vec<Range<usize>> {
    let folded = fold(token);
    let found = (words.iter()).flat_map(|word| folded.match_indices(word.as_str()));
    let in_token = |(at, word): (usize, &str)| match token.get(at..at + word.len()) {
        Some(same) if fold(same) == word => at..at + word.len(),
        _ => 0..token.len(),
    };
    let mut hits: Vec<_> = found.map(in_token).collect();
    hits.sort_by_key(|hit| hit.start);
    hits
}
