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
    let text = arguments.bytes(1)?;
    let decoded = STANDARD_PAD_INDIFFERENT.decode(text).or_else(|_| {
        let mut standard = text.to_vec();
        standard.retain(|byte| !byte.is_ascii_whitespace());
        for byte in &mut standard {
            *byte = match *byte {
                b'-' => b'+',
                b'_' => b'/',
                other => other,
            };
        }
        STANDARD_PAD_INDIFFERENT.decode(standard)
    });
    decoded
        .map(Return::Bytes)
        .map_err(|why| arguments.bad(1, &format!("not base64: {why}")))
}
