//! Fence types that a Rust program adds.

use std::pin::Pin;

use crate::engines::Job;
use crate::error::Result;
use crate::value::{Map, Value};

/// The work of running one fence.
pub type FenceFuture<'a> = Pin<Box<dyn Future<Output = Result<Value>> + Send + 'a>>;

/// A type of fence. Such a fence runs when it is marked `execute=true`.
pub trait FenceType: Send + Sync + 'static {
    /// The type as an info string writes it. `sql` also serves `sql:anything`.
    fn name(&self) -> &str;

    /// Gives the fence's result. The future is dropped if the call's deadline passes.
    fn run<'a>(&'a self, call: FenceCall<'a>) -> FenceFuture<'a>;
}

/// One run of a fence of an added type.
#[derive(Clone, Copy)]
pub struct FenceCall<'a> {
    pub(super) job: &'a Job<'a>,
    pub(super) fence_type: &'a str,
}

impl<'a> FenceCall<'a> {
    /// The fence's whole type, such as `sql:reports`.
    pub fn fence_type(self) -> &'a str {
        self.fence_type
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
