//! A route's query as a struct. Its keys are written once, for the handler and for OpenAPI alike.

use serde::de::DeserializeOwned;

use super::openapi::Operation;
use super::request::Request;
use crate::error::Result;
use crate::formats::read_options;
use crate::value::{Map, Value};

/// Implemented by [`query!`].
pub(super) trait Query: DeserializeOwned {
    /// Whether every value of this key counts, and not only the last.
    fn is_list(key: &str) -> bool;

    fn describe(operation: Operation) -> Operation;
}

/// The type of a query's field.
pub(super) trait Field {
    const IS_LIST: bool = false;
    const IS_REQUIRED: bool = false;
}

impl Field for Option<String> {}

impl Field for String {
    const IS_REQUIRED: bool = true;
}

impl Field for Vec<String> {
    const IS_LIST: bool = true;
}

/// Declares a query's struct. Each field is written `name: Type = schema`.
macro_rules! query {
    ($visibility:vis struct $name:ident { $($field:ident: $type:ty = $schema:expr,)+ }) => {
        #[derive(Default, serde::Deserialize)]
        #[serde(default)]
        $visibility struct $name {
            $($field: $type,)+
        }

        const _: () = {
            use $crate::server::openapi::Operation;
            use $crate::server::query::{Field, Query, key_of};

            impl Query for $name {
                fn is_list(key: &str) -> bool {
                    $((<$type as Field>::IS_LIST && key == key_of(stringify!($field))))||+
                }

                fn describe(mut operation: Operation) -> Operation {
                    $(
                        let key = key_of(stringify!($field));
                        operation = match <$type as Field>::IS_REQUIRED {
                            true => operation.required_query(key, $schema),
                            false => operation.query(key, $schema),
                        };
                    )+
                    operation
                }
            }
        };
    };
}

pub(super) use query;

/// A field that is named like a keyword of Rust has a prefix, which its key lacks.
pub(super) fn key_of(field: &str) -> &str {
    field.trim_start_matches("r#")
}

impl Request<'_> {
    /// Refuses a key that the struct has no field for. An empty value counts as absent.
    pub fn read_query<Q: Query>(&self) -> Result<Q> {
        let mut given = Map::new();
        for (key, text) in self.query()? {
            match given.get_mut(&key) {
                Some(Value::List(texts)) => texts.push(text.into()),
                _ if Q::is_list(&key) => drop(given.insert(key, vec![text])),
                _ => drop(given.insert(key, Some(text).filter(|text| !text.is_empty()))),
            }
        }
        read_options("this route", &given)
    }
}
