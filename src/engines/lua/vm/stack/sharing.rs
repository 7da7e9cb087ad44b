//! Objects that outlive a call, and the rollback of what a call did to them.
//!
//! The mechanism is in Lua itself: see `build/patches/20-shared-objects.patch`.

use std::ffi::c_int;

use mlua_sys::{self as ffi, lua_State};

use crate::engines::lua::vm::{Index, Kind, Stack};

unsafe extern "C" {
    fn lua_share(state: *mut lua_State, at: c_int);
    fn lua_sharenewer(state: *mut lua_State, table: c_int) -> c_int;
    fn lua_isshared(state: *mut lua_State, at: c_int) -> c_int;
    fn lua_countwritten(state: *mut lua_State) -> usize;
    fn lua_rollback(state: *mut lua_State);
    fn lua_markimpure(state: *mut lua_State);
    fn lua_countimpure(state: *mut lua_State) -> u64;
}

impl Stack<'_> {
    /// Has later writes to a table, or to a compiled text's `_ENV`, undone by [`Self::roll_back`].
    pub fn share(&mut self, at: Index) {
        assert!(self.holds(at));
        // SAFETY: the index is in use.
        unsafe { lua_share(self.state, at) };
    }

    /// Shares all that was made after a table. It can't if that includes a coroutine or a userdata.
    pub fn share_newer_than(&mut self, table: Index) -> bool {
        assert_eq!(self.kind(table), Kind::Table);
        // SAFETY: there is a table at that index.
        unsafe { lua_sharenewer(self.state, table) != 0 }
    }

    /// Whether a value is a shared table that hasn't been written to since the last rollback.
    pub fn is_unchanged(&self, at: Index) -> bool {
        // SAFETY: the index is in use.
        self.holds(at) && unsafe { lua_isshared(self.state, at) } != 0
    }

    /// How many shared objects have been written to since the last rollback.
    pub fn count_written(&self) -> usize {
        // SAFETY: the state is alive.
        unsafe { lua_countwritten(self.state) }
    }

    pub fn roll_back(&mut self) {
        // SAFETY: the stack is borrowed whole, so nothing is reading a table in place.
        unsafe { lua_rollback(self.state) };
    }

    /// Notes that the running code has used the clock, chance or the call, or has reached outside
    /// the VM. If it is a module that is loading, it will be loaded again for the next call.
    #[inline]
    pub fn mark_impure(&self) {
        // SAFETY: the state is alive.
        unsafe { lua_markimpure(self.state) };
    }

    /// Grows with each [`Self::mark_impure`], and with each impure function of Lua's own.
    pub fn count_impure(&self) -> u64 {
        // SAFETY: the state is alive.
        unsafe { lua_countimpure(self.state) }
    }

    /// Makes a compiled text's `_ENV` the very variable that is another function's first upvalue.
    pub fn join_environment(&mut self, function: Index, holder: Index) {
        for at in [function, holder] {
            assert_eq!(self.kind(at), Kind::Function);
            // SAFETY: there is a function at that index.
            assert!(unsafe {
                ffi::lua_iscfunction(self.state, at) == 0
                    && !ffi::lua_upvalueid(self.state, at, 1).is_null()
            });
        }
        // SAFETY: both are Lua functions with an upvalue.
        unsafe { ffi::lua_upvaluejoin(self.state, function, 1, holder, 1) };
    }
}
