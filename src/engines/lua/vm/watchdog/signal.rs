//! The handler of the ticker's signal. It only sets flags and arms the hook, which Lua allows there.

use std::ffi::c_int;
use std::ptr::{null, null_mut};

use super::hook;

/// Ignored by default and all but unused, which is why Go preempts with it too.
pub(super) const SIGNAL: c_int = libc::SIGURG;

/// Sets the handler, unless the process already handles or ignores the signal.
pub(super) fn claim() -> bool {
    // SAFETY: the record is plain data. The handler is async-signal-safe.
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
    hook::on_signal();
}
