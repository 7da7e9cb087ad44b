//! Stands in front of those of Lua's own functions that could get round a limit.
//!
//! The hook can't interrupt a function in C. So a guard looks at the arguments, and runs the
//! original only if its work is bounded. Otherwise it does the work itself, or leaves it to a
//! *fallback* in Lua. `docs/sandbox.md` goes through the functions that need no guard.

mod coroutines;
mod dates;
mod format;
mod metatables;
mod numbers;
mod patterns;
mod strings;
mod substitution;
mod tables;

use super::vm::{Index, Kind, Native, Next, Slot, Stack};

/// Each guard's library and name.
const GUARDS: &[(&str, &str, Native)] = &[
    ("_G", "getmetatable", metatables::get),
    ("_G", "setmetatable", metatables::set),
    ("coroutine", "close", coroutines::close),
    ("coroutine", "resume", coroutines::resume),
    ("coroutine", "wrap", coroutines::wrap),
    ("coroutine", "yield", coroutines::yield_to_resumer),
    ("math", "max", |stack| numbers::pick(stack, i64::max)),
    ("math", "min", |stack| numbers::pick(stack, i64::min)),
    ("os", "date", dates::date),
    ("os", "time", dates::time),
    ("string", "char", strings::read_every_argument),
    ("string", "find", patterns::find),
    ("string", "format", format::format),
    ("string", "gmatch", patterns::match_each),
    ("string", "gsub", patterns::replace),
    ("string", "match", patterns::match_once),
    ("string", "pack", strings::read_every_argument),
    ("string", "rep", strings::repeat),
    ("table", "concat", tables::concat),
    ("table", "insert", tables::insert),
    ("table", "move", tables::move_items),
    ("table", "remove", tables::remove),
    ("table", "sort", tables::sort),
    ("table", "unpack", tables::unpack),
    ("utf8", "char", strings::read_every_argument),
];

/// Puts the guards in place, and pushes a table of the originals, by name.
pub(super) fn install(stack: &mut Stack) -> Index {
    let originals = stack.push_table(0, GUARDS.len());
    let globals = stack.push_standard_globals();
    for (library, name, guard) in GUARDS {
        let library = stack.push_field(globals, library);
        stack.set_field(originals, name, |stack| stack.push_field(library, name));
        stack.set_field(library, name, |stack| {
            stack.push_field(library, name);
            stack.push_function(*guard, 1)
        });
        stack.pop();
    }
    stack.pop();
    originals
}

/// Leaves the call to one of the prelude's `fallbacks`.
fn fall_back(stack: &mut Stack, name: &str) -> Next {
    push_fallback(stack, name);
    Next::Delegate
}

fn push_fallback(stack: &mut Stack, name: &str) {
    let fallbacks = stack.push_slot(Slot::Fallbacks);
    stack.push_field(fallbacks, name);
}

/// Whether an argument is a table without a metatable.
fn is_plain_table(stack: &mut Stack, position: Index) -> bool {
    let has_metatable = stack.push_metatable(position).is_some();
    if has_metatable {
        stack.pop();
    }
    !has_metatable && stack.kind(position) == Kind::Table
}

/// `None` if the argument is neither left out nor an integer.
fn optional_integer(stack: &Stack, position: Index, default: i64) -> Option<i64> {
    match stack.kind(stack.argument(position)) {
        Kind::Nil => Some(default),
        _ => stack.integer(position),
    }
}
