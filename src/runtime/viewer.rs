//! Looking changes nothing: what may run for a page in the browser, or for an agent's `read` tools.

use std::fmt::Display;

use super::call::DEFAULT_SECTION;
use super::scope::Scope;
use crate::error::{Awaited, Error, ErrorKind, Result};
use crate::node::{Fence, FenceKind, Node};

/// Who is only looking. A peek, `render` and a GET of the API ask for a run, and have no viewer.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Viewer {
    Page,
    /// A page, inside a fence whose author marked it `safe=true`.
    TrustingPage,
    Agent,
}

/// What starts a node's `fetch` by itself.
#[derive(PartialEq)]
enum StartedBy {
    Schedule,
    Message,
}

impl Scope<'_> {
    /// The scope inside a fence.
    pub fn entering(mut self, fence: &Fence) -> Self {
        if self.viewer == Some(Viewer::Page) && fence.readable_options().safe {
            self.viewer = Some(Viewer::TrustingPage);
        }
        self
    }

    pub fn forbids_writes(self) -> bool {
        matches!(self.viewer, Some(Viewer::Page | Viewer::Agent))
    }

    /// Stops a view's fences at their first write.
    pub fn check_write(self, subject: impl Display) -> Result<()> {
        match self.forbids_writes() {
            true => Err(write_refusal(subject)),
            false => Ok(()),
        }
    }

    /// Refuses, outside an explicit call, something that starts work or sends a message.
    pub fn require_explicit(self, subject: &str) -> Result<()> {
        let refusal = || {
            let message = format!("`{subject}` works only in an explicit call");
            let error = ErrorKind::Forbidden.because(message);
            self.needing_a_call(error.with_hint("use `moonfence call`, or a POST"))
        };
        self.explicit.then_some(()).ok_or_else(refusal)
    }

    /// Makes a view wait, if it is one, at something that is refused outside an explicit call.
    pub fn needing_a_call(self, error: Error) -> Error {
        match self.forbids_writes() {
            true => error.awaiting(Awaited::Call),
            false => error,
        }
    }

    /// Whether the node's last scheduled run stands in for this fence.
    pub fn shows_last_run(self, node: &Node, fence: &Fence) -> bool {
        self.viewer.is_some()
            && self.runtime().policy().runs_fences()
            && trigger_of(node, fence) == Some(StartedBy::Schedule)
    }

    /// Refuses a fence that a view doesn't even start, as it couldn't stop its writes.
    pub fn check_viewable(self, node: &Node, fence: &Fence) -> Result<()> {
        let Some(viewer) = self.entering(fence).viewer else {
            return Ok(());
        };
        if let Some(trigger) = trigger_of(node, fence) {
            let (words, awaited) = match trigger {
                StartedBy::Schedule => ("on a schedule", Awaited::Call),
                StartedBy::Message => ("for messages", Awaited::Message),
            };
            return Err(refusal(format!("`{}` runs {words}", node.slug()), awaited));
        }
        let is_test = || (node.section_span("test")).is_ok_and(|it| it.contains(&fence.span.start));
        // Only a request is known well enough for `safe=true` to hold for an agent.
        let writes = || {
            fence.kind != FenceKind::Request
                && self.runtime().checker().engine_says_writes(node, fence)
        };
        let reason = match (viewer, fence.dialect) {
            (Viewer::TrustingPage, _) => return Ok(()),
            (_, Some(dialect)) if dialect.is_shell => "a shell fence may change something",
            (Viewer::Agent, Some(dialect)) if dialect.name() == "python" => {
                "a Python fence may change something"
            }
            (Viewer::Agent, _) if writes() => "this fence may change something",
            _ if is_test() => "a test may change something",
            _ => return Ok(()),
        };
        Err(refusal(reason, Awaited::Call))
    }
}

fn trigger_of(node: &Node, fence: &Fence) -> Option<StartedBy> {
    let metadata = node.metadata().ok()?;
    let trigger = if metadata.every.written.is_some() || metadata.cron.written.is_some() {
        StartedBy::Schedule
    } else {
        metadata.subscribe.written.as_ref()?;
        StartedBy::Message
    };
    (node.entry(DEFAULT_SECTION).ok()?.id == fence.id).then_some(trigger)
}

pub(super) fn write_refusal(subject: impl Display) -> Error {
    refusal(format!("`{subject}` writes"), Awaited::Call)
}

pub(super) fn refusal(reason: impl Display, awaited: Awaited) -> Error {
    ErrorKind::Forbidden
        .because(format!("{reason}, and looking must change nothing"))
        .with_hint("call the node to run it")
        .awaiting(awaited)
}
