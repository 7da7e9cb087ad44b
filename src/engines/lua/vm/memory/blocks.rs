//! The memory of one VM. Every block is in its arena or on a list,
//! so that all can be freed without Lua's help.

use std::cell::Cell;
use std::ffi::c_void;
use std::ptr::{copy_nonoverlapping, null_mut};

use super::arena::Arena;

/// Comes before each block that is not in the arena.
struct Links {
    next: *mut Links,
    /// Null in the newest.
    previous: *mut Links,
}

/// Sizes are the caller's to remember, as Lua does. None is 0.
pub(super) struct Blocks {
    newest: Cell<*mut Links>,
    listed: Cell<usize>,
    pub arena: Arena,
}

impl Blocks {
    pub fn new() -> Self {
        Self {
            newest: Cell::new(null_mut()),
            listed: Cell::new(0),
            arena: Arena::new(),
        }
    }

    /// About what the links and `malloc`'s own headers take.
    pub fn bookkeeping(&self) -> usize {
        self.listed.get() * 2 * size_of::<Links>()
    }

    /// As `realloc`: null, with the block untouched, if the system has no memory.
    ///
    /// # Safety
    /// The block is null, or came from here for `old_size` bytes and is given up on success.
    pub unsafe fn resize(&self, block: *mut c_void, old_size: usize, size: usize) -> *mut c_void {
        // SAFETY: by this function's contract. A block is off the list while it may move.
        unsafe {
            let (small, whole) = (
                self.arena.take(size),
                size.saturating_add(size_of::<Links>()),
            );
            if small.is_some() || block.is_null() || self.arena.holds(block) {
                let new = small.unwrap_or_else(|| self.link(libc::malloc(whole)));
                if !block.is_null() && !new.is_null() {
                    copy_nonoverlapping(block.cast::<u8>(), new.cast(), old_size.min(size));
                    self.release(block, old_size);
                }
                return new;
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
            match self.arena.holds(block) {
                true => self.arena.give_back(block, size),
                false => libc::free(self.unlink(block)),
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
        self.listed.set(self.listed.get() + 1);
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
        self.listed.set(self.listed.get() - 1);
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

impl Drop for Blocks {
    fn drop(&mut self) {
        while !self.newest.get().is_null() {
            // SAFETY: it came from `malloc`, and the VM that used it is gone.
            unsafe { libc::free(self.newest.replace((*self.newest.get()).next).cast()) };
        }
    }
}
