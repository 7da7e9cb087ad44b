//! Jobs for workers on other machines, through NATS JetStream.
//!
//! Each job has one record on the broker, which changes only by compare-and-set, and that alone
//! decides who runs it. The queue holds tickets, which may come twice, late or after the job was
//! withdrawn: a ticket names the revision at which its job was queued, so only one claim succeeds.
//!
//! ```text
//! Queued -- a worker claims it --> Running -- the worker --> Done
//!    |                                |
//!    | nobody does                    | the worker falls silent, and the tool has `retry`
//!    v                                v
//! Withdrawn                         Queued
//! ```
//!
//! The sender, a [`Fleet`], watches the record and takes the two downward steps.

mod access;
mod broker;
mod call;
mod lease;
mod payload;
mod queue;
mod record;
mod sender;
mod streams;
mod supervision;
mod worker;

use std::time::Duration;

pub(crate) use access::Access;
pub(crate) use call::job_of_call;
pub(crate) use sender::Fleet;
pub(crate) use worker::{Worker, WorkerOptions};

use super::Plan;
use super::execution::DEFAULT_LOCATION;
use super::fields::{Problems, refuse};
use super::outline::place_of;
use crate::error::Result;

/// How long the broker keeps a message that nobody has removed or replaced.
const RETENTION: Duration = Duration::from_secs(24 * 60 * 60);

/// A location also names a folder of the broker's.
const MAX_NAME_LENGTH: usize = 64;

/// Whether the text can be one word of a subject.
fn is_name(text: &str) -> bool {
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_');
    (1..=MAX_NAME_LENGTH).contains(&text.len()) && text.bytes().all(is_allowed)
}

/// Refuses a name that workers can't have.
pub(crate) fn check_location(name: &str) -> Result<()> {
    if name == DEFAULT_LOCATION {
        let message = format!("the location `{name}` is wherever `apply` runs, and has no workers");
        return Err(refuse(message).with_hint("give the workers' location another name"));
    }
    if !is_name(name) {
        let hint = format!("use up to {MAX_NAME_LENGTH} ASCII letters, digits, `-` and `_`");
        return Err(refuse(format!("`{name}` can't name a location")).with_hint(hint));
    }
    Ok(())
}

/// Whether any step is for workers. Their locations are checked.
pub(crate) fn is_needed_by(plan: &Plan) -> Result<bool> {
    let (problems, mut is_needed) = (Problems::default(), false);
    for step in &plan.steps {
        if step.execution.location != DEFAULT_LOCATION {
            is_needed = true;
            let checked = check_location(&step.execution.location);
            problems.check(&place_of(&step.outline.id), checked);
        }
    }
    problems.finish().map(|()| is_needed)
}
