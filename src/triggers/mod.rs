//! What starts a call with no request, and the counts of calls by what started them.

pub(crate) mod metrics;
pub(crate) mod schedule;

use crate::error::Result;
use crate::runtime::Reply;

/// What a webhook or a schedule prints has no caller to go to.
pub(crate) fn log_prints(slug: &str, outcome: &Result<Reply>) {
    let lines = outcome
        .as_ref()
        .map_or_else(|error| error.logs(), |reply| reply.logs());
    for line in lines {
        tracing::info!(slug, line, "printed");
    }
}
