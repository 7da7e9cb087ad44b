//! Where a run waits, before its time limit starts, for all that it will need.

use std::sync::Arc;

use tokio::sync::Semaphore;

use crate::limits::{KIB, MOST_OF_ANYTHING};
use crate::node::split_target;
use crate::runtime::{Gates, Runtime, Seat};

/// Large parameters stay on disk until they fit in this many pieces. Less than one is free.
const PIECE: usize = 64 * KIB;
const PIECES: usize = 256;

/// Seats for one sort of run, given in order of arrival.
pub(super) struct Seats {
    runs: Arc<Semaphore>,
    workers: Arc<Semaphore>,
    /// A permit for each piece of the parameters that runs under way hold.
    room: Arc<Semaphore>,
    /// Keeps the runs of a node with `concurrency` from filling the seats only to wait in them.
    lines: Gates,
}

impl Seats {
    pub fn new(runs: usize, workers: usize) -> Self {
        let seats = |count: usize| Arc::new(Semaphore::new(count.clamp(1, MOST_OF_ANYTHING)));
        Self {
            runs: seats(runs),
            workers: seats(workers),
            room: seats(PIECES),
            lines: Gates::default(),
        }
    }

    /// The node's own turn is taken last: a run that has a seat may call that node, and must not
    /// find the turn with one that still waits for a seat.
    pub async fn take(&self, runtime: &Runtime, target: &str, bytes: usize) -> Seat {
        let (slug, section) = split_target(target);
        let needs = runtime.find_node(slug).ok().flatten().map(|node| {
            let fence = Runtime::entry_of(&node, section).ok();
            let dialect = fence.and_then(|fence| fence.dialect);
            let needs_worker = dialect.is_some_and(|it| it.needs_worker);
            (Runtime::concurrency_of(&node), needs_worker)
        });
        let (limit, needs_worker) = needs.unwrap_or_default();

        let mut seat = Seat::default();
        if let Some(limit) = limit {
            seat.in_line = self.lines.pass(slug, limit).await;
        }
        if bytes >= PIECE {
            let pieces = (bytes / PIECE).min(PIECES) as u32;
            seat.room = self.room.clone().acquire_many_owned(pieces).await.ok();
        }
        if needs_worker {
            seat.worker = self.workers.clone().acquire_owned().await.ok();
        }
        seat.among_runs = self.runs.clone().acquire_owned().await.ok();
        if let Some(limit) = limit {
            seat.turn = runtime.turn_of(slug, limit).await;
        }
        seat
    }
}
