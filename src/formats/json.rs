//! Values to and from JSON.

use std::fmt;

use serde::de::{self, DeserializeSeed, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::tape::{OUT_OF_RANGE, Tape};
use crate::error::{Error, ErrorKind, Result};
use crate::limits::Limits;
use crate::value::{Key, Map, Value};

/// Parses JSON. Too deep a value is `limit`; any other fault is `bad_request`, with the line and
/// column in its message.
pub(crate) fn parse(text: &[u8], nesting: usize) -> Result<Value> {
    Ok(Tape::parse(text, nesting, usize::MAX)?.root().into_value())
}

/// Appends compact JSON.
pub(crate) fn write(out: &mut Vec<u8>, value: &(impl Serialize + ?Sized)) {
    // A `Vec` takes every write, and every key here is a string.
    let _infallible = serde_json::to_writer(out, value);
}

/// Appends a string, quickly if it needs no escapes.
pub(crate) fn write_str(out: &mut Vec<u8>, text: &str) {
    if !is_plain(text.as_bytes()) {
        return write(out, text);
    }
    out.push(b'"');
    out.extend_from_slice(text.as_bytes());
    out.push(b'"');
}

/// Whether all the bytes are ASCII, and stand for themselves in a JSON string.
#[inline(always)]
pub(crate) fn is_plain(bytes: &[u8]) -> bool {
    static IS_PLAIN: [bool; 256] = {
        let mut table = [false; 256];
        let mut byte = b' ';
        while byte.is_ascii() {
            table[byte as usize] = byte != b'"' && byte != b'\\';
            byte += 1;
        }
        table
    };
    for &byte in bytes {
        if !IS_PLAIN[usize::from(byte)] {
            return false;
        }
    }
    true
}

/// The text with each integer that is past 64 bits in quotes, as the option `big_integers` asks.
pub(crate) fn quote_big_integers(text: &[u8], option: &Value) -> Result<Vec<u8>> {
    if option.as_str() != Some("string") {
        return Err(ErrorKind::BadRequest.because("`big_integers` can only be \"string\""));
    }
    let (mut quoted, mut done) = (Vec::with_capacity(text.len()), 0);
    while let Some((at, digits)) = oversized_integer(text, done) {
        quoted.extend_from_slice(&text[done..at]);
        write_str(&mut quoted, digits);
        done = at + digits.len();
    }
    quoted.extend_from_slice(&text[done..]);
    Ok(quoted)
}

/// Names that option, as the caller's language spells it, in an error that it would prevent.
pub(crate) fn offer_big_integers(error: Error, spelling: &str) -> Error {
    match error.message().contains(OUT_OF_RANGE) {
        true => error.with_hint(format!("to read such integers as text, {spelling}")),
        false => error,
    }
}

/// The next integer past 64 bits from `at` on, and where it starts.
fn oversized_integer(text: &[u8], mut at: usize) -> Option<(usize, &str)> {
    let is_numeric = |byte: &&u8| matches!(byte, b'0'..=b'9' | b'-' | b'+' | b'.' | b'e' | b'E');
    let mut in_string = false;
    while let Some(&byte) = text.get(at) {
        match byte {
            b'"' => in_string = !in_string,
            b'\\' => at += 1,
            b'0'..=b'9' | b'-' if !in_string => {
                let length = text[at..].iter().take_while(is_numeric).count();
                let number = std::str::from_utf8(&text[at..at + length]).ok()?;
                let digits = number.strip_prefix('-').unwrap_or(number);
                let is_whole = !digits.is_empty() && digits.bytes().all(|it| it.is_ascii_digit());
                if is_whole && number.parse::<i64>().is_err() {
                    return Some((at, number));
                }
                at += length - 1;
            }
            _ => {}
        }
        at += 1;
    }
    None
}

/// Builds a value from any serde format, for the types that hold one and for embedders.
#[derive(Clone, Copy)]
struct Builder {
    levels_left: usize,
}

impl Builder {
    fn descend<E: de::Error>(self) -> Result<Self, E> {
        let levels_left = self.levels_left.checked_sub(1);
        let levels_left = levels_left.ok_or_else(|| E::custom("the value is nested too deeply"))?;
        Ok(Self { levels_left })
    }
}

impl<'de> DeserializeSeed<'de> for Builder {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, source: D) -> Result<Value, D::Error> {
        source.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Builder {
    type Value = Value;

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("a JSON value")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_bool<E>(self, flag: bool) -> Result<Value, E> {
        Ok(flag.into())
    }

    fn visit_i64<E>(self, number: i64) -> Result<Value, E> {
        Ok(number.into())
    }

    fn visit_u64<E: de::Error>(self, number: u64) -> Result<Value, E> {
        i64::try_from(number)
            .map(Value::Int)
            .map_err(|_| E::custom(format_args!("{number} {OUT_OF_RANGE}")))
    }

    fn visit_f64<E>(self, number: f64) -> Result<Value, E> {
        Ok(number.into())
    }

    fn visit_str<E>(self, text: &str) -> Result<Value, E> {
        Ok(text.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut source: A) -> Result<Value, A::Error> {
        let inner = self.descend()?;
        let mut items = Vec::new();
        while let Some(item) = source.next_element_seed(inner)? {
            items.push(item);
        }
        Ok(Value::List(items))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut source: A) -> Result<Value, A::Error> {
        let inner = self.descend()?;
        let mut map = Map::new();
        while let Some(key) = source.next_key::<Key>()? {
            map.set(key, source.next_value_seed(inner)?);
        }
        Ok(map.into())
    }
}

impl<'de> Deserialize<'de> for Value {
    fn deserialize<D: Deserializer<'de>>(source: D) -> Result<Self, D::Error> {
        let levels_left = Limits::default().nesting;
        Builder { levels_left }.deserialize(source)
    }
}

impl<'de> Deserialize<'de> for Map {
    fn deserialize<D: Deserializer<'de>>(source: D) -> Result<Self, D::Error> {
        match Value::deserialize(source)? {
            Value::Map(map) => Ok(map),
            // Lua's `{}` arrives as an empty list.
            Value::List(items) if items.is_empty() => Ok(Map::new()),
            other => Err(de::Error::custom(format_args!(
                "must be a map, not {}",
                other.describe()
            ))),
        }
    }
}

impl Serialize for Value {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Null => out.serialize_unit(),
            Self::Bool(flag) => out.serialize_bool(*flag),
            Self::Int(number) => out.serialize_i64(*number),
            Self::Float(number) => out.serialize_f64(*number),
            Self::String(text) | Self::Datetime(text) => out.serialize_str(text),
            Self::List(items) => items.serialize(out),
            Self::Map(map) => map.serialize(out),
        }
    }
}

impl Serialize for Map {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.collect_map(self.iter())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::value::generate;

    #[test]
    fn an_integer_past_64_bits_is_refused_and_a_large_float_is_not() {
        for text in [
            "9223372036854775808",
            "[-9223372036854775809]",
            "{\"a\": 1e30, \"b\": 99999999999999999999}",
        ] {
            let error = parse(text.as_bytes(), 100).unwrap_err();
            assert!(error.message().contains("64-bit"), "{text}");
        }
        assert!(parse(br#"[1e30, "\" 99999999999999999999"]"#, 100).is_ok());
    }

    #[test]
    fn nesting_is_limited() {
        assert!(parse(b"[[1]]", 2).is_ok());
        assert_eq!(parse(b"[[[1]]]", 2).unwrap_err().kind(), ErrorKind::Limit);
    }

    proptest! {
        #![proptest_config(generate::config(256))]

        #[test]
        fn what_is_written_is_read_back(value in generate::value()) {
            prop_assert_eq!(parse(value.to_string().as_bytes(), 100), Ok(value));
        }
    }
}
