//! Wrappers around those of Lua's own functions that could get round a limit.
//!
//! Loops in C need none, since `build/patches` makes them check for a stop themselves.
//! What `library/` adds to Lua's own libraries is put in place the same way.

mod coroutines;
mod metatables;

use super::library::{math, table};
use super::vm::{Index, Native, Stack};

/// Each guard's library and name.
const GUARDS: &[(&str, &str, Native)] = &[
    ("_G", "getmetatable", metatables::get),
    ("_G", "setmetatable", metatables::set),
    ("coroutine", "close", coroutines::close),
    ("coroutine", "resume", coroutines::resume),
    ("coroutine", "wrap", coroutines::wrap),
    ("coroutine", "yield", coroutines::yield_to_resumer),
    ("math", "round", math::round),
    ("table", "sort", table::sort),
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
