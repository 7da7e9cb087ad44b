//! Keeps a running fence within its time and memory, and makes it share its thread.
//!
//! Lua runs with no hook, at full speed. The [`ticker`] signals each thread that is in Lua. The
//! [`signal`]'s handler arms a [`hook`] for the next instruction, and sets the flag that Lua's loops
//! in C check (`build/patches/01-interrupts.patch`). Whichever is reached first looks at the
//! [`watch`]. The heap arms the same hook when a call holds too much.

mod blocking;
pub(super) mod hook;
mod signal;
pub(super) mod ticker;
pub(super) mod watch;

pub(super) use hook::{fence_line, switch_to};
