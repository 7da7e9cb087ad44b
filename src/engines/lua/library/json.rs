//! The Rust part of `json`; `lua-stdlib/json.lua` describes it.

use super::{Arguments, Functions, Reply};
use crate::engines::lua::vm::Stop;
use crate::error::{ErrorKind, Result};
use crate::formats::tape::Refusal;
use crate::formats::{Tape, json};

pub(super) const FUNCTIONS: Functions = &[("encode", encode), ("decode", decode)];

fn encode(arguments: &mut Arguments) -> Result<Reply> {
    arguments.json(1, "value").map(Reply::Bytes)
}

fn decode(arguments: &mut Arguments) -> Result<Reply> {
    let text = arguments.bytes(1)?;
    let limits = &arguments.services().limits;
    match Tape::parse(text, limits.nesting, limits.lua_memory) {
        Ok(tape) => arguments.stack.push_value(tape.root())?,
        Err(Refusal::TooLarge) => return Err(arguments.stack.watch().halt(Stop::Memory).into()),
        // The parser says what is wrong.
        Err(Refusal::Invalid) => {
            let value = json::parse(text, limits.nesting).map_err(|error| match error.kind() {
                ErrorKind::Limit => error,
                _ => error.with_kind(ErrorKind::FenceError),
            })?;
            arguments.stack.push_value(&value)?
        }
    };
    Ok(Reply::Pushed)
}
