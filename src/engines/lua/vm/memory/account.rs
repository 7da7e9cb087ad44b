//! What a VM draws on the process's budget.
//!
//! A VM has an allowance that it needn't draw, so a small call never touches the budget. Only as many
//! VMs get one as there may be calls at once, which bounds the total. What a VM has drawn stays with it
//! between calls, unless it is far more than the VM holds.

use std::cell::{Cell, RefCell};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use crate::budget::{Budget, Claim, RETRY, Share};
use crate::engines::lua::vm::{Stop, Stopped, Watch};
use crate::system::pages::LargeJob;

/// Bytes that a VM may hold without drawing, beyond what its empty sandbox takes.
const ALLOWANCE: usize = 384 * 1024;
/// To draw seldom, a share grows by at least `MIN_STEP` bytes, and at least 1/`STEPS` of its size.
const MIN_STEP: usize = 32 * 1024;
const STEPS: usize = 32;
/// A share is lowered only if it exceeds the need by more than this.
const SLACK: usize = 512 * 1024;
/// A call that needs more than this is a [`LargeJob`] until it ends.
const LARGE: usize = 2 * 1024 * 1024;

static VMS_WITH_ALLOWANCE: AtomicUsize = AtomicUsize::new(0);

#[derive(Default)]
pub(super) struct Account {
    /// What the current call draws on, and how urgently. `None` between calls.
    source: Cell<Option<(Budget, Claim)>>,
    share: RefCell<Share>,
    allowance: Cell<usize>,
    /// The largest value that this call has had Rust build.
    outside: Cell<usize>,
    large_job: Cell<Option<LargeJob>>,
}

impl Account {
    /// Takes an allowance if one is left. Returns the bytes that the call may hold without drawing more.
    pub fn open(&self, overhead: usize, max_allowances: usize) -> usize {
        let one_more = |count| (count < max_allowances).then_some(count + 1);
        if self.allowance.get() > 0
            || VMS_WITH_ALLOWANCE
                .fetch_update(Relaxed, Relaxed, one_more)
                .is_ok()
        {
            self.allowance.set(overhead + ALLOWANCE);
        }
        self.covered_bytes()
    }

    fn covered_bytes(&self) -> usize {
        self.allowance.get() + self.share.borrow().bytes()
    }
}

impl Drop for Account {
    fn drop(&mut self) {
        if self.allowance.get() > 0 {
            VMS_WITH_ALLOWANCE.fetch_sub(1, Relaxed);
        }
    }
}

impl Watch {
    /// Has the VM draw on the budget as it grows, until [`Self::end_call`].
    pub fn begin_call(&self, budget: Budget, claim: Claim) {
        self.heap.account.source.set(Some((budget, claim)));
    }

    pub fn end_call(&self) {
        self.heap.account.source.set(None);
        self.heap.account.outside.set(0);
        self.heap.account.large_job.set(None);
    }

    /// Stops the call unless the budget has room for a value of this size outside the VM.
    pub(in super::super) fn draw_for_value(&self, bytes: usize) -> Result<(), Stopped> {
        let outside = &self.heap.account.outside;
        outside.set(outside.get().max(bytes));
        self.draw(0)
    }

    /// Stops the call unless the budget has room for the heap to grow. Between calls it always has.
    #[cold]
    pub(in super::super) fn draw(&self, growth: usize) -> Result<(), Stopped> {
        let Some((budget, claim)) = self.heap.account.source.get() else {
            return Ok(());
        };
        let (heap, account) = (&self.heap, &self.heap.account);
        let beside = heap.bookkeeping() + account.outside.get();
        let needed = heap.used() + growth + beside;
        if needed > account.covered_bytes() {
            self.check()?;
            let bytes = needed - account.allowance.get() + MIN_STEP.max(needed / STEPS);
            let grows = || account.share.borrow_mut().try_grow(bytes, budget, claim);
            if !grows() && (claim == Claim::Urgent || !self.wait_until(grows)) {
                return Err(self.halt(Stop::Budget(claim)));
            }
        }
        if needed > LARGE {
            let job = account.large_job.take().unwrap_or_else(LargeJob::start);
            account.large_job.set(Some(job));
        }
        heap.allow(account.covered_bytes() - beside);
        Ok(())
    }

    /// Retries until the share grows. An allocator can't yield, so the thread sleeps meanwhile.
    /// It gives up halfway to the deadline, since the call would then have little time for its work.
    fn wait_until(&self, grows: impl Fn() -> bool) -> bool {
        let now = Instant::now();
        let last = now + self.deadline.get().saturating_duration_since(now) / 2;
        let has_grown = self.sleep_with(|| {
            while Instant::now() < last {
                std::thread::sleep(RETRY);
                if grows() {
                    return true;
                }
            }
            false
        });
        has_grown == Some(true)
    }

    /// Gives back what the VM no longer needs, as a call pauses or when it has ended.
    #[inline(always)]
    pub fn release_surplus(&self) {
        let (heap, account) = (&self.heap, &self.heap.account);
        let mut share = account.share.borrow_mut();
        if share.bytes() > SLACK {
            let needed = heap.used() + heap.bookkeeping() + account.outside.get();
            let kept = needed.saturating_sub(account.allowance.get());
            if share.bytes() > kept + SLACK {
                share.shrink(kept);
                heap.allow(heap.used());
            }
        }
    }

    pub fn has_share(&self) -> bool {
        self.heap.account.share.borrow().bytes() > 0
    }
}
