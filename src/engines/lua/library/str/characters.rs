//! Characters in Lua's strings, which are mostly UTF-8 but needn't be.

/// The number of characters, or of bytes if the text isn't UTF-8.
#[inline(always)]
pub(super) fn count(text: &[u8]) -> usize {
    match text.is_ascii() {
        true => text.len(),
        false => str::from_utf8(text).map_or(text.len(), |text| text.chars().count()),
    }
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

/// The length of the first character if it is white space, or else 0.
#[inline(always)]
pub(super) fn leading_space(text: &[u8]) -> usize {
    match text {
        [b'\t'..=b'\r' | b' ', ..] => 1,
        [0xC2 | 0xE1..=0xE3, ..] => wide_space(&text[..first_length(text)]),
        _ => 0,
    }
}

/// The same for the last character.
#[inline(always)]
pub(super) fn trailing_space(text: &[u8]) -> usize {
    match text {
        [.., b'\t'..=b'\r' | b' '] => 1,
        [.., 0x80..=0xBF] => wide_space(&text[text.len() - last_length(text)..]),
        _ => 0,
    }
}

/// Unicode's white space counts, as in Python: pasted text is full of no-break spaces.
#[inline(never)]
fn wide_space(character: &[u8]) -> usize {
    let is_space = str::from_utf8(character).is_ok_and(|it| it.starts_with(char::is_whitespace));
    character.len() * usize::from(is_space)
}

/// A word with a 1 in each of its bytes, and one with the top bit of each.
const ONES: u64 = u64::MAX / 0xFF;
const TOPS: u64 = ONES << 7;

/// How many bytes come before the first whose top bit `marks` sets, in a text read eight bytes at a
/// time. Up to seven at the end are not looked at.
#[inline(always)]
fn count_unmarked(text: &[u8], marks: impl Fn(u64) -> u64) -> usize {
    let mut count = 0;
    for word in text.as_chunks().0 {
        let marked = marks(u64::from_le_bytes(*word)) & TOPS;
        count += marked.trailing_zeros() as usize / 8;
        if marked != 0 {
            break;
        }
    }
    count
}

/// As `memchr`, whose call takes longer than the search of a short field.
#[inline(always)]
pub(super) fn find_byte(byte: u8, text: &[u8]) -> Option<usize> {
    const NEAR: usize = 32;
    let skipped = count_unmarked(&text[..text.len().min(NEAR)], |word| {
        let differences = word ^ (ONES * u64::from(byte));
        differences.wrapping_sub(ONES) & !differences
    });
    let rest = &text[skipped..];
    let place = match skipped {
        NEAR => memchr::memchr(byte, rest),
        _ => rest.iter().position(|it| *it == byte),
    };
    Some(skipped + place?)
}

/// The number of bytes before the first white space.
#[inline(always)]
pub(super) fn word_length(text: &[u8]) -> usize {
    let may_be_space = |word: u64| word.wrapping_sub(ONES * u64::from(b'!')) | word;
    let mut rest = &text[count_unmarked(text, may_be_space)..];
    while let [first, after @ ..] = rest
        && (matches!(first, b'!'..=0xBF) || leading_space(rest) == 0)
    {
        rest = after;
    }
    text.len() - rest.len()
}

/// Takes as many bytes off the start as `unwanted` says, until it says 0.
#[inline(always)]
pub(super) fn trim_start(mut text: &[u8], unwanted: impl Fn(&[u8]) -> usize) -> &[u8] {
    while let length @ 1.. = unwanted(text) {
        text = &text[length..];
    }
    text
}

#[inline(always)]
pub(super) fn trim_end(mut text: &[u8], unwanted: impl Fn(&[u8]) -> usize) -> &[u8] {
    while let length @ 1.. = unwanted(text) {
        text = &text[..text.len() - length];
    }
    text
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
