//! What a VM draws on the process's budget.
//!
//! As many VMs as there may be calls have some bytes for free, so a small call never comes here.
//! The share stays with the VM between calls, unless it is far more than the VM holds.

use std::cell::{Cell, RefCell};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use crate::budget::{Budget, Claim, RETRY, Share};
use crate::engines::lua::scope::Scope;
use crate::engines::lua::vm::{Stop, Stopped, Watch};

/// Beside the VM's own bytes.
const FREE: usize = 384 * 1024;
/// A share grows by no less, and by no less than this part of itself.
const LEAST_STEP: usize = 32 * 1024;
const STEPS: usize = 32;
/// A share isn't lowered for less.
const SLACK: usize = 512 * 1024;

/// How many VMs have bytes for free.
static FAVOURED: AtomicUsize = AtomicUsize::new(0);

#[derive(Default)]
pub(super) struct Account {
    share: RefCell<Share>,
    free: Cell<usize>,
    /// The largest value that this call has had Rust build.
    outside: Cell<usize>,
}

impl Account {
    /// Gives the bytes that the call may hold without drawing more.
    pub fn open(&self, overhead: usize, most_favoured: usize) -> usize {
        let one_more = |count| (count < most_favoured).then_some(count + 1);
        if self.free.get() > 0 || FAVOURED.fetch_update(Relaxed, Relaxed, one_more).is_ok() {
            self.free.set(overhead + FREE);
        }
        self.paid_for()
    }

    fn paid_for(&self) -> usize {
        self.free.get() + self.share.borrow().bytes()
    }
}

impl Drop for Account {
    fn drop(&mut self) {
        if self.free.get() > 0 {
            FAVOURED.fetch_sub(1, Relaxed);
        }
    }
}

impl Watch {
    /// Stops the call unless the budget has room for a value of this size outside the VM.
    pub(in super::super) fn draw_for_value(&self, bytes: usize) -> Result<(), Stopped> {
        let outside = &self.heap.account.outside;
        outside.set(outside.get().max(bytes));
        self.draw(0)
    }

    /// The same, for the heap to grow. Outside a call, everything is granted.
    #[cold]
    pub(in super::super) fn draw(&self, growth: usize) -> Result<(), Stopped> {
        // SAFETY: `Vm::enter` borrows the scope for as long as it is named here.
        let Some(scope) = (unsafe { self.scope.get().cast::<Scope>().as_ref() }) else {
            return Ok(());
        };
        let (heap, account) = (&self.heap, &self.heap.account);
        let beside = heap.bookkeeping() + account.outside.get();
        let needed = heap.used() + growth + beside;
        if needed > account.paid_for() {
            self.check()?;
            let bytes = needed - account.free.get() + LEAST_STEP.max(needed / STEPS);
            let budget = Budget::of(&scope.services.limits);
            let claim = Claim::of_call(scope.job.nested);
            let grows = || account.share.borrow_mut().try_grow(bytes, budget, claim);
            if !grows() && (claim == Claim::Urgent || !self.wait_until(grows, scope)) {
                return Err(self.halt(Stop::Budget(claim)));
            }
        }
        heap.allow(account.paid_for() - beside);
        Ok(())
    }

    /// An allocator can't yield, so it is the thread that waits. Half the time is left for the work.
    fn wait_until(&self, grows: impl Fn() -> bool, scope: &Scope) -> bool {
        let now = Instant::now();
        let last = now + scope.job.deadline.saturating_duration_since(now) / 2;
        let has_grown = self.rest_for(|| {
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
    pub fn settle(&self, has_ended: bool) {
        let (heap, account) = (&self.heap, &self.heap.account);
        if has_ended {
            account.outside.set(0);
        }
        let mut share = account.share.borrow_mut();
        if share.bytes() > SLACK {
            let needed = heap.used() + heap.bookkeeping() + account.outside.get();
            let kept = needed.saturating_sub(account.free.get());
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
