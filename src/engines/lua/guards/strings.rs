//! Functions whose work a small argument, or one string given many times, can multiply.

use crate::engines::lua::vm::{Kind, Next, Stack};

/// More bytes or repetitions than this can outlast a time slice.
const LONG: usize = 512 * 1024;
/// So can more arguments than this.
const MANY: i32 = 4096;

/// `string.rep` loops once for each copy, even of nothing.
pub(super) fn repeat(stack: &mut Stack) -> Next {
    let (Some(text), Some(count @ 1..)) = (stack.argument_bytes(1), stack.integer(2)) else {
        return Next::Original;
    };
    let separator = match stack.argument_bytes(3) {
        None if stack.kind(3) != Kind::Nil => return Next::Original,
        separator => separator.unwrap_or_default(),
    };
    let count = usize::try_from(count).unwrap_or(usize::MAX);
    let size = (text.len() + separator.len()).saturating_mul(count) - separator.len();
    if size == 0 {
        stack.push_bytes("");
        return Next::Return(1);
    }
    if size > LONG && stack.watch().afford(size).is_err() {
        return Next::Raise;
    }
    if count > LONG {
        stack.watch().make_way();
    }
    Next::Original
}

/// For a function that may read the whole of each argument, to compare, convert or measure it, and
/// need no memory for that. Together, the arguments must be no more than the call could hold.
pub(super) fn read_every_argument(stack: &mut Stack) -> Next {
    let mut size = 0_usize;
    for position in 1..=stack.argument_count() {
        size = size.saturating_add(match stack.kind(position) {
            Kind::String => stack.length(position),
            Kind::Table => name_length(stack, position),
            _ => 0,
        });
    }
    if size > LONG || stack.argument_count() > MANY {
        if stack.watch().afford(size).is_err() {
            return Next::Raise;
        }
        stack.watch().make_way();
    }
    Next::Original
}

/// A table's text starts with its `__name`.
fn name_length(stack: &mut Stack, table: i32) -> usize {
    let name = (stack.push_metatable(table)).map(|metatable| stack.push_field(metatable, "__name"));
    let length = name
        .and_then(|name| stack.bytes(name))
        .map_or(0, <[u8]>::len);
    stack.truncate(stack.argument_count());
    length
}
