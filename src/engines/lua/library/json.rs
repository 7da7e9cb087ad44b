//! The Rust part of `json`; `lua-stdlib/json.lua` describes it.

use super::{Arguments, Functions, Reply};
use crate::engines::lua::vm::Stop;
use crate::error::{ErrorKind, Result};
use crate::formats::tape::Refusal;
use crate::formats::{Tape, json};

pub(super) const FUNCTIONS: Functions = &[("encode", encode), ("decode", decode)];

const OPTION: &str = r#"give `json.decode` or `reply.json` the option {big_integers = "string"}"#;

fn encode(arguments: &mut Arguments) -> Result<Reply> {
    arguments.json(1, "value").map(Reply::Bytes)
}

fn decode(arguments: &mut Arguments) -> Result<Reply> {
    let mut text = arguments.bytes(1)?;
    let quoted;
    // Anything but a map is passed over, as the count that `gsub` gives beside its text must be.
    if arguments.is_given(2)
        && let Ok(options) = arguments.value(2, "options")
        && let Some(option) = options.get("big_integers")
    {
        quoted = json::quote_big_integers(text, option)?;
        text = &quoted;
    }
    let limits = &arguments.services().limits;
    match Tape::parse(text, limits.nesting, limits.lua_memory) {
        Ok(tape) => arguments.stack.push_value(tape.root())?,
        Err(Refusal::TooLarge) => return Err(arguments.stack.watch().halt(Stop::Memory).into()),
        // The parser says what is wrong.
        Err(Refusal::Invalid) => {
            let value = json::parse(text, limits.nesting).map_err(|error| match error.kind() {
                ErrorKind::Limit => error,
                _ => json::offer_big_integers(error, OPTION).with_kind(ErrorKind::FenceError),
            })?;
            arguments.stack.push_value(&value)?
        }
    };
    Ok(Reply::Pushed)
}
