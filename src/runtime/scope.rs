//! What one request carries with it as it goes from node to node.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::Instant;

use jiff::Timestamp;
use parking_lot::Mutex;
use tokio::sync::OnceCell;

use super::call::Outcome;
use super::{Level, Runtime, Secrets, Viewer};
use crate::database::PendingSync;
use crate::engines::Logs;
use crate::error::{Error, ErrorKind, Result};
use crate::limits::describe_size;
use crate::node::Fence;
use crate::rights::Rights;
use crate::trace::{Span, Trace};
use crate::value::Map;

/// What all the fences of one request share.
pub(super) struct RequestState<'r> {
    pub runtime: &'r Runtime,
    /// The caller's. They bind the request itself, and nothing that its nodes do.
    pub rights: &'r Rights,
    pub logs: Logs,
    /// The variables that `${env:…}` has read.
    pub secrets: Mutex<Secrets>,
    /// Whether a peek has read anything but its own node's text.
    pub has_looked_further: AtomicBool,
    /// The run that it is, if it is one.
    pub run: Option<Arc<super::runs::LiveRun>>,
    /// When the message that started the run arrived: the default time of `db.record`.
    pub received: Option<Timestamp>,
    /// Takes the outermost fence's unsynced writes, for a trigger that syncs many runs at once.
    pub batch_sync: Option<&'r PendingSync>,
}

impl<'r> RequestState<'r> {
    pub fn new(runtime: &'r Runtime) -> Self {
        let logs = Logs::new(runtime.limits().log_size);
        Self {
            runtime,
            rights: &Rights::ALL,
            logs,
            secrets: Mutex::default(),
            has_looked_further: AtomicBool::new(false),
            run: None,
            received: None,
            batch_sync: None,
        }
    }

    /// The scope of the request itself.
    pub fn scope(&self, level: Level) -> Scope<'_> {
        Scope {
            request: self,
            level,
            deadline: self.runtime.limits().deadline(),
            depth: 0,
            direct: false,
            has_own_deadline: false,
            explicit: false,
            viewer: None,
            persists: false,
            is_public: false,
            nested: false,
            registers: None,
            trail: None,
            held: None,
            trace: None,
        }
    }

    pub fn take_logs(&self) -> Vec<String> {
        let mut lines = self.logs.take();
        for line in &mut lines {
            *line = self.mask(line);
        }
        lines
    }

    /// Makes an error fit to leave the runtime.
    pub fn mask_error(&self, error: Error) -> Error {
        error.map_text(|text| self.mask(text))
    }

    /// The error that ends the request, with what was printed before it.
    pub fn fail(&self, error: Error) -> Error {
        self.mask_error(error).with_logs(self.take_logs())
    }

    /// Changes the secrets, both here and where a run's logs are read.
    pub fn learn_secrets(&self, learn: impl Fn(&mut Secrets)) {
        learn(&mut self.secrets.lock());
        if let Some(run) = &self.run {
            learn(&mut run.secrets.lock());
        }
    }

    pub fn mask(&self, text: &str) -> String {
        let configured = &self.runtime.policy().secrets;
        configured.mask(&self.secrets.lock().mask(text))
    }
}

/// The deadline, depth and rights of one step of a request. A nested step gets a changed copy.
#[derive(Clone, Copy)]
pub(super) struct Scope<'a> {
    pub request: &'a RequestState<'a>,
    pub level: Level,
    pub deadline: Instant,
    pub depth: usize,
    /// Whether the next fence is the one that was asked for, whose `timeout=` may add time.
    pub direct: bool,
    /// Whether the deadline is the one that the running fence's `timeout=` asks for.
    pub has_own_deadline: bool,
    /// Whether fences with side effects may run.
    pub explicit: bool,
    pub viewer: Option<Viewer>,
    /// Whether calls persist unasked: under `--persist`, for a caller who may.
    pub persists: bool,
    /// Whether this is for a public page, which must never show a fence's source.
    pub is_public: bool,
    /// Whether a code fence is waiting for this work.
    pub nested: bool,
    /// What `${:config.x}` reads in place of the stored value.
    pub registers: Option<&'a Map>,
    pub trail: Option<&'a Trail<'a>>,
    pub held: Option<&'a HeldLock<'a>>,
    /// Takes the steps of the innermost call, if the request is traced.
    pub trace: Option<&'a Trace>,
}

/// The addresses being worked out, innermost first.
pub(super) struct Trail<'a> {
    pub name: &'a str,
    pub outer: Option<&'a Trail<'a>>,
}

/// The locks that this chain of calls holds, innermost first. A nested call looks here so that it
/// doesn't wait for a lock that its own caller holds.
pub(super) struct HeldLock<'a> {
    pub lock: Lock<'a>,
    pub outer: Option<&'a HeldLock<'a>>,
}

#[derive(PartialEq)]
pub(super) enum Lock<'a> {
    /// The right to work out the cache's entry for this key.
    CacheKey([u8; 32]),
    /// A permit of a node's `concurrency`, with the id of the fence that is using it, once one is.
    Concurrency(&'a str, Option<u64>),
}

impl<'a> Scope<'a> {
    pub fn runtime(self) -> &'a Runtime {
        self.request.runtime
    }

    pub fn locks(self) -> impl Iterator<Item = &'a Lock<'a>> {
        std::iter::successors(self.held, |held| held.outer).map(|held| &held.lock)
    }

    /// The scope of a call, include or substitution inside this one.
    pub fn deeper(self) -> Result<Self> {
        let most = self.request.runtime.limits().call_depth;
        if self.depth >= most {
            let message = format!("calls and includes are nested more than {most} deep");
            return Err(ErrorKind::Limit
                .because(message)
                .with_hint("look for a node that calls itself without end"));
        }
        if Instant::now() >= self.deadline {
            return Err(Error::timed_out());
        }
        Ok(Self {
            depth: self.depth + 1,
            direct: false,
            has_own_deadline: false,
            ..self
        })
    }

    /// The scope of the work that a span times.
    pub fn inside(self, span: &'a Option<Span<'_>>) -> Self {
        let trace = span.as_ref().map(|span| &span.children).or(self.trace);
        Self { trace, ..self }
    }

    /// With the deadline that the fence's `timeout=` asks for, as far as it may.
    pub fn for_fence(self, fence: &Fence) -> Self {
        let Some(timeout) = fence.readable_options().timeout else {
            return self;
        };
        let own = Instant::now() + timeout;
        let deadline = if self.direct {
            own
        } else {
            own.min(self.deadline)
        };
        Self {
            deadline,
            has_own_deadline: deadline == own,
            ..self
        }
    }

    /// Makes the hint of a nested fence's timeout name the limit that stopped it.
    pub fn explain_timeout(self, error: Error) -> Error {
        if self.depth == 0 || error.hint() != Error::timed_out().hint() {
            return error;
        }
        error.with_hint(match self.has_own_deadline {
            true => "raise this fence's own `timeout=`",
            false => {
                "a nested call has only its caller's time: allow more with --timeout, or with \
                 `timeout=` on the calling fence"
            }
        })
    }

    /// The step that puts `name` on the trail, or an error if it is on it already.
    pub fn step(self, name: &'a str) -> Result<Trail<'a>> {
        let Some(start) = self.names().position(|other| other == name) else {
            return Ok(Trail {
                name,
                outer: self.trail,
            });
        };
        let mut chain: Vec<_> = self.names().take(start + 1).collect();
        chain.reverse();
        chain.push(name);
        Err(ErrorKind::BadNode.because(format!("a cycle: {}", chain.join(" -> "))))
    }

    fn names(self) -> impl Iterator<Item = &'a str> {
        std::iter::successors(self.trail, |step| step.outer).map(|step| step.name)
    }

    /// Waits for `work`, but not past the deadline.
    pub async fn within<T>(self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let outcome = tokio::time::timeout_at(self.deadline.into(), work).await;
        outcome.unwrap_or_else(|_| Err(Error::timed_out()))
    }
}

pub(super) type SharedOutcome = Arc<OnceCell<Result<Arc<Outcome>>>>;

/// One page, peek or fence body being worked out: each fence that it reads runs once, and all
/// that it expands to is counted.
#[derive(Default)]
pub(super) struct Expansion {
    /// By the fence's id, and whether it runs on a call's registers.
    runs: Mutex<BTreeMap<(u64, bool), SharedOutcome>>,
    bytes: AtomicUsize,
    pub memory: super::PageMemory,
}

impl Expansion {
    pub fn run_of(&self, fence_id: u64, on_registers: bool) -> SharedOutcome {
        let mut runs = self.runs.lock();
        runs.entry((fence_id, on_registers)).or_default().clone()
    }

    /// Counts bytes towards the output limit. Once that is passed, every later count fails too.
    pub fn spend(&self, bytes: usize, limit: usize) -> Result<()> {
        if self.bytes.fetch_add(bytes, Ordering::Relaxed) + bytes <= limit {
            return Ok(());
        }
        let message = format!("the text expands to more than {}", describe_size(limit));
        Err(ErrorKind::Limit
            .because(message)
            .with_hint("raise --max-output"))
    }
}
