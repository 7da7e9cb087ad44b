//! The Rust part of `json`; `lua-stdlib/json.lua` describes it.

use super::{Arguments, Functions, Return};
use crate::engines::lua::vm::{Kind, Stop};
use crate::error::{ErrorKind, Result};
use crate::formats::tape::Refusal;
use crate::formats::{Tape, json};
use crate::value::Value;

pub(super) const FUNCTIONS: Functions = &[("encode", encode), ("decode", decode)];

const OPTION: &str = r#"give `json.decode` or `reply.json` the option {big_integers = "string"}"#;

#[derive(serde::Deserialize)]
struct Options {
    big_integers: Option<Value>,
}

fn encode(arguments: &mut Arguments) -> Result<Return> {
    arguments.json(1, "value").map(Return::Bytes)
}

fn decode(arguments: &mut Arguments) -> Result<Return> {
    let mut text = arguments.bytes(1)?;
    let quoted;
    // Anything but a table is ignored, such as the count that `gsub` returns after its text.
    if arguments.stack.kind(2) == Kind::Table
        && let Some(option) = arguments.options::<Options>(2)?.big_integers
    {
        quoted = json::quote_big_integers(text, &option)?;
        text = &quoted;
    }
    let limits = &arguments.services().limits;
    match Tape::parse(text, limits.nesting, limits.lua_memory) {
        Ok(tape) => arguments.stack.push_value(tape.root())?,
        Err(Refusal::TooLarge) => return Err(arguments.stack.watch().halt(Stop::Memory).into()),
        Err(Refusal::Invalid(error)) if error.kind() == ErrorKind::Limit => return Err(error),
        Err(Refusal::Invalid(error)) => {
            return Err(json::offer_big_integers(error, OPTION).with_kind(ErrorKind::FenceError));
        }
    };
    Ok(Return::Pushed)
}
