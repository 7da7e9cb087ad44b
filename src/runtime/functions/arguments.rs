//! The Rust types that a function's parameters may have, and their checks.

use std::time::Duration;

use crate::engines::{Argument, Passing, Signature};
use crate::error::{ErrorKind, Result};
use crate::formats::duration_from_seconds;
use crate::value::{Map, Value};

/// What a parameter takes, and the value that it was given instead.
pub(super) struct Mismatch(pub &'static str, pub Value);

pub(super) trait FromArgument: Sized {
    const PASSING: Passing = Passing::Data;
    /// For editors.
    const LUA_TYPE: &'static str;
    /// The same, where the argument may be left out.
    const OPTIONAL_LUA_TYPE: &'static str = Self::LUA_TYPE;

    fn from_value(value: Value) -> Result<Self, Mismatch>;

    fn from_argument(argument: Argument) -> Result<Self, Mismatch> {
        Self::from_value(argument.into_value())
    }
}

impl FromArgument for Value {
    const LUA_TYPE: &'static str = "any";

    fn from_value(value: Value) -> Result<Self, Mismatch> {
        Ok(value)
    }
}

/// A number stands for its digits, as it does in Lua.
impl FromArgument for String {
    const LUA_TYPE: &'static str = "string";
    const OPTIONAL_LUA_TYPE: &'static str = "string?";

    fn from_value(value: Value) -> Result<Self, Mismatch> {
        match value {
            Value::String(text) | Value::Datetime(text) => Ok(text),
            Value::Int(_) | Value::Float(_) => Ok(value.to_string()),
            other => Err(Mismatch("a string", other)),
        }
    }
}

impl FromArgument for Vec<String> {
    const LUA_TYPE: &'static str = "string[]";

    fn from_value(value: Value) -> Result<Self, Mismatch> {
        let text = |item| match item {
            Value::String(text) => Ok(text),
            other => Err(Mismatch("a list of strings", other)),
        };
        match value {
            Value::List(items) => items.into_iter().map(text).collect(),
            other => Err(Mismatch("a list of strings", other)),
        }
    }
}

/// It may be left out. Lua's `{}` comes as an empty list.
impl FromArgument for Map {
    const LUA_TYPE: &'static str = "table<string, any>?";

    fn from_value(value: Value) -> Result<Self, Mismatch> {
        match value {
            Value::Map(map) => Ok(map),
            Value::Null => Ok(Map::new()),
            Value::List(items) if items.is_empty() => Ok(Map::new()),
            other => Err(Mismatch("a map", other)),
        }
    }
}

/// A number of seconds.
impl FromArgument for Duration {
    const LUA_TYPE: &'static str = "number";
    const OPTIONAL_LUA_TYPE: &'static str = "number?";

    fn from_value(value: Value) -> Result<Self, Mismatch> {
        let seconds = match &value {
            Value::String(text) => text.trim().parse().ok(),
            number => number.as_float(),
        };
        (seconds.and_then(duration_from_seconds)).ok_or(Mismatch("0 or more", value))
    }
}

/// An integer or a float, whichever was given.
pub(super) struct Number(pub Value);

impl FromArgument for Number {
    const LUA_TYPE: &'static str = "number";
    const OPTIONAL_LUA_TYPE: &'static str = "number?";

    fn from_value(value: Value) -> Result<Self, Mismatch> {
        match value {
            Value::Int(_) | Value::Float(_) => Ok(Self(value)),
            other => Err(Mismatch("a number", other)),
        }
    }
}

/// `slug:path`, or `:path` for the fence's own node.
pub(super) struct Address(pub String);

impl FromArgument for Address {
    const PASSING: Passing = Passing::Address;
    const LUA_TYPE: &'static str = "string";

    fn from_value(value: Value) -> Result<Self, Mismatch> {
        String::from_value(value).map(Self)
    }
}

/// A string as it is, though it isn't UTF-8, and any other value as JSON.
pub(super) struct Payload(pub Vec<u8>);

impl FromArgument for Payload {
    const PASSING: Passing = Passing::Bytes;
    const LUA_TYPE: &'static str = "any";

    fn from_value(value: Value) -> Result<Self, Mismatch> {
        Ok(Self(match value {
            Value::String(text) => text.into_bytes(),
            other => other.to_string().into_bytes(),
        }))
    }

    fn from_argument(argument: Argument) -> Result<Self, Mismatch> {
        match argument {
            Argument::Bytes(bytes) => Ok(Self(bytes)),
            Argument::Value(value) => Self::from_value(value),
        }
    }
}

impl<T: FromArgument> FromArgument for Option<T> {
    const PASSING: Passing = T::PASSING;
    const LUA_TYPE: &'static str = T::OPTIONAL_LUA_TYPE;

    fn from_value(value: Value) -> Result<Self, Mismatch> {
        Self::from_argument(Argument::Value(value))
    }

    fn from_argument(argument: Argument) -> Result<Self, Mismatch> {
        match argument {
            Argument::Value(Value::Null) => Ok(None),
            given => T::from_argument(given).map(Some),
        }
    }
}

/// A tuple of all `N` arguments of a function.
pub(super) trait FromArguments<const N: usize>: Sized + 'static {
    const TYPES: [(Passing, &'static str); N];

    fn from_arguments(signature: &Signature, arguments: Vec<Argument>) -> Result<Self>;
}

impl FromArguments<0> for () {
    const TYPES: [(Passing, &'static str); 0] = [];

    fn from_arguments(_: &Signature, _: Vec<Argument>) -> Result<Self> {
        Ok(())
    }
}

macro_rules! tuple {
    ($count:literal: $($position:literal $type:ident),+) => {
        impl<$($type: FromArgument + 'static),+> FromArguments<$count> for ($($type,)+) {
            const TYPES: [(Passing, &'static str); $count] =
                [$(($type::PASSING, $type::LUA_TYPE)),+];

            fn from_arguments(signature: &Signature, arguments: Vec<Argument>) -> Result<Self> {
                let mut arguments = arguments.into_iter();
                Ok(($(convert::<$type>(signature, $position, arguments.next())?,)+))
            }
        }
    };
}

tuple!(1: 0 A);
tuple!(2: 0 A, 1 B);
tuple!(3: 0 A, 1 B, 2 C);
tuple!(4: 0 A, 1 B, 2 C, 3 D);

/// A wrong argument is a `fence_error` that names the function and the parameter.
fn convert<T: FromArgument>(
    signature: &Signature,
    position: usize,
    argument: Option<Argument>,
) -> Result<T> {
    let argument = argument.unwrap_or(Argument::Value(Value::Null));
    T::from_argument(argument).map_err(|Mismatch(expected, found)| {
        let found = match found {
            Value::Int(_) | Value::Float(_) => found.to_string(),
            _ => found.describe().into(),
        };
        let name = signature.parameters[position].name;
        let message = format!("`{signature}` needs {expected} for `{name}`, not {found}");
        ErrorKind::FenceError.because(message)
    })
}
