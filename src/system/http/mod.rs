//! The HTTP client behind `http:` fences, Lua's `http` and the command line's `--server`.

mod body_reader;
mod client;
mod connection;
mod connector;
mod gzip;
mod hop;
mod identity;
mod pool;
mod proxy;
mod request;
mod response;
mod target;
mod tls;
mod transport;
mod verifier;

pub(crate) use body_reader::BodyReader;
pub(crate) use client::{Client, Interceptor};
pub(crate) use hop::add_header;
pub(crate) use identity::Identity;
pub(crate) use pool::ReplyBody;
pub(crate) use request::{Request, normalize_url};
pub(crate) use response::Response;
pub(crate) use target::RequestName;
