//! Text to tokens. Each step takes the rest of the text and gives what it leaves, or `None` at a fault.

use super::{Tape, Token};

type Rest<'t> = &'t [u8];

impl<'t> Tape<'t> {
    #[inline(always)]
    pub(super) fn value(&mut self, rest: Rest<'t>, levels: usize, most: usize) -> Option<Rest<'t>> {
        let (token, rest) = match after_space(rest) {
            [b'"', rest @ ..] => return self.string(rest),
            [b'[', rest @ ..] => return self.group(rest, b']', levels.checked_sub(1)?, most),
            [b'{', rest @ ..] => return self.group(rest, b'}', levels.checked_sub(1)?, most),
            [b't', b'r', b'u', b'e', rest @ ..] => (Token::Bool(true), rest),
            [b'f', b'a', b'l', b's', b'e', rest @ ..] => (Token::Bool(false), rest),
            [b'n', b'u', b'l', b'l', rest @ ..] => (Token::Null, rest),
            rest => return self.number(rest),
        };
        self.tokens.push(token);
        Some(rest)
    }

    /// A list or a map, from just after its opening bracket.
    fn group(
        &mut self,
        mut rest: Rest<'t>,
        closing: u8,
        levels: usize,
        most: usize,
    ) -> Option<Rest<'t>> {
        let (place, is_map) = (self.tokens.len(), closing == b'}');
        self.tokens.push(Token::Null);
        let mut length = 0;
        let rest = loop {
            match after_space(rest) {
                [byte, after @ ..] if *byte == closing => break after,
                _ if self.tokens.len() > most => return None,
                _ if length == 0 => {}
                [b',', after @ ..] => rest = after,
                _ => return None,
            }
            if is_map {
                let after_key = self.string(after(b'"', rest)?)?;
                rest = after(b':', after_key)?;
            }
            rest = self.value(rest, levels, most)?;
            length += 1;
        };
        let end = self.tokens.len() as u32;
        self.tokens[place] = match is_map {
            true => Token::Map { length, end },
            false => Token::List { length, end },
        };
        Some(rest)
    }

    /// From just after its opening quote.
    #[inline(always)]
    fn string(&mut self, rest: Rest<'t>) -> Option<Rest<'t>> {
        let (start, length) = (self.text.len() - rest.len(), plain_length(rest));
        let [b'"', after @ ..] = rest.get(length..)? else {
            return self.escaped_string(start - 1);
        };
        let (start, end) = (start as u32, (start + length) as u32);
        self.tokens.push(Token::Text { start, end });
        Some(after)
    }

    #[cold]
    fn escaped_string(&mut self, quote: usize) -> Option<Rest<'t>> {
        let rest = &self.text[quote..];
        let mut strings = serde_json::Deserializer::from_str(rest).into_iter();
        self.tokens.push(Token::Unescaped(self.unescaped.len()));
        self.unescaped.push(strings.next()?.ok()?);
        Some(&rest.as_bytes()[strings.byte_offset()..])
    }

    #[inline(always)]
    fn number(&mut self, start: Rest<'t>) -> Option<Rest<'t>> {
        let after_whole = match start {
            [b'-', b'0', rest @ ..] | [b'0', rest @ ..] => rest,
            [b'-', rest @ ..] | rest => after_digits(rest)?,
        };
        let rest = match after_whole {
            [b'.', rest @ ..] => after_digits(rest)?,
            rest => rest,
        };
        let rest = match rest {
            [b'e' | b'E', b'+' | b'-', rest @ ..] | [b'e' | b'E', rest @ ..] => after_digits(rest)?,
            rest => rest,
        };
        let number = &self.text[self.text.len() - start.len()..self.text.len() - rest.len()];
        // Only a float has a negative zero.
        let token = match rest.len() == after_whole.len() && number != "-0" {
            true => Token::Int(number.parse().ok()?),
            false => Token::Float(number.parse().ok().filter(|it: &f64| it.is_finite())?),
        };
        self.tokens.push(token);
        Some(rest)
    }
}

#[inline(always)]
pub(super) fn after_space(mut rest: Rest<'_>) -> Rest<'_> {
    while let [b' ' | b'\n' | b'\r' | b'\t', after @ ..] = rest {
        rest = after;
    }
    rest
}

#[inline(always)]
fn after(expected: u8, rest: Rest<'_>) -> Option<Rest<'_>> {
    let (byte, rest) = after_space(rest).split_first()?;
    (*byte == expected).then_some(rest)
}

/// There must be at least one.
fn after_digits(rest: Rest<'_>) -> Option<Rest<'_>> {
    let count = rest.iter().take_while(|byte| byte.is_ascii_digit()).count();
    (count > 0).then(|| &rest[count..])
}

/// How many bytes come before the first quote, backslash or control character. It looks at eight
/// at a time: subtracting sets the top bit of the first byte that is less than what is taken.
#[inline(always)]
fn plain_length(bytes: &[u8]) -> usize {
    const ONES: u64 = u64::MAX / 255;
    let below = |word: u64, bound: u64| word.wrapping_sub(ONES * bound) & !word;
    let (words, rest) = bytes.as_chunks();
    for (number, word) in words.iter().enumerate() {
        let word = u64::from_le_bytes(*word);
        let quotes = below(word ^ (ONES * u64::from(b'"')), 1);
        let backslashes = below(word ^ (ONES * u64::from(b'\\')), 1);
        let found = (quotes | backslashes | below(word, 0x20)) & (ONES << 7);
        if found != 0 {
            return 8 * number + found.trailing_zeros() as usize / 8;
        }
    }
    let is_plain = |byte: &&u8| !matches!(byte, b'"' | b'\\' | ..0x20);
    8 * words.len() + rest.iter().take_while(is_plain).count()
}
