//! `base64`.

use base64::Engine as _;
use base64::engine::general_purpose::{STANDARD, STANDARD_PAD_INDIFFERENT};

use super::{Arguments, Functions, Return};
use crate::error::Result;

pub(super) const FUNCTIONS: Functions = &[("encode", encode), ("decode", decode)];

fn encode(arguments: &mut Arguments) -> Result<Return> {
    let bytes = arguments.bytes(1)?;
    arguments.afford(bytes.len() / 3 * 4)?;
    Ok(Return::value(STANDARD.encode(bytes)))
}

/// Also reads what mail, PEM files and URLs hold: wrapped lines, `-` and `_`, and no padding.
fn decode(arguments: &mut Arguments) -> Result<Return> {
    let standard = arguments.bytes(1)?.iter().filter_map(|byte| match byte {
        b'-' => Some(b'+'),
        b'_' => Some(b'/'),
        _ => Some(*byte).filter(|byte| !byte.is_ascii_whitespace()),
    });
    let decoded = STANDARD_PAD_INDIFFERENT.decode(standard.collect::<Vec<_>>());
    decoded
        .map(Return::Bytes)
        .map_err(|why| arguments.bad(1, &format!("not base64: {why}")))
}
