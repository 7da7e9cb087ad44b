//! The data model that files, fences and callers share.

/// Builds a [`Map`] from `"key" => value` pairs.
macro_rules! map {
    ($($key:expr => $value:expr),* $(,)?) => {
        $crate::value::Map::from_iter([$(($key, $crate::value::Value::from($value))),*])
    };
}

pub(crate) mod digest;
pub(crate) mod flat;
#[cfg(test)]
pub(crate) mod generate;
mod map;

use std::borrow::Cow;
use std::fmt;

use base64::prelude::{BASE64_STANDARD, Engine as _};

pub(crate) use flat::Flat;
pub use map::Map;
pub(crate) use map::{Key, is_same_key};

/// JSON's values, with integers kept apart from floats.
#[derive(Debug, Clone, Default, PartialEq)]
#[non_exhaustive]
pub enum Value {
    /// No value.
    #[default]
    Null,
    /// True or false.
    Bool(bool),
    /// A whole number.
    Int(i64),
    /// A finite number with a fraction, which may be zero.
    Float(f64),
    /// Text.
    String(String),
    /// A moment or a date, as ISO 8601 text. It leaves a call as a string.
    Datetime(String),
    /// Values in order.
    List(Vec<Value>),
    /// Values by name, in the order of their insertion.
    Map(Map),
}

impl Value {
    /// The boolean, if this is one.
    pub fn as_bool(&self) -> Option<bool> {
        match self {
            Self::Bool(flag) => Some(*flag),
            _ => None,
        }
    }

    /// The integer, if this is one.
    pub fn as_int(&self) -> Option<i64> {
        match self {
            Self::Int(number) => Some(*number),
            _ => None,
        }
    }

    /// The number, if this is a float or an integer.
    pub fn as_float(&self) -> Option<f64> {
        match self {
            Self::Int(number) => Some(*number as f64),
            Self::Float(number) => Some(*number),
            _ => None,
        }
    }

    /// The text, if this is a string or a datetime.
    pub fn as_str(&self) -> Option<&str> {
        match self {
            Self::String(text) | Self::Datetime(text) => Some(text),
            _ => None,
        }
    }

    /// The items, if this is a list.
    pub fn as_list(&self) -> Option<&[Value]> {
        match self {
            Self::List(items) => Some(items),
            _ => None,
        }
    }

    /// The map, if this is one.
    pub fn as_map(&self) -> Option<&Map> {
        match self {
            Self::Map(map) => Some(map),
            _ => None,
        }
    }

    /// The value of a key, if this is a map that has it.
    pub fn get(&self, key: &str) -> Option<&Value> {
        self.as_map()?.get(key)
    }

    /// The list under a key, which is empty if there is none.
    pub(crate) fn items(&self, key: &str) -> &[Value] {
        self.get(key).and_then(Self::as_list).unwrap_or_default()
    }

    /// A string bare, and anything else as compact JSON.
    pub(crate) fn to_text(&self) -> Cow<'_, str> {
        self.as_str()
            .map_or_else(|| self.to_string().into(), Cow::from)
    }

    /// The type as a message names it: `a list`.
    pub(crate) fn describe(&self) -> &'static str {
        match self {
            Self::Null => "null",
            Self::Bool(_) => "a boolean",
            Self::Int(_) => "an integer",
            Self::Float(_) => "a number",
            Self::String(_) => "a string",
            Self::Datetime(_) => "a datetime",
            Self::List(_) => "a list",
            Self::Map(_) => "a map",
        }
    }

    /// The sum of two numbers, which is an integer if both are. Fails with what is wrong.
    pub(crate) fn plus(&self, other: &Self) -> Result<Self, String> {
        let sum = match (self, other, self.as_float().zip(other.as_float())) {
            (Self::Int(left), Self::Int(right), _) => left.checked_add(*right).map(Self::Int),
            (_, _, Some((left, right))) => Some(left + right)
                .filter(|sum| sum.is_finite())
                .map(Self::Float),
            _ => {
                let message = format!("can't add {} to {}", other.describe(), self.describe());
                return Err(message);
            }
        };
        sum.ok_or_else(|| format!("{self} + {other} is out of range"))
    }

    /// How many levels of lists and maps it has.
    pub(crate) fn height(&self) -> usize {
        match self {
            Self::List(items) => 1 + items.iter().map(Self::height).max().unwrap_or(0),
            Self::Map(map) => 1 + map.iter().map(|(_, it)| it.height()).max().unwrap_or(0),
            _ => 0,
        }
    }

    /// About how many bytes of memory the value holds, for the limits on stores.
    pub(crate) fn footprint(&self) -> usize {
        size_of::<Self>()
            + match self {
                Self::String(text) | Self::Datetime(text) => text.len(),
                Self::List(items) => items.iter().map(Self::footprint).sum(),
                Self::Map(map) => map
                    .iter()
                    .map(|(key, value)| size_of::<String>() + key.len() + value.footprint())
                    .sum(),
                _ => 0,
            }
    }
}

/// Adds bytes to a map as text. If they aren't UTF-8, they go under the key with `_base64` added.
pub(crate) fn with_bytes(mut fields: Map, key: &str, bytes: &[u8]) -> Map {
    let text = str::from_utf8(bytes).ok();
    fields.insert(key, text);
    if text.is_none() {
        fields.insert(format!("{key}_base64"), BASE64_STANDARD.encode(bytes));
    }
    fields
}

/// Compact JSON, or indented JSON with `{:#}`.
impl fmt::Display for Value {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let text = if out.alternate() {
            serde_json::to_string_pretty(self)
        } else {
            serde_json::to_string(self)
        };
        out.write_str(&text.map_err(|_| fmt::Error)?)
    }
}

macro_rules! convert {
    ($($source:ty => |$name:ident| $value:expr;)*) => {
        $(impl From<$source> for Value {
            fn from($name: $source) -> Self {
                $value
            }
        })*
    };
}

convert! {
    bool => |flag| Self::Bool(flag);
    i32 => |number| Self::Int(number.into());
    i64 => |number| Self::Int(number);
    usize => |count| Self::Int(i64::try_from(count).unwrap_or(i64::MAX));
    f64 => |number| Self::Float(number);
    &str => |text| Self::String(text.to_owned());
    String => |text| Self::String(text);
    Map => |map| Self::Map(map);
}

impl<T: Into<Value>> From<Vec<T>> for Value {
    fn from(items: Vec<T>) -> Self {
        items.into_iter().collect()
    }
}

impl<T: Into<Value>> From<Option<T>> for Value {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}

impl<T: Into<Value>> FromIterator<T> for Value {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        Self::List(items.into_iter().map(Into::into).collect())
    }
}
