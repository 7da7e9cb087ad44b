//! The libraries that fences get beyond Lua's own, each loaded when a VM first needs it.
//!
//! A library is Rust functions, a Lua file in `lua-stdlib/`, or both. The file is called as
//! `local native, runtime = ...`, with the Rust functions and with the `Runtime` of
//! `lua-stdlib/sandbox/`, and returns the library's table. It sees Lua's libraries and the others as globals.
//!
//! These Rust functions only compute. Those that reach beyond the VM are in the runtime's table, and
//! join the library of their name, or make a new one.
//!
//! The file runs once per VM, and only writes to the table itself are rolled back. So it must keep no
//! state, its table must hold no tables, and any metatable that it hands out needs a `__metatable`.

mod arguments;
mod base64;
mod crypto;
mod csv;
mod datetime;
mod dict;
mod dispatch;
pub(super) mod hosted;
mod http;
mod json;
mod list;
pub(super) mod math;
mod moment;
mod nodes;
mod operators;
pub(super) mod parallel;
mod pieces;
mod regex;
mod str;
pub(super) mod table;
mod time;
mod url;
mod xml;
mod yaml;
mod zones;

use self::arguments::Arguments;
pub(super) use self::dispatch::{open, push_global_names};
use super::waits::{Return, Wait};
use crate::error::Result;

/// The text of a file in `lua-stdlib/`.
macro_rules! source {
    ($file:literal) => {
        Some(include_str!(concat!(
            env!("CARGO_MANIFEST_DIR"),
            "/lua-stdlib/",
            $file
        )))
    };
}

const LIBRARIES: &[Library] = &[
    Library::global("base64", base64::FUNCTIONS, None).pure(ALL),
    Library::global("crypto", crypto::FUNCTIONS, None)
        .pure(|name| matches!(name, "sha256" | "hmac" | "equal")),
    Library::global("csv", csv::FUNCTIONS, None).pure(ALL),
    Library::global("dict", dict::FUNCTIONS, source!("dict.lua")).pure(ALL),
    Library::global("http", &[], source!("http.lua")),
    Library::global("json", json::FUNCTIONS, source!("json.lua")).pure(ALL),
    Library::global("list", list::FUNCTIONS, source!("list.lua")).pure(ALL),
    Library::global("mock", &[], source!("mock.lua")),
    Library::global("regex", regex::FUNCTIONS, None).pure(ALL),
    Library::global("str", str::FUNCTIONS, None).pure(ALL),
    Library::global("suite", &[], source!("suite.lua")),
    Library::global("tabular", &[], source!("tabular.lua")),
    Library::global("time", time::FUNCTIONS, None).pure(|name| name == "parse"),
    Library::global("url", url::FUNCTIONS, None).pure(ALL),
    Library::global("xml", xml::FUNCTIONS, None).pure(ALL),
    Library::global("yaml", yaml::FUNCTIONS, source!("yaml.lua")).pure(ALL),
    Library::internal("datetime", datetime::FUNCTIONS, source!("datetime.lua")).pure(ALL),
    Library::internal("loading", &[], source!("sandbox/loading.lua")),
    Library::internal(
        "parallel",
        parallel::FUNCTIONS,
        source!("sandbox/parallel.lua"),
    ),
    Library::internal("nodes", nodes::FUNCTIONS, None)
        .pure(|name| matches!(name, "module" | "module_version")),
];

type Source = Option<&'static str>;

/// Chooses among a library's Rust functions, by name.
type Choice = fn(&str) -> bool;
const ALL: Choice = |_| true;

struct Library {
    name: &'static str,
    functions: Functions,
    source: Source,
    is_global: bool,
    is_pure: Choice,
}

impl Library {
    const fn global(name: &'static str, functions: Functions, source: Source) -> Self {
        Self {
            name,
            functions,
            source,
            is_global: true,
            is_pure: |_| false,
        }
    }

    /// Names the functions whose answer depends on their arguments alone. A module that calls any
    /// other while it loads is not kept between calls.
    const fn pure(self, is_pure: Choice) -> Self {
        Self { is_pure, ..self }
    }

    /// One that only the runtime's own Lua reaches, through `runtime.library`.
    const fn internal(name: &'static str, functions: Functions, source: Source) -> Self {
        Self {
            is_global: false,
            ..Self::global(name, functions, source)
        }
    }
}

/// A function's error reaches the fence as one that it can catch, with its kind and line.
///
/// Nothing interrupts a function, so its time must be linear in its arguments, and it must ask
/// [`Arguments::afford`] before it builds anything much larger than they are.
type Function = fn(&mut Arguments) -> Result<Return>;
type Functions = &'static [(&'static str, Function)];
