//! The handler of the ticker's signal. This is the only code that runs in one.
//!
//! Its usual work is to arm a hook, which Lua allows from a handler.
//!
//! # The rescue, and its risks
//!
//! No hook fires within one step of Lua's core, and a fence can make some steps last for minutes.
//! Nothing but a signal gets a thread out of those, short of a process for each call. So for a VM
//! that has stalled, the handler does two things that are **not async-signal-safe**: it moves the
//! thread's tokio tasks to another thread, and once the call is due to stop it jumps out of Lua.
//!
//! It does them only while the VM is [exposed](super::rescue), when the interrupted code holds no
//! lock and may be left for good. That rests on facts that no standard promises:
//!
//! - Of the C library, Lua's core uses the functions for strings, for mathematics and for converting
//!   one short number. In glibc and musl they neither lock nor allocate. A preloaded library that
//!   replaces them might, and the handler could then deadlock.
//! - `longjmp` out of a handler works, and the signal can be unblocked by hand, as on Linux.
//! - No other handler is interrupted. A program whose own handlers run long on these threads, without
//!   blocking this signal, could be jumped out of.
//!
//! `Options::rescue_stalled_lua(false)` leaves only the usual work.

use std::ffi::c_int;
use std::ptr::{null, null_mut};
use std::time::Instant;

use mlua::ffi;

use super::watch::{Stop, Watch};
use super::{hook, ticker};
use crate::engines::lua::vm::watch_of;

/// Ignored by default and all but unused, which is why Go preempts with it too.
pub(super) const SIGNAL: c_int = libc::SIGURG;

const RESCUE_IS_POSSIBLE: bool = cfg!(all(target_os = "linux", panic = "unwind"));
/// Ticks in one step, after which the thread's other tasks are moved away.
const TICKS_TO_MAKE_WAY: u32 = 4;
/// And after which the VM may be abandoned. A stop by the hook is better, since it knows the line.
const TICKS_TO_ABANDON: u32 = 24;

/// Sets the handler, unless the process already handles or ignores the signal.
pub(super) fn claim() -> bool {
    // SAFETY: the record is plain data. What the handler may do is set out above.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(SIGNAL, null(), &mut action);
        let is_free = action.sa_sigaction == libc::SIG_DFL;
        action.sa_sigaction = handle as *const () as usize;
        action.sa_flags = libc::SA_RESTART;
        is_free && libc::sigaction(SIGNAL, &action, null_mut()) == 0
    }
}

pub(super) fn unblock() {
    // SAFETY: the set is plain data, and is initialised before it is read.
    unsafe {
        let mut signals = std::mem::zeroed();
        libc::sigemptyset(&mut signals);
        libc::sigaddset(&mut signals, SIGNAL);
        libc::pthread_sigmask(libc::SIG_UNBLOCK, &signals, null_mut());
    }
}

extern "C" fn handle(_: c_int) {
    let (count, state) = hook::count_signal();
    if state.is_null() {
        return;
    }
    // SAFETY: the running coroutine is alive, and its VM is entered on this thread.
    let (armed, watch) = unsafe { (ffi::lua_gethookmask(state) != 0, watch_of(state)) };
    // Arming visits every frame, which on a deep stack takes longer than a tick and would leave the
    // fence no time to reach the hook. Yet Lua can overlook an arming, so it is repeated now and then.
    if !armed || count.is_multiple_of(4) {
        hook::arm_running();
    }
    if RESCUE_IS_POSSIBLE && watch.rescue.is_allowed && watch.cover() {
        // SAFETY: this is the handler, and the VM was exposed.
        unsafe { rescue_if_stalled(watch) };
        watch.rescue.set_exposed(true);
    }
}

/// Exposed code doesn't read `errno`, so that is not saved.
///
/// # Safety
/// The caller is the handler, which has interrupted this VM while it was exposed.
unsafe fn rescue_if_stalled(watch: &Watch) {
    let ticks = watch.rescue.count_tick();
    if ticks > 1 {
        ticker::hurry();
    }
    if ticks.is_multiple_of(TICKS_TO_MAKE_WAY) {
        // A jump would leave it blocked, and so would a thread that starts from here.
        unblock();
        if ticks >= TICKS_TO_ABANDON && watch.is_due_to_stop(Instant::now()) {
            watch.abandon(Stop::Time);
            // SAFETY: the VM was exposed, and the handler has nothing to drop.
            unsafe { watch.jump_out() };
        }
        watch.make_way();
    }
}
