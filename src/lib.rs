//! Markdown files that are functions.
//!
//! A *node* is a markdown file with a `config`, a code fence that sets `result`, and perhaps a
//! template. A [`Runtime`] calls the nodes of one folder, reads them (*peek*) and edits them (*poke*).
//!
//! ````
//! use moonfence::{Map, Options, Poke, Runtime};
//!
//! # #[tokio::main]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let folder = tempfile::tempdir()?;
//! let node = "## fetch\n```lua\nresult = config.greeting .. ', ' .. config.name\n```\n";
//! std::fs::write(folder.path().join("hello.md"), node)?;
//!
//! let runtime = Runtime::new(Options::new(folder.path()));
//! runtime.poke("hello:config.greeting", Poke::set("Hello")).await?;
//! let reply = runtime.call("hello", Map::from_iter([("name", "Ada")])).await?;
//! assert_eq!(reply.into_data(), "Hello, Ada".into());
//! # Ok(())
//! # }
//! ````
//!
//! [`Options`] sets the [`Limits`] and what fences may reach. It also takes a program's own
//! [`FenceType`]s, [`Middleware`] and Lua functions. Every failure is an [`Error`] of some
//! [`ErrorKind`], with its node and line.

#![warn(missing_docs)]

#[macro_use]
mod value;
mod wildcards;

mod admission;
mod budget;
mod cli;
mod database;
mod engines;
mod error;
mod features;
mod folder;
mod formats;
#[cfg(any(test, fuzzing))]
#[path = "../tests/fuzz/properties.rs"]
pub mod fuzz;
mod limits;
mod middleware;
mod node;
mod plan;
mod profile;
mod rights;
mod runtime;
mod server;
mod system;
mod template;
mod tools;
mod trace;
mod triggers;

#[doc(hidden)]
pub use cli::run as run_command_line;
pub use engines::{FenceCall, FenceFuture, FenceSource, FenceType};
pub use error::{Error, ErrorKind, Result};
pub use limits::Limits;
pub use middleware::{Invocation, Middleware};
pub use runtime::{Level, Options, Page, Poke, Reply, Runtime};
pub use value::{Map, Value};

#[cfg(doctest)]
#[doc = include_str!("../docs/embedding.md")]
struct EmbeddingManual;
