//! A Lua state that can be reached only under the watchdog.

use std::any::TypeId;
use std::ffi::CStr;
use std::ptr::{self, NonNull};

use mlua_sys::{self as ffi, lua_CFunction, lua_State};

use super::memory::heap;
use super::stack::probe::check_layout;
use super::watchdog::{hook, ticker};
use super::{Stack, Watch};
use crate::error::Result;

/// Those of Lua's libraries that a sandbox starts from. It takes some of their functions away.
const STANDARD_LIBRARIES: [(&CStr, lua_CFunction); 7] = [
    (c"_G", ffi::luaopen_base),
    (c"coroutine", ffi::luaopen_coroutine),
    (c"math", ffi::luaopen_math),
    (c"os", ffi::luaopen_os),
    (c"string", ffi::luaopen_string),
    (c"table", ffi::luaopen_table),
    (c"utf8", ffi::luaopen_utf8),
];

/// What the VM's user shares with its native functions while the VM is entered: see
/// [`Stack::context`]. It may borrow, so it is named by its `'static` form.
pub(crate) trait Context: 'static {
    type Borrowing<'a>: 'a;

    /// Implement it as `context`. That compiles only if the borrows can safely be shortened.
    fn shorten<'short, 'long: 'short>(
        context: &'short Self::Borrowing<'long>,
    ) -> &'short Self::Borrowing<'short>;
}

pub(crate) struct Vm {
    state: *mut lua_State,
    watch: NonNull<Watch>,
}

// SAFETY: a Lua state has no tie to a thread except while it is entered, which borrows it.
unsafe impl Send for Vm {}

impl Vm {
    /// A state with no globals: enough to compile.
    pub fn bare() -> Result<Self> {
        check_layout()?;
        let watch = NonNull::from(Box::leak(Box::new(Watch::new())));
        // SAFETY: the watch is freed after the state. The allocator can't refuse yet, so the state
        // is not null. Its extra space holds one pointer, which each new coroutine inherits.
        unsafe {
            let state = ffi::lua_newstate(heap::allocate, watch.as_ptr().cast());
            *ffi::lua_getextraspace(state).cast() = watch;
            hook::lua_setinterrupthandler(state, hook::on_interrupt);
            let registry = ffi::lua_topointer(state, ffi::LUA_REGISTRYINDEX);
            watch.as_ref().registry.set(registry.cast());
            Ok(Self { state, watch })
        }
    }

    /// A state whose globals are the standard libraries.
    pub fn with_standard_libraries() -> Result<Self> {
        let vm = Self::bare()?;
        // SAFETY: only a refused allocation could raise here, and the allocator can't refuse yet.
        unsafe {
            for (name, open) in STANDARD_LIBRARIES {
                ffi::luaL_requiref(vm.state, name.as_ptr(), open, 1);
                ffi::lua_pop(vm.state, 1);
            }
        }
        Ok(vm)
    }

    pub fn watch(&self) -> &Watch {
        // SAFETY: it lives as long as `self`, and is only ever shared.
        unsafe { self.watch.as_ref() }
    }

    /// Lends the main stack, empty, and has this thread watched meanwhile.
    pub fn enter<T>(&mut self, work: impl FnOnce(&mut Stack) -> T) -> T {
        let watch = self.watch();
        let _entered = Entered {
            watch,
            // SAFETY: `Entered` puts the one before back, while `self` is still borrowed.
            before: unsafe { hook::set_running(self.state) },
        };
        watch.is_polling.set(!ticker::set_inside(true));
        if watch.is_polling.get() || watch.stop().is_some() {
            hook::arm_running();
        }
        // SAFETY: the state is idle and borrowed, and outside Lua the allocator doesn't refuse.
        let mut stack = unsafe { Stack::outermost(self.state) };
        work(&mut stack)
    }

    /// As [`Self::enter`], with a context for native functions.
    pub fn enter_with<C: Context, T>(
        &mut self,
        context: &C::Borrowing<'_>,
        work: impl FnOnce(&mut Stack) -> T,
    ) -> T {
        let address = ptr::from_ref(C::shorten(context)).cast();
        self.enter(|stack| {
            stack.watch.context.set(Some((TypeId::of::<C>(), address)));
            work(stack)
        })
    }
}

impl Drop for Vm {
    fn drop(&mut self) {
        self.watch().end_call();
        // SAFETY: nothing else refers to the state or the watch. Closing runs no code of a script's,
        // which can have no finalizers, and no variables to close on the main stack.
        unsafe {
            ffi::lua_close(self.state);
            drop(Box::from_raw(self.watch.as_ptr()));
        }
    }
}

/// Undoes [`Vm::enter`], even in a panic.
struct Entered<'a> {
    watch: &'a Watch,
    /// Not null if an embedder's function is running one VM from inside another.
    before: *mut lua_State,
}

impl Drop for Entered<'_> {
    fn drop(&mut self) {
        // SAFETY: that coroutine is further down this thread's stack, and so still alive.
        unsafe { hook::set_running(self.before) };
        ticker::set_inside(!self.before.is_null());
        self.watch.context.set(None);
        self.watch.stop_blocking();
    }
}

/// # Safety
/// The coroutine belongs to a [`Vm`] that outlives `'a`.
#[inline(always)]
pub(crate) unsafe fn watch_of<'a>(state: *mut lua_State) -> &'a Watch {
    // SAFETY: `Vm::bare` put the pointer there.
    unsafe { *ffi::lua_getextraspace(state).cast() }
}
