//! A Lua VM behind a safe interface. All of Lua's `unsafe` is in here.
//!
//! It knows nothing of jobs, libraries or the sandbox, which are built on it.
#![allow(
    unsafe_code,
    reason = "signals, hooks, allocators and Lua's C API have no safe form that is fast enough"
)]

mod memory;
mod stack;
mod state;
mod values;
mod watchdog;

use self::state::watch_of;

pub(super) use self::stack::frame::{Index, Stack};
pub(super) use self::stack::inspect::{Kind, Scalar};
pub(super) use self::stack::items::Items;
pub(super) use self::stack::native::{Native, Next};
pub(super) use self::stack::run::{Raised, Resumed};
pub(super) use self::stack::shape::{NULL, Shape, Slot};
pub(super) use self::stack::tables::{Cursor, ListBuilder};
pub(super) use self::state::{Context, Vm};
pub(super) use self::values::plain::PlainMap;
pub(super) use self::watchdog::watch::{Stop, Stopped, Watch};
