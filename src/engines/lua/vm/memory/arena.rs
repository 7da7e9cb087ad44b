//! A VM's small blocks, side by side in pages of their own.
//!
//! They need no header and share no page with another VM's, so a call touches little memory. That
//! counts when calls wait, and many VMs take turns. The pages go back to the system with the VM.

use std::cell::Cell;
use std::ffi::c_void;
use std::ptr::null_mut;

/// Enough for a sandbox and the garbage between two collections, several times over: a freed block is
/// reused only for its own size, and different fences need different sizes. A debug build has a small
/// arena, so that most blocks come from `malloc`, where valgrind can check them.
const SIZE: usize = if cfg!(debug_assertions) { 8 } else { 1024 } * 1024;

/// Blocks come in multiples of the fine grain up to the first size, and then of the coarse one.
const FINE: usize = 8;
const MAX_FINE_SIZE: usize = 256;
const COARSE: usize = 128;
const MAX_SIZE: usize = 2048;
const CLASSES: usize = MAX_FINE_SIZE / FINE + (MAX_SIZE - MAX_FINE_SIZE) / COARSE;

pub(super) struct Arena {
    start: *mut c_void,
    /// 0 if the system gave no pages.
    size: usize,
    /// The bytes that have ever been handed out.
    spent: Cell<usize>,
    /// For each class, its freed blocks, linked through their first words.
    free_lists: [Cell<*mut c_void>; CLASSES],
}

impl Arena {
    pub fn new() -> Self {
        let access = libc::PROT_READ | libc::PROT_WRITE;
        let kind = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
        // SAFETY: the system picks pages that nothing else uses.
        let start = unsafe { libc::mmap(null_mut(), SIZE, access, kind, -1, 0) };
        Self {
            start,
            size: if start == libc::MAP_FAILED { 0 } else { SIZE },
            spent: Cell::new(0),
            free_lists: std::array::from_fn(|_| Cell::new(null_mut())),
        }
    }

    #[inline(always)]
    pub fn holds(&self, block: *mut c_void) -> bool {
        block.addr().wrapping_sub(self.start.addr()) < self.size
    }

    /// `None` if the size is 0 or large, or the arena is used up.
    #[inline(always)]
    pub fn take(&self, size: usize) -> Option<*mut c_void> {
        let (class, whole) = class_of(size);
        let list = self.free_lists.get(class)?;
        let freed = list.get();
        if !freed.is_null() {
            // SAFETY: `give_back` wrote the next block's address there.
            list.set(unsafe { *freed.cast() });
            prefetch(list.get());
            return Some(freed);
        }
        let spent = self.spent.get();
        (spent + whole <= self.size).then(|| {
            self.spent.set(spent + whole);
            self.start.wrapping_byte_add(spent)
        })
    }

    /// # Safety
    /// The block came from [`Self::take`] for `size` bytes, and is not used again.
    #[inline(always)]
    pub unsafe fn give_back(&self, block: *mut c_void, size: usize) {
        if let Some(list) = self.free_lists.get(class_of(size).0) {
            // SAFETY: every block is aligned for a pointer, and at least as long as one.
            unsafe { *block.cast() = list.replace(block) };
        }
    }
}

/// A size's class, and the size of that class's blocks.
#[inline(always)]
fn class_of(size: usize) -> (usize, usize) {
    let last_byte = size.wrapping_sub(1);
    if last_byte < MAX_FINE_SIZE {
        return (last_byte / FINE, (last_byte | (FINE - 1)) + 1);
    }
    let class = MAX_FINE_SIZE / FINE + (last_byte - MAX_FINE_SIZE) / COARSE;
    (class, (last_byte | (COARSE - 1)).wrapping_add(1))
}

/// The next free block was freed by the last collection, and has probably left the cache since.
#[inline(always)]
pub(super) fn prefetch(_block: *const c_void) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: it is only a hint, and any address will do.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T0>(_block.cast());
    }
}

impl Drop for Arena {
    fn drop(&mut self) {
        if self.size > 0 {
            // SAFETY: these are the pages of `new`, and the VM that used them is gone.
            unsafe { libc::munmap(self.start, self.size) };
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_class_has_one_size_that_fits_all_its_blocks() {
        let mut sizes = [0; CLASSES];
        for size in (1..=MAX_SIZE).rev() {
            let (class, whole) = class_of(size);
            assert!(
                whole >= size && [0, whole].contains(&sizes[class]),
                "{size}"
            );
            sizes[class] = whole;
        }
        assert!(class_of(0).0 >= CLASSES && class_of(MAX_SIZE + 1).0 >= CLASSES);
    }
}
