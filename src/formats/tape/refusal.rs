//! Says why a text was not read as JSON, and where.

use crate::error::{Error, ErrorKind};

pub(crate) const OUT_OF_RANGE: &str = "is outside the signed 64-bit range of integers";

/// The bytes of a stray word that an error quotes.
const MAX_WORD_LENGTH: usize = 20;

#[derive(Debug, PartialEq)]
pub(crate) enum Refusal {
    /// Too deep a value is `limit`, and any other fault is `bad_request`.
    Invalid(Error),
    TooLarge,
}

impl From<Refusal> for Error {
    fn from(refusal: Refusal) -> Self {
        match refusal {
            Refusal::Invalid(error) => error,
            Refusal::TooLarge => ErrorKind::TooLarge.because("the JSON is too large to read"),
        }
    }
}

/// What the scanner expected, or what stopped it.
#[derive(Clone, Copy)]
pub(super) enum Problem {
    Value,
    Key,
    Colon,
    /// A comma, or this closing bracket.
    Comma(u8),
    Escape,
    Control,
    Encoding,
    Trailing,
    /// A number of this many bytes that no integer or float holds.
    Range(usize),
    TooDeep,
    TooLarge,
}

impl Problem {
    #[cold]
    pub fn explain(self, text: &[u8], offset: usize, nesting: usize) -> Refusal {
        let (before, rest) = text.split_at(offset);
        let is_in_word = |byte: &&u8| byte.is_ascii_alphanumeric() || b"+-._".contains(byte);
        let word = rest
            .iter()
            .take(MAX_WORD_LENGTH)
            .take_while(is_in_word)
            .count();
        let start = |length| String::from_utf8_lossy(&rest[..length]);
        let cause = match self {
            Self::TooLarge => return Refusal::TooLarge,
            Self::TooDeep => {
                let message = format!("the JSON is nested more than {nesting} levels deep");
                return Refusal::Invalid(ErrorKind::Limit.because(message));
            }
            _ if rest.is_empty() => "it ends too soon".to_owned(),
            Self::Value if word > 0 => format!("`{}` is not a value", start(word)),
            Self::Value => "expected a value".to_owned(),
            Self::Key => "expected a key in double quotes".to_owned(),
            Self::Colon => "expected `:`".to_owned(),
            Self::Comma(closing) => format!("expected `,` or `{}`", char::from(closing)),
            Self::Escape => "a backslash starts no escape".to_owned(),
            Self::Control => "a line break or control character stands in a string".to_owned(),
            Self::Encoding => "a byte is not UTF-8".to_owned(),
            Self::Trailing => "more text follows the value".to_owned(),
            Self::Range(length) if start(length).contains(['.', 'e', 'E']) => {
                "a number is out of range".to_owned()
            }
            Self::Range(length) => format!("{} {OUT_OF_RANGE}", start(length)),
        };
        let mut lines = before.split(|byte| *byte == b'\n');
        let column = lines.next_back().map_or(0, <[u8]>::len) + 1;
        let line = lines.count() + 1;
        let message = format!("not valid JSON: {cause} at line {line} column {column}");
        Refusal::Invalid(ErrorKind::BadRequest.because(message))
    }
}
