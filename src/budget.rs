//! The process's one budget of memory, which bodies, values, VMs and replies draw on.
//!
//! Small allocations aren't counted, since the limits on calls and connections already bound them.
//! Large ones take a [`Share`] of a common pool. Calls that each hold some of the pool and wait for
//! more would deadlock, so above it lies a reserve that is large enough for one call, and is open
//! to one request at a time.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use bytes::Bytes;
use parking_lot::Mutex;
use tokio::task;

use crate::error::{Error, ErrorKind, Result};
use crate::limits::{Limits, MIB, describe_size};

/// How often a task that waits for memory tries again.
pub(crate) const RETRY: Duration = Duration::from_millis(10);

/// One part in this many of `--max-memory` is left for the small allocations that aren't counted.
const PARTS: usize = 8;

/// A body is held as bytes, and then a few times over as strings.
const COPIES_OF_A_BODY: usize = 4;

static USED: AtomicUsize = AtomicUsize::new(0);
/// How much of `USED` is request bodies. If they filled the pool, none could be parsed into values.
static BODIES: AtomicUsize = AtomicUsize::new(0);
static SHORTAGES: AtomicUsize = AtomicUsize::new(0);
/// The task that last entered the reserve. A request's nested calls are in its task.
static IN_RESERVE: Mutex<Option<task::Id>> = Mutex::new(None);

/// How far the process's memory may rise, by one runtime's limits.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Budget {
    whole: usize,
    common: usize,
}

/// What memory is wanted for. Each variant may fill more of the budget than those before it.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Claim {
    /// A body on its way from a client with no token.
    StrangersBody,
    Body,
    /// What a request needs to go on, and can wait for.
    Work,
    /// What can't wait: a nested call's, or a reply that is already made.
    Urgent,
}

/// Bytes of the budget, which go back when this is dropped.
#[derive(Debug, Default)]
pub(crate) struct Share {
    bytes: usize,
    is_body: bool,
}

impl Budget {
    pub fn of(limits: &Limits) -> Self {
        // A result is there twice as it becomes a reply, and a Lua string as it is built.
        let reserve = (limits.output_size.saturating_mul(2)).saturating_add(limits.lua_memory);
        let least = (limits.body_size.saturating_mul(COPIES_OF_A_BODY))
            .saturating_add(limits.lua_memory)
            .saturating_add(reserve);
        let whole = least.max(limits.total_memory - limits.total_memory / PARTS);
        let common = (whole - reserve).max(whole / PARTS);
        Self { whole, common }
    }

    /// The most that one share can ever be.
    pub fn whole(self) -> usize {
        self.whole
    }

    /// Whether caches and idle VMs should give their memory back.
    pub fn is_tight(self) -> bool {
        USED.load(Relaxed) > self.common / 2
    }

    pub fn refusal(self, claim: Claim) -> Error {
        let with_small = self.whole.saturating_add(self.whole / (PARTS - 1));
        let size = describe_size(with_small - with_small % MIB);
        let message = format!("the calls under way need more than {size} of memory together");
        match claim {
            Claim::Urgent => (ErrorKind::Limit.because(message)).with_hint("raise --max-memory"),
            _ => (ErrorKind::Busy.because(message)).with_hint("try again, or raise --max-memory"),
        }
    }

    fn take(self, bytes: usize, claim: Claim) -> bool {
        let take_within = |ceiling| add_within(&USED, bytes, ceiling);
        match claim {
            Claim::StrangersBody => self.take_for_body(bytes, self.common / 4),
            Claim::Body => self.take_for_body(bytes, self.common / 2),
            _ if take_within(self.common) => true,
            Claim::Work | Claim::Urgent => {
                let mut in_reserve = IN_RESERVE.lock();
                if USED.load(Relaxed) <= self.common {
                    *in_reserve = task::try_id();
                }
                (claim == Claim::Urgent || *in_reserve == task::try_id()) && take_within(self.whole)
            }
        }
    }

    fn take_for_body(self, bytes: usize, for_all_bodies: usize) -> bool {
        if !add_within(&BODIES, bytes, for_all_bodies) {
            return false;
        }
        let is_taken = add_within(&USED, bytes, self.common);
        if !is_taken {
            BODIES.fetch_sub(bytes, Relaxed);
        }
        is_taken
    }
}

fn add_within(count: &AtomicUsize, bytes: usize, ceiling: usize) -> bool {
    let sum = |used: usize| used.checked_add(bytes).filter(|sum| *sum <= ceiling);
    count.fetch_update(Relaxed, Relaxed, sum).is_ok()
}

impl Claim {
    pub fn of_call(is_nested: bool) -> Self {
        if is_nested { Self::Urgent } else { Self::Work }
    }
}

/// The bytes that are drawn now.
pub(crate) fn used() -> usize {
    USED.load(Relaxed)
}

/// How many requests for memory have been refused. It keeps rising while any task waits.
pub(crate) fn shortages() -> usize {
    SHORTAGES.load(Relaxed)
}

impl Share {
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// Makes it at least this large, if there is room now.
    pub fn try_grow(&mut self, bytes: usize, budget: Budget, claim: Claim) -> bool {
        if bytes > self.bytes && !budget.take(bytes - self.bytes, claim) {
            SHORTAGES.fetch_add(1, Relaxed);
            return false;
        }
        self.bytes = self.bytes.max(bytes);
        self.is_body = matches!(claim, Claim::Body | Claim::StrangersBody);
        true
    }

    /// Makes it at least this large, waiting up to `patience` for room unless the need is urgent.
    pub async fn grow(
        &mut self,
        bytes: usize,
        budget: Budget,
        claim: Claim,
        patience: Duration,
    ) -> Result<()> {
        let mut started = None;
        while !self.try_grow(bytes, budget, claim) {
            let waited = started.get_or_insert_with(Instant::now).elapsed();
            if claim == Claim::Urgent || waited >= patience {
                return Err(budget.refusal(claim));
            }
            tokio::time::sleep(RETRY).await;
        }
        Ok(())
    }

    /// Ties the share to these bytes, so that it goes back when they are dropped.
    pub fn keep_with(self, bytes: Vec<u8>) -> Bytes {
        match self.bytes {
            0 => bytes.into(),
            _ => keeping(bytes, self),
        }
    }

    pub fn shrink(&mut self, bytes: usize) {
        if bytes < self.bytes {
            USED.fetch_sub(self.bytes - bytes, Relaxed);
            if self.is_body {
                BODIES.fetch_sub(self.bytes - bytes, Relaxed);
            }
            self.bytes = bytes;
        }
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        self.shrink(0);
    }
}

/// The share for bytes that a fence takes in from a server or a program, and for their value.
pub(crate) struct Intake {
    share: Share,
    budget: Budget,
    claim: Claim,
    patience: Duration,
}

impl Intake {
    /// Up to this many bytes draw nothing.
    const SMALL: usize = 64 * 1024;

    pub fn new(limits: &Limits, is_nested: bool) -> Self {
        Self {
            share: Share::default(),
            budget: Budget::of(limits),
            claim: Claim::of_call(is_nested),
            patience: limits.timeout / 2,
        }
    }

    /// Waits until there is room for this many bytes in all.
    pub async fn expect(&mut self, bytes: usize) -> Result<()> {
        if bytes <= Self::SMALL {
            return Ok(());
        }
        let growing = (self.share).grow(2 * bytes, self.budget, self.claim, self.patience);
        Box::pin(growing).await
    }

    pub fn keep_with(self, bytes: Vec<u8>) -> Bytes {
        self.share.keep_with(bytes)
    }
}

/// Wraps bytes so that `kept`, such as their share, lives until their last slice is dropped.
pub(crate) fn keeping(bytes: impl Into<Bytes>, kept: impl Send + 'static) -> Bytes {
    struct Owner<T>(Bytes, T);

    impl<T> AsRef<[u8]> for Owner<T> {
        fn as_ref(&self) -> &[u8] {
            &self.0
        }
    }
    Bytes::from_owner(Owner(bytes.into(), kept))
}
