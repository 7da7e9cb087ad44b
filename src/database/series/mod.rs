//! Numbers over time.

mod buckets;
mod options;
mod query;
mod record;
mod reduce;
mod tables;

pub(super) use query::Query;
pub(super) use record::Point;
pub(super) use tables::TABLES;
