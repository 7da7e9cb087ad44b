//! What a poke asks for.

use strum::{EnumString, IntoStaticStr, VariantNames};

use crate::error::{ErrorKind, Result};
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
