//! What a poke asks for.

use strum::{EnumString, IntoStaticStr, VariantNames};

use crate::error::{Error, ErrorKind, Result};
use crate::node::{Node, Parameter, Path};
use crate::value::Value;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, EnumString, IntoStaticStr, VariantNames)]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
pub(crate) enum Operation {
    #[default]
    Set,
    Append,
    Prepend,
    Delete,
    Increment,
}

#[derive(Debug, Clone)]
pub(crate) struct Edit {
    pub path: Path,
    pub operation: Operation,
    /// Text takes the type of the value that it replaces.
    pub value: Parameter,
    /// Whether a missing section is made.
    pub create: bool,
    /// What must be there now, or the edit is `stale`. A missing value counts as null.
    pub if_value: Option<Value>,
    /// Whether substitutions and includes in the value are stored live, not escaped.
    pub raw: bool,
}

#[derive(Debug)]
pub(crate) struct Edited {
    pub node: Node,
    /// The outcome of an increment.
    pub sum: Option<Value>,
}

impl Edit {
    /// Whether this is a delete with no value, which removes all that is at the path.
    pub(super) fn deletes_all(&self) -> bool {
        self.operation == Operation::Delete && self.value == Parameter::Value(Value::Null)
    }

    /// Whether this is a delete with a value, which removes that item of a list.
    pub(super) fn deletes_one(&self) -> bool {
        self.operation == Operation::Delete && !self.deletes_all()
    }

    pub(super) fn has_no_items(&self) -> Error {
        let message = format!(
            "a delete with a value takes it out of a list, and `{}` is none",
            self.path
        );
        super::refuse(message).with_hint("leave the value out to delete all that is there")
    }
}

impl Operation {
    pub(crate) fn name(self) -> &'static str {
        self.into()
    }

    pub(crate) fn from_name(name: &str) -> Result<Self> {
        let alias = (name.trim().eq_ignore_ascii_case("replace")).then_some(Self::Set);
        name.trim().parse().ok().or(alias).ok_or_else(|| {
            ErrorKind::BadRequest
                .because(format!("`{name}` is not an operation"))
                .with_hint("use set, append, prepend, delete or increment")
                .suggest(name, Self::VARIANTS)
        })
    }
}
