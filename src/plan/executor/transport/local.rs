//! `local`, `http`, `https` and `database`: the fence runs here, and reaches its target itself.

use super::{Attempt, MORE_TIME};
use crate::engines::Context;
use crate::error::{ErrorKind, Result};
use crate::node::Parameter;
use crate::plan::executor::Outcome;
use crate::plan::inventory::Host;
use crate::runtime::{Call, Intent};
use crate::value::Map;

pub(super) async fn run(attempt: &Attempt<'_>) -> Result<Outcome> {
    let Attempt {
        job,
        bundle_runtime,
        ..
    } = attempt;
    let context = Context {
        credentials: attempt.credentials.clone(),
        target: job.host.as_deref().map_or_else(Map::new, Host::to_target),
        ..Context::default()
    };
    let _permit = match attempt.fence.dialect {
        Some(dialect) if dialect.needs_worker => bundle_runtime.worker_permits.acquire().await.ok(),
        _ => None,
    };
    let call = Call {
        intent: Intent::Call,
        context: &context,
        timeout: Some(attempt.timeout()),
        ..Call::new(&job.tool, Parameter::all_of(Map::clone(&job.inputs)))
    };
    let reply = call.run(&bundle_runtime.runtime).await.map_err(|error| {
        match (error.kind(), job.execution.timeout) {
            (ErrorKind::Timeout, Some(_)) => error.with_hint(MORE_TIME),
            _ => error,
        }
    })?;
    let logs = reply.logs().to_vec();
    let data = match reply.markdown() {
        Some(markdown) => markdown.into(),
        None => reply.try_into_data()?,
    };
    Ok(Outcome {
        logs,
        ..Outcome::ok(data)
    })
}
