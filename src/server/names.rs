//! A slug as it is spelt in a URL, and where only identifiers will do.

use percent_encoding::{AsciiSet, utf8_percent_encode};
use ring::digest::{SHA256, digest};

use crate::formats::hex;
use crate::system::http::url::COMPONENT;

const URL_PATH: &AsciiSet = &COMPONENT.remove(b'/');

/// The protocol allows a tool's name 128 characters and dots, but the models' own APIs don't.
const LONGEST_IDENTIFIER: usize = 64;
const SLASH: &str = "__";
/// Stands before a hash, and in no identifier without one.
const HASH_MARK: &str = "___";
const HASH_BYTES: usize = 6;

pub(super) fn in_url(slug: &str) -> String {
    utf8_percent_encode(slug, URL_PATH).to_string()
}

/// Up to 64 letters, digits, `_` and `-`. It depends on no other node, so it never changes hands.
pub(super) fn identifier(slug: &str) -> String {
    let is_legal = |letter: char| letter.is_ascii_alphanumeric() || matches!(letter, '_' | '-');
    let name = slug.replace('/', SLASH);
    let reads_back = !name.contains(HASH_MARK) && plain_slug(&name) == slug;
    if reads_back && name.len() <= LONGEST_IDENTIFIER && name.chars().all(is_legal) {
        return name;
    }
    let mut name = name.replace(|letter| !is_legal(letter), "-");
    name.truncate(LONGEST_IDENTIFIER - HASH_MARK.len() - 2 * HASH_BYTES);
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
