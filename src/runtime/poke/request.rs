//! What a poke asks for.

use crate::error::{ErrorKind, Result};
use crate::formats::read_options;
use crate::node::{Address, Edit, Operation, Parameter};
use crate::runtime::{Author, Level, Write};
use crate::value::{Map, Value};

/// A poke's options, as a fence or a request gives them.
#[derive(serde::Deserialize)]
struct Options<'a> {
    #[serde(borrow)]
    op: Option<&'a str>,
    operation: Option<&'a str>,
    mode: Option<&'a str>,
    create: Option<bool>,
    level: Option<&'a str>,
    /// Here only to be a known option: a null one counts, so it is read apart.
    #[serde(rename = "if_value")]
    _if_value: Option<Value>,
}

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

    /// From the options that a fence or an HTTP request gives. A null option is an absent one,
    /// except that a null `if_value` expects a missing value.
    pub(crate) fn from_options(value: Value, mut options: Map) -> Result<Self> {
        let if_value = options.remove("if_value");
        let options: Options<'_> = read_options("a poke", &options)?;
        let operation = options.op.or(options.operation).or(options.mode);
        Ok(Self {
            operation: operation.map_or(Ok(Operation::Set), Operation::from_name)?,
            value: Parameter::Value(value),
            create: options.create.unwrap_or(false),
            if_value,
            level: options.level.map(str::parse).transpose()?,
        })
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
