//! Plans: nodes run as tools on many machines.
//!
//! The [`planner`] reads the nodes folder and writes all that execution needs into the plan. The
//! [`executor`] sees only that plan. The other modules are the formats that both read.

#![cfg_attr(
    not(feature = "nats"),
    allow(dead_code, unused_imports, reason = "some parts serve only fleets")
)]

mod connection;
mod credentials;
mod document;
mod execution;
pub(crate) mod executor;
mod fields;
#[cfg(feature = "nats")]
pub(crate) mod fleet;
mod inventory;
mod outline;
pub(crate) mod planner;
mod references;
mod texts;

pub(crate) use credentials::{Credentials, Keyring};
pub(crate) use document::{Plan, parse_document};
pub(crate) use execution::DEFAULT_LOCATION;
pub(crate) use inventory::Inventory;

use crate::formats::hex;

/// The SHA-256 of some text, in hex.
fn sha256(text: &str) -> String {
    hex(ring::digest::digest(&ring::digest::SHA256, text.as_bytes()).as_ref())
}

/// Sixteen hex digits that nobody can guess.
fn random_name() -> crate::Result<String> {
    let bytes = ring::rand::generate::<[u8; 8]>(&ring::rand::SystemRandom::new());
    let failure = |_| crate::ErrorKind::Io.because("the system gives no random numbers");
    Ok(hex(&bytes.map_err(failure)?.expose()))
}
