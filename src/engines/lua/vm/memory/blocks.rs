//! The memory of one VM: small blocks from its arena while that lasts and then from slabs, and
//! others from `malloc`.

use std::cell::Cell;
use std::ffi::c_void;
use std::ptr::copy_nonoverlapping;

use super::arena::Arena;
use super::slabs::Slabs;

/// About what `malloc` takes for each block, beside the block.
const MALLOC_OVERHEAD: usize = 2 * size_of::<usize>();

/// Sizes are the caller's to remember, as Lua does. None is 0.
pub(super) struct Blocks {
    from_malloc: Cell<usize>,
    pub arena: Arena,
    pub slabs: Slabs,
}

impl Blocks {
    pub fn new() -> Self {
        Self {
            from_malloc: Cell::new(0),
            arena: Arena::new(),
            slabs: Slabs::new(),
        }
    }

    /// Bytes that the blocks take beyond their sizes.
    pub fn bookkeeping(&self) -> usize {
        self.from_malloc.get() * MALLOC_OVERHEAD
            + self.slabs.idle_bytes()
            + self.slabs.spare_bytes()
    }

    /// As `realloc`: null, with the block untouched, if the system has no memory.
    ///
    /// # Safety
    /// The block is null, or came from here for `old_size` bytes and is given up on success.
    #[inline(always)]
    pub unsafe fn resize(&self, block: *mut c_void, old_size: usize, size: usize) -> *mut c_void {
        // SAFETY: by this function's contract.
        unsafe {
            let from_slab = || Slabs::serves(size).then(|| self.slabs.take(size));
            let small = self.arena.take(size).or_else(from_slab);
            let is_from_malloc = || !self.arena.holds(block) && !Slabs::serves(old_size);
            if small.is_none() && !block.is_null() && is_from_malloc() {
                return libc::realloc(block, size);
            }
            let new = small.unwrap_or_else(|| libc::malloc(size));
            if new.is_null() {
                return new;
            }
            if small.is_none() {
                self.from_malloc.update(|count| count + 1);
            }
            if !block.is_null() {
                copy_nonoverlapping(block.cast::<u8>(), new.cast(), old_size.min(size));
                self.release(block, old_size);
            }
            new
        }
    }

    /// # Safety
    /// The block came from here for `size` bytes, and is not used again.
    #[inline(always)]
    pub unsafe fn release(&self, block: *mut c_void, size: usize) {
        // SAFETY: by this function's contract.
        unsafe {
            if self.arena.holds(block) {
                return self.arena.give_back(block, size);
            }
            if Slabs::serves(size) {
                return self.slabs.give_back(block, size);
            }
            libc::free(block);
        }
        self.from_malloc.update(|count| count - 1);
    }
}
