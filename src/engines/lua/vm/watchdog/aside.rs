//! Keeps a fence that can't yield out of the way of other calls.
//!
//! Its thread's other work moves to a new thread. Many such fences would then crowd that thread off
//! the cores, so they take rests, and together use no more cores than there are.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{LazyLock, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use tokio::runtime::{Handle, RuntimeFlavor};

use super::ticker;
use super::watch::{SLICE, Watch};
use crate::system::tasks;

/// A fence that can't give up its thread keeps it for this long before other work is moved off it.
const LONGEST_HOLD: Duration = Duration::from_millis(8);

/// How many fences stand aside now.
static CROWD: AtomicU32 = AtomicU32::new(0);
static CORES: LazyLock<u32> =
    LazyLock::new(|| thread::available_parallelism().map_or(1, |cores| cores.get() as u32));

impl Watch {
    /// For a fence that has outlasted its slice where it can't yield.
    pub(super) fn stand_aside(&self, turn: Duration, now: Instant) {
        let crowd = CROWD.load(Relaxed);
        if !self.is_aside.get() {
            // Where there is one there may be many, and their holds would add up.
            if turn >= LONGEST_HOLD || crowd > 0 {
                self.is_aside.set(true);
                CROWD.fetch_add(1, Relaxed);
                self.make_way();
            }
        } else if turn >= LONGEST_HOLD && crowd <= *CORES {
            self.make_way();
        } else if turn >= LONGEST_HOLD {
            let rest = LONGEST_HOLD * (crowd - *CORES) / *CORES;
            let left = self.deadline.get().saturating_duration_since(now);
            self.rest_for(|| thread::sleep(rest.min(left)));
        }
    }

    /// Notes that the fence has given up its thread, or has ended.
    #[inline(always)]
    pub(in super::super) fn leave_crowd(&self) {
        if self.is_aside.replace(false) {
            CROWD.fetch_sub(1, Relaxed);
        }
    }

    /// Moves this thread's other tasks to another thread, before or during work that can't yield.
    pub fn make_way(&self) {
        // `block_in_place` takes the tasks back on return unless another thread has picked them up,
        // which a new task's running shows.
        self.without_other_tasks(|| {
            let (ran, has_run) = mpsc::channel();
            tasks::spawn(async move { ran.send(()) });
            has_run.recv_timeout(SLICE)
        });
    }

    /// Lets the thread sleep, undisturbed by ticks. `None` if that would hold up other tasks.
    pub(in super::super) fn rest_for<T>(&self, sleep: impl FnOnce() -> T) -> Option<T> {
        ticker::set_inside(false);
        let outcome = self.without_other_tasks(sleep);
        ticker::set_inside(true);
        outcome
    }

    /// Only a multi-thread runtime can move them, and inside a `LocalSet` it panics.
    fn without_other_tasks<T>(&self, work: impl FnOnce() -> T) -> Option<T> {
        let movable = Handle::try_current()
            .is_ok_and(|runtime| runtime.runtime_flavor() == RuntimeFlavor::MultiThread);
        let moved = AssertUnwindSafe(|| tokio::task::block_in_place(work));
        let outcome = movable.then(|| catch_unwind(moved).ok()).flatten();
        // Backdated, so that the next chance to yield is still taken.
        self.turn_start.set(Instant::now() - SLICE);
        outcome
    }
}
