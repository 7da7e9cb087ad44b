//! Text to tokens. Each step takes a position in the text and gives the one after what it read, or
//! `None` at a fault, which it notes on the tape.

use super::refusal::Problem;
use super::{Tape, Token};

/// An integer with no more digits than this can't overflow.
const SAFE_DIGITS: usize = 18;

impl Tape<'_> {
    #[inline(always)]
    pub(super) fn value(&mut self, at: usize, levels: usize, max_tokens: usize) -> Option<usize> {
        let text = self.text.as_bytes();
        let (byte, at) = after_space(text, at);
        let (token, end) = match byte {
            b'"' => return self.string(text, at + 1),
            b'[' | b'{' if levels == 0 => return self.fail(Problem::TooDeep, at),
            b'[' => return self.group::<b']'>(at + 1, levels - 1, max_tokens),
            b'{' => return self.group::<b'}'>(at + 1, levels - 1, max_tokens),
            b't' if text[at..].starts_with(b"true") => (Token::Bool(true), at + 4),
            b'f' if text[at..].starts_with(b"false") => (Token::Bool(false), at + 5),
            b'n' if text[at..].starts_with(b"null") => (Token::Null, at + 4),
            _ => return self.number(text, at),
        };
        self.tokens.push(token);
        Some(end)
    }

    #[cold]
    fn fail(&mut self, problem: Problem, at: usize) -> Option<usize> {
        self.problem = Some((problem, at));
        None
    }

    /// Reads a byte that must come next.
    #[inline(always)]
    fn expect(&mut self, expected: u8, problem: Problem, text: &[u8], at: usize) -> Option<usize> {
        match after_space(text, at) {
            (byte, at) if byte == expected => Some(at + 1),
            (_, at) => self.fail(problem, at),
        }
    }

    /// A list or a map, from just after its opening bracket.
    #[inline(never)]
    fn group<const CLOSING: u8>(
        &mut self,
        mut at: usize,
        levels: usize,
        max_tokens: usize,
    ) -> Option<usize> {
        let (text, place, is_map) = (self.text.as_bytes(), self.tokens.len(), CLOSING == b'}');
        self.tokens.push(Token::Null);
        let mut length = 0;
        let closing = loop {
            match after_space(text, at) {
                (byte, closing) if byte == CLOSING => break closing,
                _ if self.tokens.len() > max_tokens => return self.fail(Problem::TooLarge, at),
                (_, first) if length == 0 => at = first,
                (b',', comma) => at = comma + 1,
                (_, other) => return self.fail(Problem::Comma(CLOSING), other),
            }
            if is_map {
                at = self.expect(b'"', Problem::Key, text, at)?;
                at = self.string(text, at)?;
                at = self.expect(b':', Problem::Colon, text, at)?;
            }
            at = self.value(at, levels, max_tokens)?;
            length += 1;
        };
        let end = self.tokens.len() as u32;
        self.tokens[place] = match is_map {
            true => Token::Map { length, end },
            false => Token::List { length, end },
        };
        Some(closing + 1)
    }

    /// A string, from just after its opening quote.
    #[inline(always)]
    fn string(&mut self, text: &[u8], start: usize) -> Option<usize> {
        let (b'"', quote) = after_plain(text, start) else {
            return self.escaped_string(start);
        };
        let (start, end) = (start as u32, quote as u32);
        self.tokens.push(Token::Text { start, end });
        Some(quote + 1)
    }

    #[inline(never)]
    fn escaped_string(&mut self, mut start: usize) -> Option<usize> {
        let (text, mut string) = (self.text.as_bytes(), String::new());
        loop {
            let (byte, at) = after_plain(text, start);
            string.push_str(&self.text[start..at]);
            match byte {
                b'"' => {
                    self.tokens.push(Token::Unescaped(self.unescaped.len()));
                    self.unescaped.push(string);
                    return Some(at + 1);
                }
                b'\\' => {
                    let Some((character, rest)) = unescape(&text[at + 1..]) else {
                        return self.fail(Problem::Escape, at);
                    };
                    string.push(character);
                    start = text.len() - rest.len();
                }
                _ => return self.fail(Problem::Control, at),
            }
        }
    }

    #[inline(always)]
    fn number(&mut self, text: &[u8], start: usize) -> Option<usize> {
        let is_negative = byte_at(text, start) == b'-';
        let first = start + usize::from(is_negative);
        let (whole, after_whole) = match byte_at(text, first) {
            b'0' => (0, first + 1),
            _ => digits(text, first),
        };
        let end = after_fraction_and_exponent(text, after_whole).filter(|_| after_whole > first);
        let Some(end) = end else {
            return self.fail(Problem::Value, start);
        };
        // Only a float has a negative zero.
        let is_integer = end == after_whole && !(is_negative && whole == 0 && end == first + 1);
        let token = match is_integer && end - first <= SAFE_DIGITS {
            true => Token::Int(if is_negative { -whole } else { whole }),
            false => self.long_number(start, end, is_integer),
        };
        self.tokens.push(token);
        Some(end)
    }

    /// Scanning goes on past a number out of range, to learn whether the text is JSON at all.
    #[inline(never)]
    fn long_number(&mut self, start: usize, end: usize, is_integer: bool) -> Token {
        let number = &self.text[start..end];
        let token = match is_integer {
            true => number.parse().ok().map(Token::Int),
            false => (number.parse().ok().filter(|it: &f64| it.is_finite())).map(Token::Float),
        };
        if token.is_none() && self.problem.is_none() {
            self.fail(Problem::Range(number.len()), start);
        }
        token.unwrap_or(Token::Null)
    }
}

/// Past the end of the text this is 0, which no step accepts.
#[inline(always)]
fn byte_at(text: &[u8], at: usize) -> u8 {
    text.get(at).copied().unwrap_or(0)
}

/// The next byte that isn't white space, and its position.
#[inline(always)]
pub(super) fn after_space(text: &[u8], mut at: usize) -> (u8, usize) {
    loop {
        match byte_at(text, at) {
            byte @ b'!'.. => return (byte, at),
            b' ' | b'\n' | b'\r' | b'\t' => at += 1,
            byte => return (byte, at),
        }
    }
}

/// The value of a run of digits, which wraps around if it is too long, and where it ends.
#[inline(always)]
fn digits(text: &[u8], mut at: usize) -> (i64, usize) {
    let mut value: i64 = 0;
    while let digit @ 0..=9 = byte_at(text, at).wrapping_sub(b'0') {
        value = value.wrapping_mul(10).wrapping_add(digit.into());
        at += 1;
    }
    (value, at)
}

/// A number may have either or both. `None` if one lacks its digits.
#[inline(always)]
fn after_fraction_and_exponent(text: &[u8], mut at: usize) -> Option<usize> {
    let after_digits = |first| Some(digits(text, first).1).filter(|end| *end > first);
    if byte_at(text, at) == b'.' {
        at = after_digits(at + 1)?;
    }
    if let b'e' | b'E' = byte_at(text, at) {
        let has_sign = matches!(byte_at(text, at + 1), b'+' | b'-');
        at = after_digits(at + 1 + usize::from(has_sign))?;
    }
    Some(at)
}

/// The character of an escape, from just after its backslash. Half a surrogate pair, which is what
/// is left where a program has cut a text in the middle of an emoji, is U+FFFD.
fn unescape(rest: &[u8]) -> Option<(char, &[u8])> {
    let (letter, rest) = rest.split_first()?;
    let character = match letter {
        b'"' | b'\\' | b'/' => char::from(*letter),
        b'b' => '\x08',
        b'f' => '\x0c',
        b'n' => '\n',
        b'r' => '\r',
        b't' => '\t',
        b'u' => {
            let (unit, rest) = code_unit(rest)?;
            let pair = || {
                let (next, rest) = code_unit(rest.strip_prefix(b"\\u")?)?;
                Some((char::decode_utf16([unit, next]).next()?.ok()?, rest))
            };
            let alone = char::from_u32(unit.into()).map(|character| (character, rest));
            return alone
                .or_else(pair)
                .or(Some((char::REPLACEMENT_CHARACTER, rest)));
        }
        _ => return None,
    };
    Some((character, rest))
}

fn code_unit(rest: &[u8]) -> Option<(u16, &[u8])> {
    let (digits, rest) = rest.split_first_chunk::<4>()?;
    let add = |unit: u16, digit: &u8| Some(unit << 4 | char::from(*digit).to_digit(16)? as u16);
    Some((digits.iter().try_fold(0, add)?, rest))
}

/// The next quote, backslash or control character, and its position. It looks at eight bytes at a
/// time: subtracting sets the top bit of the first byte that is less than what is taken.
#[inline(always)]
fn after_plain(text: &[u8], mut at: usize) -> (u8, usize) {
    const ONES: u64 = u64::MAX / 255;
    while let Some(word) = text.get(at..at + 8).and_then(<[u8]>::first_chunk) {
        let word = u64::from_le_bytes(*word);
        // Flipping this bit puts the quote next to the control characters, below the space.
        let quotes_or_controls = (word ^ (ONES * 2)).wrapping_sub(ONES * 0x21);
        let backslashes = (word ^ (ONES * u64::from(b'\\'))).wrapping_sub(ONES);
        let found = (quotes_or_controls | backslashes) & !word & (ONES << 7);
        if found != 0 {
            let bits = found.trailing_zeros() & !7;
            return ((word >> bits) as u8, at + bits as usize / 8);
        }
        at += 8;
    }
    loop {
        match byte_at(text, at) {
            byte @ (b'"' | b'\\' | ..0x20) => return (byte, at),
            _ => at += 1,
        }
    }
}
