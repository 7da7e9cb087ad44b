//! Characters in Lua's strings, which are mostly UTF-8 but needn't be.

/// The number of characters, or of bytes if the text isn't UTF-8.
#[inline]
pub(super) fn count(text: &[u8]) -> usize {
    if text.is_ascii() || str::from_utf8(text).is_err() {
        return text.len();
    }
    text.iter().filter(|byte| !continues(**byte)).count()
}

/// The length of the first character, which is 0 for an empty text.
#[inline]
pub(super) fn first_length(text: &[u8]) -> usize {
    match text {
        [] => 0,
        [0xC0..=0xFF, rest @ ..] => {
            1 + rest.iter().take(3).take_while(|it| continues(**it)).count()
        }
        _ => 1,
    }
}

/// The length of the last character, likewise.
#[inline]
pub(super) fn last_length(text: &[u8]) -> usize {
    let start = text.iter().rev().take(4).position(|it| !continues(*it));
    match start {
        Some(back) if text[text.len() - 1 - back] >= 0xC0 => back + 1,
        _ => text.len().min(1),
    }
}

#[inline]
fn continues(byte: u8) -> bool {
    byte & 0xC0 == 0x80
}

/// Unicode's white space, as in Python: pasted text is full of no-break spaces.
#[inline(always)]
pub(super) fn is_space(character: &[u8]) -> bool {
    match character {
        [byte] => matches!(byte, b'\t'..=b'\r' | b' '),
        [0xC2 | 0xE1..=0xE3, ..] => {
            str::from_utf8(character).is_ok_and(|it| it.starts_with(char::is_whitespace))
        }
        _ => false,
    }
}

/// The number of bytes before the first white space.
#[inline]
pub(super) fn word_length(text: &[u8]) -> usize {
    let is_space_at = |at: usize| match text[at] {
        b'!'..=0xBF => false,
        _ => is_space(&text[at..at + first_length(&text[at..])]),
    };
    (0..text.len())
        .find(|at| is_space_at(*at))
        .unwrap_or(text.len())
}

#[inline]
pub(super) fn trim_start(mut text: &[u8], mut drops: impl FnMut(&[u8]) -> bool) -> &[u8] {
    loop {
        let (first, rest) = text.split_at(first_length(text));
        if first.is_empty() || !drops(first) {
            return text;
        }
        text = rest;
    }
}

#[inline]
pub(super) fn trim_end(mut text: &[u8], mut drops: impl FnMut(&[u8]) -> bool) -> &[u8] {
    loop {
        let (rest, last) = text.split_at(text.len() - last_length(text));
        if last.is_empty() || !drops(last) {
            return text;
        }
        text = rest;
    }
}

/// The offset in bytes after the first `count` characters, or the text's end.
pub(super) fn offset_from_start(text: &[u8], count: u64) -> usize {
    let most = usize::try_from(count).unwrap_or(usize::MAX).min(text.len());
    if text[..most].is_ascii() {
        return most;
    }
    (0..most).fold(0, |at, _| at + first_length(&text[at..]))
}

/// The offset in bytes before the last `count` characters, or 0.
pub(super) fn offset_from_end(text: &[u8], count: u64) -> usize {
    let most = usize::try_from(count).unwrap_or(usize::MAX).min(text.len());
    (0..most).fold(text.len(), |at, _| at - last_length(&text[..at]))
}
