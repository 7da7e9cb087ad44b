//! One thread for the process, which signals the threads that are running Lua.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize};
use std::sync::{Arc, LazyLock};
use std::thread::{self, Thread};
use std::time::Duration;

use parking_lot::Mutex;

use super::signal::{self, SIGNAL};

/// The interval while some fence outlasts its slices, or a profile takes samples.
const QUICK_TICK: Duration = Duration::from_millis(2);
/// The interval while all fences are short. On a single core, quick ticks would slow them by 3%.
pub(in super::super) const SLOW_TICK: Duration = Duration::from_millis(10);
/// How many quick ticks follow a [`tick_quickly`].
const QUICK_TICKS: u32 = 250;
/// After this many ticks with no Lua run, the ticker sleeps until some is.
const IDLE_TICKS: u32 = 10;

/// `None` if the process already handles or ignores the signal, or the thread could not be started.
static TICKER: LazyLock<Option<Thread>> = LazyLock::new(start);
static PARKED: AtomicBool = AtomicBool::new(false);
static QUICK_TICKS_LEFT: AtomicU32 = AtomicU32::new(0);
static THREADS: Mutex<Vec<Arc<Activity>>> = Mutex::new(Vec::new());

thread_local! {
    static REGISTRATION: Registration = Registration::new();
}

/// Whether a thread is in Lua. Only that thread writes it, and it has a cache line to itself.
#[repr(align(128))]
struct Activity {
    /// How often the thread has entered or left Lua: odd while it is inside.
    crossings: AtomicUsize,
    /// A `pthread_t`, which on some systems is a pointer.
    thread: usize,
}

/// Keeps a thread in [`THREADS`] for as long as it lives.
struct Registration(Arc<Activity>);

impl Registration {
    fn new() -> Self {
        signal::unblock();
        // SAFETY: it may be called at any time.
        let thread = unsafe { libc::pthread_self() } as usize;
        let crossings = AtomicUsize::new(0);
        let activity = Arc::new(Activity { crossings, thread });
        THREADS.lock().push(Arc::clone(&activity));
        Self(activity)
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        THREADS.lock().retain(|other| !Arc::ptr_eq(other, &self.0));
    }
}

/// Notes whether this thread is in Lua. Returns false if it won't be signalled.
pub(in super::super) fn set_inside(inside: bool) -> bool {
    let Some(ticker) = &*TICKER else { return false };
    let record = |Registration(activity): &Registration| {
        let next = (activity.crossings.load(Relaxed) | 1).wrapping_add(1);
        if !inside {
            return activity.crossings.store(next, Relaxed);
        }
        // Either this sees that the ticker is parking, or the ticker sees this.
        activity.crossings.store(next | 1, SeqCst);
        if PARKED.load(SeqCst) {
            ticker.unpark();
        }
    };
    REGISTRATION.try_with(record).is_ok()
}

/// Has the ticks come quickly for a while, for a fence that outlasts its slice or has little time.
pub(in super::super) fn tick_quickly() {
    if QUICK_TICKS_LEFT.swap(QUICK_TICKS, Relaxed) == 0
        && let Some(ticker) = &*TICKER
    {
        ticker.unpark();
    }
}

fn start() -> Option<Thread> {
    let builder = thread::Builder::new().name("lua-watchdog".into());
    let handle = signal::claim().then(|| builder.spawn(run))?.ok()?;
    Some(handle.thread().clone())
}

fn run() {
    let (mut seen, mut quiet_ticks) = (0, 0);
    loop {
        wait_for_tick();
        let (crossings, signalled) = tick();
        let quiet = crossings == seen && !signalled;
        (seen, quiet_ticks) = (crossings, if quiet { quiet_ticks + 1 } else { 0 });
        if quiet_ticks >= IDLE_TICKS {
            PARKED.store(true, SeqCst);
            if tick() == (seen, false) {
                thread::park();
            }
            PARKED.store(false, SeqCst);
            quiet_ticks = 0;
        }
    }
}

fn wait_for_tick() {
    match QUICK_TICKS_LEFT.fetch_update(Relaxed, Relaxed, |left| left.checked_sub(1)) {
        Ok(_) => thread::sleep(QUICK_TICK),
        Err(_) if crate::profile::is_on() => thread::sleep(QUICK_TICK),
        Err(_) => thread::park_timeout(SLOW_TICK),
    }
}

/// Signals the threads that are in Lua. Returns the sum of all crossings, and whether any was.
fn tick() -> (usize, bool) {
    let (mut sum, mut signalled) = (0_usize, false);
    for activity in THREADS.lock().iter() {
        let crossings = activity.crossings.load(SeqCst);
        sum = sum.wrapping_add(crossings);
        if crossings % 2 == 1 {
            // SAFETY: the thread is alive, since before it ends it needs the lock that we hold.
            unsafe { libc::pthread_kill(activity.thread as libc::pthread_t, SIGNAL) };
            signalled = true;
        }
    }
    (sum, signalled)
}
