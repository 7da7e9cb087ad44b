//! Why a Lua value can't leave, and where in it the cause lies.

use crate::engines::lua::vm::Stopped;
use crate::error::{Error, ErrorKind};
use crate::limits::{Limits, describe_size};
use crate::value::Value;

/// Characters of a key that a path shows.
const MAX_KEY_LENGTH: usize = 80;

/// Boxed, so that success stays small.
pub(super) struct Fault(Box<(Cause, Vec<String>)>);

pub(super) enum Cause {
    /// The rest of a sentence that starts with the path.
    NotData(String),
    TooDeep,
    TooLarge,
    /// More values than the VM holds, so tables are repeated, perhaps without end.
    Repeats,
    Stopped,
}

impl Fault {
    #[cold]
    pub fn new(cause: Cause) -> Self {
        Self(Box::new((cause, Vec::new())))
    }

    #[cold]
    pub fn not_data(problem: impl Into<String>) -> Self {
        Self::new(Cause::NotData(problem.into()))
    }

    #[cold]
    pub fn not_finite(number: f64) -> Self {
        let what = if number.is_nan() { "NaN" } else { "infinity" };
        Self::not_data(format!("is {what}, which JSON can't hold"))
    }

    pub fn cause(&self) -> &Cause {
        &self.0.0
    }

    /// Positions are from 0, as in an address, whatever the fence's language.
    #[cold]
    pub fn in_item(mut self, position: usize) -> Self {
        self.0.1.push(format!("[{position}]"));
        self
    }

    #[cold]
    pub fn in_entry(mut self, key: &str) -> Self {
        let key = &key[..key.floor_char_boundary(MAX_KEY_LENGTH)];
        let is_plain = |c: char| c.is_alphanumeric() || c == '_' || c == '-';
        self.0
            .1
            .push(if !key.is_empty() && key.chars().all(is_plain) {
                format!(".{key}")
            } else {
                format!("[{}]", Value::from(key))
            });
        self
    }

    pub fn into_error(self, name: &str, limits: &Limits) -> Error {
        let (cause, steps) = *self.0;
        let problem = match cause {
            Cause::NotData(problem) => {
                let path: String = steps.into_iter().rev().collect();
                return ErrorKind::BadResult.because(format!("`{name}{path}` {problem}"));
            }
            Cause::Stopped => return Stopped.into(),
            Cause::TooDeep => format!("is nested more than {} levels deep", limits.nesting),
            Cause::TooLarge => format!("is larger than {}", describe_size(limits.output_size)),
            Cause::Repeats => "repeats its tables so often that it is too large".to_owned(),
        };
        ErrorKind::Limit.because(format!("`{name}` {problem}"))
    }
}

impl From<Stopped> for Fault {
    fn from(_: Stopped) -> Self {
        Self::new(Cause::Stopped)
    }
}
