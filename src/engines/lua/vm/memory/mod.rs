//! The memory of one VM, and the count of it.

mod account;
mod arena;
mod blocks;
pub(super) mod heap;
mod slabs;
