//! The memory of one VM. Every block is on a list, so that all can be freed without Lua's help.

use std::cell::Cell;
use std::ffi::c_void;
use std::ptr::{copy_nonoverlapping, null_mut};

/// Small blocks come in multiples of this.
const GRAIN: usize = 8;
const LARGEST_SPARE: usize = 256;
/// A debug build keeps few spares, so that a memory checker sees most frees.
const MOST_SPARE_BYTES: usize = if cfg!(debug_assertions) {
    2 * 1024
} else {
    usize::MAX
};

/// Comes before each block.
struct Links {
    next: *mut Links,
    /// Null in the newest.
    previous: *mut Links,
}

/// Sizes are the caller's to remember, as Lua does. None is 0.
pub(super) struct Blocks {
    newest: Cell<*mut Links>,
    /// For each size, the freed blocks that are kept for reuse, linked through their first words.
    /// They stay on the list of all blocks, which only `malloc` and `free` change.
    spares: [Cell<*mut c_void>; LARGEST_SPARE / GRAIN],
    spare_grains: Cell<usize>,
    most_spare_grains: Cell<usize>,
}

impl Blocks {
    pub fn new() -> Self {
        Self {
            newest: Cell::new(null_mut()),
            spares: std::array::from_fn(|_| Cell::new(null_mut())),
            spare_grains: Cell::new(0),
            most_spare_grains: Cell::new(0),
        }
    }

    pub fn set_spare_limit(&self, bytes: usize) {
        self.most_spare_grains
            .set(bytes.min(MOST_SPARE_BYTES) / GRAIN);
    }

    #[inline(always)]
    pub fn take_spare(&self, size: usize) -> Option<*mut c_void> {
        let class = size.wrapping_sub(1) / GRAIN;
        let list = self.spares.get(class)?;
        let block = list.get();
        if block.is_null() {
            return None;
        }
        // SAFETY: `keep_spare` wrote the next block's address there.
        list.set(unsafe { *block.cast() });
        prefetch(list.get());
        self.spare_grains.set(self.spare_grains.get() - class - 1);
        Some(block)
    }

    /// Keeps a block for reuse, unless it is large or there are enough.
    ///
    /// # Safety
    /// The block came from here for `size` bytes. If it is kept, it is not used again.
    #[inline(always)]
    pub unsafe fn keep_spare(&self, block: *mut c_void, size: usize) -> bool {
        let class = size.wrapping_sub(1) / GRAIN;
        match self.spares.get(class) {
            Some(list) if self.spare_grains.get() < self.most_spare_grains.get() => {
                // SAFETY: every block is aligned for a pointer, and at least one grain long.
                unsafe { *block.cast() = list.replace(block) };
                self.spare_grains.set(self.spare_grains.get() + class + 1);
                true
            }
            _ => false,
        }
    }

    /// As `realloc`: null, with the block untouched, if the system has no memory.
    ///
    /// # Safety
    /// The block is null, or came from here for `old_size` bytes and is given up on success.
    pub unsafe fn resize(&self, block: *mut c_void, old_size: usize, size: usize) -> *mut c_void {
        // SAFETY: by this function's contract. A block is off the list while it may move.
        unsafe {
            if let Some(spare) = self.take_spare(size) {
                if !block.is_null() {
                    copy_nonoverlapping(block.cast::<u8>(), spare.cast(), old_size.min(size));
                    self.release(block, old_size);
                }
                return spare;
            }
            let whole = size.div_ceil(GRAIN).saturating_mul(GRAIN);
            let whole = whole.saturating_add(size_of::<Links>());
            if block.is_null() {
                return self.link(libc::malloc(whole));
            }
            let old = self.unlink(block);
            let new = libc::realloc(old, whole);
            if new.is_null() {
                self.link(old);
            }
            self.link(new)
        }
    }

    /// # Safety
    /// The block came from here for `size` bytes, and is not used again.
    pub unsafe fn release(&self, block: *mut c_void, size: usize) {
        // SAFETY: by this function's contract.
        unsafe {
            if !self.keep_spare(block, size) {
                libc::free(self.unlink(block));
            }
        }
    }

    /// Puts what `malloc` gave on the list, and gives the block in it. Null stays null.
    ///
    /// # Safety
    /// Unless null, it has room for the links and is not on the list.
    unsafe fn link(&self, whole: *mut c_void) -> *mut c_void {
        if whole.is_null() {
            return whole;
        }
        let links = whole.cast::<Links>();
        let (next, previous) = (self.newest.replace(links), null_mut());
        // SAFETY: by this function's contract, and whatever is on the list is alive.
        unsafe {
            links.write(Links { next, previous });
            if !next.is_null() {
                (*next).previous = links;
            }
            links.add(1).cast()
        }
    }

    /// Undoes [`Self::link`].
    ///
    /// # Safety
    /// The block is on the list.
    unsafe fn unlink(&self, block: *mut c_void) -> *mut c_void {
        // SAFETY: whatever is on the list is alive, and has its links in front.
        unsafe {
            let links = block.cast::<Links>().sub(1);
            let Links { next, previous } = links.read();
            if !next.is_null() {
                (*next).previous = previous;
            }
            if previous.is_null() {
                self.newest.set(next);
            } else {
                (*previous).next = next;
            }
            links.cast()
        }
    }
}

/// A spare was freed a whole collection ago, and has left the nearest caches since.
#[inline(always)]
fn prefetch(_block: *const c_void) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: it is only a hint, and any address will do.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T0>(_block.cast());
    }
}

impl Drop for Blocks {
    fn drop(&mut self) {
        while !self.newest.get().is_null() {
            // SAFETY: it came from `malloc`, and the VM that used it is gone.
            unsafe { libc::free(self.newest.replace((*self.newest.get()).next).cast()) };
        }
    }
}
