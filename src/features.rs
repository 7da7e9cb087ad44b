//! The cargo features, and what a build without one answers.

use futures_util::future::{BoxFuture, ready};

use crate::error::{Error, ErrorKind, Result};

pub(crate) const BROWSER: Feature<{ cfg!(feature = "browser") }> = Feature("browser");
pub(crate) const MCP: Feature<{ cfg!(feature = "mcp") }> = Feature("mcp");
pub(crate) const OPENAPI: Feature<{ cfg!(feature = "openapi") }> = Feature("openapi");
pub(crate) const PLANS: Feature<{ cfg!(feature = "plans") }> = Feature("plans");
pub(crate) const TOOLS: Feature<{ cfg!(feature = "tools") }> = Feature("tools");

/// A part of moonfence that is always compiled, and so always checked, but linked only if it is on.
pub(crate) struct Feature<const IS_ON: bool>(&'static str);

impl<const IS_ON: bool> Feature<IS_ON> {
    pub fn is_on(&self) -> bool {
        IS_ON
    }

    /// The future that `start` makes. With the feature off nothing refers to that future's code.
    pub fn run<'a, T: Send + 'a, F>(&self, start: impl FnOnce() -> F) -> BoxFuture<'a, Result<T>>
    where
        F: Future<Output = Result<T>> + Send + 'a,
    {
        if IS_ON {
            Box::pin(start())
        } else {
            Box::pin(ready(Err(missing(self.0))))
        }
    }
}

/// The error for a feature that this build lacks.
pub(crate) fn missing(feature: &str) -> Error {
    ErrorKind::Unavailable
        .because(format!(
            "this build of moonfence lacks the `{feature}` feature"
        ))
        .with_hint(format!("build it with `--features {feature}`"))
}
