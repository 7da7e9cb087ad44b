//! Letter case, which Lua knows only for ASCII. Each function appends its result to a string.

pub(super) fn upper(out: &mut String, text: &str) {
    convert(out, text, str::make_ascii_uppercase, char::to_uppercase);
}

pub(super) fn lower(out: &mut String, text: &str) {
    // Sigma alone has a form that depends on its neighbours.
    match !text.is_ascii() && text.contains('Σ') {
        true => out.push_str(&text.to_lowercase()),
        false => convert(out, text, str::make_ascii_lowercase, char::to_lowercase),
    }
}

/// Converts each run of ASCII at once. The standard library does so only for the first.
fn convert<Converted: Iterator<Item = char>>(
    out: &mut String,
    mut text: &str,
    of_ascii: impl Fn(&mut str),
    of_other: impl Fn(char) -> Converted,
) {
    while !text.is_empty() {
        let end = match text.is_ascii() {
            true => None,
            false => text.bytes().position(|byte| !byte.is_ascii()),
        };
        let ((ascii, rest), start) = (text.split_at(end.unwrap_or(text.len())), out.len());
        out.push_str(ascii);
        of_ascii(&mut out[start..]);
        let mut characters = rest.chars();
        if let Some(other) = characters.next() {
            of_other(other).for_each(|character| out.push(character));
        }
        text = characters.as_str();
    }
}

pub(super) fn capitalize(out: &mut String, text: &str) {
    let (first, rest) = text.split_at(text.ceil_char_boundary(1));
    upper(out, first);
    lower(out, rest);
}

pub(super) fn title(out: &mut String, text: &str) {
    let (mut characters, mut is_in_word) = (text.chars(), false);
    while let Some(character) = characters.next() {
        match (character, is_in_word) {
            (..='\x7F', true) => out.push(character.to_ascii_lowercase()),
            (..='\x7F', false) => out.push(character.to_ascii_uppercase()),
            ('Σ', true) if !characters.as_str().starts_with(char::is_alphabetic) => out.push('ς'),
            (_, true) => out.extend(character.to_lowercase()),
            (_, false) => out.extend(character.to_uppercase()),
        }
        is_in_word = character.is_alphabetic();
    }
}
