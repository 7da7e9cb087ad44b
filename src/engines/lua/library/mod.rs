//! The libraries that fences get beyond Lua's own, each loaded when a VM first needs it.
//!
//! A library is Rust functions, a Lua file in `lua-stdlib/`, or both. The file is called as
//! `local native, runtime = ...`, with the Rust functions and with the `Runtime` of
//! `lua-stdlib/sandbox/`, and returns the library's table. It sees Lua's libraries and the others as globals.
//!
//! It runs once per VM, and each call gets a shallow copy of the table. So it must keep no state,
//! its table must hold no tables, and any metatable that it hands out needs a `__metatable`.

mod arguments;
mod base64;
mod crypto;
mod csv;
mod datetime;
mod db;
mod dispatch;
mod env;
mod fs;
mod http;
mod json;
mod mqtt;
mod nodes;
pub(super) mod parallel;
mod regex;
mod runs;
mod state;
mod str;
mod time;
mod url;
mod xml;
mod yaml;
mod zones;

use futures_util::future::BoxFuture;

use self::arguments::Arguments;
pub(super) use self::dispatch::{open, push_embedded, push_global_names};
use crate::engines::{Job, Request, Services};
use crate::error::Result;
use crate::formats::NamedArguments;
use crate::value::Value;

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
    Library::global("base64", base64::FUNCTIONS, None),
    Library::global("crypto", crypto::FUNCTIONS, None),
    Library::global("csv", csv::FUNCTIONS, None),
    Library::global("db", db::FUNCTIONS, None),
    Library::global("dict", &[], source!("dict.lua")),
    Library::global("env", env::FUNCTIONS, None),
    Library::global("fs", fs::FUNCTIONS, None),
    Library::global("http", http::FUNCTIONS, source!("http.lua")),
    Library::global("json", json::FUNCTIONS, source!("json.lua")),
    Library::global("list", &[], source!("list.lua")),
    Library::global("mqtt", mqtt::FUNCTIONS, None),
    Library::global("runs", runs::FUNCTIONS, None),
    Library::global("regex", regex::FUNCTIONS, None),
    Library::global("state", state::FUNCTIONS, None),
    Library::global("str", str::FUNCTIONS, source!("str.lua")),
    Library::global("suite", &[], source!("suite.lua")),
    Library::global("tabular", &[], source!("tabular.lua")),
    Library::global("time", time::FUNCTIONS, None),
    Library::global("url", url::FUNCTIONS, None),
    Library::global("xml", xml::FUNCTIONS, None),
    Library::global("yaml", yaml::FUNCTIONS, source!("yaml.lua")),
    Library::internal("datetime", datetime::FUNCTIONS, source!("datetime.lua")),
    Library::internal("loading", &[], source!("sandbox/loading.lua")),
    Library::internal(
        "parallel",
        parallel::FUNCTIONS,
        source!("sandbox/parallel.lua"),
    ),
    Library::internal("tables", &[], source!("sandbox/tables.lua")),
    Library::internal("nodes", nodes::FUNCTIONS, None),
];

type Source = Option<&'static str>;

struct Library {
    name: &'static str,
    functions: Functions,
    source: Source,
    is_global: bool,
}

impl Library {
    const fn global(name: &'static str, functions: Functions, source: Source) -> Self {
        Self {
            name,
            functions,
            source,
            is_global: true,
        }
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
type Function = fn(&mut Arguments) -> Result<Reply>;
type Functions = &'static [(&'static str, Function)];

/// What a function gives to Lua.
pub(super) enum Reply {
    /// Null becomes nil, as it does in a map.
    Value(Value),
    /// A string that needn't be UTF-8.
    Bytes(Vec<u8>),
    /// Whatever the function has pushed, which may be nothing.
    Pushed,
    Http(Box<crate::system::http::Reply>),
    /// Whatever this comes to. Other calls run meanwhile, and the deadline cuts it short.
    Later(Wait),
}

pub(super) enum Wait {
    /// Boxed, since every reply would otherwise be as large, and slow to move.
    Host(Box<Request>),
    Future(BoxFuture<'static, Result<Reply>>),
    Database(Box<NamedArguments<'static>>),
    /// For any of the waits that `parallel` has set aside.
    Any,
}

impl Wait {
    /// Does what is waited for. Anything but `db` comes only after the call's writes are on disk.
    pub async fn perform(self, job: &Job<'_>, services: &Services) -> Result<Reply> {
        if !matches!(self, Self::Database(_)) {
            job.caller.pending_sync.wait().await?;
        }
        match self {
            Self::Host(request) => job.host.ask(*request).await.map(Reply::Value),
            Self::Future(future) => future.await,
            Self::Database(given) => {
                let answer = services.database.data.call(*given, job.caller).await;
                answer.map(Reply::Value)
            }
            Self::Any => Ok(Reply::Pushed),
        }
    }
}

impl Reply {
    fn value(value: impl Into<Value>) -> Self {
        Self::Value(value.into())
    }

    fn later(future: impl Future<Output = Result<Self>> + Send + 'static) -> Self {
        Self::Later(Wait::Future(Box::pin(future)))
    }

    fn from_host(request: Request) -> Self {
        Self::Later(Wait::Host(Box::new(request)))
    }
}
