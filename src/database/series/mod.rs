//! Numbers over time.

mod buckets;
mod options;
mod query;
mod record;
mod reduce;
mod tables;

pub(crate) use query::Query;
pub(crate) use record::Point;
pub(super) use tables::TABLES;
