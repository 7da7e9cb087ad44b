//! The command's allocator: the system's, behind each thread's lists of freed small blocks.
//!
//! A call frees about what the next one needs, which for a result of rows is hundreds of blocks.
//! glibc keeps seven of a size at hand. It is part of the binary, and no embedder gets it.
#![allow(unsafe_code, reason = "an allocator has no safe form")]

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::OnceLock;

/// Blocks are aligned to the fine grain. They come in multiples of it up to the first size, and then
/// of the coarse one, which is for futures and maps of headers.
const FINE: usize = 16;
const LARGEST_FINE: usize = 512;
const COARSE: usize = 256;
const LARGEST: usize = 4096;
const FINE_CLASSES: usize = LARGEST_FINE / FINE;
const CLASSES: usize = FINE_CLASSES + (LARGEST - LARGEST_FINE) / COARSE;
/// What a thread keeps of each class. A debug build keeps none, so that a checker sees every free.
const MOST_BYTES: usize = if cfg!(debug_assertions) { 0 } else { 32 * 1024 };

pub struct Allocator;

/// Freed blocks of one class, linked through their first words.
struct Spares {
    first: Cell<*mut u8>,
    /// 0 until the thread has arranged to free them as it ends, and again after that.
    room: Cell<usize>,
}

thread_local! {
    // Neither has a destructor, whose registering could allocate.
    static SPARES: [Spares; CLASSES] = const {
        [const { Spares { first: Cell::new(null_mut()), room: Cell::new(0) } }; CLASSES]
    };
    static HAS_BEGUN: Cell<bool> = const { Cell::new(false) };
}

/// The layout that the system is asked for, and its class if it has one.
#[inline(always)]
fn classify(layout: Layout) -> (Layout, Option<usize>) {
    let class = match layout.size().wrapping_sub(1) {
        _ if layout.align() > FINE => return (layout, None),
        last @ ..LARGEST_FINE => last / FINE,
        last @ ..LARGEST => FINE_CLASSES + (last - LARGEST_FINE) / COARSE,
        _ => return (layout, None),
    };
    (layout_of(class), Some(class))
}

#[inline(always)]
fn layout_of(class: usize) -> Layout {
    let size = match class.checked_sub(FINE_CLASSES) {
        None => (class + 1) * FINE,
        Some(coarse) => LARGEST_FINE + (coarse + 1) * COARSE,
    };
    // SAFETY: the grain is a power of two, and a class's size is small.
    unsafe { Layout::from_size_align_unchecked(size, FINE) }
}

// SAFETY: every block comes from the system with the layout that `classify` gives, and goes back
// with the same. In between, it is on one list or has one owner.
unsafe impl GlobalAlloc for Allocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let (layout, class) = classify(layout);
        let spare = class.and_then(|class| SPARES.with(|all| all[class].take(layout.size())));
        // SAFETY: the size is not 0.
        spare.unwrap_or_else(|| unsafe { System.alloc(layout) })
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the size is not 0.
        unsafe { System.alloc_zeroed(classify(layout).0) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        let (layout, class) = classify(layout);
        // SAFETY: the caller gives the block up, and that is its layout.
        unsafe {
            if !class.is_some_and(|class| SPARES.with(|all| all[class].keep(block, layout.size())))
            {
                System.dealloc(block, layout);
                begin();
            }
        }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: the caller vouches for the new size, and gives the block up on success.
        unsafe {
            let wanted = Layout::from_size_align_unchecked(size, layout.align());
            match (classify(layout).1, classify(wanted).1) {
                (None, None) => System.realloc(block, layout, size),
                (old, new) if old == new => block,
                _ => {
                    let new = self.alloc(wanted);
                    if !new.is_null() {
                        new.copy_from_nonoverlapping(block, size.min(layout.size()));
                        self.dealloc(block, layout);
                    }
                    new
                }
            }
        }
    }
}

impl Spares {
    #[inline(always)]
    fn take(&self, size: usize) -> Option<*mut u8> {
        let block = Some(self.first.get()).filter(|block| !block.is_null())?;
        // SAFETY: `keep` wrote the next block's address there.
        self.first.set(unsafe { *block.cast() });
        self.room.set(self.room.get() + size);
        Some(block)
    }

    /// # Safety
    /// The block is of this class, whose size that is. If it is kept, it is not used again.
    #[inline(always)]
    unsafe fn keep(&self, block: *mut u8, size: usize) -> bool {
        let Some(room) = self.room.get().checked_sub(size) else {
            return false;
        };
        self.room.set(room);
        // SAFETY: a block is aligned for a pointer, and longer than one.
        unsafe { *block.cast() = self.first.replace(block) };
        true
    }
}

/// Gives the thread room for spares, the first time, if the system will call [`end`] for it.
fn begin() {
    static KEY: OnceLock<Option<libc::pthread_key_t>> = OnceLock::new();
    if HAS_BEGUN.replace(true) {
        return;
    }
    let key = KEY.get_or_init(|| {
        let mut key = 0;
        // SAFETY: it may be called at any time.
        (unsafe { libc::pthread_key_create(&mut key, Some(end)) } == 0).then_some(key)
    });
    // SAFETY: the key has been made, and its value is never read.
    if key.is_some_and(|key| unsafe { libc::pthread_setspecific(key, std::ptr::dangling()) } == 0) {
        SPARES.with(|all| all.iter().for_each(|spares| spares.room.set(MOST_BYTES)));
    }
}

/// For the main thread, which would keep what parsing the arguments has freed, and serves no requests.
pub fn keep_no_spares_here() {
    HAS_BEGUN.set(true);
    end(null_mut());
}

extern "C" fn end(_: *mut c_void) {
    SPARES.with(|all| {
        for (class, spares) in all.iter().enumerate() {
            while let Some(block) = spares.take(0) {
                // SAFETY: nothing uses a spare, and that is its layout.
                unsafe { System.dealloc(block, layout_of(class)) };
            }
            spares.room.set(0);
        }
    });
}
