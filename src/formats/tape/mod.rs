//! JSON as a flat list of tokens, from which a value is built once, wherever it is needed.
//!
//! This is the one reader of JSON: [`json::parse`](super::json::parse) builds its value from a tape.

mod refusal;
mod scan;

pub(crate) use self::refusal::{OUT_OF_RANGE, Refusal};

use self::refusal::Problem;
use self::scan::after_space;
use crate::value::{Map, Value};

/// A checked JSON text. Its first token is the whole value's.
pub(crate) struct Tape<'t> {
    text: &'t str,
    tokens: Vec<Token>,
    /// The strings that had escapes.
    unescaped: Vec<String>,
    /// What is wrong with the text, and at which byte. Kept here, it leaves each step a result that
    /// fits in registers.
    problem: Option<(Problem, usize)>,
}

/// A list's items follow its token, as do a map's keys and values. `end` is the token after those.
///
/// The tag is eight bytes wide so that a token is copied as two whole words. With a one-byte tag
/// the compiler copies overlapping pieces, and the processor stalls on reading them back.
#[derive(Clone, Copy)]
#[repr(u64)]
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

/// One value on a tape. Its tag is eight bytes wide for the same reason as that of [`Token`].
#[repr(u64)]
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

/// A map's entries as they were written: a key may come twice, and then its last value counts.
#[derive(Clone)]
pub(crate) struct Entries<'t>(Items<'t>);

/// A map's keys, each with whether its value is null.
pub(crate) struct Keys<'t>(Items<'t>);

/// Lists and maps are read by recursion, so no caller's limit may be higher.
const MAX_DEPTH: usize = 128;

impl<'t> Tape<'t> {
    /// Refuses a text whose tape would pass about `max_bytes`. Its value would be larger still.
    pub fn parse(bytes: &'t [u8], nesting: usize, max_bytes: usize) -> Result<Self, Refusal> {
        let (bytes, nesting) = (super::without_bom(bytes), nesting.min(MAX_DEPTH));
        Self::scan(bytes, nesting, max_bytes)
            .map_err(|(problem, offset)| problem.explain(bytes, offset, nesting))
    }

    /// Whether the text is JSON, even if its depth or one of its numbers is past what can be read.
    pub fn is_json(bytes: &[u8]) -> bool {
        let scanned = Tape::scan(super::without_bom(bytes), MAX_DEPTH, usize::MAX);
        matches!(
            scanned,
            Ok(_) | Err((Problem::Range(_) | Problem::TooDeep, _))
        )
    }

    #[inline(always)]
    fn scan(bytes: &'t [u8], nesting: usize, max_bytes: usize) -> Result<Self, (Problem, usize)> {
        let text = str::from_utf8(bytes).map_err(|why| (Problem::Encoding, why.valid_up_to()))?;
        u32::try_from(text.len()).map_err(|_| (Problem::TooLarge, 0))?;
        let mut tape = Self {
            text,
            tokens: Vec::with_capacity((text.len() / 6).clamp(8, 4096)),
            unescaped: Vec::new(),
            problem: None,
        };
        let end = tape.value(0, nesting, max_bytes / size_of::<Token>());
        match (end.map(|end| after_space(bytes, end)), tape.problem) {
            (Some((_, at)), _) if at < bytes.len() => Err((Problem::Trailing, at)),
            (_, Some(problem)) => Err(problem),
            (_, None) => Ok(tape),
        }
    }

    pub fn root(&self) -> Part<'_> {
        self.items(0, 1).next().unwrap_or(Part::Null)
    }

    /// The entries of the whole value. There are none unless it is a map.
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
    pub fn keys(&self) -> Keys<'t> {
        Keys(self.0.clone())
    }

    pub fn values(mut self) -> impl Iterator<Item = Part<'t>> {
        std::iter::from_fn(move || {
            self.0.left = self.0.left.checked_sub(1)?;
            self.0.next += 1;
            self.0.next()
        })
    }

    pub fn into_map(self) -> Map {
        self.into_map_with(Part::into_value)
    }

    /// The map, with each list and map in it left empty.
    pub fn into_outline(self) -> Map {
        self.into_map_with(|part| match part {
            Part::List(_) => Value::List(Vec::new()),
            Part::Map(_) => Value::Map(Map::new()),
            single => single.into_value(),
        })
    }

    fn into_map_with(self, build: fn(Part<'t>) -> Value) -> Map {
        let mut map = Map::with_capacity(self.len());
        for (key, part) in self {
            map.insert(key, build(part));
        }
        map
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

impl<'t> Iterator for Keys<'t> {
    type Item = (&'t [u8], bool);

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        let Items { tape, next, left } = &mut self.0;
        *left = left.checked_sub(2)?;
        let [key, value] = tape.tokens.get(*next..)?.first_chunk()?;
        let key = match *key {
            Token::Text { start, end } => &tape.text.as_bytes()[start as usize..end as usize],
            Token::Unescaped(number) => tape.unescaped[number].as_bytes(),
            _ => &[],
        };
        *next = match *value {
            Token::List { end, .. } | Token::Map { end, .. } => end as usize,
            _ => *next + 2,
        };
        Some((key, matches!(value, Token::Null)))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::value::generate;

    #[test]
    fn a_dense_text_is_refused_by_its_size() {
        let text = format!("[{}1]", "1,".repeat(1000));
        let parse = |max_bytes| Tape::parse(text.as_bytes(), 1, max_bytes).err();
        assert_eq!(parse(8_000), Some(Refusal::TooLarge));
        assert_eq!(parse(17_000), None);
    }

    #[test]
    fn a_number_out_of_range_is_json_only_if_the_rest_is() {
        assert!(Tape::is_json(b"[12345678901234567890123]"));
        assert!(!Tape::is_json(b"[12345678901234567890123] started"));
        assert!(!Tape::is_json(b"[1e999, oops]"));
    }

    proptest! {
        #![proptest_config(generate::config(20_000))]

        /// Compares text, so that the order of keys and the sign of zero count.
        #[test]
        fn a_tape_holds_what_serde_json_reads(text in generate::json()) {
            let theirs = serde_json::from_slice::<Value>(crate::formats::without_bom(&text[..]));
            match (Tape::parse(&text, 100, usize::MAX), theirs) {
                (Ok(tape), Ok(theirs)) => {
                    prop_assert_eq!(tape.root().into_value().to_string(), theirs.to_string());
                }
                (Ok(tape), Err(_)) => {
                    prop_assert!(String::from_utf8_lossy(&text).to_lowercase().contains("\\ud"), "{}", tape.root().into_value());
                }
                (Err(refusal), Ok(_)) => {
                    prop_assert!(crate::Error::from(refusal).message().contains(OUT_OF_RANGE));
                }
                (Err(_), Err(_)) => {}
            }
        }
    }
}
