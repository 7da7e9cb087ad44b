//! Values on their way into Lua and out of it.

mod entry;
mod fault;
mod frozen;
mod items;
pub(super) mod plain;
mod read;
mod record;
mod rows;
mod sink;
mod text;
mod write;
