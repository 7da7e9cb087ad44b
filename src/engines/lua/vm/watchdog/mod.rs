//! Keeps a running fence within its time and memory, and makes it share its thread.
//!
//! Lua runs with no hook, at full speed. The [`ticker`] signals each thread that is in Lua, the
//! [`signal`]'s handler arms a [`hook`] on the running coroutine, and the hook looks at the [`watch`].
//! The heap arms the same hook when a call holds too much. Where no hook can fire, the handler comes
//! to the [`rescue`] itself.

mod aside;
pub(super) mod hook;
pub(super) mod rescue;
mod signal;
pub(super) mod ticker;
pub(super) mod watch;

pub(super) use hook::{fence_line, switch_to};
