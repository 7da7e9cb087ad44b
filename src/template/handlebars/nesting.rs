//! Refuses a template that would overflow the parser's stack.

use crate::error::{ErrorKind, Result};

/// The parser recurses, unchecked, for each of these.
const MAX_BLOCKS: usize = 1000;
const MAX_BRACKETS_IN_A_TAG: usize = 100;
/// Nesting that is this many times below each limit fits in any thread's stack.
const SHALLOW: usize = 10;

pub(super) struct Survey<'a> {
    /// What stands between each pair of double braces.
    pub tags: Vec<&'a str>,
    pub is_shallow: bool,
}

pub(super) fn check(text: &str) -> Result<Survey<'_>> {
    let refuse = |what| Err(ErrorKind::BadNode.because(format!("the template has over {what}")));
    let (mut rest, mut blocks) = (text, 0);
    let (mut tags, mut is_shallow) = (Vec::new(), true);
    while let Some((_, tag)) = rest.split_once("{{") {
        let start = tag.trim_start_matches(['~', ' ', '\t', '\r', '\n']);
        blocks += usize::from(start.starts_with(['#', '^']) || start.starts_with("else"));
        if blocks > MAX_BLOCKS {
            return refuse(format!("{MAX_BLOCKS} blocks"));
        }
        let (brackets, after) = if start.starts_with('!') {
            (0, tag)
        } else {
            scan_tag(tag)
        };
        if brackets > MAX_BRACKETS_IN_A_TAG {
            return refuse(format!("{MAX_BRACKETS_IN_A_TAG} brackets in one tag"));
        }
        is_shallow &= blocks <= MAX_BLOCKS / SHALLOW && brackets <= MAX_BRACKETS_IN_A_TAG / SHALLOW;
        tags.push(&tag[..tag.len() - after.len()]);
        rest = after;
    }
    Ok(Survey { tags, is_shallow })
}

/// How many brackets a tag opens outside its strings, and the text after it.
fn scan_tag(tag: &str) -> (usize, &str) {
    let (mut brackets, mut quote) = (0, None);
    let mut characters = tag.char_indices();
    while let Some((at, character)) = characters.next() {
        match (quote, character) {
            (Some(_), '\\') => drop(characters.next()),
            (Some(open), _) if open == character => quote = None,
            (None, '"' | '\'') => quote = Some(character),
            (None, '(' | '[' | '{') => brackets += 1,
            (None, '}') if tag[at..].starts_with("}}") => return (brackets, &tag[at..]),
            _ => {}
        }
    }
    (brackets, "")
}
