//! Tells whether the process was started with a signal ignored, as `nohup` does with SIGHUP.
#![allow(unsafe_code, reason = "`sigaction` has no safe form")]

pub(crate) fn is_ignored(signal: libc::c_int) -> bool {
    // SAFETY: the record is plain data, and with no new action nothing is changed.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut action);
        action.sa_sigaction == libc::SIG_IGN
    }
}
