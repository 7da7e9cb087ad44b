//! What a library function was called with.

use serde::de::DeserializeOwned;

use super::Return;
use crate::engines::lua::call_state::CallState;
use crate::engines::lua::vm::{Index, Kind, NULL, Scalar, Stack};
use crate::engines::{Job, Services};
use crate::error::{Error, ErrorKind, Result};
use crate::value::{Map, Value};

/// Work on a string this long can outlast a time slice.
const LONG: usize = 512 * 1024;

/// Positions count from 1. A wrong argument is a `fence_error` that names the function.
pub(super) struct Arguments<'s, 'a> {
    pub(super) stack: &'s mut Stack<'a>,
    pub(super) call: &'a CallState<'a>,
    /// The library's name, unless its functions are globals, and the function's.
    pub(super) name: (Option<&'a str>, &'a str),
}

impl<'a> Arguments<'_, 'a> {
    pub fn job(&self) -> &'a Job<'a> {
        self.call.job
    }

    pub fn services(&self) -> &'a Services {
        self.call.services
    }

    #[inline(always)]
    pub fn count(&self) -> Index {
        self.stack.argument_count()
    }

    /// Whether the argument is there, and neither nil nor null.
    pub fn is_given(&self, position: Index) -> bool {
        match self.stack.kind(position) {
            Kind::Nil => false,
            Kind::Token => self.stack.address(position) != NULL,
            _ => true,
        }
    }

    /// A string, or a number as a string.
    pub fn bytes(&self, position: Index) -> Result<&'a [u8]> {
        let bytes = self.stack.argument_bytes(position);
        let bytes = bytes.ok_or_else(|| self.expected(position, "string"))?;
        if bytes.len() >= LONG {
            self.stack.watch().move_other_tasks();
        }
        Ok(bytes)
    }

    /// A string and nothing else, for work that is quick or keeps the deadline itself.
    #[inline(always)]
    pub fn string(&self, position: Index) -> Result<&'a [u8]> {
        let bytes = self.stack.argument_string(position);
        bytes.ok_or_else(|| self.expected(position, "string"))
    }

    #[inline]
    pub fn integer(&self, position: Index) -> Result<i64> {
        let number = self.stack.integer(self.stack.argument(position));
        number.ok_or_else(|| self.expected(position, "integer"))
    }

    /// Reads an argument, unless it is left out, null or false.
    #[inline(always)]
    pub fn optional<T>(
        &self,
        position: Index,
        read: impl FnOnce(&Self, Index) -> Result<T>,
    ) -> Result<Option<T>> {
        if position > self.count() {
            return Ok(None);
        }
        match self.stack.scalar(position) {
            Scalar::Nil | Scalar::Null | Scalar::Boolean(false) => Ok(None),
            _ => read(self, position).map(Some),
        }
    }

    pub fn text(&self, position: Index) -> Result<&'a str> {
        str::from_utf8(self.bytes(position)?).map_err(|_| self.bad(position, "not UTF-8 text"))
    }

    pub fn number(&self, position: Index) -> Result<f64> {
        let number = self.stack.number(position);
        number.ok_or_else(|| self.expected(position, "number"))
    }

    /// Any data, by the rules for a result; nil is null. A `bad_result` calls it `name`.
    pub fn value(&mut self, position: Index, name: &str) -> Result<Value> {
        self.stack
            .read_value(position, name, &self.call.services.limits)
    }

    /// The same as compact JSON.
    pub fn json(&mut self, position: Index, name: &str) -> Result<Vec<u8>> {
        self.stack
            .read_json(position, name, &self.call.services.limits)
    }

    /// A table of names and values, which may be empty or left out.
    pub fn map(&mut self, position: Index, name: &str) -> Result<Map> {
        match self.value(position, name)? {
            Value::Map(map) => Ok(map),
            Value::Null => Ok(Map::new()),
            Value::List(items) if items.is_empty() => Ok(Map::new()),
            other => Err(self.bad(
                position,
                &format!("a map expected, got {}", other.describe()),
            )),
        }
    }

    /// A table of options, in which an unknown key is an error.
    pub fn options<T: DeserializeOwned>(&mut self, position: Index) -> Result<T> {
        // A number is ignored, since `gsub` returns a count after its text.
        let given = match self.stack.kind(position) {
            Kind::Number => Map::new(),
            _ => self.map(position, "options")?,
        };
        crate::formats::read_options("it", &given).map_err(|refusal| {
            let error = self.bad(position, refusal.message());
            match refusal.hint() {
                Some(hint) => error.with_hint(hint),
                None => error,
            }
        })
    }

    /// Stops the call, past catching, unless its memory limit has room for this much.
    pub fn afford(&self, bytes: usize) -> Result<()> {
        Ok(self.stack.watch().afford(bytes)?)
    }

    /// Returns the value on top, and nothing else that has been pushed.
    #[inline]
    pub fn give_top(&mut self) -> Return {
        self.stack.keep_top_at(self.count() + 1);
        Return::Pushed
    }

    #[inline]
    pub fn give_boolean(&mut self, flag: bool) -> Return {
        self.stack.truncate(self.count());
        self.stack.push_boolean(flag);
        Return::Pushed
    }

    /// For a function that serves several others: errors name the one that this argument names.
    pub fn take_name_from(&mut self, position: Index) {
        self.name.1 = self.text(position).unwrap_or(self.name.1);
    }

    pub fn bad(&self, position: Index, why: &str) -> Error {
        let name = self.full_name();
        ErrorKind::FenceError.because(format!("bad argument #{position} to '{name}' ({why})"))
    }

    pub(super) fn full_name(&self) -> String {
        match self.name {
            (Some(library), function) => format!("{library}.{function}"),
            (None, function) => function.to_owned(),
        }
    }

    #[cold]
    pub fn expected(&self, position: Index, wanted: &str) -> Error {
        let found = self.stack.kind(self.stack.argument(position)).name();
        self.bad(position, &format!("{wanted} expected, got {found}"))
    }
}
