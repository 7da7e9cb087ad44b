//! The time of day as fences and `db` see it, which a suite can set with `mock.time`.
//!
//! There is one setting for the process, because the database's threads read it too.

use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

use jiff::Timestamp;

const UNSET: i64 = i64::MIN;

static MOCKED_MICROSECONDS: AtomicI64 = AtomicI64::new(UNSET);

pub(crate) fn now() -> Timestamp {
    mocked().unwrap_or_else(Timestamp::now)
}

pub(crate) fn mocked() -> Option<Timestamp> {
    match MOCKED_MICROSECONDS.load(Relaxed) {
        UNSET => None,
        time => Timestamp::from_microsecond(time).ok(),
    }
}

/// Stops the clock at this time. `None` goes back to the system's.
pub(crate) fn set(time: Option<Timestamp>) {
    MOCKED_MICROSECONDS.store(time.map_or(UNSET, Timestamp::as_microsecond), Relaxed);
}
