//! Which messages may be acknowledged, and when a commit is worth making for them.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use futures_util::future::join;

use super::link::{Answer, Receipt};
use crate::database::PendingSync;
use crate::database::runs::messages::Parked;
use crate::database::runs::queue::Ending;
use crate::runtime::Runtime;
use crate::system::tasks;

/// How long what is done may wait for its commit, and how many runs at most.
const LONGEST_WAIT: Duration = Duration::from_secs(1);
const MOST_RUNS: usize = 256;

/// MQTT 3.1.1 doesn't tell how many messages a broker sends ahead. This is mosquitto's number.
const USUAL_WINDOW: usize = 20;

/// A smaller window is believed for this long, since a sender's rhythm can look like one.
const WINDOW_MEMORY: Duration = Duration::from_secs(60);

#[derive(Default)]
pub(super) struct Ledger {
    /// The unacknowledged messages by their number, each with how many nodes still need it.
    open: BTreeMap<i64, (Receipt, usize)>,
    pub batch: Batch,
    /// Since when the batch has had something to commit.
    since: Option<Instant>,
    last_arrival: Option<Instant>,
    /// How many messages were open at a timed commit. If the broker had been waiting for that, the
    /// next one comes by this time.
    guess: Option<(usize, Instant)>,
    window: Option<(usize, Instant)>,
}

/// What one commit puts on disk.
#[derive(Default)]
pub(super) struct Batch {
    pub endings: Vec<Ending>,
    pub parked: Vec<Parked>,
    pub unparked: Vec<Parked>,
    /// Whether a run failed for want of the disk.
    pub met_bad_disk: bool,
    /// The memory that is free again afterwards.
    pub bytes: usize,
    pub pending_sync: PendingSync,
    receipts: Vec<Receipt>,
}

impl Ledger {
    pub fn open(&mut self, number: i64, receipt: Receipt, nodes: usize) {
        let now = Instant::now();
        if let Some((count, _)) = self.guess.take().filter(|(_, until)| now < *until) {
            self.window = Some((count, now + WINDOW_MEMORY));
        }
        self.last_arrival = Some(now);
        self.open.insert(number, (receipt, nodes));
        if nodes == 0 {
            self.since.get_or_insert(now);
        }
    }

    /// One node no longer needs the broker to keep this message, once the batch is committed.
    pub fn settle(&mut self, number: i64) {
        if let Some((_, nodes)) = self.open.get_mut(&number) {
            *nodes -= 1;
        }
        self.note_work();
    }

    pub fn note_work(&mut self) {
        self.since.get_or_insert_with(Instant::now);
    }

    pub fn is_open(&self, number: i64) -> bool {
        self.open.contains_key(&number)
    }

    /// Whether the broker can be taken to be waiting for acknowledgements.
    pub fn is_window_full(&self) -> bool {
        self.open.len() >= self.window()
    }

    fn window(&self) -> usize {
        let known = self.window.filter(|(_, until)| Instant::now() < *until);
        known.map_or(USUAL_WINDOW, |(count, _)| count.min(USUAL_WINDOW))
    }

    pub fn has_batch(&self) -> bool {
        self.since.is_some()
    }

    /// `is_idle` says that no run is about to end, so that waiting would add nothing to the batch.
    pub fn is_due(&mut self, is_idle: bool, is_out_of_room: bool) -> bool {
        let Some(since) = self.since else {
            return false;
        };
        let is_all_done = || {
            self.open
                .values()
                .take(self.window())
                .all(|(_, nodes)| *nodes == 0)
        };
        if self.batch.endings.len() >= MOST_RUNS
            || (is_out_of_room && is_idle)
            || (self.is_window_full() && (is_idle || is_all_done()))
        {
            return true;
        }
        let now = Instant::now();
        let is_time = now >= since + LONGEST_WAIT;
        if is_time && !self.open.is_empty() {
            self.guess = self
                .last_arrival
                .map(|last| (self.open.len(), now + (now - last) / 8));
        }
        is_time
    }

    /// The protocol wants acknowledgements in the order of the messages.
    pub fn close_batch(&mut self) -> Batch {
        let mut batch = std::mem::take(&mut self.batch);
        while let Some(first) = self.open.first_entry().filter(|first| first.get().1 == 0) {
            batch.receipts.push(first.remove().0);
        }
        self.since = None;
        batch
    }
}

impl Batch {
    /// Gives what the broker is then to be told. Runs that only lack their records are done all
    /// the same, and must not come again.
    pub async fn commit(self, runtime: &Runtime, client: &str) -> Answer {
        let (database, deadline) = (runtime.database(), runtime.usual_deadline());
        let (own_client, has_parked) = (client.to_owned(), !self.parked.is_empty());
        let recording = runtime.record_together(self.endings);
        // Even with nothing parked, this write makes the commit that the records share.
        let saving = database.runs.write(deadline, move |connection| {
            (self.parked.iter()).try_for_each(|it| it.save(connection, &own_client))
        });
        let (synced, saved) = join(self.pending_sync.wait(), saving).await;
        // The end of a long run is offered to a full disk until it is taken.
        let recorded = tokio::time::timeout_at(deadline.into(), tasks::spawn(recording)).await;
        let is_recorded = matches!(recorded, Ok(Ok(true)));
        let fault = synced.err().or(saved.err().filter(|_| has_parked));
        if let Some(error) = &fault {
            tracing::warn!("messages stay with the broker: {error}");
        }
        if fault.is_some() || (self.met_bad_disk && !is_recorded) {
            return Answer::Reconnect;
        }
        if !self.unparked.is_empty() {
            let client = client.to_owned();
            drop(database.runs.write_later(move |connection| {
                self.unparked
                    .iter()
                    .try_for_each(|it| it.remove(connection, &client))
            }));
        }
        Answer::Acknowledge(self.receipts)
    }
}
