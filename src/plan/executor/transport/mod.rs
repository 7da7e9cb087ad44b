//! The ways that one attempt at a job reaches its fence, a file each.

mod agent;
mod local;
mod openssh;
mod powershell;
mod ssh;

use std::time::Duration;

pub(crate) use openssh::answer_ssh_prompt;

use super::site::BundleRuntime;
use super::{Job, Outcome};
use crate::engines::{Code, shell};
use crate::error::{Error, ErrorKind, Result};
use crate::limits::Limits;
use crate::node::{Fence, Node, Parameter};
use crate::plan::connection::Connection;
use crate::plan::fields::refuse;
use crate::plan::inventory::Host;
use crate::runtime::config_for;
use crate::system::{Permissions, http};
use crate::value::{Map, Value};
use openssh::OpenSsh;

const MORE_TIME: &str = "allow more time with `timeout` in the tool's `execution`";

/// A job, with its fence found and its credential filled in.
pub(super) struct Attempt<'a> {
    pub job: &'a Job,
    pub bundle_runtime: &'a BundleRuntime,
    pub node: &'a Node,
    pub fence: &'a Fence,
    /// Empty unless the step requires them.
    pub credentials: &'a Map,
}

/// The connections that the jobs of one site share.
pub(super) struct Transports {
    openssh: OpenSsh,
    agents: http::Client,
}

impl Transports {
    pub fn new(limits: &Limits) -> Self {
        let mut limits = limits.clone();
        // The largest result, and its envelope.
        limits.output_size = limits.output_size.saturating_mul(2);
        Self {
            openssh: OpenSsh::default(),
            agents: http::Client::new(&limits, Permissions::default()),
        }
    }

    pub async fn run(&self, attempt: &Attempt<'_>) -> Outcome {
        use Connection::{Agent, Database, Http, Https, Local, PowerShell, Ssh};
        let outcome = match attempt.job.execution.connection {
            Local | Http | Https | Database => local::run(attempt).await,
            Ssh => ssh::run(&self.openssh, attempt).await,
            PowerShell => powershell::run(&self.openssh, attempt).await,
            Agent => agent::run(&self.agents, attempt).await,
        };
        outcome.unwrap_or_else(Outcome::from)
    }

    pub async fn close(&self) {
        self.openssh.close().await;
    }
}

impl Attempt<'_> {
    fn host(&self) -> Result<&Host> {
        let host = self.job.host.as_deref();
        host.ok_or_else(|| refuse(format!("`{}` needs a target", self.job.tool)))
    }

    fn credential(&self, key: &str) -> Option<&str> {
        self.credentials.get(key).and_then(Value::as_str)
    }

    fn limits(&self) -> &Limits {
        self.bundle_runtime.runtime.limits()
    }

    /// The shorter of the tool's and the fence's, and with neither that of any call.
    fn timeout(&self) -> Duration {
        let of_fence = self.fence.options.as_ref().ok().and_then(|it| it.timeout);
        let given = self.job.execution.timeout.into_iter().chain(of_fence);
        given.min().unwrap_or(self.limits().timeout)
    }

    fn timed_out(&self) -> Error {
        ErrorKind::Timeout
            .because(format!(
                "it ran for more than {:?} and was stopped",
                self.timeout()
            ))
            .with_hint(MORE_TIME)
    }

    /// A shell fence and its config, as the standard input of its shell.
    async fn shell_input(&self) -> Result<Vec<u8>> {
        self.fence
            .options
            .as_ref()
            .map_err(|error| self.place(error.clone()))?;
        let inputs = Parameter::all_of(Map::clone(&self.job.inputs));
        let config = config_for(&self.bundle_runtime.runtime, &self.job.tool, inputs).await?;
        shell::input(Code::of(self.node, self.fence), &config)
    }

    fn place(&self, error: Error) -> Error {
        error.at(self.node.slug(), self.fence.line)
    }
}
