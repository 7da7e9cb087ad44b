//! What starts a call with no request, and the counts of calls by what started them.

pub(crate) mod metrics;
pub(crate) mod schedule;

use crate::error::{Error, Result};
use crate::runtime::Reply;

/// What a webhook or a schedule prints has no caller to go to.
pub(crate) fn log_prints(slug: &str, outcome: &Result<Reply>) {
    for line in outcome.as_ref().map_or_else(Error::logs, Reply::logs) {
        tracing::info!(slug, line, "printed");
    }
}
