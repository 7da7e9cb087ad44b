//! Rust functions that Lua can call.

use std::ffi::{c_int, c_void};
use std::mem::transmute;

use mlua_sys::{self as ffi, lua_KContext, lua_State};

use super::layout::TValue;
use crate::engines::lua::vm::{Index, Stack, Stopped, watch_of};

// Added to Lua by `build/patches/12-for-loops.patch`.
unsafe extern "C" {
    fn lua_startsforloop(state: *mut lua_State) -> c_int;
}

pub(crate) type Native = fn(&mut Stack) -> Next;

/// What is to happen once a [`Native`] has returned, and its frames are gone.
#[derive(Clone, Copy)]
pub(crate) enum Next {
    /// Return this many values from the top.
    Return(Index),
    /// Raise the value on top.
    Raise,
    /// Run the function of Lua's own that is the first upvalue, in this same frame, so that even
    /// its errors read as they would without us.
    Original,
    /// Call the function on top with the arguments, and return what it does. It may yield.
    Delegate,
    /// Suspend the whole call: see [`Stack::suspend`]. The continuation is kept in the `Stack`, so
    /// that a `Next` is small enough to be returned in registers.
    Suspend,
}

impl From<Stopped> for Next {
    /// What is raised doesn't matter, since nothing runs that could look at it.
    fn from(_: Stopped) -> Self {
        Self::Raise
    }
}

impl Stack<'_> {
    /// Pops this many upvalues, and pushes a function that has them.
    pub fn push_function(&mut self, native: Native, upvalues: u8) -> Index {
        let upvalues = c_int::from(upvalues);
        let first = self.top - upvalues + 1;
        self.grow();
        self.shrink(upvalues + 1);
        // SAFETY: the upvalues are there, with room for one more.
        unsafe {
            // Run by `Next::Original`, a closure would take our upvalues for its own.
            let is_closure = upvalues > 0
                && ffi::lua_iscfunction(self.state, first) != 0
                && !ffi::lua_getupvalue(self.state, first, 1).is_null();
            assert!(!is_closure && upvalues < 255);
            ffi::lua_pushlightuserdata(self.state, native as *mut c_void);
            ffi::lua_insert(self.state, first);
            ffi::lua_pushcclosure(self.state, start, upvalues + 1);
        }
        self.grow()
    }

    /// Suspends the whole call, to go on with another function and the same arguments.
    pub fn suspend(&mut self, then: Native) -> Next {
        self.continuation = then;
        Next::Suspend
    }

    /// Whether [`Self::suspend`] is possible here: not under a callback from C.
    pub fn can_suspend(&self) -> bool {
        // SAFETY: the state is alive.
        self.watch.resumers_can_yield.get() && unsafe { ffi::lua_isyieldable(self.state) } != 0
    }

    /// Whether this call is the head of a generic `for`, which takes an iterator and its state.
    pub fn starts_for_loop(&self) -> bool {
        // SAFETY: the state is alive, and the function only reads its frames.
        unsafe { lua_startsforloop(self.state) != 0 }
    }

    /// Raises a message as Lua's own functions do: a string that starts with the caller's position.
    pub fn raise(&mut self, message: impl AsRef<[u8]>) -> Next {
        self.truncate(self.arguments);
        let position = self.push_position();
        let text = [self.bytes(position).unwrap_or_default(), message.as_ref()].concat();
        self.push_bytes(text);
        Next::Raise
    }
}

unsafe extern "C-unwind" fn start(state: *mut lua_State) -> c_int {
    // SAFETY: `push_function` made the first upvalue from a `Native`, and no script can reach it.
    unsafe {
        let top = ffi::lua_gettop(state);
        let native = TValue::upvalue(state, top, 1).and_then(TValue::pointer);
        native.map_or(0, |it| run(state, transmute::<*const c_void, Native>(it)))
    }
}

unsafe extern "C-unwind" fn resume_native(
    state: *mut lua_State,
    _: c_int,
    native: lua_KContext,
) -> c_int {
    // SAFETY: `run` made the context from a `Native`, and left the frame as it had found it.
    unsafe { run(state, transmute::<*const (), Native>(native as *const ())) }
}

unsafe extern "C-unwind" fn return_all(state: *mut lua_State, _: c_int, _: lua_KContext) -> c_int {
    // SAFETY: Lua passes a live state.
    unsafe { ffi::lua_gettop(state) }
}

/// # Safety
/// The state is in the frame of a function made by [`Stack::push_function`].
#[inline(always)]
unsafe fn run(state: *mut lua_State, native: Native) -> c_int {
    // SAFETY: the frame is ours, and the allocator doesn't refuse while `native` runs. What follows
    // may jump out of this frame, which holds nothing to drop.
    unsafe {
        let watch = watch_of(state);
        watch.heap.may_fail.set(false);
        let mut stack = Stack::of_frame(state);
        let next = native(&mut stack);
        watch.heap.may_fail.set(true);

        match next {
            Next::Return(count) => count.clamp(0, stack.top),
            Next::Raise => {
                if stack.top == 0 {
                    stack.push_nil();
                }
                ffi::lua_error(state)
            }
            Next::Original => {
                stack.truncate(stack.arguments);
                let original = ffi::lua_tocfunction(state, ffi::lua_upvalueindex(2));
                original.map_or(0, |original| original(state))
            }
            Next::Delegate => {
                stack.keep_top_at(stack.arguments + 1);
                ffi::lua_insert(state, 1);
                ffi::lua_callk(
                    state,
                    stack.arguments,
                    ffi::LUA_MULTRET,
                    0,
                    Some(return_all),
                );
                ffi::lua_gettop(state)
            }
            Next::Suspend => {
                stack.truncate(stack.arguments);
                watch.suspending.set(stack.can_suspend());
                let continuation = stack.continuation as *const () as lua_KContext;
                ffi::lua_yieldk(state, 0, continuation, Some(resume_native))
            }
        }
    }
}
