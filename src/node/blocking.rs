//! Keeps long work on a large text from holding up the other tasks of its thread, and from
//! taking more memory than there is room for.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use parking_lot::{Mutex, MutexGuard, ReentrantMutex};
use tokio::runtime::{Handle, RuntimeFlavor};

use crate::budget::{Budget, Claim, Share};

/// Parsing less than this takes a few milliseconds at most.
const LARGE: usize = 128 * 1024;

/// The most memory that a byte of text takes as values, which is in a list of digits.
const MEMORY_PER_BYTE: usize = 16;

/// Parses a text with a share of the memory budget. A parse can't be refused, since its outcome is
/// kept for every reader of the node, so those that find no room go one after another.
pub(super) fn within_budget<T>(bytes: usize, budget: Budget, parse: impl FnOnce() -> T) -> T {
    // Parsing a node may parse one of its fences.
    static OVER_BUDGET: ReentrantMutex<()> = ReentrantMutex::new(());
    let mut share = Share::default();
    let has_room = bytes < LARGE || share.try_grow(bytes * MEMORY_PER_BYTE, budget, Claim::Work);
    let _alone = (!has_room).then(|| OVER_BUDGET.lock());
    parse()
}

/// Takes the lock for work on a large text, and leaves it alone for a small one.
pub(crate) fn lock_if_large(bytes: usize, lock: &Mutex<()>) -> Option<MutexGuard<'_, ()>> {
    (bytes >= LARGE).then(|| in_place(bytes, || lock.lock()))
}

/// Does work whose time grows with `bytes`. If that is large, tokio first hands this thread's other
/// tasks to another thread.
pub(super) fn in_place<T>(bytes: usize, work: impl FnOnce() -> T) -> T {
    let is_multi_thread = |runtime: Handle| runtime.runtime_flavor() == RuntimeFlavor::MultiThread;
    if bytes < LARGE || !Handle::try_current().is_ok_and(is_multi_thread) {
        return work();
    }
    let mut work = Some(work);
    let moved = || tokio::task::block_in_place(|| work.take().map(|work| work()));
    match (catch_unwind(AssertUnwindSafe(moved)), work) {
        (Ok(Some(done)), _) => done,
        // Inside an embedder's `LocalSet`, tokio refuses by a panic, before the work starts.
        (_, Some(work)) => work(),
        (Err(panic), None) => resume_unwind(panic),
        (Ok(None), None) => unreachable!("the work is taken only to be done"),
    }
}
