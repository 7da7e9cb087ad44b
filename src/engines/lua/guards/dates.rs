//! `os.date` and `os.time`, which hold the C library's lock on the time zone.

use crate::engines::lua::vm::{Index, Kind, Next, Stack};

const LONGEST_FORMAT: usize = 64 * 1024;

/// `os.date` calls `strftime` for every two bytes of its format.
pub(super) fn date(stack: &mut Stack) -> Next {
    if stack.kind(1) == Kind::String && stack.length(1) > LONGEST_FORMAT {
        return stack.raise("bad argument #1 to 'date' (the format is too long)");
    }
    call_original(stack, "date", 2)
}

/// The prelude stands in front of this, and gives it a plain copy of a fence's table.
pub(super) fn time(stack: &mut Stack) -> Next {
    if stack.kind(1) != Kind::Table {
        return Next::Original;
    }
    call_original(stack, "time", 1)
}

fn call_original(stack: &mut Stack, name: &str, arguments: u8) -> Next {
    stack.push_upvalue(1);
    for position in 1..=Index::from(arguments) {
        stack.push_copy(stack.argument(position));
    }
    if stack.call_covered(arguments).is_ok() {
        return Next::Return(1);
    }
    // Called from here, the function doesn't know its name.
    let message = String::from_utf8_lossy(stack.bytes(stack.top()).unwrap_or_default());
    let message = message.replacen("to '?'", &format!("to '{name}'"), 1);
    stack.raise(message)
}
