//! What is asked of the operating system and the network.

pub(crate) mod batches;
pub(crate) mod blocking;
pub(crate) mod clock;
pub(crate) mod files;
pub(crate) mod http;
pub(crate) mod mail;
pub(crate) mod mqtt;
pub(crate) mod pages;
mod permissions;
pub(crate) mod process;
pub(crate) mod signals;
pub(crate) mod sqlite_tables;
pub(crate) mod sqlite_vfs;
pub(crate) mod zones;

pub(crate) use permissions::Permissions;
