//! Patterns in which `*` stands for any text.

/// The characters of a pattern that don't stand for themselves.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Wildcards {
    /// For slugs, which may hold a question mark.
    Star,
    /// `?` is any one character.
    StarAndQuestionMark,
}

impl Wildcards {
    /// Whether the whole text fits the pattern.
    pub fn fit(self, pattern: &str, mut text: impl Iterator<Item = char> + Clone) -> bool {
        let takes = |wanted: char, found: char| {
            wanted == found || (wanted == '?' && self == Self::StarAndQuestionMark)
        };
        let mut pattern = pattern.chars();
        // Only the latest star ever needs to take more of the text.
        let mut after_star = None;
        loop {
            match pattern.next() {
                Some('*') if pattern.as_str().is_empty() => return true,
                Some('*') => after_star = Some((pattern.clone(), text.clone())),
                wanted => match (wanted, text.next(), &mut after_star) {
                    (None, None, _) => return true,
                    (Some(wanted), Some(found), _) if takes(wanted, found) => {}
                    (_, None, _) | (_, _, None) => return false,
                    (_, _, Some((rest, resumed))) => {
                        resumed.next();
                        (pattern, text) = (rest.clone(), resumed.clone());
                    }
                },
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::value::generate::config(1024))]

        #[test]
        fn a_pattern_takes_what_its_regex_does(pattern in "[aé/*?]{0,6}", text in "[aé/?]{0,8}") {
            for (wildcards, mark) in [(Wildcards::Star, r"\?"), (Wildcards::StarAndQuestionMark, ".")] {
                let expression = format!("^{}$", pattern.replace('*', ".*").replace('?', mark));
                let expected = regex::Regex::new(&expression).unwrap().is_match(&text);
                prop_assert_eq!(wildcards.fit(&pattern, text.chars()), expected);
            }
        }
    }
}
