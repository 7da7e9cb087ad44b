//! The one thread that writes a file. All writes that are waiting share a commit.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicI32, Ordering};
use std::sync::mpsc::Receiver;
use std::time::{Duration, Instant};

use rusqlite::Connection;

use super::file::Shared;
use super::opening::{has_moved, run};
use super::pending::{Pending, Urgency};
use super::{Fault, Outcome};
use crate::error::{Error, Result};

/// Between two tries for a lock that another process holds.
pub(super) const LOCK_PAUSE: Duration = Duration::from_millis(1);

/// A transaction takes in no more writes after this long.
const LONGEST_GATHERING: Duration = Duration::from_millis(20);

/// The pages in the write-ahead log at which it is copied into the file.
const CHECKPOINT_PAGES: i32 = 1000;

/// Readers that overlap keep the log from starting over. Each time that it has grown by this many
/// pages, writes wait for them, and longer than the time before.
const OVERGROWN_PAGES: i32 = 3000;
const WAIT_FOR_READERS: Duration = Duration::from_millis(500);
const LONGEST_WAIT_FOR_READERS: Duration = Duration::from_secs(3);

pub(super) struct Writer {
    shared: Arc<Shared>,
    arrivals: Receiver<Pending>,
    queue: VecDeque<Pending>,
    connection: Option<Connection>,
    /// Whether the connection's commits wait for the disk.
    syncs: bool,
    /// How many of the next writes get a transaction each, since their shared commit failed.
    suspects: usize,
    /// Whether a write of the last transaction failed. If none did, the next does without savepoints,
    /// which cost about as much as a small write, and starts over in the rare case that one fails.
    has_met_failure: bool,
    /// What a commit has lately taken.
    commit_time: Duration,
    log_pages: Arc<AtomicI32>,
    waits_for_readers: i32,
}

impl Writer {
    pub fn new(shared: Arc<Shared>, arrivals: Receiver<Pending>) -> Self {
        Self {
            shared,
            arrivals,
            queue: VecDeque::new(),
            connection: None,
            syncs: true,
            suspects: 0,
            has_met_failure: false,
            commit_time: Duration::ZERO,
            log_pages: Arc::default(),
            waits_for_readers: 0,
        }
    }

    /// Returns when nothing is waiting and nothing more can come.
    pub fn serve(mut self) {
        while self.gather() {
            match self.begin() {
                Ok(mut connection) => {
                    self.transact(&mut connection);
                    self.checkpoint(&connection);
                    self.connection = Some(connection).filter(Connection::is_autocommit);
                }
                Err(fault) if fault.is_locked() => std::thread::sleep(LOCK_PAUSE),
                Err(fault) => {
                    self.connection = None;
                    let error = self.name(fault);
                    for pending in std::mem::take(&mut self.queue) {
                        self.answer(pending, Err(error.clone()));
                    }
                }
            }
        }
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
            self.wait_for_company();
            for pending in std::mem::take(&mut self.queue) {
                if pending.ticket.is_too_late_for(self.commit_time) {
                    self.answer(pending, Err(Error::timed_out()));
                } else {
                    self.queue.push_back(pending);
                }
            }
            if !self.queue.is_empty() {
                return true;
            }
        }
    }

    fn wait_for_company(&mut self) {
        let due = |pending: &Pending| match pending.urgency {
            Urgency::Due(time) | Urgency::VisibleBy(time) => Some(time),
            Urgency::Durable | Urgency::Visible => None,
        };
        let mut earliest = self.queue.iter().map(due).min().flatten();
        while let Some(left) = earliest.and_then(|it| it.checked_duration_since(Instant::now()))
            && let Ok(pending) = self.arrivals.recv_timeout(left)
        {
            earliest = earliest.min(due(&pending));
            self.queue.push_back(pending);
        }
    }

    fn begin(&mut self) -> Outcome<Connection> {
        let connection = match self.connection.take().filter(|it| !has_moved(it)) {
            Some(connection) => connection,
            None => self.open()?,
        };
        let syncs =
            (self.queue.iter()).any(|it| matches!(it.urgency, Urgency::Durable | Urgency::Due(_)));
        if syncs != self.syncs {
            let level = if syncs { "FULL" } else { "NORMAL" };
            connection.pragma_update(None::<&str>, "synchronous", level)?;
            self.syncs = syncs;
        }
        if let Err(fault) = run(&connection, "BEGIN IMMEDIATE") {
            self.connection = Some(connection);
            return Err(fault);
        }
        Ok(connection)
    }

    fn open(&mut self) -> Outcome<Connection> {
        // They may have a file open that is no longer there.
        self.shared.readers.close();
        let mut connection = self.shared.location.open_to_write()?;
        self.syncs = true;
        // This replaces SQLite's own checkpoints, which would come before the answers.
        let log_pages = self.log_pages.clone();
        connection.wal_hook(Some(move |_: &mut rusqlite::hooks::Wal, pages| {
            log_pages.store(pages, Ordering::Relaxed);
            Ok(())
        }))?;
        Ok(connection)
    }

    /// Applies writes and commits them. Those that are lost through no fault of their own go back
    /// into the queue.
    fn transact(&mut self, connection: &mut Connection) {
        let started = Instant::now();
        let is_alone = self.suspects > 0;
        self.suspects = self.suspects.saturating_sub(1);
        let (is_wary, mut applied) = (std::mem::take(&mut self.has_met_failure), Vec::new());
        while let Some(mut pending) = self.queue.pop_front() {
            let outcome = match is_wary {
                true => apply_in_savepoint(connection, &mut pending),
                false => apply(connection, &mut pending).inspect_err(|_| roll_back(connection)),
            };
            match outcome {
                Ok(()) => applied.push(pending),
                Err(fault) => {
                    self.has_met_failure = true;
                    self.answer(pending, Err(self.name(fault)));
                }
            }
            // An interruption, a full disk or `OR ROLLBACK` ends the whole transaction too.
            if connection.is_autocommit() {
                return self.requeue(applied);
            }
            if is_alone || started.elapsed() > LONGEST_GATHERING {
                break;
            }
        }
        if !applied
            .iter()
            .all(|pending| pending.ticket.claim(self.commit_time))
        {
            roll_back(connection);
            return self.requeue(applied);
        }
        let committing = Instant::now();
        let outcome = run(connection, "COMMIT").map_err(|fault| self.name(fault));
        self.commit_time = committing.elapsed().max(self.commit_time * 7 / 8);
        if outcome.is_err() {
            roll_back(connection);
            if applied.len() > 1 {
                self.suspects = applied.len();
                return self.requeue(applied);
            }
        }
        for pending in applied {
            self.answer(pending, outcome.clone());
        }
    }

    fn requeue(&mut self, writes: Vec<Pending>) {
        for pending in writes.into_iter().rev() {
            self.queue.push_front(pending);
        }
    }

    /// One that fails loses nothing, and is tried again after the next commit.
    fn checkpoint(&mut self, connection: &Connection) {
        let pages = self.log_pages.swap(0, Ordering::Relaxed);
        let overgrowth = pages / OVERGROWN_PAGES;
        if overgrowth > self.waits_for_readers {
            let wait = (WAIT_FOR_READERS * overgrowth as u32).min(LONGEST_WAIT_FOR_READERS);
            let _ = connection.busy_timeout(wait);
            let _ = connection.execute_batch("PRAGMA wal_checkpoint(RESTART)");
            let _ = connection.busy_timeout(Duration::ZERO);
        } else if pages >= CHECKPOINT_PAGES {
            let _ = connection.execute_batch("PRAGMA wal_checkpoint(PASSIVE)");
        }
        if pages > 0 {
            self.shared.is_failing.store(false, Ordering::Relaxed);
            self.waits_for_readers = overgrowth;
        }
    }

    fn name(&self, fault: Fault) -> Error {
        fault.in_file(&self.shared.location.path)
    }

    fn answer(&self, pending: Pending, outcome: Result<()>) {
        if let (Urgency::Due(_), Err(error)) = (pending.urgency, &outcome) {
            self.shared.report(error);
        }
        pending.work.answer(outcome);
    }
}

/// A connection on which this fails is closed, unless the transaction was over already.
fn roll_back(connection: &Connection) {
    let _either_way = run(connection, "ROLLBACK");
}

fn apply(connection: &mut Connection, pending: &mut Pending) -> Outcome<()> {
    (pending.ticket).supervise(connection, |it| pending.work.apply(it))
}

/// So that a failure undoes this write alone.
fn apply_in_savepoint(connection: &mut Connection, pending: &mut Pending) -> Outcome<()> {
    run(connection, "SAVEPOINT one")?;
    let outcome = apply(connection, pending);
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
