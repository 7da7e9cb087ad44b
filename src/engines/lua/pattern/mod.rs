//! Lua's patterns, with a matcher that the deadline can interrupt.
//!
//! It gives the results and the errors of Lua's own, down to when a malformed pattern is noticed:
//! only once a match gets as far as the fault.

mod compiled;
mod matcher;
mod set;
mod steps;

pub(super) use matcher::{Capture, Failure, Matcher};
