//! Keeps a fence that can't yield, as in a sort comparator, from holding up other calls.
//!
//! Such a fence blocks its thread, so the thread's other tasks are moved to a new one. Many blocking
//! fences would leave that thread little of the processor. They therefore sleep for part of the time,
//! and together use no more cores than there are.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{LazyLock, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use tokio::runtime::{Handle, RuntimeFlavor};

use super::ticker;
use super::watch::{SLICE, Watch};

/// A fence that can't give up its thread keeps it for this long before other work is moved off it.
const MAX_HOLD: Duration = Duration::from_millis(8);

/// How many fences are blocking a thread now.
static BLOCKING_FENCES: AtomicU32 = AtomicU32::new(0);
static CORES: LazyLock<u32> =
    LazyLock::new(|| thread::available_parallelism().map_or(1, |cores| cores.get() as u32));

impl Watch {
    /// For a fence that has outlasted its slice where it can't yield.
    pub(super) fn block(&self, turn: Duration, now: Instant) {
        let blocking = BLOCKING_FENCES.load(Relaxed);
        if !self.is_blocking.get() {
            // If another fence is already blocking, more may be queued on this thread. Holding it
            // for `MAX_HOLD` each would delay a request by the sum, so the tasks are moved at once.
            if turn >= MAX_HOLD || blocking > 0 {
                self.is_blocking.set(true);
                BLOCKING_FENCES.fetch_add(1, Relaxed);
                self.move_other_tasks();
            }
        } else if turn >= MAX_HOLD && blocking <= *CORES {
            self.move_other_tasks();
        } else if turn >= MAX_HOLD {
            let pause = MAX_HOLD * (blocking - *CORES) / *CORES;
            let left = self.deadline.get().saturating_duration_since(now);
            self.sleep_with(|| thread::sleep(pause.min(left)));
        }
    }

    /// Notes that the fence has given up its thread, or has ended.
    #[inline(always)]
    pub(in super::super) fn stop_blocking(&self) {
        if self.is_blocking.replace(false) {
            BLOCKING_FENCES.fetch_sub(1, Relaxed);
        }
    }

    /// Moves this thread's other tasks to another thread, before or during work that can't yield.
    pub fn move_other_tasks(&self) {
        // `block_in_place` takes the tasks back on return, unless another thread has picked them up.
        // So wait in it until a newly spawned task has run, which shows that one has.
        self.without_other_tasks(|| {
            let (ran, has_run) = mpsc::channel();
            tokio::spawn(async move { ran.send(()) });
            has_run.recv_timeout(SLICE)
        });
    }

    /// Lets the thread sleep, undisturbed by ticks. `None` if that would hold up other tasks.
    pub(in super::super) fn sleep_with<T>(&self, sleep: impl FnOnce() -> T) -> Option<T> {
        ticker::set_inside(false);
        let outcome = self.without_other_tasks(sleep);
        ticker::set_inside(true);
        outcome
    }

    /// Runs the work after moving this thread's tasks to another. `None` if they can't be moved:
    /// only a multi-thread runtime does that, and not inside a `LocalSet`, where it panics.
    fn without_other_tasks<T>(&self, work: impl FnOnce() -> T) -> Option<T> {
        let movable = Handle::try_current()
            .is_ok_and(|runtime| runtime.runtime_flavor() == RuntimeFlavor::MultiThread);
        let moved = AssertUnwindSafe(|| tokio::task::block_in_place(work));
        let outcome = movable.then(|| catch_unwind(moved).ok()).flatten();
        // Restart the turn's clock with its slice already used, so that the fence yields when it can.
        self.turn_start.set(Instant::now() - SLICE);
        outcome
    }
}
