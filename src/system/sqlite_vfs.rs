//! SQLite's default VFS, with a limit on the bytes in its temporary files. SQLite itself has none,
//! and one sort can fill a disk. It also gives SQL the clock that a suite can set.
#![allow(unsafe_code, reason = "a VFS has no safe form")]

use std::cell::Cell;
use std::ffi::{CStr, c_int, c_void};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicI64, Ordering};

use rusqlite::ffi::{self, sqlite3_file, sqlite3_filename, sqlite3_io_methods, sqlite3_vfs};

const NAME: &CStr = c"moonfence";

/// The VFS that does the work.
static INNER_VFS: OnceLock<InnerVfs> = OnceLock::new();

/// The bytes in all the process's temporary files.
static TOTAL: AtomicI64 = AtomicI64::new(0);

thread_local! {
    /// The total past which this thread's writes are refused, and whether one has been.
    static LIMIT: Cell<i64> = const { Cell::new(i64::MAX) };
    static HAS_REFUSED: Cell<bool> = const { Cell::new(false) };
}

struct InnerVfs(sqlite3_vfs);

// SAFETY: it is never written, and its pointers are to SQLite's static data.
unsafe impl Send for InnerVfs {}
// SAFETY: as above.
unsafe impl Sync for InnerVfs {}

/// The methods of a temporary file. `counting` comes first, so that a pointer to it is one to both.
#[repr(C)]
struct Methods {
    counting: sqlite3_io_methods,
    inner: sqlite3_io_methods,
}

/// The name under which a connection asks for this VFS. It is registered on first use.
pub(crate) fn name() -> &'static CStr {
    INNER_VFS.get_or_init(|| {
        // SAFETY: a null name finds the default VFS, which lives as long as the process.
        let inner = *unsafe { ffi::sqlite3_vfs_find(std::ptr::null()).as_ref() }
            .expect("SQLite has a default VFS");
        let own = sqlite3_vfs {
            zName: NAME.as_ptr(),
            xOpen: Some(open),
            xCurrentTimeInt64: Some(current_time),
            ..inner
        };
        // SAFETY: the box is never freed, and SQLite alone uses it from here on.
        unsafe { ffi::sqlite3_vfs_register(Box::into_raw(Box::new(own)), 0) };
        InnerVfs(inner)
    });
    NAME
}

/// Does the work, in which SQLite finds the disk full once all temporary files hold `limit` bytes.
/// Gives also whether that happened.
pub(crate) fn limit_temporary_files<T>(limit: usize, work: impl FnOnce() -> T) -> (T, bool) {
    LIMIT.set(limit.try_into().unwrap_or(i64::MAX));
    let result = work();
    LIMIT.set(i64::MAX);
    (result, HAS_REFUSED.take())
}

pub(crate) fn has_temporary_files() -> bool {
    TOTAL.load(Ordering::Relaxed) > 0
}

/// Gives the time as SQLite counts it: in milliseconds of the Julian calendar.
unsafe extern "C" fn current_time(_: *mut sqlite3_vfs, time: *mut i64) -> c_int {
    const UNIX_EPOCH: i64 = 210_866_760_000_000;
    // SAFETY: SQLite passes a place for the answer.
    unsafe { *time = UNIX_EPOCH + super::clock::now().as_millisecond() };
    ffi::SQLITE_OK
}

unsafe extern "C" fn open(
    vfs: *mut sqlite3_vfs,
    path: sqlite3_filename,
    file: *mut sqlite3_file,
    flags: c_int,
    granted_flags: *mut c_int,
) -> c_int {
    /// The inner VFS gives all temporary files the same methods.
    static METHODS: OnceLock<Methods> = OnceLock::new();
    let Some(inner_open) = INNER_VFS.wait().0.xOpen else {
        return ffi::SQLITE_MISUSE;
    };
    // SAFETY: these are SQLite's own arguments, and `vfs` is a copy of the one that the function
    // belongs to.
    let code = unsafe { inner_open(vfs, path, file, flags, granted_flags) };
    // Only temporary files have no path.
    if code == 0 && path.is_null() {
        // SAFETY: a successful open has set the file's methods, and nothing else uses it yet.
        let (file, inner) = unsafe { (&mut *file, *(*file).pMethods) };
        let counting = sqlite3_io_methods {
            // Version 1 has no memory mapping, through which a file could grow unseen.
            iVersion: 1,
            xWrite: Some(write),
            xTruncate: Some(truncate),
            xClose: Some(close),
            ..inner
        };
        file.pMethods =
            std::ptr::from_ref(METHODS.get_or_init(|| Methods { counting, inner })).cast();
    }
    code
}

/// Gives a temporary file's inner methods, and its size.
///
/// # Safety
/// The file must be one to which [`open`] gave its [`Methods`], and still be open.
unsafe fn inspect(file: *mut sqlite3_file) -> (&'static sqlite3_io_methods, i64) {
    // SAFETY: `pMethods` points to the static `Methods`.
    let (inner, mut size) = (unsafe { &(*(*file).pMethods.cast::<Methods>()).inner }, 0);
    // SAFETY: the file is open.
    let _size_stays_0_on_failure = inner
        .xFileSize
        .map(|measure| unsafe { measure(file, &mut size) });
    (inner, size)
}

/// Runs one of a file's inner methods, and adds its growth to the total.
///
/// # Safety
/// As for [`inspect`].
unsafe fn counting(
    file: *mut sqlite3_file,
    change: impl FnOnce(&sqlite3_io_methods, i64) -> Option<c_int>,
) -> c_int {
    // SAFETY: the caller vouches for the file.
    let (inner, before) = unsafe { inspect(file) };
    let code = change(inner, before);
    // SAFETY: it is still open.
    let (_, after) = unsafe { inspect(file) };
    TOTAL.fetch_add(after - before, Ordering::Relaxed);
    code.unwrap_or(ffi::SQLITE_MISUSE)
}

unsafe extern "C" fn write(
    file: *mut sqlite3_file,
    bytes: *const c_void,
    length: c_int,
    offset: i64,
) -> c_int {
    let write = |inner: &sqlite3_io_methods, size: i64| {
        let growth = offset + i64::from(length) - size;
        if growth > 0 && TOTAL.load(Ordering::Relaxed) + growth > LIMIT.get() {
            HAS_REFUSED.set(true);
            return Some(ffi::SQLITE_FULL);
        }
        // SAFETY: these are SQLite's own arguments.
        Some(unsafe { inner.xWrite?(file, bytes, length, offset) })
    };
    // SAFETY: only the open files that have our methods reach this one.
    unsafe { counting(file, write) }
}

unsafe extern "C" fn truncate(file: *mut sqlite3_file, size: i64) -> c_int {
    // SAFETY: as in `write`.
    unsafe { counting(file, |inner, _| Some(inner.xTruncate?(file, size))) }
}

unsafe extern "C" fn close(file: *mut sqlite3_file) -> c_int {
    // SAFETY: as in `write`.
    let (inner, size) = unsafe { inspect(file) };
    TOTAL.fetch_sub(size, Ordering::Relaxed);
    // SAFETY: SQLite closes a file once.
    inner.xClose.map_or(0, |close| unsafe { close(file) })
}
