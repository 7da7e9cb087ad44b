//! What an engine knows of the functions that fences call. `runtime/functions/` has their table.

use std::fmt;

use crate::system::http;
use crate::value::Value;

/// The declaration of one function.
#[derive(Clone)]
pub(crate) struct Signature {
    /// Such as `db`. It is empty for a function that is a global itself.
    pub library: &'static str,
    pub name: String,
    pub parameters: Vec<Parameter>,
    /// Whether it takes any number of values, in place of `parameters`.
    pub is_variadic: bool,
    pub effect: Effect,
    pub reach: Reach,
    /// Whether it may have to wait, which Lua can't do in a callback from C.
    pub waits: bool,
    /// Whether it is `call`, which an engine may answer itself: see [`super::Host::direct_callee`].
    pub calls_node: bool,
    /// False where Python's own library does the job.
    pub is_in_python: bool,
}

#[derive(Clone, Copy)]
pub(crate) struct Parameter {
    pub name: &'static str,
    pub passing: Passing,
}

/// How an engine hands over an argument. The function checks its type.
#[derive(Clone, Copy, PartialEq, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub(crate) enum Passing {
    /// As a [`Value`], by the rules for a result.
    Data,
    /// As a [`Value`] too, except that a string needn't be UTF-8.
    Bytes,
    /// As `slug:path`, which the fence may give as two strings.
    Address,
}

/// What a function changes.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Effect {
    Reads,
    /// It changes only the process's memory, which a view may do too.
    Remembers,
    /// It runs other fences, which answer for their own writes.
    RunsFences,
    /// That depends on its arguments, so it tells its caller before it writes.
    MayWrite,
    Writes,
}

/// How far a function's work goes.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Reach {
    /// No further than this process's memory and clock.
    Process,
    Database,
    /// To nodes and their runs.
    Nodes,
    /// To the network, to other files, or into an embedder's code.
    Outside,
}

/// One argument of a call. One that wasn't given is null.
pub(crate) enum Argument {
    Value(Value),
    Bytes(Vec<u8>),
}

impl Argument {
    pub fn into_value(self) -> Value {
        match self {
            Self::Value(value) => value,
            Self::Bytes(bytes) => String::from_utf8_lossy(&bytes).into_owned().into(),
        }
    }
}

/// What a function gives back.
pub(crate) enum Answer {
    Nothing,
    Value(Value),
    /// Only Lua is given these two.
    Bytes(Vec<u8>),
    Http(Box<http::Response>),
}

impl From<Value> for Answer {
    fn from(value: Value) -> Self {
        Self::Value(value)
    }
}

/// The name as a fence writes it, such as `db.set`.
impl fmt::Display for Signature {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.library {
            "" => out.write_str(&self.name),
            library => write!(out, "{library}.{}", self.name),
        }
    }
}

#[cfg(test)]
impl Signature {
    /// That of a function that waits, for a test's own host.
    pub fn for_tests(library: &'static str, name: &str, takes: &[(&'static str, Passing)]) -> Self {
        let parameter = |&(name, passing)| Parameter { name, passing };
        Self {
            library,
            name: name.to_owned(),
            parameters: takes.iter().map(parameter).collect(),
            is_variadic: false,
            effect: Effect::Reads,
            reach: Reach::Nodes,
            waits: true,
            calls_node: false,
            is_in_python: true,
        }
    }
}
