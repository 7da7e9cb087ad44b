//! `string.format`, whose commonest uses need none of the C library's work.

use super::strings::read_every_argument;
use crate::engines::lua::vm::{Kind, Next, Stack};

const LONGEST: usize = 256;

pub(super) fn format(stack: &mut Stack) -> Next {
    let mut text = Vec::with_capacity(LONGEST);
    if write_plainly(stack, &mut text).is_none() {
        return read_every_argument(stack);
    }
    stack.push_bytes(text);
    Next::Return(1)
}

/// `None` unless the text is short, and has only `%s` for strings and `%s` or `%d` for integers.
fn write_plainly(stack: &Stack, text: &mut Vec<u8>) -> Option<()> {
    let mut template = stack
        .argument_bytes(1)
        .filter(|it| it.len() <= LONGEST)?
        .iter();
    let mut position = 1;
    while let Some(&byte) = template.next() {
        if byte != b'%' {
            text.push(byte);
            continue;
        }
        position += 1;
        let mut digits = itoa::Buffer::new();
        let piece = match (template.next()?, stack.kind(position)) {
            (b's', Kind::String) => stack.bytes(position)?,
            (b's' | b'd', _) => digits.format(stack.exact_integer(position)?).as_bytes(),
            _ => return None,
        };
        if text.len() + piece.len() > LONGEST {
            return None;
        }
        text.extend_from_slice(piece);
    }
    Some(())
}
