//! `url`: percent-encoding.

use percent_encoding::percent_decode;

use super::{Arguments, Functions, Return};
use crate::engines::lua::vm::Kind;
use crate::error::Result;
use crate::formats::percent;

pub(super) const FUNCTIONS: Functions = &[("encode", encode), ("decode", decode)];

fn encode(arguments: &mut Arguments) -> Result<Return> {
    if arguments.stack.kind(1) == Kind::Table {
        let parameters = arguments.map(1, "parameters")?;
        return percent::encode_query(&parameters).map(Return::value);
    }
    let bytes = arguments.bytes(1)?;
    let escaped = bytes.iter().filter(|byte| !byte.is_ascii_alphanumeric());
    arguments.afford(bytes.len() + 2 * escaped.count())?;
    Ok(Return::value(percent::encode(bytes)))
}

/// A `+` is a space, as forms and query strings write it; `encode` never writes one.
fn decode(arguments: &mut Arguments) -> Result<Return> {
    let spaced = |byte: &u8| if *byte == b'+' { b' ' } else { *byte };
    let bytes: Vec<u8> = arguments.bytes(1)?.iter().map(spaced).collect();
    Ok(Return::Bytes(percent_decode(&bytes).collect()))
}
