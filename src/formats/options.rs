//! Reads a map of options into a struct that derives `Deserialize`.
//!
//! Every struct refuses a key that it has no field for, and a null is the same as an absent key.
//! No message shows a string that was given, since it may be a secret. A datetime is read as its text.

use std::fmt::{self, Display};
use std::time::Duration;

use serde::de::value::{BorrowedStrDeserializer, MapDeserializer, SeqDeserializer};
use serde::de::{self, Deserialize, DeserializeSeed, Deserializer, IntoDeserializer, Visitor};

use super::{duration_from_seconds, parse_duration};
use crate::error::{Error, ErrorKind, Result};
use crate::value::{Map, Value};

/// Fails as `bad_request`. `owner` is how a message names what takes the options, such as "a search".
pub(crate) fn read_options<'a, T: Deserialize<'a>>(owner: &str, options: &'a Map) -> Result<T> {
    T::deserialize(MapReader(options)).map_err(|refusal| refusal.into_error(owner))
}

/// Reads options that are all text, as those of a query are, in the order of `names`. An empty one
/// counts as absent.
pub(crate) fn read_text_options<const N: usize>(
    owner: &str,
    options: &Map,
    names: [&str; N],
) -> Result<[Option<String>; N]> {
    if let Some(key) = options.keys().find(|key| !names.contains(key)) {
        return Err(unknown_option(owner, key, &names));
    }
    Ok(names.map(|name| {
        let given = options.get(name).filter(|value| **value != Value::Null)?;
        Some(given.to_text().into_owned()).filter(|text| !text.is_empty())
    }))
}

/// The refusal of a key, with the known one that is nearest to it, or else with all of them.
pub(crate) fn unknown_option(owner: &str, key: &str, known: &[&str]) -> Error {
    let error = ErrorKind::BadRequest.because(format!("{owner} has no option `{key}`"));
    if known.is_empty() {
        return error;
    }
    let all = format!("the options are {}", known.join(", "));
    error.with_hint(all).suggest(key, known)
}

/// A length of time, given as a number of seconds or as text such as `5m`.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Seconds(pub Duration);

impl<'de> Deserialize<'de> for Seconds {
    fn deserialize<D: Deserializer<'de>>(reader: D) -> Result<Self, D::Error> {
        match Value::deserialize(reader)? {
            Value::String(text) => parse_duration(&text).map_err(de::Error::custom),
            other => (other.as_float().and_then(duration_from_seconds))
                .ok_or_else(|| de::Error::custom(mismatch("0 or more seconds", &other))),
        }
        .map(Self)
    }
}

/// What is wrong, and the keys that lead to it from the innermost outwards.
#[derive(Debug)]
struct Refusal {
    problem: Problem,
    keys: Vec<String>,
}

#[derive(Debug)]
enum Problem {
    UnknownKey(String, &'static [&'static str]),
    MissingKey(&'static str),
    /// Words that follow the option's name, such as "must be a list".
    Value(String),
}

fn mismatch(expected: &str, found: &Value) -> String {
    match found {
        Value::Int(_) | Value::Float(_) => format!("must be {expected}, not {found}"),
        _ => format!("must be {expected}, not {}", found.describe()),
    }
}

impl From<Problem> for Refusal {
    fn from(problem: Problem) -> Self {
        let keys = Vec::new();
        Self { problem, keys }
    }
}

impl Refusal {
    fn into_error(mut self, owner: &str) -> Error {
        self.keys.reverse();
        let subject = match self.keys.is_empty() {
            true => owner.to_owned(),
            false => format!("`{}`", self.keys.join(".")),
        };
        let refuse = |words: String| ErrorKind::BadRequest.because(format!("{subject}{words}"));
        match self.problem {
            Problem::UnknownKey(key, known) => unknown_option(&subject, &key, known),
            Problem::MissingKey(key) => refuse(format!(" needs `{key}`")),
            Problem::Value(words) if words.starts_with("must ") => refuse(format!(" {words}")),
            Problem::Value(words) => refuse(format!(": {words}")),
        }
    }
}

impl Display for Refusal {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{:?}", self.problem)
    }
}

impl std::error::Error for Refusal {}

impl de::Error for Refusal {
    fn custom<T: Display>(words: T) -> Self {
        Problem::Value(words.to_string()).into()
    }

    fn invalid_type(_: de::Unexpected<'_>, expected: &dyn de::Expected) -> Self {
        Self::custom(format_args!("must be {expected}"))
    }

    fn invalid_value(found: de::Unexpected<'_>, expected: &dyn de::Expected) -> Self {
        match found {
            de::Unexpected::Signed(number) => {
                Self::custom(format_args!("{number} is out of range"))
            }
            _ => Self::invalid_type(found, expected),
        }
    }

    fn unknown_variant(_: &str, known: &'static [&'static str]) -> Self {
        Self::custom(format_args!("must be one of {}", known.join(", ")))
    }

    fn missing_field(key: &'static str) -> Self {
        Problem::MissingKey(key).into()
    }
}

struct MapReader<'a>(&'a Map);

impl<'a> Deserializer<'a> for MapReader<'a> {
    type Error = Refusal;

    fn deserialize_any<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Refusal> {
        let entries = (self.0.iter()).map(|(key, value)| (key, Reader(value)));
        visitor.visit_map(MapDeserializer::new(entries))
    }

    fn deserialize_struct<V: Visitor<'a>>(
        self,
        _: &str,
        known: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Refusal> {
        if let Some(key) = self.0.keys().find(|key| !known.contains(key)) {
            return Err(Problem::UnknownKey(key.to_owned(), known).into());
        }
        let entries = self.0.iter().filter(|(_, value)| **value != Value::Null);
        visitor.visit_map(Fields(entries.peekable()))
    }

    serde::forward_to_deserialize_any! {
        <V: Visitor<'a>>
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf option unit
        unit_struct newtype_struct seq tuple tuple_struct map enum identifier ignored_any
    }
}

/// A struct's entries. It adds the key to any refusal of a value.
struct Fields<I: Iterator>(std::iter::Peekable<I>);

impl<'a, I: Iterator<Item = (&'a str, &'a Value)>> de::MapAccess<'a> for Fields<I> {
    type Error = Refusal;

    fn next_key_seed<S: DeserializeSeed<'a>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Refusal> {
        let key = (self.0.peek()).map(|(key, _)| BorrowedStrDeserializer::new(key));
        key.map(|key| seed.deserialize(key)).transpose()
    }

    fn next_value_seed<S: DeserializeSeed<'a>>(&mut self, seed: S) -> Result<S::Value, Refusal> {
        let (key, value) = self.0.next().expect("serde asks for the key first");
        seed.deserialize(Reader(value)).map_err(|mut refusal| {
            refusal.keys.push(key.to_owned());
            refusal
        })
    }
}

#[derive(Clone, Copy)]
struct Reader<'a>(&'a Value);

impl<'a> Reader<'a> {
    fn refuse(self, expected: &str) -> Refusal {
        Problem::Value(mismatch(expected, self.0)).into()
    }

    fn map(self) -> Result<MapReader<'a>, Refusal> {
        static EMPTY: Map = Map::new();
        match self.0 {
            Value::Map(map) => Ok(MapReader(map)),
            // Lua's `{}` arrives as an empty list.
            Value::List(items) if items.is_empty() => Ok(MapReader(&EMPTY)),
            _ => Err(self.refuse("a map")),
        }
    }
}

impl<'a> IntoDeserializer<'a, Refusal> for Reader<'a> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

/// Methods that take only values of some patterns, and say in plain words what they expected.
macro_rules! expect {
    ($($($method:ident)+: $pattern:pat => $expected:literal;)+) => {$($(
        fn $method<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Refusal> {
            match self.0 {
                $pattern => self.deserialize_any(visitor),
                _ => Err(self.refuse($expected)),
            }
        }
    )+)+};
}

impl<'a> Deserializer<'a> for Reader<'a> {
    type Error = Refusal;

    fn deserialize_any<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Refusal> {
        match self.0 {
            Value::Null => visitor.visit_unit(),
            Value::Bool(flag) => visitor.visit_bool(*flag),
            Value::Int(number) => visitor.visit_i64(*number),
            Value::Float(number) => visitor.visit_f64(*number),
            Value::String(text) | Value::Datetime(text) => visitor.visit_borrowed_str(text),
            Value::List(items) => visitor.visit_seq(SeqDeserializer::new(items.iter().map(Self))),
            Value::Map(map) => MapReader(map).deserialize_any(visitor),
        }
    }

    expect! {
        deserialize_bool: Value::Bool(_) => "true or false";
        deserialize_i8 deserialize_i16 deserialize_i32 deserialize_i64:
            Value::Int(_) => "a whole number";
        deserialize_u8 deserialize_u16 deserialize_u32 deserialize_u64:
            Value::Int(0..) => "a whole number, 0 or more";
        deserialize_f32 deserialize_f64: Value::Int(_) | Value::Float(_) => "a number";
        deserialize_char deserialize_str deserialize_string:
            Value::String(_) | Value::Datetime(_) => "a string";
        deserialize_seq: Value::List(_) => "a list";
    }

    fn deserialize_option<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Refusal> {
        match self.0 {
            Value::Null => visitor.visit_none(),
            _ => visitor.visit_some(self),
        }
    }

    fn deserialize_newtype_struct<V: Visitor<'a>>(
        self,
        _: &str,
        visitor: V,
    ) -> Result<V::Value, Refusal> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_map<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Refusal> {
        self.map()?.deserialize_any(visitor)
    }

    fn deserialize_struct<V: Visitor<'a>>(
        self,
        name: &'static str,
        known: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Refusal> {
        self.map()?.deserialize_struct(name, known, visitor)
    }

    fn deserialize_enum<V: Visitor<'a>>(
        self,
        _: &str,
        known: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Refusal> {
        match self.0.as_str() {
            Some(name) => visitor.visit_enum(BorrowedStrDeserializer::new(name)),
            None => Err(de::Error::unknown_variant("", known)),
        }
    }

    serde::forward_to_deserialize_any! {
        <V: Visitor<'a>>
        bytes byte_buf unit unit_struct tuple tuple_struct identifier ignored_any
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[derive(serde::Deserialize, Debug, Default)]
    #[serde(default)]
    struct Sample {
        count: u8,
        pause: Seconds,
        extra: Value,
        inner: Option<Box<Sample>>,
    }

    fn message(options: Map) -> String {
        let error = read_options::<Sample>("a sample", &options).unwrap_err();
        format!("{error} {}", error.hint().unwrap_or_default())
    }

    #[test]
    fn nulls_are_absent_and_any_value_comes_through_whole() {
        let extra = Value::from(vec![Value::Int(1), Value::Null]);
        let options = map! {"count" => Value::Null, "pause" => "2m", "extra" => extra.clone()};
        let sample: Sample = read_options("a sample", &options).unwrap();
        assert_eq!((sample.count, sample.pause.0.as_secs()), (0, 120));
        assert_eq!(sample.extra, extra);
        assert!(sample.inner.is_none());
    }

    #[test]
    fn a_refusal_names_the_key_and_never_a_string() {
        assert_eq!(
            message(map! {"cuont" => 1}),
            "a sample has no option `cuont` did you mean `count`?"
        );
        assert_eq!(
            message(map! {"inner" => map! {"count" => "secret"}}),
            "`inner.count` must be a whole number, 0 or more, not a string "
        );
        assert_eq!(
            message(map! {"count" => 300}),
            "`count`: 300 is out of range "
        );
    }
}
