//! The free pages that glibc keeps.
#![allow(unsafe_code, reason = "glibc's controls have no safe form")]

/// Hands free pages back to the system. glibc would keep them.
pub(crate) fn return_free_pages() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: it may be called at any time.
    unsafe {
        libc::malloc_trim(0)
    };
}

/// Bounds the free pages that each of glibc's arenas keeps. Left alone, that bound rises to twice
/// the largest block ever freed. It holds for the whole process, so an embedder's is not touched.
pub(crate) fn keep_few_free_pages() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: it takes the allocator's lock, and both values are in range.
    unsafe {
        libc::mallopt(libc::M_TRIM_THRESHOLD, 512 * 1024);
        // Setting one stops the other from adapting, and at its default large blocks are slow.
        libc::mallopt(libc::M_MMAP_THRESHOLD, 4 * 1024 * 1024);
    }
}
