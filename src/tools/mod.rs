//! Tools that work on a folder of nodes as a whole.

pub(crate) mod bench;
pub(crate) mod check;
pub(crate) mod graph;
pub(crate) mod scratch;
pub(crate) mod starters;
pub(crate) mod suites;
