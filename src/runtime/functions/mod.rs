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
mod jwt;
mod mail;
mod mock;
mod network;
mod nodes;
mod runs;
mod state;
mod streams;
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
        mail::functions(),
        jwt::functions(),
        streams::functions(),
        system::functions(),
        mock::functions(),
    ];
    libraries.into_iter().flatten().collect()
}

/// The table as it is under `moonfence test`.
pub(super) fn for_tests(functions: Vec<Function>) -> Vec<Function> {
    let functions = functions.into_iter().map(Function::for_tests);
    functions.chain([mock::clock_for_os()]).collect()
}

#[cfg(test)]
mod tests {
    use crate::engines::Reach;

    #[test]
    fn each_function_that_reaches_outside_says_what_it_does_in_tests() {
        for function in super::built_in() {
            let is_outside = function.signature.reach == Reach::Outside;
            let name = &function.signature;
            assert!(!is_outside || function.test_body.is_some(), "{name}");
        }
    }
}
