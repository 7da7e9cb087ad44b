//! Where calls spend their time, for `bench --profile`.
//!
//! There is one record for the process, so it makes sense only while calls are made one at a time.
//! While nothing is recorded, marking a stage costs one atomic load.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use strum::VariantNames;

use crate::trace::Timings;

static IS_ON: AtomicBool = AtomicBool::new(false);
static RECORD: Mutex<Profile> = Mutex::new(Profile::EMPTY);

#[derive(Clone, Copy, PartialEq, VariantNames)]
#[strum(serialize_all = "snake_case")]
pub(crate) enum Stage {
    Parameters,
    Fence,
    NestedCalls,
    Waiting,
    Middleware,
    Template,
    Encoding,
}

pub(crate) struct Profile {
    times: [Duration; Stage::VARIANTS.len()],
    /// How many samples of running Lua fell on each file and line.
    pub samples: BTreeMap<(String, usize), usize>,
    /// The nested calls, requests and SQL of all calls, summed by name.
    pub steps: Timings,
    /// The stage under way, and since when.
    current: Option<(Stage, Instant)>,
}

impl Profile {
    const EMPTY: Self = Self {
        times: [Duration::ZERO; Stage::VARIANTS.len()],
        samples: BTreeMap::new(),
        steps: Timings::EMPTY,
        current: None,
    };

    pub fn stages(&self) -> impl Iterator<Item = (&'static str, Duration)> {
        Stage::VARIANTS.iter().copied().zip(self.times)
    }

    /// Returns the stage that this ends.
    fn switch_to(&mut self, next: Option<Stage>) -> Option<Stage> {
        let now = Instant::now();
        let (ended, since) = std::mem::replace(&mut self.current, next.map(|next| (next, now)))?;
        self.times[ended as usize] += now - since;
        Some(ended)
    }
}

pub(crate) async fn record<T>(work: impl Future<Output = T>) -> (T, Profile) {
    IS_ON.store(true, Relaxed);
    let outcome = work.await;
    IS_ON.store(false, Relaxed);
    let profile = std::mem::replace(&mut *RECORD.lock(), Profile::EMPTY);
    (outcome, profile)
}

#[inline]
pub(crate) fn is_on() -> bool {
    IS_ON.load(Relaxed)
}

pub(crate) fn count_sample(file: String, line: usize) {
    *RECORD.lock().samples.entry((file, line)).or_default() += 1;
}

pub(crate) fn count_steps(steps: Timings) {
    RECORD.lock().steps.merge(steps);
}

impl Stage {
    /// Time counts towards this stage until the mark is dropped, or another is made.
    #[inline]
    pub fn mark(self) -> Option<Mark> {
        if is_on() { self.begin() } else { None }
    }

    #[cold]
    fn begin(self) -> Option<Mark> {
        let mut record = RECORD.lock();
        // A nested call is counted whole.
        if matches!(record.current, Some((Self::NestedCalls, _))) {
            return None;
        }
        let outer = record.switch_to(Some(self));
        Some(Mark { outer })
    }
}

pub(crate) struct Mark {
    outer: Option<Stage>,
}

impl Drop for Mark {
    #[cold]
    fn drop(&mut self) {
        RECORD.lock().switch_to(self.outer);
    }
}
