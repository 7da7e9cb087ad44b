//! The last resort, for a step inside Lua that no hook can interrupt: the VM is abandoned.
//!
//! While a thread runs Lua's own C code, its VM is *exposed*. If it stays so for many ticks and the
//! call is due to stop, the signal's handler jumps out to the innermost [`Watch::abandonable`]. Rust
//! can't call `setjmp`, so the jump is an error in a second, empty Lua state. That is sound because:
//!
//! - A jump crosses only frames with nothing to drop. Rust code that Lua calls covers the VM first,
//!   and has a landing of its own if it calls back. Its frames are left by unwinding.
//! - Exposed code holds no lock and shares no state with anything but its VM: `signal.rs` says what
//!   that rests on. The allocator, `os.date` and `os.time` run covered.
//! - The VM, which may be half changed, is never read again: its blocks are freed from their list.

use std::alloc::{Layout, handle_alloc_error};
use std::ffi::c_int;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::ptr::null_mut;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU32, compiler_fence};

use mlua::ffi::{self, lua_State};

use super::hook;
use crate::engines::lua::vm::{Stop, Stopped, Watch};

/// A little under Lua's 200 nested C calls.
const MOST_LANDINGS: c_int = 190;

/// Atomics, because the signal handler shares them with the thread that it interrupts.
pub(in super::super) struct Rescue {
    /// Whether the handler may come to the rescue.
    pub is_allowed: bool,
    /// Runs nothing but [`land`], and has an allocator of its own.
    landings: *mut lua_State,
    exposed: AtomicBool,
    /// Ticks that found the VM exposed since the last [`Watch::expose`].
    stalled_ticks: AtomicU32,
    abandoned: AtomicBool,
}

impl Rescue {
    pub fn new(is_allowed: bool) -> Self {
        // SAFETY: it may be called at any time.
        let landings = unsafe { ffi::luaL_newstate() };
        if landings.is_null() {
            handle_alloc_error(Layout::new::<Self>());
        }
        Self {
            is_allowed,
            landings,
            exposed: AtomicBool::new(false),
            stalled_ticks: AtomicU32::new(0),
            abandoned: AtomicBool::new(false),
        }
    }

    #[inline(always)]
    pub fn set_exposed(&self, exposed: bool) -> bool {
        compiler_fence(SeqCst);
        let before = self.exposed.load(Relaxed);
        self.exposed.store(exposed, Relaxed);
        compiler_fence(SeqCst);
        before
    }

    pub fn count_tick(&self) -> u32 {
        self.stalled_ticks.fetch_add(1, Relaxed) + 1
    }

    pub fn is_abandoned(&self) -> bool {
        self.abandoned.load(Relaxed)
    }
}

impl Drop for Rescue {
    fn drop(&mut self) {
        // SAFETY: nothing else refers to the state, which has no variables or finalizers.
        unsafe { ffi::lua_close(self.landings) };
    }
}

impl Watch {
    /// Keeps the VM from being abandoned. Returns whether it was exposed.
    #[inline(always)]
    pub(in super::super) fn cover(&self) -> bool {
        self.rescue.set_exposed(false)
    }

    /// # Safety
    /// This is under [`Self::abandonable`], with no frame between that has something to drop, and
    /// only Lua's own code runs until the next [`Self::cover`].
    #[inline(always)]
    pub(in super::super) unsafe fn expose(&self) {
        self.rescue.stalled_ticks.store(0, Relaxed);
        self.rescue.set_exposed(true);
    }

    /// Calls into Lua with the VM exposed. If the VM is abandoned, this unwinds.
    ///
    /// # Safety
    /// The VM is entered. The work only calls Lua's API, and no error of Lua's leaves it.
    pub(in super::super) unsafe fn abandonable(&self, work: &mut dyn FnMut()) {
        let (landings, mut landing) = (self.rescue.landings, Landing { watch: self, work });
        // SAFETY: each level has a frame of its own with room, and leaves it as it found it.
        let status = unsafe {
            ffi::lua_pushcfunction(landings, land);
            ffi::lua_pushlightuserdata(landings, (&raw mut landing).cast());
            ffi::lua_pcall(landings, 1, 0, 0)
        };
        if status != ffi::LUA_OK {
            // Unless the call has been stopped, there was no room for another landing.
            self.abandon(Stop::Memory);
            resume_unwind(Box::new(Stopped));
        }
    }

    /// Whether a coroutine may be resumed from here. Lua has a limit of its own on nested C calls,
    /// but counts afresh after a time slice, and so could let the landings reach theirs.
    pub(in super::super) fn has_room_to_nest(&self) -> bool {
        // SAFETY: the state is alive, and the record is plain data.
        unsafe {
            ffi::lua_getstack(self.rescue.landings, MOST_LANDINGS, &mut std::mem::zeroed()) == 0
        }
    }

    /// Ends the unwinding of [`Self::abandonable`]. A panic goes on.
    #[inline(always)]
    pub(in super::super) fn unless_abandoned<T>(
        &self,
        work: impl FnOnce() -> T,
    ) -> Result<T, Stopped> {
        match catch_unwind(AssertUnwindSafe(work)) {
            Ok(outcome) => Ok(outcome),
            Err(_) if self.rescue.is_abandoned() => Err(Stopped),
            Err(panic) => resume_unwind(panic),
        }
    }

    /// Leaves an abandoned VM's frames, up to the innermost landing.
    ///
    /// # Safety
    /// As for [`Self::expose`].
    pub(in super::super) unsafe fn jump_out(&self) -> ! {
        // SAFETY: the state is in `land`, whose argument serves as the error.
        unsafe { ffi::lua_error(self.rescue.landings) }
    }

    pub(in super::super) fn abandon(&self, why: Stop) {
        // SAFETY: null names no coroutine. No hook is armed on this VM from now on.
        unsafe { hook::set_running(null_mut()) };
        self.rescue.abandoned.store(true, Relaxed);
        self.halt(why);
    }
}

struct Landing<'a> {
    watch: &'a Watch,
    work: &'a mut dyn FnMut(),
}

unsafe extern "C-unwind" fn land(landings: *mut lua_State) -> c_int {
    // SAFETY: `abandonable` passed its `Landing`, and this frame has nothing to drop.
    unsafe {
        let landing = &mut *ffi::lua_touserdata(landings, 1).cast::<Landing>();
        landing.watch.expose();
        (landing.work)();
        landing.watch.cover();
    }
    0
}
