//! Every limit, named, with its reason.

use std::time::{Duration, Instant};

use crate::budget::Budget;

pub(crate) const KIB: usize = 1024;
pub(crate) const MIB: usize = 1024 * KIB;

/// The bounds on what one request may use. All are on by default.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Limits {
    /// Time for one request, nested calls included, so that no fence holds a core for good.
    pub timeout: Duration,
    /// Bytes that one Lua call may hold.
    pub lua_memory: usize,
    /// Bytes that all bodies, values, Lua VMs and replies of the process may hold together, those
    /// of its other runtimes included. It counts as no less than one Lua call's limits need.
    pub total_memory: usize,
    /// Bytes that one Python worker may hold.
    pub python_memory: usize,
    /// Bytes of one node file or module, which is read whole.
    pub file_size: usize,
    /// Bytes of one request body, which is read whole.
    pub body_size: usize,
    /// Bytes of a result, a rendered page or a fetched reply. A small value can expand without end.
    pub output_size: usize,
    /// Levels of lists and maps in one value. Values are walked by recursion.
    pub nesting: usize,
    /// Calls and includes inside one another, which ends an endless recursion.
    pub call_depth: usize,
    /// Bytes that one request may print before its logs are cut.
    pub log_size: usize,
    /// Open connections, each of which holds a descriptor and buffers.
    pub connections: usize,
    /// Requests running at once, each of which may hold a Lua VM.
    pub calls: usize,
    /// Python workers for top-level calls. Nested calls draw on a reserve.
    pub python_workers: usize,
    /// Requests that may wait for a call slot, or for a worker, before the answer is `busy`.
    pub queue: usize,
    /// Runs that may be queued before a new one is `busy`.
    pub queued_runs: usize,
    /// Bytes of cached results.
    pub cache_size: usize,
    /// Bytes of `state`.
    pub state_size: usize,
    /// Bytes of `data.db` that are in use, past which nothing more is added to it.
    pub data_size: usize,
    /// Time that a connection may sit idle, or take to send a request, before it is closed.
    pub idle_timeout: Duration,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            timeout: Duration::from_secs(10),
            lua_memory: 64 * MIB,
            total_memory: 256 * MIB,
            python_memory: 1024 * MIB,
            file_size: 8 * MIB,
            body_size: 8 * MIB,
            output_size: 32 * MIB,
            nesting: 100,
            call_depth: 32,
            log_size: 64 * KIB,
            connections: 1024,
            calls: 256,
            python_workers: 8,
            queue: 256,
            queued_runs: 10_000,
            cache_size: 32 * MIB,
            state_size: 16 * MIB,
            data_size: 1024 * MIB,
            idle_timeout: Duration::from_secs(30),
        }
    }
}

impl Limits {
    /// When a request that starts now runs out of time.
    pub(crate) fn deadline(&self) -> Instant {
        Instant::now() + self.timeout
    }

    /// Clamps the limits that the runtime can't honour above a certain value.
    pub(crate) fn within_ceilings(self) -> Self {
        Self {
            timeout: self.timeout.min(MAX_DURATION),
            nesting: self.nesting.min(MAX_NESTING),
            call_depth: self.call_depth.min(MAX_CALL_DEPTH),
            ..self
        }
    }
}

/// The limits that outlive the parse of a file, because its data is read and edited later.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Bounds {
    pub nesting: usize,
    pub expansion: usize,
    pub file_size: usize,
    pub budget: Budget,
}

impl From<&Limits> for Bounds {
    fn from(limits: &Limits) -> Self {
        Self {
            nesting: limits.nesting,
            expansion: limits.output_size,
            file_size: limits.file_size,
            budget: Budget::of(limits),
        }
    }
}

/// Stored values are read back by serde_json, which stops at 128 levels. The records that hold them
/// take a few of those.
pub(crate) const MAX_NESTING: usize = 120;

/// Each level of calls takes stack.
pub(crate) const MAX_CALL_DEPTH: usize = 128;

/// Bytes of the parameters of all queued runs, which strangers can add to through a webhook.
pub(crate) const QUEUED_BYTES: usize = 64 * MIB;

/// Bytes of a result that is stored with its run. It is small, since a node keeps hundreds of runs.
pub(crate) const RUN_RESULT_SIZE: usize = 64 * KIB;

/// The highest value of a flag that is a count, such as `--max-calls`.
pub(crate) const MAX_COUNT: usize = 1_000_000;

/// No duration is longer, so that adding one to an `Instant` can't overflow.
pub(crate) const MAX_DURATION: Duration = Duration::from_secs(100 * 365 * 86_400);

/// A size as a message shows it: `64 MiB`.
pub(crate) fn describe_size(bytes: usize) -> String {
    [(1024 * MIB, "GiB"), (MIB, "MiB"), (KIB, "KiB")]
        .into_iter()
        .find(|(scale, _)| bytes >= *scale && bytes.is_multiple_of(*scale))
        .map_or_else(
            || format!("{bytes} bytes"),
            |(scale, unit)| format!("{} {unit}", bytes / scale),
        )
}
