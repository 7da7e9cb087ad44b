//! The memory of one VM, and the count of it.

mod arena;
mod blocks;
pub(super) mod heap;
