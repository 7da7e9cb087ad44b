//! Text to tokens. Each step takes the rest of the text and gives what it leaves, or `None` at a fault,
//! which it notes on the tape.

use super::refusal::Problem;
use super::{Tape, Token};

type Rest<'t> = &'t [u8];

impl<'t> Tape<'t> {
    #[inline(always)]
    pub(super) fn value(
        &mut self,
        rest: Rest<'t>,
        levels: usize,
        max_tokens: usize,
    ) -> Option<Rest<'t>> {
        let (token, rest) = match after_space(rest) {
            [b'"', rest @ ..] => return self.string(rest),
            rest @ [b'[' | b'{', ..] if levels == 0 => return self.fail(Problem::TooDeep, rest),
            [b'[', rest @ ..] => return self.group(rest, b']', levels - 1, max_tokens),
            [b'{', rest @ ..] => return self.group(rest, b'}', levels - 1, max_tokens),
            [b't', b'r', b'u', b'e', rest @ ..] => (Token::Bool(true), rest),
            [b'f', b'a', b'l', b's', b'e', rest @ ..] => (Token::Bool(false), rest),
            [b'n', b'u', b'l', b'l', rest @ ..] => (Token::Null, rest),
            rest => return self.number(rest),
        };
        self.tokens.push(token);
        Some(rest)
    }

    #[cold]
    fn fail<T>(&mut self, problem: Problem, rest: Rest<'t>) -> Option<T> {
        self.problem = Some((problem, self.text.len() - rest.len()));
        None
    }

    /// What follows a byte that must come next.
    #[inline(always)]
    fn after(&mut self, expected: u8, problem: Problem, rest: Rest<'t>) -> Option<Rest<'t>> {
        match after_space(rest) {
            [byte, rest @ ..] if *byte == expected => Some(rest),
            rest => self.fail(problem, rest),
        }
    }

    /// A list or a map, from just after its opening bracket.
    fn group(
        &mut self,
        mut rest: Rest<'t>,
        closing: u8,
        levels: usize,
        max_tokens: usize,
    ) -> Option<Rest<'t>> {
        let (place, is_map) = (self.tokens.len(), closing == b'}');
        self.tokens.push(Token::Null);
        let mut length = 0;
        let rest = loop {
            match after_space(rest) {
                [byte, after @ ..] if *byte == closing => break after,
                _ if self.tokens.len() > max_tokens => return self.fail(Problem::TooLarge, rest),
                _ if length == 0 => {}
                [b',', after @ ..] => rest = after,
                rest => return self.fail(Problem::Comma(closing), rest),
            }
            if is_map {
                rest = self.after(b'"', Problem::Key, rest)?;
                rest = self.string(rest)?;
                rest = self.after(b':', Problem::Colon, rest)?;
            }
            rest = self.value(rest, levels, max_tokens)?;
            length += 1;
        };
        let end = self.tokens.len() as u32;
        self.tokens[place] = match is_map {
            true => Token::Map { length, end },
            false => Token::List { length, end },
        };
        Some(rest)
    }

    /// A string, from just after its opening quote.
    #[inline(always)]
    fn string(&mut self, rest: Rest<'t>) -> Option<Rest<'t>> {
        let (start, length) = (self.text.len() - rest.len(), plain_length(rest));
        let [b'"', after @ ..] = &rest[length..] else {
            return self.escaped_string(rest);
        };
        let (start, end) = (start as u32, (start + length) as u32);
        self.tokens.push(Token::Text { start, end });
        Some(after)
    }

    #[inline(never)]
    fn escaped_string(&mut self, mut rest: Rest<'t>) -> Option<Rest<'t>> {
        let mut string = String::new();
        loop {
            let (start, length) = (self.text.len() - rest.len(), plain_length(rest));
            string.push_str(&self.text[start..start + length]);
            rest = match &rest[length..] {
                [b'"', after @ ..] => {
                    self.tokens.push(Token::Unescaped(self.unescaped.len()));
                    self.unescaped.push(string);
                    return Some(after);
                }
                escape @ [b'\\', after @ ..] => {
                    let Some((character, after)) = unescape(after) else {
                        return self.fail(Problem::Escape, escape);
                    };
                    string.push(character);
                    after
                }
                rest => return self.fail(Problem::Control, rest),
            };
        }
    }

    #[inline(always)]
    fn number(&mut self, start: Rest<'t>) -> Option<Rest<'t>> {
        let Some((after_whole, rest)) = after_number(start) else {
            return self.fail(Problem::Value, start);
        };
        let number = &self.text[self.text.len() - start.len()..self.text.len() - rest.len()];
        // Only a float has a negative zero.
        let token = match rest.len() == after_whole.len() && number != "-0" {
            true => number.parse().ok().map(Token::Int),
            false => (number.parse().ok().filter(|it: &f64| it.is_finite())).map(Token::Float),
        };
        // Scanning goes on past a number out of range, to learn whether the text is JSON at all.
        if token.is_none() && self.problem.is_none() {
            self.fail::<()>(Problem::Range(number.len()), start);
        }
        self.tokens.push(token.unwrap_or(Token::Null));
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

/// What follows a number's whole part, and what follows all of it.
#[inline(always)]
fn after_number(start: Rest<'_>) -> Option<(Rest<'_>, Rest<'_>)> {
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
    Some((after_whole, rest))
}

/// The character of an escape, from just after its backslash. Half a surrogate pair, which is what
/// is left where a program has cut a text in the middle of an emoji, is U+FFFD.
fn unescape(rest: Rest<'_>) -> Option<(char, Rest<'_>)> {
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

fn code_unit(rest: Rest<'_>) -> Option<(u16, Rest<'_>)> {
    let (digits, rest) = rest.split_first_chunk::<4>()?;
    let add = |unit: u16, digit: &u8| Some(unit << 4 | char::from(*digit).to_digit(16)? as u16);
    Some((digits.iter().try_fold(0, add)?, rest))
}

/// What follows a run of at least one digit.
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
