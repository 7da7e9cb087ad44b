//! The table of the functions through which fences reach beyond their own language.
//!
//! An entry is all there is to a function. Lua's and Python's globals, the rules for views and for
//! read-only tools, `check` and the editor's definitions are made from it. Lua's other libraries
//! only compute, and are in `engines/lua/library/`.

mod arguments;
mod caller;
mod db;
#[cfg(test)]
mod definitions;
mod entry;
mod network;
mod nodes;
mod runs;
mod state;
mod system;

pub(super) use self::caller::{Caller, qualify};
pub(super) use self::entry::Function;

/// The built-in functions. Engines know each by its position.
pub(super) fn built_in() -> Vec<Function> {
    let libraries = [
        nodes::functions(),
        state::functions(),
        db::functions(),
        runs::functions(),
        network::functions(),
        system::functions(),
    ];
    libraries.into_iter().flatten().collect()
}
