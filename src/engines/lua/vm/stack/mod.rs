//! Lua's stack, and what can be done on it.
//!
//! Lua raises errors by `longjmp`, which must never cross a Rust frame that has something to drop.
//! So Rust code gets a [`Stack`] on which nothing raises: access is raw, calls are protected, and
//! allocations don't fail. A function that wants to raise or yield returns, and says so ([`Next`]).

pub(super) mod buckets;
pub(super) mod frame;
pub(super) mod inspect;
pub(super) mod items;
pub(super) mod layout;
pub(super) mod native;
pub(super) mod probe;
pub(super) mod push;
pub(super) mod run;
pub(super) mod shape;
pub(super) mod sharing;
pub(super) mod tables;
pub(super) mod texts;
