//! The boundary with Lua: its stack, and values on their way in and out.
//!
//! Lua raises errors by `longjmp`, which must never cross a Rust frame that has something to drop.
//! So Rust code gets a [`Stack`] on which nothing raises: access is raw, calls are protected, and
//! allocations don't fail. A function that wants to raise or yield returns, and says so ([`Next`]).
#![allow(
    unsafe_code,
    reason = "Lua's C API has no safe form that is fast enough"
)]

mod buckets;
mod entry;
mod fault;
mod frozen;
mod inspect;
mod items;
mod layout;
mod native;
mod push;
mod read;
mod record;
mod rows;
mod run;
mod shape;
mod sink;
mod stack;
mod text;
mod write;

pub(super) use inspect::Kind;
pub(super) use native::{Native, Next};
pub(super) use run::Resumed;
pub(super) use shape::{NULL, Shape, Slot};
pub(super) use stack::{Index, Stack};
