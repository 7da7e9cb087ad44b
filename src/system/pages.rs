//! Limits how much freed memory glibc's allocator holds back from the system.
#![allow(unsafe_code, reason = "glibc's controls have no safe form")]

/// Hands free pages back to the system. glibc would keep them.
pub(crate) fn return_free_pages() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: it may be called at any time.
    unsafe {
        libc::malloc_trim(0)
    };
}

/// Bounds the free pages that each of glibc's arenas keeps. By default that bound rises to twice
/// the largest block ever freed. The setting is for the whole process, so only the command line
/// calls this, and a program that embeds the library keeps its own.
pub(crate) fn keep_few_free_pages() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: it takes the allocator's lock, and both values are in range.
    unsafe {
        libc::mallopt(libc::M_TRIM_THRESHOLD, 512 * 1024);
        // Setting the trim threshold also freezes this one, at a default that makes large blocks slow.
        libc::mallopt(libc::M_MMAP_THRESHOLD, 4 * 1024 * 1024);
    }
}
