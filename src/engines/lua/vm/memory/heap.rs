//! Lua's allocator, which counts what a call holds.
//!
//! Garbage must not count, and Lua's string buffers allocate without collecting first. So a call
//! may pass its limit, by as much again, until its next instruction. There the hook collects, and
//! stops the call if it is still over.

use std::alloc::{Layout, handle_alloc_error};
use std::cell::Cell;
use std::ffi::c_void;
use std::ptr::null_mut;

use super::account::Account;
use super::blocks::Blocks;
use super::slabs::USUAL_IDLE_BYTES;
use crate::engines::lua::vm::watchdog::hook;
use crate::engines::lua::vm::{Stop, Watch};

/// A block this small is never refused, since `lua_resume` makes its messages outside protected
/// mode. The call is stopped all the same.
const ALWAYS_GRANTED: usize = 128;

/// The limit and the budget are looked at again when this much more lies idle in slabs.
const IDLE_STEP: usize = 256 * 1024;

/// The tag with which Lua asks for a block of its undo log: `LUA_UNDOBLOCK`.
const UNDO_BLOCK: usize = 15;

pub(crate) struct Heap {
    used: Cell<usize>,
    /// What the VM holds for itself, which no call is charged for.
    overhead: Cell<usize>,
    /// What its compiled fences and modules take, which is overhead from the next call on.
    pub compiled: Cell<usize>,
    /// What its kept modules take, which is overhead in a call that doesn't require them.
    pub kept: Cell<usize>,
    limit: Cell<usize>,
    /// How far `used` may rise without a look at the limit or at the process's budget.
    ceiling: Cell<usize>,
    /// The same for the bytes that lie idle in slabs.
    idle_ceiling: Cell<usize>,
    /// Whether an allocation may fail. A failure is a `longjmp`, which must not cross Rust frames,
    /// so while Rust code runs the call is marked as stopped and the block is given all the same.
    pub(in super::super) may_fail: Cell<bool>,
    pub(in super::super) collection_due: Cell<bool>,
    blocks: Blocks,
    /// After the blocks, so that they are freed before their share is.
    pub(super) account: Account,
}

impl Default for Heap {
    fn default() -> Self {
        Self {
            used: Cell::new(0),
            overhead: Cell::new(0),
            compiled: Cell::new(0),
            kept: Cell::new(0),
            limit: Cell::new(usize::MAX / 4),
            ceiling: Cell::new(usize::MAX / 4),
            idle_ceiling: Cell::new(usize::MAX),
            may_fail: Cell::new(false),
            collection_due: Cell::new(false),
            blocks: Blocks::new(),
            account: Account::default(),
        }
    }
}

impl Heap {
    /// Bytes in use, garbage included.
    pub fn used(&self) -> usize {
        self.used.get()
    }

    /// Bytes in use beyond the VM's own.
    pub fn charged(&self) -> usize {
        self.used.get().saturating_sub(self.overhead.get())
    }

    /// Lets a call hold `limit` bytes besides the VM's own `overhead`. `calls` is how many may run at once.
    pub fn set_limit(&self, limit: usize, overhead: usize, calls: usize) {
        self.limit.set(limit.min(usize::MAX / 4));
        self.overhead.set(overhead);
        // Kept modules may be large, so they draw on the process's budget.
        self.allow(self.account.open(overhead - self.kept.get(), calls));
    }

    /// Counts the bytes of a kept module as the call's, as if the call had loaded it.
    pub fn charge_for_kept(&self, bytes: usize) {
        (self.overhead).update(|overhead| overhead.saturating_sub(bytes));
        self.allow(self.ceiling.get());
    }

    /// Notes how many bytes the budget has room for.
    pub(super) fn allow(&self, bytes: usize) {
        let limit = self.limit.get() + self.overhead.get();
        self.ceiling.set(limit.min(bytes));
        let idle = self.blocks.slabs.idle_bytes();
        (self.idle_ceiling).set(self.max_idle().min(idle + IDLE_STEP));
    }

    /// A few blocks that stay can keep many slabs from being freed. Those may waste the limit once more.
    fn max_idle(&self) -> usize {
        self.limit.get() + USUAL_IDLE_BYTES
    }

    pub(super) fn bookkeeping(&self) -> usize {
        self.blocks.bookkeeping()
    }

    #[inline(always)]
    pub(in super::super) fn has_room_for(&self, growth: usize) -> bool {
        growth <= self.ceiling.get().saturating_sub(self.used.get())
    }

    pub(in super::super) fn charge(&self, bytes: usize) {
        self.used.set(self.used.get() + bytes);
    }

    pub(in super::super) fn refund(&self, bytes: usize) {
        self.used.set(self.used.get() - bytes);
    }

    pub(in super::super) fn is_over_limit(&self) -> bool {
        self.charged() > self.limit.get()
    }

    /// Whether a block may grow by `growth` to `size`, at least until the next collection.
    pub(in super::super) fn could_hold(&self, size: usize, growth: usize) -> bool {
        size <= self.limit.get() && self.charged() + growth <= 2 * self.limit.get()
    }
}

/// Lua's `lua_Alloc`.
///
/// # Safety
/// `watch` is the VM's [`Watch`], and `block` is null or came from here for `old_size` bytes.
pub(in super::super) unsafe extern "C" fn allocate(
    watch: *mut c_void,
    block: *mut c_void,
    old_size: usize,
    size: usize,
) -> *mut c_void {
    // SAFETY: by this function's contract; the watch outlives its VM.
    let watch = unsafe { &*watch.cast::<Watch>() };
    let heap = &watch.heap;
    let used = heap.used.get();
    if block.is_null() {
        if size == 0 {
            return null_mut();
        }
        if used.wrapping_add(size) <= heap.ceiling.get() {
            let Some(small) = heap.blocks.arena.take(size) else {
                return allocate_beyond_arena(watch, old_size, size);
            };
            heap.used.set(used + size);
            return small;
        }
    } else if size == 0 {
        heap.used.set(used - old_size);
        // SAFETY: by this function's contract, and Lua is giving the block up.
        unsafe {
            if !heap.blocks.arena.holds(block) {
                return release(&heap.blocks, block, old_size);
            }
            heap.blocks.arena.give_back(block, old_size);
        }
        return null_mut();
    }
    // SAFETY: by this function's contract.
    unsafe { reallocate(watch, block, old_size, size) }
}

/// For a new block for which there is room under the ceiling.
///
/// This and the next two are kept apart from [`allocate`], so that its common cases need no stack frame.
#[inline(never)]
extern "C" fn allocate_beyond_arena(watch: &Watch, tag: usize, size: usize) -> *mut c_void {
    let slabs = (tag != UNDO_BLOCK).then_some(&watch.heap.blocks.slabs);
    let Some(small) = slabs.and_then(|slabs| slabs.take_from_open(size)) else {
        // SAFETY: there is no block, and `allocate` has seen to a size of 0.
        return unsafe { reallocate(watch, null_mut(), tag, size) };
    };
    watch.heap.charge(size);
    small
}

/// # Safety
/// As for [`Blocks::release`].
#[inline(never)]
unsafe extern "C" fn release(blocks: &Blocks, block: *mut c_void, size: usize) -> *mut c_void {
    // SAFETY: by this function's contract.
    unsafe { blocks.release(block, size) };
    null_mut()
}

/// # Safety
/// As for [`allocate`], and the size isn't 0.
#[inline(never)]
unsafe extern "C" fn reallocate(
    watch: &Watch,
    block: *mut c_void,
    old_size: usize,
    size: usize,
) -> *mut c_void {
    let heap = &watch.heap;
    // For a new block Lua passes a type's tag in place of a size.
    if block.is_null() && old_size == UNDO_BLOCK {
        // The copy of a shared table is the VM's doing, and no reason to stop the call.
        heap.overhead.update(|overhead| overhead + size);
    }
    let old_size = if block.is_null() { 0 } else { old_size };
    let growth = size.saturating_sub(old_size);
    let is_more_idle = heap.blocks.slabs.idle_bytes() > heap.idle_ceiling.get();
    if (is_more_idle || !heap.has_room_for(growth)) && !may_exceed_ceiling(watch, size, growth) {
        return null_mut();
    }

    // SAFETY: by this function's contract.
    let granted = unsafe { heap.blocks.resize(block, old_size, size) };
    if granted.is_null() {
        if !heap.may_fail.get() {
            handle_alloc_error(Layout::array::<u8>(size).unwrap_or(Layout::new::<u8>()));
        }
        watch.halt(Stop::Memory);
        return null_mut();
    }
    heap.used.set(heap.used.get() - old_size + size);
    granted
}

/// Whether to grant a block that takes the call past its limit, or past its share of the budget.
#[cold]
fn may_exceed_ceiling(watch: &Watch, size: usize, growth: usize) -> bool {
    let heap = &watch.heap;
    let is_wasteful = heap.blocks.slabs.idle_bytes() > heap.max_idle();
    let granted = match heap.could_hold(size, growth) && !is_wasteful {
        true => watch.draw(growth),
        false => Err(watch.halt(Stop::Memory)),
    };
    if granted.is_err() {
        return size <= ALWAYS_GRANTED || !heap.may_fail.get();
    }
    let passes_limit = heap.used.get() + growth > heap.limit.get() + heap.overhead.get();
    if passes_limit && !heap.collection_due.replace(true) {
        hook::arm_running();
    }
    true
}
