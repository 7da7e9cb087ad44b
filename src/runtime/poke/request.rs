//! What a poke asks for.

use crate::error::{ErrorKind, Result};
use crate::node::{Address, Edit, Operation, Parameter};
use crate::runtime::{Author, Level, Write};
use crate::value::{Map, Value};

const OPTIONS: [&str; 5] = ["op", "operation", "create", "if_value", "level"];

/// A change to one value.
#[derive(Debug, Clone)]
#[must_use]
pub struct Poke {
    pub(crate) operation: Operation,
    pub(crate) value: Parameter,
    pub(crate) create: bool,
    pub(crate) if_value: Option<Value>,
    pub(crate) level: Option<Level>,
}

impl Poke {
    /// Replaces the value.
    pub fn set(value: impl Into<Value>) -> Self {
        Self::new(Operation::Set, value.into())
    }

    /// Adds an item to a list, text to a string, or a paragraph to markdown, at the end.
    pub fn append(value: impl Into<Value>) -> Self {
        Self::new(Operation::Append, value.into())
    }

    /// The same, at the start.
    pub fn prepend(value: impl Into<Value>) -> Self {
        Self::new(Operation::Prepend, value.into())
    }

    /// Adds to a number, a missing one being 0.
    pub fn increment(by: impl Into<Value>) -> Self {
        Self::new(Operation::Increment, by.into())
    }

    /// Removes the value.
    pub fn delete() -> Self {
        Self::new(Operation::Delete, Value::Null)
    }

    /// Makes the section, or the node, if it is missing.
    pub fn create(mut self) -> Self {
        self.create = true;
        self
    }

    /// Fails as `stale` unless this is the value that is there.
    pub fn if_value(mut self, expected: impl Into<Value>) -> Self {
        self.if_value = Some(expected.into());
        self
    }

    pub(crate) fn new(operation: Operation, value: Value) -> Self {
        Self {
            operation,
            value: Parameter::Value(value),
            create: false,
            if_value: None,
            level: None,
        }
    }

    /// From the options that a fence or an HTTP request gives. A null one is left unsaid, but
    /// for `if_value`.
    pub(crate) fn from_options(value: Value, options: Map) -> Result<Self> {
        let mut poke = Self::new(Operation::Set, value);
        for (key, option) in options.into_entries() {
            let key = key.as_ref();
            let wrong = |wanted| {
                ErrorKind::BadRequest
                    .because(format!("`{key}` is {wanted}, not {}", option.describe()))
            };
            let text = || option.as_str().ok_or_else(|| wrong("a string"));
            match key {
                "if_value" => poke.if_value = Some(option),
                "op" | "operation" | "mode" | "create" | "level" if option == Value::Null => {}
                "op" | "operation" | "mode" => poke.operation = Operation::from_name(text()?)?,
                "create" => poke.create = option.as_bool().ok_or_else(|| wrong("true or false"))?,
                "level" => poke.level = Some(text()?.parse()?),
                _ => {
                    let message = format!("a poke has no option `{key}`");
                    let known = OPTIONS.into_iter().chain(["value", "path"]);
                    return Err(ErrorKind::BadRequest.because(message).suggest(key, known));
                }
            }
        }
        Ok(poke)
    }

    /// Sets a value that a caller may have left out, as a delete or an increment by one may.
    pub(crate) fn with_value(self, value: Option<Parameter>) -> Result<Self> {
        let value = match (value, self.operation) {
            (Some(value), _) => value,
            (None, Operation::Delete) => self.value,
            (None, Operation::Increment) => Parameter::Value(1.into()),
            (None, operation) => {
                let message = format!("`{}` needs a value", operation.name());
                return Err(ErrorKind::BadRequest.because(message));
            }
        };
        Ok(Self { value, ..self })
    }

    /// A bare slug, which a peek reads as the whole document, is refused: a forgotten path must
    /// not replace a file.
    pub(crate) fn at(self, (slug, path): (&str, &str)) -> Result<Write> {
        if path.trim().is_empty() {
            return Err(ErrorKind::BadRequest
                .because(format!("a poke needs a path, and `{slug}` has none"))
                .with_hint("write `slug:config.key`, or `slug:.content` for the whole document"));
        }
        let Address { slug, path } = Address::new(slug, path)?;
        let raw = self.level.unwrap_or(Level::default_for(&path)) == Level::Raw;
        Ok(Write {
            slug,
            edit: Edit {
                path,
                operation: self.operation,
                value: self.value,
                create: self.create,
                if_value: self.if_value,
                raw,
            },
            create_node: self.create,
            author: Author::Caller,
        })
    }
}
