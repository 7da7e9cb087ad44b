//! Values on their way into Lua and out of it.

mod entry;
mod fault;
mod frozen;
mod items;
mod read;
mod record;
mod rows;
mod sink;
mod text;
mod write;
