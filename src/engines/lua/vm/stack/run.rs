//! Compiling and running Lua from Rust, always in protected mode.

use std::collections::BTreeMap;
use std::ffi::{CStr, CString, c_char, c_int, c_void};

use mlua_sys::{self as ffi, lua_State};
use parking_lot::Mutex;

use crate::engines::lua::vm::watchdog::switch_to;
use crate::engines::lua::vm::{Index, Kind, Stack, Watch};

/// The parser is quadratic in places (a long chain of `or` or `elseif`), so it is fed in pieces
/// and the deadline is checked between them.
const PIECE: usize = 1024;

/// What each text of the product's own has compiled to.
static BYTECODE: Mutex<BTreeMap<&str, &[u8]>> = Mutex::new(BTreeMap::new());

unsafe extern "C-unwind" {
    /// Added in Lua 5.4.6. `mlua-sys` declares it only for a Lua that it has built itself.
    fn lua_closethread(state: *mut lua_State, from: *mut lua_State) -> c_int;
    /// Added by `build/patches/22-young-collections.patch`.
    fn lua_collectyoung(state: *mut lua_State, room: usize);
}

/// The error is on top of the stack.
pub(crate) struct Raised;

/// How a coroutine gave control back.
pub(crate) enum Resumed {
    /// It returned or yielded this many values, which are on top.
    Gave(Index),
    /// The runtime suspended it, for a wait or at the end of a slice.
    Suspended,
    /// It could not be resumed. The error is on top.
    Refused,
    /// It died of the error on top.
    Died,
}

struct Source<'a> {
    rest: &'a [u8],
    watch: &'a Watch,
}

impl Stack<'_> {
    /// Pushes the function that a text compiles to. Bytecode is refused.
    pub fn compile(&mut self, text: &[u8], name: &[u8]) -> Result<Index, Raised> {
        self.load(text, name, c"t")
    }

    /// The same for a file that every VM runs, always under one name. Parsing those would be most
    /// of the cost of a new VM, so only the first VM does, and the others load its bytecode.
    pub fn compile_once(&mut self, text: &'static str, name: &[u8]) -> Result<Index, Raised> {
        let known = BYTECODE.lock().get(text).copied();
        if let Some(bytecode) = known {
            return self.load(bytecode, name, c"b");
        }
        let (function, mut bytecode) = (self.compile(text.as_bytes(), name)?, Vec::<u8>::new());
        // SAFETY: the function is on top, dumping can't raise, and it is over before `bytecode` is.
        unsafe { ffi::lua_dump(self.state, write_piece, (&raw mut bytecode).cast(), 0) };
        (BYTECODE.lock().entry(text)).or_insert_with(|| bytecode.leak());
        Ok(function)
    }

    /// Lua trusts bytecode, so the mode `b` is only for what `lua_dump` has written.
    fn load(&mut self, text: &[u8], name: &[u8], mode: &CStr) -> Result<Index, Raised> {
        let name = name.split(|byte| *byte == 0).next().unwrap_or_default();
        let name = CString::new(name).unwrap_or_default();
        let mut source = Source {
            rest: text,
            watch: self.watch,
        };
        let at = self.grow();
        let (state, source) = (self.state, (&raw mut source).cast());
        // SAFETY: loading is protected, pushes one value, and is over before `source` is.
        let status = unsafe {
            self.in_lua(|| ffi::lua_load(state, read_piece, source, name.as_ptr(), mode.as_ptr()))
        };
        // A stop cuts the text short, and what is left may well compile.
        let whole = self.watch.check().is_ok();
        (status == ffi::LUA_OK && whole).then_some(at).ok_or(Raised)
    }

    /// Pops a value, and makes it the `_ENV` of a compiled text.
    pub fn set_environment(&mut self, function: Index) {
        self.shrink(1);
        assert!(self.holds(function));
        // SAFETY: the index is in use, and no C function's upvalue is changed.
        unsafe {
            if ffi::lua_iscfunction(self.state, function) != 0
                || ffi::lua_setupvalue(self.state, function, 1).is_null()
            {
                ffi::lua_pop(self.state, 1);
            }
        }
    }

    /// Pops a function and its arguments, calls it, and pushes its first result. It can't wait.
    pub fn call(&mut self, arguments: u8) -> Result<Index, Raised> {
        let (state, arguments) = (self.state, c_int::from(arguments));
        self.shrink(arguments + 1);
        let at = self.grow();
        // SAFETY: the values are there, and the call is protected.
        let status = unsafe { self.in_lua(|| ffi::lua_pcall(state, arguments, 1, 0)) };
        self.has_raised = status != ffi::LUA_OK;
        (status == ffi::LUA_OK).then_some(at).ok_or(Raised)
    }

    /// Whether the last [`Self::call`] failed.
    pub fn has_raised(&self) -> bool {
        self.has_raised
    }

    /// Replaces the function on top by a coroutine that will run it.
    pub fn make_coroutine(&mut self) {
        let coroutine = self.push_coroutine();
        let other = self.coroutine(coroutine);
        self.move_top_under(1);
        self.shrink(1);
        // SAFETY: there is a value to move, and a new coroutine has room for it.
        unsafe { ffi::lua_xmove(self.state, other, 1) };
    }

    /// Pops this many values, and resumes a coroutine with them. One that has no function yet
    /// takes the first as its own.
    pub fn resume(&mut self, coroutine: Index, count: Index, with_function: bool) -> Resumed {
        let (state, watch, other) = (self.state, self.watch, self.coroutine(coroutine));
        assert!(coroutine <= self.top - count && count >= with_function.into());
        // SAFETY: the coroutine stays on this stack, and so alive. Values are moved only where
        // there is room, and resuming is protected.
        unsafe {
            if ffi::lua_checkstack(other, count) == 0 {
                self.truncate(self.top - count);
                self.push_bytes("too many arguments to resume");
                return Resumed::Refused;
            }
            self.shrink(count);
            ffi::lua_xmove(state, other, count);

            let could_yield =
                (watch.resumers_can_yield).replace(self.is_outermost || self.can_suspend());
            watch.suspending.set(false);
            let (arguments, mut given) = (count - c_int::from(with_function), 0);
            switch_to(other);
            let status = self.in_lua(|| ffi::lua_resume(other, state, arguments, &mut given));
            switch_to(state);
            watch.resumers_can_yield.set(could_yield);

            if status == ffi::LUA_YIELD && watch.suspending.get() {
                return Resumed::Suspended;
            }
            if status > ffi::LUA_YIELD {
                self.grow();
                ffi::lua_xmove(other, state, 1);
                let died = ffi::lua_status(other) > ffi::LUA_YIELD;
                return if died {
                    Resumed::Died
                } else {
                    Resumed::Refused
                };
            }
            if !self.reserve(given + 1) {
                ffi::lua_pop(other, given);
                self.push_bytes("too many results to resume");
                return Resumed::Refused;
            }
            ffi::lua_xmove(other, state, given);
            self.top += given;
            Resumed::Gave(given)
        }
    }

    /// Keeps a coroutine's suspension from passing on to the one that resumed it.
    pub fn end_suspension(&mut self) {
        self.watch.suspending.set(false);
    }

    /// Whether a coroutine is running, or waiting for one that it resumed.
    pub fn is_active(&self, coroutine: Index) -> bool {
        let other = self.coroutine(coroutine);
        // SAFETY: the coroutine is alive, and the record is plain data.
        unsafe {
            ffi::lua_status(other) == ffi::LUA_OK
                && ffi::lua_getstack(other, 0, &mut std::mem::zeroed()) != 0
        }
    }

    /// Closes the pending variables of a coroutine that is suspended or dead.
    pub fn close(&mut self, coroutine: Index) -> Result<(), Raised> {
        assert!(!self.is_active(coroutine));
        // A coroutine that the hook killed has hooks off for good: its handlers would run unwatched.
        if self.watch.check().is_err() {
            self.push_nil();
            return Err(Raised);
        }
        let (state, other) = (self.state, self.coroutine(coroutine));
        // SAFETY: the coroutine is alive and not active, and closing is protected.
        unsafe {
            switch_to(other);
            let status = self.in_lua(|| lua_closethread(other, state));
            switch_to(state);
            if status == ffi::LUA_OK {
                return Ok(());
            }
            self.grow();
            ffi::lua_xmove(other, state, 1);
        }
        Err(Raised)
    }

    pub fn collect_garbage(&mut self) {
        // SAFETY: the only finalizers are Lua's own, and don't raise.
        unsafe { ffi::lua_gc(self.state, ffi::LUA_GCCOLLECT) };
    }

    /// Frees the garbage made since the last time, which is quick if little of it is still in use.
    /// The collector then rests until `room` more bytes are allocated.
    pub fn collect_young(&mut self, room: usize) {
        // SAFETY: as in `collect_garbage`.
        unsafe { lua_collectyoung(self.state, room) };
    }

    fn coroutine(&self, at: Index) -> *mut lua_State {
        assert_eq!(self.kind(at), Kind::Coroutine);
        // SAFETY: the index is in use.
        unsafe { ffi::lua_tothread(self.state, at) }
    }

    /// Lets allocations fail during a protected call, which catches the failure.
    fn in_lua(&self, protected: impl FnOnce() -> c_int) -> c_int {
        self.watch.heap.may_fail.set(true);
        let status = protected();
        self.watch.heap.may_fail.set(false);
        status
    }
}

unsafe extern "C-unwind" fn read_piece(
    _: *mut lua_State,
    source: *mut c_void,
    size: *mut usize,
) -> *const c_char {
    // SAFETY: these are the pointers of `Stack::load` and of Lua, and nothing else uses them.
    let (source, size) = unsafe { (&mut *source.cast::<Source>(), &mut *size) };
    let (piece, rest) = source.rest.split_at(source.rest.len().min(PIECE));
    source.rest = rest;
    *size = source.watch.checkpoint().map_or(0, |()| piece.len());
    piece.as_ptr().cast()
}

unsafe extern "C-unwind" fn write_piece(
    _: *mut lua_State,
    piece: *const c_void,
    size: usize,
    bytecode: *mut c_void,
) -> c_int {
    // SAFETY: Lua passes `size` bytes and never none, and the pointer of `Stack::compile_once`.
    unsafe {
        let piece = std::slice::from_raw_parts(piece.cast::<u8>(), size);
        (*bytecode.cast::<Vec<u8>>()).extend_from_slice(piece);
    }
    0
}
