//! Limits how much freed memory glibc's allocator holds back from the system.
#![allow(unsafe_code, reason = "glibc's controls have no safe form")]

use parking_lot::Mutex;

/// `None` while the settings are not ours to change.
static LARGE_JOBS: Mutex<Option<usize>> = Mutex::new(None);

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
    let mut large_jobs = LARGE_JOBS.lock();
    set_thresholds(*large_jobs.get_or_insert(0));
}

/// While one lasts, more free pages are kept. Work on much data frees large blocks and asks for
/// them again, and taking their pages from the system each time can be a third of its time.
pub(crate) struct LargeJob(());

impl LargeJob {
    pub fn start() -> Self {
        count_large_jobs(|count| count + 1);
        Self(())
    }
}

impl Drop for LargeJob {
    fn drop(&mut self) {
        count_large_jobs(|count| count.saturating_sub(1));
    }
}

fn count_large_jobs(change: fn(usize) -> usize) {
    if let Some(count) = &mut *LARGE_JOBS.lock() {
        let before = std::mem::replace(count, change(*count));
        if before == 0 || *count == 0 {
            set_thresholds(*count);
        }
    }
}

fn set_thresholds(large_jobs: usize) {
    // Setting the first also freezes the second, at a default that makes large blocks slow.
    let (_most_kept, _least_mapped) = match large_jobs {
        0 => (512 << 10, 4 << 20),
        _ => (32 << 20, 16 << 20),
    };
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: it takes the allocator's lock, and both values are in range.
    unsafe {
        libc::mallopt(libc::M_TRIM_THRESHOLD, _most_kept);
        libc::mallopt(libc::M_MMAP_THRESHOLD, _least_mapped);
    }
}
