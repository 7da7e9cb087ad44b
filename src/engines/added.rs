//! Fence types that a Rust program adds.

use std::pin::Pin;
use std::sync::Arc;

use futures_util::future::BoxFuture;

use super::{Code, Engine, Job, Output, Product};
use crate::error::{Error, Result};
use crate::node::Fence;
use crate::value::{Map, Value};

/// The work of running one fence.
pub type FenceFuture<'a> = Pin<Box<dyn Future<Output = Result<Value>> + Send + 'a>>;

/// A type of fence. Such a fence runs when it is marked `execute=true`.
pub trait FenceType: Send + Sync + 'static {
    /// The type as an info string writes it. `sql` also serves `sql:anything`.
    fn name(&self) -> &str;

    /// Gives the fence's result. The future is dropped if the call's deadline passes.
    fn run<'a>(&'a self, call: FenceCall<'a>) -> FenceFuture<'a>;

    /// Whether the fence may change something. It then runs only for an explicit call, and not for a
    /// peek, a page or a GET, unless it is marked `safe=true`.
    fn writes(&self, _fence: FenceSource<'_>) -> bool {
        false
    }

    /// Finds the fence's faults, and runs nothing. A poke that would add a faulty fence is refused.
    fn check(&self, _fence: FenceSource<'_>) -> Result<()> {
        Ok(())
    }
}

/// A fence of an added type, as it is written.
#[derive(Clone, Copy)]
pub struct FenceSource<'a>(Code<'a>);

impl<'a> FenceSource<'a> {
    /// The fence's whole type, such as `sql:reports`.
    pub fn fence_type(self) -> &'a str {
        self.0.fence_type
    }

    /// The text inside the fence.
    pub fn body(self) -> &'a str {
        self.0.text
    }
}

/// One run of a fence of an added type.
#[derive(Clone, Copy)]
pub struct FenceCall<'a> {
    job: &'a Job<'a>,
}

impl<'a> FenceCall<'a> {
    /// The fence's whole type, such as `sql:reports`.
    pub fn fence_type(self) -> &'a str {
        self.job.code.fence_type
    }

    /// The text inside the fence.
    pub fn body(self) -> &'a str {
        self.job.code.text
    }

    /// The node's defaults, with the call's parameters in place.
    pub fn config(self) -> &'a Map {
        self.job.config
    }

    /// The node that holds the fence.
    pub fn slug(self) -> &'a str {
        self.job.code.slug
    }

    /// Adds a line to the call's logs.
    pub fn log(self, line: &str) {
        self.job.logs.push(line);
    }
}

pub(super) struct Added(pub Arc<dyn FenceType>);

impl Added {
    pub fn serves(&self, fence: &Fence) -> bool {
        self.0.name().eq_ignore_ascii_case(fence.family())
    }
}

impl Engine for Added {
    fn run<'a>(&'a self, job: &'a Job<'a>) -> BoxFuture<'a, Result<Product>> {
        Box::pin(async move {
            let running =
                tokio::time::timeout_at(job.deadline.into(), self.0.run(FenceCall { job }));
            let data = running.await.map_err(|_| Error::timed_out())??;
            Ok(Output::Tree(data).into())
        })
    }

    fn writes(&self, code: Code<'_>) -> bool {
        self.0.writes(FenceSource(code))
    }

    fn check_quickly(&self, code: Code<'_>) -> Result<()> {
        self.0.check(FenceSource(code))
    }
}
