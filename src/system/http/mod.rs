//! The HTTP client behind `http:` fences, Lua's `http` and the command line's `--server`.

mod client;
mod identity;
mod reply;
mod request;
mod transport;
pub(crate) mod url;

pub(crate) use client::Client;
pub(crate) use identity::Identity;
pub(crate) use reply::Reply;
pub(crate) use request::Request;
