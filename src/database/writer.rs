//! The one thread that writes a file. All writes that are waiting share a commit.

use std::collections::VecDeque;
use std::sync::atomic::Ordering;
use std::sync::mpsc::Receiver;
use std::time::{Duration, Instant};

use rusqlite::Connection;

use super::connection::{has_moved, run};
use super::fault::{Fault, Outcome};
use super::shared::Shared;
use super::wal::CHECKPOINT_PAGES;
use super::work::{QueuedWrite, Urgency};
use crate::error::{Error, Result};
use crate::system::sqlite_vfs;

/// Between two tries for a lock that another process holds.
pub(super) const LOCK_PAUSE: Duration = Duration::from_millis(1);

/// A transaction takes in no more writes after this long.
const MAX_TRANSACTION_TIME: Duration = Duration::from_millis(20);

/// The log can't start over while any reader uses it, so overlapping readers make it grow. After
/// each further so many pages, a checkpoint waits for the readers, each time for longer.
const OVERGROWN_PAGES: i32 = 3000;
const WAIT_FOR_READERS: Duration = Duration::from_millis(500);
const MAX_WAIT_FOR_READERS: Duration = Duration::from_secs(3);

pub(super) struct Writer<'a> {
    shared: &'a Shared,
    arrivals: Receiver<QueuedWrite>,
    queue: VecDeque<QueuedWrite>,
    /// How many of the next writes get a transaction each, since their shared commit failed.
    to_commit_alone: usize,
    /// Whether a write of the last transaction failed. If none did, the next does without savepoints,
    /// which cost about as much as a small write, and starts over in the rare case that one fails.
    has_met_failure: bool,
    /// What a commit has lately taken.
    commit_time: Duration,
    waits_for_readers: i32,
}

impl<'a> Writer<'a> {
    /// Returns when nothing is waiting and nothing more can come.
    pub fn serve(shared: &'a Shared, arrivals: Receiver<QueuedWrite>) {
        let mut writer = Self {
            shared,
            arrivals,
            queue: VecDeque::new(),
            to_commit_alone: 0,
            has_met_failure: false,
            commit_time: Duration::ZERO,
            waits_for_readers: 0,
        };
        while writer.gather() {
            let commits = shared.wal.commits();
            match writer.commit_some() {
                Ok(committed) => writer.acknowledge(committed),
                Err(fault) if fault.is_locked() => std::thread::sleep(LOCK_PAUSE),
                Err(fault) => {
                    *shared.lock_connection() = None;
                    let error = writer.name(fault);
                    for write in std::mem::take(&mut writer.queue) {
                        writer.answer(write, Err(error.clone()));
                    }
                }
            }
            if shared.wal.commits() > commits {
                shared.is_failing.store(false, Ordering::Relaxed);
                writer.checkpoint();
            }
        }
        *shared.lock_connection() = None;
    }

    /// Waits until a write is due, and turns away those that are out of time.
    fn gather(&mut self) -> bool {
        loop {
            if self.queue.is_empty() {
                let Ok(first) = self.arrivals.recv() else {
                    return false;
                };
                self.queue.push_back(first);
            }
            self.queue.extend(self.arrivals.try_iter());
            self.wait_for_more_writes();
            for write in std::mem::take(&mut self.queue) {
                if write.cancellation.is_too_late_for(self.commit_time) {
                    self.answer(write, Err(Error::timed_out()));
                } else {
                    self.queue.push_back(write);
                }
            }
            if !self.queue.is_empty() {
                return true;
            }
        }
    }

    /// While no write is urgent, waits for others to share the commit, until the first is due.
    fn wait_for_more_writes(&mut self) {
        let due = |write: &QueuedWrite| match write.urgency {
            Urgency::Due(time) => Some(time),
            Urgency::Durable | Urgency::Visible => None,
        };
        let mut earliest = self.queue.iter().map(due).min().flatten();
        while let Some(left) = earliest.and_then(|it| it.checked_duration_since(Instant::now()))
            && let Ok(write) = self.arrivals.recv_timeout(left)
        {
            earliest = earliest.min(due(&write));
            self.queue.push_back(write);
        }
    }

    /// Makes one transaction, and gives the writes that it committed.
    fn commit_some(&mut self) -> Outcome<Vec<QueuedWrite>> {
        let mut slot = self.shared.lock_connection();
        let connection = match slot.take().filter(|it| !has_moved(it)) {
            Some(connection) => slot.insert(connection),
            None => slot.insert(self.open()?),
        };
        run(connection, "BEGIN IMMEDIATE")?;
        let committed = self.transact(connection);
        if sqlite_vfs::has_temporary_files() {
            // The file of temporary tables keeps its size until a change of this setting closes it.
            let close = "PRAGMA temp_store = FILE; PRAGMA temp_store = DEFAULT";
            let _tried_again_next_time = connection.execute_batch(close);
        }
        // Closing the connection is the last way to end a transaction that wouldn't roll back.
        slot.take_if(|connection| !connection.is_autocommit());
        Ok(committed)
    }

    fn open(&self) -> Outcome<Connection> {
        // The readers may have a file open that is no longer there.
        self.shared.readers.close();
        let mut connection = self.shared.location.open_to_write()?;
        (self.shared.wal).attach(&mut connection, &self.shared.location)?;
        Ok(connection)
    }

    /// Answers committed writes, after a sync for those that asked to be on disk.
    fn acknowledge(&self, committed: Vec<QueuedWrite>) {
        let (mut durable, mut needs_sync) = (Vec::new(), false);
        for write in committed {
            match write.urgency {
                // A caller that has gone will ask for no sync.
                Urgency::Visible => needs_sync |= !write.work.answer(Ok(())),
                Urgency::Durable | Urgency::Due(_) => durable.push(write),
            }
        }
        if needs_sync || !durable.is_empty() {
            let synced = self.shared.sync();
            for write in durable {
                self.answer(write, synced.clone());
            }
        }
    }

    /// Applies writes, and gives those that it committed. Those that are lost through no fault of
    /// their own go back into the queue.
    fn transact(&mut self, connection: &Connection) -> Vec<QueuedWrite> {
        let started = Instant::now();
        let is_alone = self.to_commit_alone > 0;
        self.to_commit_alone = self.to_commit_alone.saturating_sub(1);
        let (uses_savepoints, mut applied) =
            (std::mem::take(&mut self.has_met_failure), Vec::new());
        while let Some(mut write) = self.queue.pop_front() {
            let outcome = match uses_savepoints {
                true => apply_in_savepoint(connection, &mut write),
                false => apply(connection, &mut write).inspect_err(|_| roll_back(connection)),
            };
            match outcome {
                Ok(()) => applied.push(write),
                Err(fault) => {
                    self.has_met_failure = true;
                    self.answer(write, Err(self.name(fault)));
                }
            }
            // An interruption, a full disk or `OR ROLLBACK` ends the whole transaction too.
            if connection.is_autocommit() {
                return self.requeue(applied);
            }
            if is_alone || started.elapsed() > MAX_TRANSACTION_TIME {
                break;
            }
        }
        if !applied
            .iter()
            .all(|write| write.cancellation.claim(self.commit_time))
        {
            roll_back(connection);
            return self.requeue(applied);
        }
        let committing = Instant::now();
        let outcome = run(connection, "COMMIT").map_err(|fault| self.name(fault));
        self.commit_time = committing.elapsed().max(self.commit_time * 7 / 8);
        let Err(error) = outcome else {
            return applied;
        };
        roll_back(connection);
        if applied.len() > 1 {
            self.to_commit_alone = applied.len();
        } else if let Some(write) = applied.pop() {
            self.answer(write, Err(error));
        }
        self.requeue(applied)
    }

    /// Gives the empty list of writes that a lost transaction committed.
    fn requeue(&mut self, mut writes: Vec<QueuedWrite>) -> Vec<QueuedWrite> {
        while let Some(write) = writes.pop() {
            self.queue.push_front(write);
        }
        writes
    }

    /// Copies a long log into the file. A failure loses nothing, and the next commit tries again.
    fn checkpoint(&mut self) {
        let pages = self.shared.wal.pages();
        let overgrowth = pages / OVERGROWN_PAGES;
        let slot = (pages >= CHECKPOINT_PAGES).then(|| self.shared.lock_connection());
        match slot.as_deref() {
            Some(Some(connection)) if overgrowth > self.waits_for_readers => {
                let wait = (WAIT_FOR_READERS * overgrowth as u32).min(MAX_WAIT_FOR_READERS);
                let _ = connection.busy_timeout(wait);
                let _ = connection.execute_batch("PRAGMA wal_checkpoint(RESTART)");
                let _ = connection.busy_timeout(Duration::ZERO);
            }
            Some(Some(connection)) => {
                drop(connection.execute_batch("PRAGMA wal_checkpoint(PASSIVE)"))
            }
            _ => {}
        }
        self.waits_for_readers = overgrowth;
    }

    fn name(&self, fault: Fault) -> Error {
        fault.in_file(&self.shared.location.path)
    }

    fn answer(&self, write: QueuedWrite, outcome: Result<()>) {
        if let (Urgency::Due(_), Err(error)) = (write.urgency, &outcome) {
            self.shared.report(error);
        }
        write.work.answer(outcome);
    }
}

/// A failure needs no answer: a connection that is left in a transaction is closed.
fn roll_back(connection: &Connection) {
    let _either_way = run(connection, "ROLLBACK");
}

fn apply(connection: &Connection, write: &mut QueuedWrite) -> Outcome<()> {
    (write.cancellation).supervise(|| write.work.apply(connection))
}

/// Applies a write so that its failure undoes no other.
fn apply_in_savepoint(connection: &Connection, write: &mut QueuedWrite) -> Outcome<()> {
    run(connection, "SAVEPOINT one")?;
    let outcome = apply(connection, write);
    let ending: &[_] = match outcome {
        Ok(()) => &["RELEASE one"],
        Err(_) => &["ROLLBACK TO one", "RELEASE one"],
    };
    let ended = ending.iter().try_for_each(|step| run(connection, step));
    if ended.is_err() {
        roll_back(connection);
    }
    outcome.and(ended)
}
