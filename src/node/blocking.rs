//! Keeps long work on a large text from holding up the other tasks of its thread.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use tokio::runtime::{Handle, RuntimeFlavor};

/// Parsing less than this takes a few milliseconds at most.
const LARGE: usize = 128 * 1024;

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
