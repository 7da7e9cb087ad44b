//! Rust functions that Lua can call.

use std::ffi::{c_int, c_void};
use std::mem::transmute;

use mlua_sys::{self as ffi, lua_KContext, lua_State};

use super::layout::TValue;
use crate::engines::lua::vm::{Index, Stack, Stopped};

// Added to Lua by `build/patches/12-for-loops.patch`.
unsafe extern "C" {
    fn lua_startsforloop(state: *mut lua_State) -> c_int;
    fn lua_takeoveripairs(state: *mut lua_State) -> c_int;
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

    /// Pushes a function that has no upvalues, and so takes no memory.
    pub fn push_light_function<F: Fn(&mut Stack) -> Next + Copy>(&mut self, _: F) -> Index {
        let at = self.grow();
        // SAFETY: there is room.
        unsafe { ffi::lua_pushcclosure(self.state, start_light::<F>, 0) };
        at
    }

    /// Pushes a function that is always given this subject. Its calls cost less than a [`Native`]'s.
    pub fn push_method<T: Sync, F>(&mut self, subject: &'static T, _: F) -> Index
    where
        F: Fn(&'static T, &mut Stack) -> Next + Copy,
    {
        let at = self.push_token(std::ptr::from_ref(subject).expose_provenance());
        // SAFETY: the closure takes the place of its upvalue.
        unsafe { ffi::lua_pushcclosure(self.state, start_method::<T, F>, 1) };
        at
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

    /// Whether this call is the argument of `ipairs` in the head of a `for`. If so, that `ipairs` is
    /// skipped, and this call must return what the loop takes.
    pub fn take_over_ipairs(&mut self) -> bool {
        // SAFETY: the state is alive, and the function changes nothing in this frame.
        unsafe { lua_takeoveripairs(self.state) != 0 }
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
        let native = transmute::<*const c_void, Native>(TValue::first_upvalue(state));
        run(state, native)
    }
}

unsafe extern "C-unwind" fn start_light<F>(state: *mut lua_State) -> c_int
where
    F: Fn(&mut Stack) -> Next + Copy,
{
    // SAFETY: `push_light_function` made this function, and was given an `F`.
    unsafe { run(state, function_of_type::<F>()) }
}

unsafe extern "C-unwind" fn start_method<T: 'static, F>(state: *mut lua_State) -> c_int
where
    F: Fn(&'static T, &mut Stack) -> Next + Copy,
{
    // SAFETY: `push_method` was given an `F`, and made the upvalue from a `&'static T`.
    unsafe {
        let subject = &*std::ptr::with_exposed_provenance(TValue::first_upvalue(state).addr());
        run(state, |stack| function_of_type::<F>()(subject, stack))
    }
}

/// A function's type says all there is to it, so a call through that needs no pointer.
///
/// # Safety
/// A value of this type has existed.
#[inline(always)]
unsafe fn function_of_type<F: Copy>() -> F {
    const { assert!(size_of::<F>() == 0) };
    // SAFETY: by this function's contract, and it has no bytes.
    unsafe { std::mem::zeroed() }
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
/// The state is in the frame of a function that this file made.
#[inline(always)]
unsafe fn run(state: *mut lua_State, native: impl Fn(&mut Stack) -> Next + Copy) -> c_int {
    // SAFETY: the frame is ours, and the allocator doesn't refuse while `native` runs. What follows
    // may jump out of this frame, which holds nothing to drop.
    unsafe {
        let mut stack = Stack::of_frame(state);
        let watch = stack.watch;
        watch.heap.may_fail.set(false);
        let next = native(&mut stack);
        watch.heap.may_fail.set(true);
        match next {
            Next::Return(count) => count.min(stack.top).max(0),
            _ => carry_out(&mut stack, next),
        }
    }
}

/// # Safety
/// As for [`run`], whose function has returned.
#[inline(never)]
unsafe fn carry_out(stack: &mut Stack, next: Next) -> c_int {
    let (state, watch) = (stack.state, stack.watch);
    // SAFETY: as in `run`.
    unsafe {
        match next {
            Next::Return(count) => count.min(stack.top).max(0),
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
