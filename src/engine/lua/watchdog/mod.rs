//! Keeps a running fence within its time and memory, and makes it share its thread.
//!
//! Lua runs with no hook, at full speed. The [`ticker`] signals each thread that is in Lua, the
//! signal's handler arms a [`hook`] on the running coroutine, and the hook looks at the [`Watch`].
//! The [`heap`] arms the same hook when a call holds too much. Where no hook can fire, the handler
//! comes to the [`rescue`] itself.
#![allow(
    unsafe_code,
    reason = "signals, hooks and allocators have no safe form"
)]

mod arena;
mod blocks;
mod heap;
mod hook;
mod rescue;
mod ticker;
mod vm;
mod watch;

pub(crate) use heap::{keep_few_free_pages, return_free_pages};
pub(super) use hook::{fence_line, switch_to};
pub(super) use vm::{Vm, watch_of};
pub(super) use watch::{Loan, Stop, Stopped, Watch};
