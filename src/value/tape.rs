//! JSON as a flat list of tokens, from which a value is built once, wherever it is needed.
//!
//! It reads only what [`json::parse`](super::json::parse) reads, and as that does. It doesn't say
//! what is wrong with the rest: that is left to the same function.

use super::{Map, Value};

/// A checked JSON text. Its first token is the whole value's.
pub(crate) struct Tape<'t> {
    text: &'t str,
    tokens: Vec<Token>,
    /// The strings that had escapes.
    unescaped: Vec<String>,
}

/// A list's items follow its token, as do a map's keys and values. `end` is the token after those.
#[derive(Clone, Copy)]
enum Token {
    Null,
    Bool(bool),
    Int(i64),
    Float(f64),
    Text { start: u32, end: u32 },
    Unescaped(usize),
    List { length: u32, end: u32 },
    Map { length: u32, end: u32 },
}

/// One value on a tape.
pub(crate) enum Part<'t> {
    Null,
    Bool(bool),
    Int(i64),
    Float(f64),
    Text(&'t str),
    List(Items<'t>),
    Map(Entries<'t>),
}

#[derive(Clone)]
pub(crate) struct Items<'t> {
    tape: &'t Tape<'t>,
    next: usize,
    left: usize,
}

/// As they were written: a key may come twice, and then its last value counts.
#[derive(Clone)]
pub(crate) struct Entries<'t>(Items<'t>);

#[derive(Debug, PartialEq)]
pub(crate) enum Refusal {
    /// Not JSON, nested too deeply, or with a number that is out of range.
    Invalid,
    TooLarge,
}

impl<'t> Tape<'t> {
    /// The tape takes no more than about `most_bytes`, and no value built from it takes less.
    pub fn parse(bytes: &'t [u8], nesting: usize, most_bytes: usize) -> Result<Self, Refusal> {
        let text = str::from_utf8(bytes).map_err(|_| Refusal::Invalid)?;
        u32::try_from(text.len()).map_err(|_| Refusal::TooLarge)?;
        let mut scanner = Scanner {
            tape: Self {
                text,
                tokens: Vec::with_capacity((text.len() / 6).clamp(8, 4096)),
                unescaped: Vec::new(),
            },
            at: 0,
            most_tokens: most_bytes / size_of::<Token>(),
        };
        scanner.at = text.len() - text.strip_prefix('\u{feff}').unwrap_or(text).len();
        match scanner.value(nesting) {
            Some(()) if scanner.peek().is_none() => Ok(scanner.tape),
            _ if scanner.tape.tokens.len() > scanner.most_tokens => Err(Refusal::TooLarge),
            _ => Err(Refusal::Invalid),
        }
    }

    pub fn root(&self) -> Part<'_> {
        self.items(0, 1).next().unwrap_or(Part::Null)
    }

    /// Those of the whole value, if that is a map.
    pub fn entries(&self) -> Entries<'_> {
        match self.root() {
            Part::Map(entries) => entries,
            _ => Entries(self.items(0, 0)),
        }
    }

    fn items(&self, next: usize, length: u32) -> Items<'_> {
        Items {
            tape: self,
            next,
            left: length as usize,
        }
    }
}

impl Part<'_> {
    pub fn has_parts(&self) -> bool {
        matches!(self, Self::List(_) | Self::Map(_))
    }

    pub fn into_value(self) -> Value {
        match self {
            Self::Null => Value::Null,
            Self::Bool(flag) => flag.into(),
            Self::Int(number) => number.into(),
            Self::Float(number) => number.into(),
            Self::Text(text) => text.into(),
            Self::List(items) => items.map(Self::into_value).collect(),
            Self::Map(entries) => entries.into_map().into(),
        }
    }
}

impl<'t> Entries<'t> {
    /// Each with whether its value is null.
    pub fn keys(&self) -> impl Iterator<Item = (&'t [u8], bool)> + use<'t> {
        let Items { tape, mut next, .. } = self.0;
        (0..self.len()).map(move |_| {
            let key = match tape.tokens[next] {
                Token::Text { start, end } => &tape.text.as_bytes()[start as usize..end as usize],
                Token::Unescaped(number) => tape.unescaped[number].as_bytes(),
                _ => &[],
            };
            let value = tape.tokens[next + 1];
            next = match value {
                Token::List { end, .. } | Token::Map { end, .. } => end as usize,
                _ => next + 2,
            };
            (key, matches!(value, Token::Null))
        })
    }

    pub fn values(mut self) -> impl Iterator<Item = Part<'t>> {
        std::iter::from_fn(move || {
            self.0.left = self.0.left.checked_sub(1)?;
            self.0.next += 1;
            self.0.next()
        })
    }

    pub fn into_map(self) -> Map {
        self.map(|(key, part)| (key, part.into_value())).collect()
    }

    /// The map, with each list and map in it left empty.
    pub fn into_outline(self) -> Map {
        let outline = |part| match part {
            Part::List(_) => Value::List(Vec::new()),
            Part::Map(_) => Value::Map(Map::new()),
            single => single.into_value(),
        };
        self.map(|(key, part)| (key, outline(part))).collect()
    }
}

impl<'t> Iterator for Items<'t> {
    type Item = Part<'t>;

    #[inline(always)]
    fn next(&mut self) -> Option<Part<'t>> {
        self.left = self.left.checked_sub(1)?;
        let (tape, inside) = (self.tape, self.next + 1);
        let token = tape.tokens[std::mem::replace(&mut self.next, inside)];
        Some(match token {
            Token::Null => Part::Null,
            Token::Bool(flag) => Part::Bool(flag),
            Token::Int(number) => Part::Int(number),
            Token::Float(number) => Part::Float(number),
            Token::Text { start, end } => Part::Text(&tape.text[start as usize..end as usize]),
            Token::Unescaped(number) => Part::Text(&tape.unescaped[number]),
            Token::List { length, end } => {
                self.next = end as usize;
                Part::List(tape.items(inside, length))
            }
            Token::Map { length, end } => {
                self.next = end as usize;
                Part::Map(Entries(tape.items(inside, 2 * length)))
            }
        })
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.left, Some(self.left))
    }
}

impl<'t> Iterator for Entries<'t> {
    type Item = (&'t str, Part<'t>);

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        match self.0.next()? {
            Part::Text(key) => Some((key, self.0.next()?)),
            _ => None,
        }
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.0.left / 2, Some(self.0.left / 2))
    }
}

impl ExactSizeIterator for Entries<'_> {}

/// Each method gives `None` at the first fault.
struct Scanner<'t> {
    tape: Tape<'t>,
    at: usize,
    most_tokens: usize,
}

impl<'t> Scanner<'t> {
    #[inline(always)]
    fn value(&mut self, levels_left: usize) -> Option<()> {
        let token = match self.peek()? {
            b'"' => self.string()?,
            b'[' => return self.group(b']', levels_left.checked_sub(1)?),
            b'{' => return self.group(b'}', levels_left.checked_sub(1)?),
            b't' => self.word("true", Token::Bool(true))?,
            b'f' => self.word("false", Token::Bool(false))?,
            b'n' => self.word("null", Token::Null)?,
            _ => self.number()?,
        };
        self.tape.tokens.push(token);
        Some(())
    }

    /// A list or a map, from its opening bracket.
    fn group(&mut self, closing: u8, levels_left: usize) -> Option<()> {
        let (place, is_map) = (self.tape.tokens.len(), closing == b'}');
        self.tape.tokens.push(Token::Null);
        self.at += 1;
        let mut length = 0;
        while !self.take(closing) {
            if (length > 0 && !self.take(b',')) || self.tape.tokens.len() > self.most_tokens {
                return None;
            }
            if is_map {
                (self.peek()? == b'"').then_some(())?;
                let key = self.string()?;
                self.tape.tokens.push(key);
                self.take(b':').then_some(())?;
            }
            self.value(levels_left)?;
            length += 1;
        }
        let end = self.tape.tokens.len() as u32;
        self.tape.tokens[place] = match is_map {
            true => Token::Map { length, end },
            false => Token::List { length, end },
        };
        Some(())
    }

    /// From its opening quote.
    #[inline(always)]
    fn string(&mut self) -> Option<Token> {
        let start = self.at + 1;
        let end = start + plain_length(self.tape.text.as_bytes().get(start..)?);
        if self.tape.text.as_bytes().get(end) != Some(&b'"') {
            return self.escaped_string();
        }
        self.at = end + 1;
        let (start, end) = (start as u32, end as u32);
        Some(Token::Text { start, end })
    }

    #[cold]
    fn escaped_string(&mut self) -> Option<Token> {
        let mut strings = serde_json::Deserializer::from_slice(self.rest()).into_iter();
        self.tape.unescaped.push(strings.next()?.ok()?);
        self.at += strings.byte_offset();
        Some(Token::Unescaped(self.tape.unescaped.len() - 1))
    }

    fn number(&mut self) -> Option<Token> {
        let start = self.at;
        self.skip(b"-");
        if !self.skip(b"0") {
            self.digits()?;
        }
        let whole_end = self.at;
        if self.skip(b".") {
            self.digits()?;
        }
        if self.skip(b"eE") {
            self.skip(b"+-");
            self.digits()?;
        }
        let number = &self.tape.text[start..self.at];
        // Only a float has a negative zero.
        if self.at == whole_end && number != "-0" {
            return number.parse().ok().map(Token::Int);
        }
        let number: f64 = number.parse().ok()?;
        number.is_finite().then_some(Token::Float(number))
    }

    fn digits(&mut self) -> Option<()> {
        let digits = self.rest().iter().take_while(|byte| byte.is_ascii_digit());
        let count = digits.count();
        self.at += count;
        (count > 0).then_some(())
    }

    fn word(&mut self, word: &str, token: Token) -> Option<Token> {
        self.rest().strip_prefix(word.as_bytes())?;
        self.at += word.len();
        Some(token)
    }

    /// Passes the very next byte, if it is one of these.
    #[inline]
    fn skip(&mut self, choices: &[u8]) -> bool {
        let next = self.rest().first();
        let found = choices.iter().any(|choice| Some(choice) == next);
        self.at += usize::from(found);
        found
    }

    /// Passes white space, and then this byte if it is next.
    #[inline]
    fn take(&mut self, byte: u8) -> bool {
        let found = self.peek() == Some(byte);
        self.at += usize::from(found);
        found
    }

    /// Passes white space.
    #[inline]
    fn peek(&mut self) -> Option<u8> {
        loop {
            match *self.tape.text.as_bytes().get(self.at)? {
                b' ' | b'\n' | b'\r' | b'\t' => self.at += 1,
                byte => return Some(byte),
            }
        }
    }

    #[inline]
    fn rest(&self) -> &'t [u8] {
        &self.tape.text.as_bytes()[self.at..]
    }
}

/// How many bytes come before the first quote, backslash or control character. It looks at eight
/// at a time: subtracting sets the top bit of the first byte that is less than what is taken.
#[inline]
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

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::value::{generate, json};

    #[test]
    fn a_dense_text_is_refused_by_its_size() {
        let text = format!("[{}1]", "1,".repeat(1000));
        let parse = |most_bytes| Tape::parse(text.as_bytes(), 1, most_bytes).err();
        assert_eq!(parse(8_000), Some(Refusal::TooLarge));
        assert_eq!(parse(17_000), None);
    }

    proptest! {
        #![proptest_config(generate::config(20_000))]

        /// Compares text, so that the order of keys and the sign of zero count.
        #[test]
        fn a_tape_holds_what_the_parser_reads_and_nothing_else(text in generate::json()) {
            let tape = Tape::parse(&text, 3, usize::MAX).ok();
            let ours = tape.map(|tape| tape.root().into_value().to_string());
            prop_assert_eq!(ours, json::parse(&text, 3).ok().map(|value| value.to_string()));
        }
    }
}
