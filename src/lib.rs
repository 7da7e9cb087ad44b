//! Markdown files that are functions.

#![warn(missing_docs)]
// What only a feature uses is left over without it. The build with every feature, `nats` being the
// last, finds what nothing uses.
#![cfg_attr(not(feature = "nats"), allow(unused))]

#[macro_use]
mod features;
#[macro_use]
mod value;

mod admission;
mod cli;
mod engines;
mod error;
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
mod runtime;
mod server;
mod system;
mod template;
mod tools;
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
