//! A line of messages for each node, which it gets one at a time and in order.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::task::JoinSet;

use super::ledger::Ledger;
use crate::database::PendingSync;
use crate::database::runs::Status;
use crate::database::runs::messages::Parked;
use crate::database::runs::queue::Ending;
use crate::error::{Error, ErrorKind, Result};
use crate::limits::{KIB, MIB};
use crate::triggers::metrics::Trigger;
use crate::triggers::seats::Seats;
use crate::triggers::{Stopping, Triggers};

/// No more is read from the broker while the messages and their records take this much.
const ROOM: usize = 4 * MIB;
const BYTES_BESIDE_A_MESSAGE: usize = 2 * KIB;

/// A node that has been at one message for this long is not waited for.
const STALL: Duration = Duration::from_millis(200);

/// After this long the broker's window is taken to be full, since it may be smaller than is known.
const LONG_STALL: Duration = Duration::from_secs(2);

pub(super) struct Lanes {
    triggers: Arc<Triggers>,
    stopping: Stopping,
    seats: Arc<Seats>,
    /// Those that have a message, the first of which is being run.
    lanes: HashMap<String, Lane>,
    last_failures: HashMap<String, Error>,
    runs: JoinSet<Finished>,
    bytes: usize,
    pub is_stopping: bool,
}

struct Lane {
    entries: VecDeque<Entry>,
    started: Instant,
}

struct Entry {
    message: Parked,
    /// Whether it is on disk.
    is_parked: bool,
}

/// Where a message comes from.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Origin {
    Disk,
    /// The broker sends it for the first time, and will again unless it is acknowledged.
    FirstDelivery,
    /// It has QoS 0, or has been sent before and must not fail in the same way for ever.
    OtherDelivery,
}

pub(super) struct Finished {
    slug: String,
    failure: Option<Error>,
    ended: Result<Ending>,
    pending_sync: PendingSync,
}

impl Lanes {
    pub fn new(triggers: Arc<Triggers>, stopping: Stopping) -> Self {
        let limits = triggers.runtime.limits();
        Self {
            seats: Arc::new(Seats::new(limits.calls / 4, limits.python_workers / 2)),
            triggers,
            stopping,
            lanes: HashMap::new(),
            last_failures: HashMap::new(),
            runs: JoinSet::new(),
            bytes: 0,
            is_stopping: false,
        }
    }

    pub fn add(&mut self, message: Parked, origin: Origin) {
        self.bytes += size_of_message(&message);
        let entry = Entry {
            message,
            is_parked: origin == Origin::Disk,
        };
        if let Some(lane) = self.lanes.get_mut(&entry.message.slug) {
            return lane.entries.push_back(entry);
        }
        self.start(&entry);
        let (slug, started) = (entry.message.slug.clone(), Instant::now());
        let entries = VecDeque::from([entry]);
        self.lanes.insert(slug, Lane { entries, started });
    }

    fn start(&mut self, entry: &Entry) {
        let (triggers, seats) = (self.triggers.clone(), self.seats.clone());
        let (pending_sync, stopping) = (PendingSync::default(), self.stopping.clone());
        let Parked { slug, message, .. } = entry.message.clone();
        // Boxed, or tokio would move its kilobytes several times.
        self.runs.spawn(Box::pin(async move {
            let (runtime, started, mut failure) = (&triggers.runtime, Instant::now(), None);
            let take_seat = || seats.take(runtime, &slug, 0);
            let running = runtime.run_for_message(
                (&slug, &message),
                &pending_sync,
                take_seat,
                triggers.cut_off(stopping),
                |outcome| {
                    (triggers.metrics).count(&slug, Trigger::Message, started, outcome);
                    failure = outcome.as_ref().err().cloned();
                },
            );
            let ended = running.await;
            Finished {
                pending_sync,
                slug,
                failure,
                ended,
            }
        }));
    }

    /// `None` if nothing runs.
    pub async fn next_finished(&mut self) -> Option<Finished> {
        let joined = self.runs.join_next().await?;
        joined
            .map_err(|failed| failed.try_into_panic().map(std::panic::resume_unwind))
            .ok()
    }

    /// Enters the run in the ledger, and starts its node's next.
    pub fn finish(&mut self, finished: Finished, ledger: &mut Ledger) {
        ledger.batch.pending_sync.absorb(&finished.pending_sync);
        let (slug, ended) = (finished.slug, finished.ended);
        let failure = finished.failure.or(ended.as_ref().err().cloned());
        ledger.batch.met_bad_disk |= failure
            .as_ref()
            .is_some_and(|it| it.kind() == ErrorKind::Io);
        self.log_failure(&slug, failure);
        let Some(mut lane) = self.lanes.remove(&slug) else {
            return;
        };
        let is_cut_off = matches!(&ended, Ok(it) if it.run.status == Status::Interrupted);
        ledger.batch.endings.extend(ended.ok());
        ledger.note_work();
        if let Some(entry) = lane.entries.pop_front().filter(|_| !is_cut_off) {
            let (message, is_parked) = (entry.message, entry.is_parked);
            if !is_parked {
                ledger.settle(message.number);
            }
            ledger.batch.bytes += size_of_message(&message);
            ledger.batch.unparked.extend(is_parked.then_some(message));
        }
        if let Some(next) = lane
            .entries
            .front()
            .filter(|_| !self.is_stopping && !is_cut_off)
        {
            self.start(next);
            lane.started = Instant::now();
            self.lanes.insert(slug, lane);
        }
    }

    /// A node that fails the same way for every message would flood the log.
    fn log_failure(&mut self, slug: &str, failure: Option<Error>) {
        let last = self.last_failures.remove(slug);
        let Some(error) = failure else { return };
        if last.as_ref() != Some(&error) {
            let (kind, error) = (error.kind().name(), error.to_string());
            tracing::warn!(slug, kind, error, "a run for a message failed");
        }
        self.last_failures.insert(slug.to_owned(), error);
    }

    /// Moves the messages of stalled nodes out of the broker's window, which all nodes share. At a
    /// stop all are stalled: what one leaves unacknowledged, the others would get again.
    pub fn park_stalled(&mut self, ledger: &mut Ledger) {
        let patience = match ledger.is_window_full() {
            true => STALL,
            false => LONG_STALL,
        };
        let is_stalled = |lane: &&mut Lane| self.is_stopping || lane.started.elapsed() > patience;
        for lane in self.lanes.values_mut().filter(is_stalled) {
            for entry in lane.entries.iter_mut().filter(|entry| !entry.is_parked) {
                if ledger.is_open(entry.message.number) {
                    entry.is_parked = true;
                    ledger.settle(entry.message.number);
                    ledger.batch.parked.push(entry.message.clone());
                }
            }
        }
    }

    /// Whether no run is about to end.
    pub fn are_idle(&self) -> bool {
        self.lanes
            .values()
            .all(|lane| lane.started.elapsed() > STALL)
    }

    pub fn are_empty(&self) -> bool {
        self.lanes.is_empty()
    }

    pub fn have_room(&self) -> bool {
        self.bytes < ROOM
    }

    pub fn release(&mut self, bytes: usize) {
        self.bytes -= bytes;
    }
}

fn size_of_message(message: &Parked) -> usize {
    message.message.len() + BYTES_BESIDE_A_MESSAGE
}
