//! The two ways in which Lua hands control to the watchdog: the hook, and the interrupt handler.

use std::ffi::{CStr, c_int};
use std::ptr::null_mut;
use std::sync::atomic::{
    AtomicBool, AtomicPtr, AtomicU32, Ordering::Relaxed, Ordering::SeqCst, compiler_fence,
};
use std::time::Instant;

use mlua_sys::{self as ffi, lua_Debug, lua_State};

use crate::engines::lua::vm::{Stop, watch_of};
use crate::profile;

/// Calls count too: a loop in C may call functions in C, and never run an instruction.
const EVENTS: c_int = ffi::LUA_MASKCOUNT | ffi::LUA_MASKCALL;
/// Instructions between looks at the clock when no signal will come.
const POLLING_INTERVAL: c_int = 200;
/// Finding a frame takes time in proportion to its depth, so only this many are searched.
const FRAMES_SEARCHED: c_int = 256;

// Added to Lua by `build/patches/01-interrupts.patch`.
unsafe extern "C" {
    pub(in super::super) fn lua_setinterrupthandler(
        state: *mut lua_State,
        handler: unsafe extern "C" fn(*mut lua_State) -> c_int,
    );
    fn lua_interrupt(state: *mut lua_State);
}

// Atomics, because the signal handler shares them with the thread that it interrupts.
thread_local! {
    /// The coroutine that this thread is running. It is alive for as long as it is here.
    static RUNNING: AtomicPtr<lua_State> = const { AtomicPtr::new(null_mut()) };
    static SIGNALS: AtomicU32 = const { AtomicU32::new(0) };
    /// A tick has come during a profile, and the hook is to note the line.
    static SAMPLE_IS_DUE: AtomicBool = const { AtomicBool::new(false) };
}

/// Names the running coroutine, or none, and returns the one before.
///
/// # Safety
/// The coroutine must stay alive, and on this thread, until another takes its place.
pub(in super::super) unsafe fn set_running(state: *mut lua_State) -> *mut lua_State {
    compiler_fence(SeqCst);
    let before = RUNNING.with(|running| {
        let before = running.load(Relaxed);
        running.store(state, Relaxed);
        before
    });
    compiler_fence(SeqCst);
    before
}

/// Passes control to another coroutine of the same VM. An armed hook goes with it, or a fence
/// could shake off every tick by running its work in fresh coroutines.
///
/// # Safety
/// As for [`set_running`], and the VM must be entered.
pub(crate) unsafe fn switch_to(state: *mut lua_State) {
    // SAFETY: both coroutines are alive and on this thread.
    unsafe {
        let before = set_running(state);
        if ffi::lua_gethookmask(before) != 0 {
            ffi::lua_sethook(before, None, 0, 0);
            // The time was not spent at any line of this coroutine.
            SAMPLE_IS_DUE.with(|due| due.store(false, Relaxed));
            arm_running();
        }
    }
}

/// Has the running coroutine come to the watchdog at its next instruction, call or checkpoint.
pub(in super::super) fn arm_running() {
    let state = RUNNING.with(|running| running.load(Relaxed));
    if !state.is_null() {
        // Time in a function of the library belongs to the line that called it, not to the next.
        let returns = if profile::is_on() {
            ffi::LUA_MASKRET
        } else {
            0
        };
        // SAFETY: the coroutine is alive and on this thread, where these may be called at any
        // moment, even by a signal handler. From another thread they would race.
        unsafe {
            lua_interrupt(state);
            ffi::lua_sethook(state, Some(hook), EVENTS | returns, 1);
        }
    }
}

/// Changes with each signal to this thread.
#[inline(always)]
pub(in super::super) fn signal_count() -> u32 {
    SIGNALS.with(|count| count.load(Relaxed))
}

/// Runs inside the signal handler.
pub(super) fn on_signal() {
    let count = SIGNALS.with(|count| count.fetch_add(1, Relaxed));
    let state = RUNNING.with(|running| running.load(Relaxed));
    SAMPLE_IS_DUE.with(|due| due.store(!state.is_null() && profile::is_on(), Relaxed));
    if state.is_null() {
        return;
    }
    // SAFETY: as in `arm_running`.
    let is_armed = unsafe {
        lua_interrupt(state);
        ffi::lua_gethookmask(state) != 0
    };
    // Arming visits every frame, which on a deep stack takes longer than a tick and would leave the
    // fence no time to reach the hook. Yet Lua can overlook an arming, so it is repeated now and then.
    if !is_armed || count.is_multiple_of(4) {
        arm_running();
    }
}

/// Called from a checkpoint in one of Lua's loops in C. Returns whether the call has been stopped.
///
/// # Safety
/// The state belongs to a VM that is entered on this thread.
pub(in super::super) unsafe extern "C" fn on_interrupt(state: *mut lua_State) -> c_int {
    // SAFETY: by this function's contract.
    unsafe {
        let watch = watch_of(state);
        if watch.is_polling.get() {
            // No signal will set the flag again.
            lua_interrupt(state);
        }
        watch.checkpoint().is_err().into()
    }
}

unsafe extern "C-unwind" fn hook(state: *mut lua_State, event: *mut lua_Debug) {
    // SAFETY: Lua calls this with a running coroutine of ours, and with free slots on its stack.
    // `lua_error` jumps out of this frame, which holds nothing to drop.
    unsafe {
        let watch = watch_of(state);
        if SAMPLE_IS_DUE.with(|due| due.swap(false, Relaxed)) {
            sample(state);
        }
        if (*event).event == ffi::LUA_HOOKRET {
            // The hook stays armed for the next instruction.
            return;
        }
        let between_instructions = (*event).event == ffi::LUA_HOOKCOUNT;
        if watch.heap.collection_due.get() && watch.stop().is_none() {
            ffi::lua_gc(state, ffi::LUA_GCCOLLECT);
            watch.heap.collection_due.set(false);
            if watch.heap.is_over_limit() {
                watch.halt(Stop::Memory);
            }
        }

        let now = Instant::now();
        let can_yield = between_instructions
            && watch.resumers_can_yield.get()
            && ffi::lua_isyieldable(state) != 0;
        let stopped = watch.poll_at(now, can_yield).is_err();
        if stopped && watch.stop_line.get().is_none() {
            watch.stop_line.set(fence_line(state, 0));
        }
        if stopped {
            // The hook stays armed, so whatever catches this error raises it again at once.
            ffi::lua_pushnil(state);
            ffi::lua_error(state);
        }

        if between_instructions {
            let events = if watch.is_polling.get() { EVENTS } else { 0 };
            ffi::lua_sethook(state, Some(hook), events, POLLING_INTERVAL);
        }
        if can_yield && watch.turn_is_over(now) {
            watch.has_used_a_slice.set(true);
            watch.suspending.set(true);
            ffi::lua_yield(state, 0);
        }
    }
}

/// The line of the markdown file that a coroutine's innermost frame from a fence has reached.
/// The search starts at a level, of which the running function's is 0.
///
/// # Safety
/// The coroutine is alive and on this thread.
pub(crate) unsafe fn fence_line(state: *mut lua_State, level: c_int) -> Option<usize> {
    // SAFETY: the caller's promise.
    let frame = unsafe { innermost_frame(state, level, &[b".md"]) }?;
    usize::try_from(frame.currentline).ok()
}

/// Adds the line of a node or a module that the coroutine has reached to the profile.
///
/// # Safety
/// As for [`fence_line`].
#[cold]
unsafe fn sample(state: *mut lua_State) {
    // SAFETY: the caller's promise. Lua ends the name with a zero.
    unsafe {
        if let Some(frame) = innermost_frame(state, 0, &[b".md", b".lua"])
            && let Ok(line) = usize::try_from(frame.currentline)
        {
            let file = CStr::from_ptr(frame.short_src.as_ptr()).to_string_lossy();
            profile::count_sample(file.into_owned(), line);
        }
    }
}

/// # Safety
/// As for [`fence_line`].
unsafe fn innermost_frame(
    state: *mut lua_State,
    first_level: c_int,
    file_endings: &[&[u8]],
) -> Option<lua_Debug> {
    // SAFETY: the record is plain data, and these queries neither allocate nor raise.
    unsafe {
        let mut frame: lua_Debug = std::mem::zeroed();
        for level in first_level..FRAMES_SEARCHED {
            if ffi::lua_getstack(state, level, &mut frame) == 0 {
                break;
            }
            ffi::lua_getinfo(state, c"Sl".as_ptr(), &mut frame);
            let file = CStr::from_ptr(frame.short_src.as_ptr()).to_bytes();
            if file_endings.iter().any(|ending| file.ends_with(ending)) {
                return Some(frame);
            }
        }
        None
    }
}
