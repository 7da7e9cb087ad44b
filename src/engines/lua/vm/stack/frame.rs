//! A safe view of one frame of Lua's stack.

use std::any::TypeId;
use std::ffi::c_int;

use mlua_sys::{self as ffi, lua_State};

use super::layout::TValue;
use crate::engines::lua::vm::watchdog::fence_line;
use crate::engines::lua::vm::{Context, Native, Next, Watch, watch_of};

/// A place on the stack, from 1. Any other reads as nil.
pub(crate) type Index = c_int;

/// A frame: first its arguments, which stay put for `'a`, and then what has been pushed.
///
/// Each method checks what Lua's API takes on trust, so a misuse is a panic and no worse. The
/// `SAFETY` notes of its methods rest on that and on the promises made to [`Stack::of_frame`].
pub(crate) struct Stack<'a> {
    pub(in super::super) state: *mut lua_State,
    pub(in super::super) watch: &'a Watch,
    pub(in super::super) arguments: Index,
    pub(in super::super) top: Index,
    /// The highest index that Lua has made room for.
    pub(in super::super) room: Index,
    pub(in super::super) is_outermost: bool,
    /// The last function that Rust called has raised an error.
    pub(super) has_raised: bool,
    /// What runs after a suspension.
    pub(super) continuation: Native,
}

impl<'a> Stack<'a> {
    /// # Safety
    /// For `'a`, the state's VM is entered, its allocator doesn't refuse, and nothing else uses
    /// this frame, which has `LUA_MINSTACK` free slots.
    #[inline(always)]
    pub(in super::super) unsafe fn of_frame(state: *mut lua_State) -> Self {
        // SAFETY: by this function's contract.
        let (watch, top) = unsafe { (watch_of(state), TValue::count_in_frame(state)) };
        Self {
            state,
            watch,
            arguments: top,
            top,
            room: top + ffi::LUA_MINSTACK,
            is_outermost: false,
            has_raised: false,
            continuation: |_| Next::Return(0),
        }
    }

    /// # Safety
    /// As for [`Self::of_frame`], with the main coroutine while it runs nothing.
    pub(in super::super) unsafe fn outermost(state: *mut lua_State) -> Self {
        // SAFETY: by this function's contract.
        unsafe {
            ffi::lua_settop(state, 0);
            Self {
                is_outermost: true,
                ..Self::of_frame(state)
            }
        }
    }

    #[inline(always)]
    pub fn watch(&self) -> &'a Watch {
        self.watch
    }

    /// What was given to `Vm::enter_with`, if it has this type.
    #[inline(always)]
    pub fn context<C: Context>(&self) -> Option<&'a C::Borrowing<'a>> {
        let (type_id, address) = self.watch.context.get()?;
        // SAFETY: `Vm::enter_with` borrows it for longer than any frame lasts, and `Context::shorten`
        // proves that its own borrows may be shortened to `'a`.
        (type_id == TypeId::of::<C>()).then(|| unsafe { &*address.cast() })
    }

    /// The line of the markdown file that led here.
    pub fn line(&self) -> Option<usize> {
        // SAFETY: the state is alive. Level 0 is this frame, which has no lines.
        unsafe { fence_line(self.state, 1) }
    }

    #[inline(always)]
    pub fn top(&self) -> Index {
        self.top
    }

    pub fn argument_count(&self) -> Index {
        self.arguments
    }

    /// The index of an argument; one that reads as nil if it wasn't given.
    #[inline(always)]
    pub fn argument(&self, position: Index) -> Index {
        if position <= self.arguments {
            position
        } else {
            0
        }
    }

    /// Makes room for more values, unless the stack is at Lua's limit.
    #[must_use]
    #[inline(always)]
    pub fn reserve(&mut self, count: Index) -> bool {
        // SAFETY: the function doesn't raise.
        let done =
            self.room - self.top >= count || unsafe { ffi::lua_checkstack(self.state, count) } != 0;
        if done {
            self.room = self.room.max(self.top + count);
        }
        done
    }

    /// Drops every value above `top`.
    #[inline(always)]
    pub fn truncate(&mut self, top: Index) {
        assert!((self.arguments..=self.top).contains(&top));
        let count = std::mem::replace(&mut self.top, top) - top;
        // SAFETY: the stack only shrinks, and no slot of ours is to be closed.
        unsafe { TValue::pop_from(self.state, count as usize) };
    }

    #[inline(always)]
    pub fn pop(&mut self) {
        self.truncate(self.top - 1);
    }

    /// Moves the top value down to `at`, and drops everything above it.
    #[inline]
    pub fn keep_top_at(&mut self, at: Index) {
        self.copy_top_to(at);
        self.truncate(at);
    }

    /// Pops the top value into `at`, which is under it.
    #[inline(always)]
    pub fn move_top_to(&mut self, at: Index) {
        self.copy_top_to(at);
        self.pop();
    }

    /// Drops all that has been pushed, but for this many values on top.
    #[inline]
    pub fn keep_top(&mut self, count: Index) {
        for at in 1..=count {
            self.copy_down(self.top - count + at, self.arguments + at);
        }
        self.truncate(self.arguments + count);
    }

    #[inline(always)]
    pub(in super::super) fn copy_top_to(&mut self, at: Index) {
        self.copy_down(self.top, at);
    }

    #[inline(always)]
    fn copy_down(&mut self, from: Index, to: Index) {
        assert!(self.arguments < to && to <= from && from <= self.top);
        let depth = |at| (self.top - at + 1) as usize;
        // SAFETY: both indices are in use, and no argument is overwritten.
        unsafe { TValue::copy_on_stack(self.state, depth(from), depth(to)) };
    }

    /// Moves the top value under the `count` before it.
    pub fn move_top_under(&mut self, count: Index) {
        assert!((0..self.top - self.arguments).contains(&count));
        // SAFETY: the index is in use, and no argument is moved.
        unsafe { ffi::lua_insert(self.state, self.top - count) };
    }

    #[inline(always)]
    pub(in super::super) fn holds(&self, at: Index) -> bool {
        at >= 1 && at <= self.top
    }

    /// Accounts for a value that is about to be pushed.
    #[inline(always)]
    pub(in super::super) fn grow(&mut self) -> Index {
        assert!(self.top < self.room);
        self.top += 1;
        self.top
    }

    /// Accounts for values that are about to be popped.
    #[inline(always)]
    pub(in super::super) fn shrink(&mut self, count: Index) {
        assert!((0..=self.top - self.arguments).contains(&count));
        self.top -= count;
    }
}
