//! One call, as a job.

use std::sync::Arc;
use std::time::Duration;

use crate::error::Result;
use crate::node::split_target;
use crate::plan::connection::Connection;
use crate::plan::execution::{Block, Execution};
use crate::plan::executor::{Job, call_as_inputs};
use crate::plan::fields::{Fields, Problems};
use crate::plan::planner::gather;
use crate::plan::random_name;
use crate::runtime::{Parameters, Runtime, entry_of};
use crate::value::Value;

/// The job carries the node, and those that it names. Of the node's `execution`, a call heeds only
/// `timeout` and `retry`.
pub(crate) fn job_of_call(
    runtime: &Runtime,
    target: &str,
    params: Parameters,
    location: &str,
    timeout: Option<Duration>,
) -> Result<Job> {
    let (slug, section) = split_target(target);
    let node = runtime.store().node(slug)?;
    entry_of(&node, section).map_err(|error| error.in_node(slug))?;

    let problems = Problems::default();
    let (metadata, place) = (node.metadata()?, format!("the node `{slug}`"));
    let inner = format!("{place}, `execution`");
    let block = Fields::of(&metadata.execution, inner, &problems);
    let block = Block::read(block).unwrap_or_default();
    let declared = block.settle(&Fields::of(&Value::Null, place, &problems));
    let job = Job {
        id: random_name()?,
        step: "call".to_owned(),
        tool: node.slug().to_owned(),
        host: None,
        inputs: Arc::new(call_as_inputs(target, params)),
        execution: Execution {
            connection: Connection::Local,
            requires_credentials: true,
            requires_target: None,
            location: location.to_owned(),
            credential_type: None,
            timeout: timeout.or(declared.timeout),
            ..declared
        },
        texts: Arc::new(gather::texts(runtime, vec![node.clone()], &problems)),
    };
    problems.finish().map(|()| job)
}
