//! The small blocks of a VM that has outgrown its arena, in slabs that each hold one size.
//!
//! The collector frees blocks by the hundred thousand. `malloc` would merge each with its neighbours
//! and then split them again, which was a third of the time of a call that works on much data. Unlike
//! the arena, a slab can be given up once it is empty, so memory still passes from one size to another.

use std::cell::Cell;
use std::ffi::c_void;
use std::ptr::null_mut;

use super::arena::prefetch;

/// A slab starts at a multiple of this, which is how a block finds its slab.
const ALIGNMENT: usize = 16 * 1024;
/// Leaves room for `malloc`'s header, so that the next slab can follow without a gap.
const SIZE: usize = ALIGNMENT - 2 * size_of::<usize>();
const GRAIN: usize = 8;
/// How far ahead of the blocks that are taken or given back a slab is brought into the cache.
const AHEAD: usize = 512;
/// A debug build leaves the commonest sizes to `malloc`, where valgrind can check them.
const MIN_SIZE: usize = if cfg!(debug_assertions) { 257 } else { 1 };
const MAX_SIZE: usize = 512;
/// What lies idle when there is one nearly empty slab for each size.
pub(super) const USUAL_IDLE_BYTES: usize = MAX_SIZE / GRAIN * SIZE;

/// The start of a slab, which its blocks follow.
#[repr(C, align(16))]
struct Slab {
    /// Its freed blocks, linked through their first words.
    freed: *mut c_void,
    /// The offset of the first byte that has never been handed out.
    spent: usize,
    in_use: usize,
    /// Its neighbours among the open slabs of its size, or the next spare one.
    previous: *mut Slab,
    next: *mut Slab,
}

impl Slab {
    #[inline(always)]
    fn is_full(&self, size: usize) -> bool {
        self.freed.is_null() && self.spent + size > SIZE
    }
}

/// It holds nothing once all its blocks have been given back, as they are when a VM is closed.
pub(super) struct Slabs {
    /// For each size, the slabs that have room.
    open: [Cell<*mut Slab>; MAX_SIZE / GRAIN],
    in_use: Cell<usize>,
    /// The bytes of all blocks that are handed out.
    taken: Cell<usize>,
    /// Empty slabs. The heap doubles between collections, so as many are kept as are in use.
    spare: Cell<*mut Slab>,
    spares: Cell<usize>,
}

impl Slabs {
    pub fn new() -> Self {
        Self {
            open: std::array::from_fn(|_| Cell::new(null_mut())),
            in_use: Cell::new(0),
            taken: Cell::new(0),
            spare: Cell::new(null_mut()),
            spares: Cell::new(0),
        }
    }

    #[inline(always)]
    pub fn serves(size: usize) -> bool {
        (MIN_SIZE..=MAX_SIZE).contains(&size)
    }

    /// The free room in slabs that are in use, which blocks of no other size can have.
    #[inline(always)]
    pub fn idle_bytes(&self) -> usize {
        self.in_use.get() * SIZE - self.taken.get()
    }

    pub fn spare_bytes(&self) -> usize {
        self.spares.get() * SIZE
    }

    /// A block of a size that slabs serve, or null if the system has no memory.
    #[inline(always)]
    pub fn take(&self, size: usize) -> *mut c_void {
        let open = &self.open[size.div_ceil(GRAIN) - 1];
        if open.get().is_null() {
            self.open_slab(open);
        }
        self.take_from_open(size).unwrap_or(null_mut())
    }

    /// `None` if it would take another slab, or none has blocks of that size.
    #[inline(always)]
    pub fn take_from_open(&self, size: usize) -> Option<*mut c_void> {
        let open = self.open.get(size.div_ceil(GRAIN).wrapping_sub(1))?;
        let (slab, size) = (open.get(), size.next_multiple_of(GRAIN));
        if slab.is_null() || size < MIN_SIZE {
            return None;
        }
        self.taken.update(|bytes| bytes + size);
        // SAFETY: an open slab is alive and has room, and `give_back` linked its freed blocks.
        unsafe {
            let mut block = (*slab).freed;
            if block.is_null() {
                block = slab.byte_add((*slab).spent).cast();
                (*slab).spent += size;
                prefetch(block.wrapping_byte_add(AHEAD));
            } else {
                (*slab).freed = *block.cast();
                prefetch((*slab).freed);
            }
            (*slab).in_use += 1;
            if (*slab).is_full(size) {
                unlink(open, slab);
            }
            Some(block)
        }
    }

    /// # Safety
    /// The block came from [`Self::take`] for `size` bytes, and is not used again.
    #[inline(always)]
    pub unsafe fn give_back(&self, block: *mut c_void, size: usize) {
        let size = size.next_multiple_of(GRAIN);
        let open = &self.open[size / GRAIN - 1];
        let slab: *mut Slab = block.map_addr(|it| it & !(ALIGNMENT - 1)).cast();
        self.taken.update(|bytes| bytes - size);
        // The collector frees the newest blocks first.
        prefetch(block.wrapping_byte_sub(AHEAD));
        // SAFETY: the slab is alive while it has a block in use, and is open unless it is full.
        unsafe {
            if (*slab).is_full(size) {
                link(open, slab);
            }
            *block.cast() = (*slab).freed;
            (*slab).freed = block;
            (*slab).in_use -= 1;
            if (*slab).in_use == 0 {
                unlink(open, slab);
                self.retire(slab);
            }
        }
    }

    /// Does nothing if the system has no memory.
    #[cold]
    fn open_slab(&self, open: &Cell<*mut Slab>) {
        let mut memory: *mut c_void = self.take_spare().cast();
        // SAFETY: the memory is new or spare, and large enough for the header.
        unsafe {
            if memory.is_null() && libc::posix_memalign(&mut memory, ALIGNMENT, SIZE) != 0 {
                return;
            }
            memory.cast::<Slab>().write(Slab {
                freed: null_mut(),
                spent: size_of::<Slab>(),
                in_use: 0,
                previous: null_mut(),
                next: null_mut(),
            });
            link(open, memory.cast());
        }
        self.in_use.update(|count| count + 1);
    }

    /// # Safety
    /// The slab is empty, and in no list.
    #[cold]
    unsafe fn retire(&self, slab: *mut Slab) {
        // SAFETY: by this function's contract.
        unsafe { (*slab).next = self.spare.replace(slab) };
        self.spares.update(|count| count + 1);
        self.in_use.update(|count| count - 1);
        while self.spares.get() > self.in_use.get() {
            // SAFETY: nothing refers to a spare slab, which came from `posix_memalign`.
            unsafe { libc::free(self.take_spare().cast()) };
        }
    }

    /// Null if there is none.
    fn take_spare(&self) -> *mut Slab {
        let slab = self.spare.get();
        if !slab.is_null() {
            // SAFETY: a spare slab is alive.
            self.spare.set(unsafe { (*slab).next });
            self.spares.update(|count| count - 1);
        }
        slab
    }
}

/// # Safety
/// The slab and those of the list are alive, and it is in no list.
unsafe fn link(list: &Cell<*mut Slab>, slab: *mut Slab) {
    let next = list.replace(slab);
    // SAFETY: by this function's contract.
    unsafe {
        ((*slab).previous, (*slab).next) = (null_mut(), next);
        if !next.is_null() {
            (*next).previous = slab;
        }
    }
}

/// # Safety
/// The slab is in the list, all of whose slabs are alive.
unsafe fn unlink(list: &Cell<*mut Slab>, slab: *mut Slab) {
    // SAFETY: by this function's contract.
    unsafe {
        let (previous, next) = ((*slab).previous, (*slab).next);
        match previous.is_null() {
            true => list.set(next),
            false => (*previous).next = next,
        }
        if !next.is_null() {
            (*next).previous = previous;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn blocks_never_overlap_and_all_slabs_are_given_up() {
        let (slabs, mut blocks, mut seed) = (Slabs::new(), Vec::new(), 1_u64);
        let mut random = |below: usize| {
            seed = seed.wrapping_mul(6364136223846793005).wrapping_add(1);
            (seed >> 33) as usize % below
        };
        for wanted in [20_000, 50, 30_000, 9_000, 15_000, 0] {
            while blocks.len() < wanted {
                let (size, mark) = (
                    MIN_SIZE + random(MAX_SIZE + 1 - MIN_SIZE),
                    random(256) as u8,
                );
                let block = slabs.take(size);
                // SAFETY: the block has that size.
                unsafe { block.cast::<u8>().write_bytes(mark, size) };
                blocks.push((block, size, mark));
            }
            while blocks.len() > wanted {
                let (block, size, mark) = blocks.swap_remove(random(blocks.len()));
                // SAFETY: the block was taken for that size, and is no longer listed.
                unsafe {
                    let bytes = std::slice::from_raw_parts(block.cast::<u8>(), size);
                    assert!(bytes.iter().all(|byte| *byte == mark));
                    slabs.give_back(block, size);
                }
            }
        }
        assert_eq!((slabs.idle_bytes(), slabs.spare_bytes()), (0, 0));
    }
}
