//! A slug as it is spelt in a URL, and where only identifiers will do.

use percent_encoding::{AsciiSet, utf8_percent_encode};
use ring::digest::{SHA256, digest};

use crate::formats::hex;
use crate::formats::percent::COMPONENT;

const URL_PATH: &AsciiSet = &COMPONENT.remove(b'/');

/// MCP allows 128 characters and dots in a tool's name, but the APIs of language models don't.
const MAX_IDENTIFIER_LENGTH: usize = 64;
const SLASH: &str = "__";
/// Separates a shortened name from its hash. No identifier without a hash contains it.
const HASH_MARK: &str = "___";
const HASH_BYTES: usize = 6;

pub(super) fn in_url(slug: &str) -> String {
    utf8_percent_encode(slug, URL_PATH).to_string()
}

/// A slug as a tool's name: up to 64 letters, digits, `_` and `-`. It depends on the slug alone, so
/// adding a node never renames another's tool.
pub(super) fn identifier(slug: &str) -> String {
    let is_legal = |letter: char| letter.is_ascii_alphanumeric() || matches!(letter, '_' | '-');
    let name = slug.replace('/', SLASH);
    let reads_back = !name.contains(HASH_MARK) && plain_slug(&name) == slug;
    if reads_back && name.len() <= MAX_IDENTIFIER_LENGTH && name.chars().all(is_legal) {
        return name;
    }
    let mut name = name.replace(|letter| !is_legal(letter), "-");
    name.truncate(MAX_IDENTIFIER_LENGTH - HASH_MARK.len() - 2 * HASH_BYTES);
    name.push_str(HASH_MARK);
    let hash = digest(&SHA256, slug.as_bytes());
    name + &hex(&hash.as_ref()[..HASH_BYTES])
}

/// The slug that an identifier stands for, unless it ends in a hash.
pub(super) fn plain_slug(identifier: &str) -> String {
    identifier.replace(SLASH, "/")
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::value::generate;

    proptest! {
        #![proptest_config(generate::config(128))]

        #[test]
        fn identifiers_are_legal_and_distinct(
            slugs in prop::collection::hash_set("[a_/é .]{1,5}|a{60,70}", 1..100),
        ) {
            let names: std::collections::HashSet<_> = slugs.iter().map(|it| identifier(it)).collect();
            prop_assert_eq!(names.len(), slugs.len());
            for name in names {
                prop_assert!(name.len() <= 64);
                prop_assert!(name.bytes().all(|it| it.is_ascii_alphanumeric() || b"_-".contains(&it)));
            }
        }
    }
}
