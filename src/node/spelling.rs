//! What tells apart headings that have the same words.

/// A name as it is written, but for its letter case, its spacing and the style of its emoji.
pub(super) fn spelling(name: &str) -> String {
    let mut lowered = lower_case(name);
    lowered.retain(|c| !matches!(c, '\u{fe0e}' | '\u{fe0f}'));
    let mut spelt = String::with_capacity(lowered.len());
    spelt.extend(lowered.split_whitespace().flat_map(|it| [" ", it]).skip(1));
    spelt
}

/// With accents composed, since macOS and some keyboards write them as separate marks.
pub(crate) fn lower_case(text: &str) -> String {
    if text.is_ascii() {
        return text.to_ascii_lowercase();
    }
    // The lower case of `İ` keeps a dot that nobody types.
    let lowered = text.to_lowercase().replace("i\u{307}", "i");
    unicode_normalization::UnicodeNormalization::nfc(lowered.as_str()).collect()
}

/// What carries meaning and is no letter, unlike punctuation: emoji, symbols and word signs.
pub(super) fn signs(name: &str) -> impl Iterator<Item = char> {
    let is_symbol = |c: &char| {
        let is_currency = matches!(c, '$' | '¢'..='¥' | '₠'..='\u{20cf}');
        let is_picture = matches!(c, '←'..='\u{2bff}' | '\u{1f000}'..='\u{1faff}');
        (is_currency || is_picture) && !c.is_alphanumeric()
    };
    name.chars().filter(is_symbol).chain(word_signs(name))
}

/// The signs that end a word and make it another: those of `C++`, `F#`, `A*` and `B-`.
pub(super) fn word_signs(name: &str) -> impl Iterator<Item = char> {
    let is_sign = |c| matches!(c, '+' | '#' | '*' | '-');
    let words = name.split(move |c: char| !c.is_alphanumeric() && !is_sign(c));
    words.flat_map(move |word| match word.trim_end_matches(is_sign) {
        "" => "".chars(),
        stem => word[stem.len()..].chars(),
    })
}

/// Splits `Getting started {#setup}` into its words and its id. Classes may stand beside the id.
pub(crate) fn split_id(heading: &str) -> Option<(&str, &str)> {
    let (words, attributes) = heading.trim_end().strip_suffix('}')?.rsplit_once('{')?;
    let mut attributes = attributes.trim_start_matches(':').split_whitespace();
    let id = attributes.find_map(|it| it.strip_prefix('#'))?;
    (!id.is_empty()).then_some((words.trim_end(), id))
}
