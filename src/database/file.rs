//! One SQLite file, as async code uses it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, SendError, Sender};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rusqlite::Connection;

use super::opening::{Location, open_empty};
use super::pending::{Pending, Ticket, Urgency};
use super::readers::Readers;
use super::writer::{LOCK_PAUSE, Writer};
use super::{Outcome, Receipt};
use crate::error::{Error, ErrorKind, Result};
use crate::system::tasks;

/// How long a write that is in no hurry waits for company, and then at most for another's lock.
const UNHURRIED: Duration = Duration::from_secs(1);
const UNHURRIED_DEADLINE: Duration = Duration::from_secs(60);

/// How long a stop waits for the last commits.
const CLOSING: Duration = Duration::from_secs(5);

/// The functions that it is given run on other threads, and perhaps more than once, so they must
/// change nothing but the database.
#[derive(Default)]
pub(crate) struct SqliteFile {
    shared: Option<Arc<Shared>>,
    /// The way to the writer's thread, which ends when this is dropped, and word of that end.
    writer: Mutex<Option<(Sender<Pending>, Receipt<()>)>>,
}

pub(super) struct Shared {
    pub location: Location,
    pub readers: Readers,
    /// Whether a failure has been reported since the last commit.
    pub is_failing: AtomicBool,
}

impl Shared {
    pub fn report(&self, error: &Error) {
        if !self.is_failing.swap(true, Ordering::Relaxed) {
            tracing::warn!("runs and pokes go on, but aren't being recorded: {error}");
        }
    }
}

impl SqliteFile {
    pub(super) fn new(location: Option<Location>) -> Self {
        let share = |location| Shared {
            location,
            readers: Readers::new(),
            is_failing: AtomicBool::new(false),
        };
        Self {
            shared: location.map(share).map(Arc::new),
            writer: Mutex::default(),
        }
    }

    /// Reads from one snapshot. `None` if nothing was ever written.
    pub async fn read<T: Send + 'static>(
        &self,
        deadline: Instant,
        work: impl Fn(&Connection) -> Outcome<T> + Send + 'static,
    ) -> Result<Option<T>> {
        self.on_reader(deadline, move |shared, ticket| {
            shared.readers.read(&shared.location, ticket, &work)
        })
        .await
    }

    /// The same, with empty tables standing in for a file that isn't there.
    pub(super) async fn read_even_if_absent<T: Send + 'static>(
        &self,
        deadline: Instant,
        work: impl Fn(&Connection) -> Outcome<T> + Send + 'static,
    ) -> Result<T> {
        self.on_reader(deadline, move |shared, ticket| {
            match shared.readers.read(&shared.location, ticket, &work)? {
                Some(result) => Ok(result),
                None => ticket.supervise(&mut open_empty(shared.location.tables)?, &work),
            }
        })
        .await
    }

    async fn on_reader<T: Send + 'static>(
        &self,
        deadline: Instant,
        attempt: impl Fn(&Shared, &Arc<Ticket>) -> Outcome<T> + Send + 'static,
    ) -> Result<T> {
        let shared = self.shared()?.clone();
        let turn = shared.readers.turn().await;
        let (ticket, (reply, receipt)) = (Ticket::new(deadline), Receipt::new());
        let own = ticket.clone();
        let _answers_by_receipt = tasks::spawn_blocking(move || {
            let outcome = loop {
                match attempt(&shared, &own) {
                    Err(fault) if fault.is_locked() => std::thread::sleep(LOCK_PAUSE),
                    outcome => break outcome.map_err(|it| it.in_file(&shared.location.path)),
                }
                if own.is_void_at(Instant::now()) {
                    break Err(Error::timed_out());
                }
            };
            drop(turn);
            let _caller_may_be_gone = reply.send(outcome);
        });
        ticket.wait(receipt).await
    }

    /// Looks up one small row on this thread, which costs less than waking another. `None` if that
    /// can't be done without waiting, or fails: then [`Self::read`] it.
    pub fn glance<T>(&self, work: impl FnOnce(&Connection) -> Outcome<T>) -> Option<T> {
        self.shared.as_ref()?.readers.glance(work)
    }

    /// Returns once the write is on disk. One that fails, by its deadline too, changed nothing.
    pub async fn write<T: Send + 'static>(
        &self,
        deadline: Instant,
        work: impl Fn(&Connection) -> Outcome<T> + Send + 'static,
    ) -> Result<T> {
        let ticket = Ticket::new(deadline);
        let receipt = self.submit(ticket.clone(), Urgency::Durable, work);
        ticket.wait(receipt).await
    }

    /// Returns once other processes see the write. It outlasts a kill, but perhaps not a power cut.
    pub async fn write_unsynced<T: Send + 'static>(
        &self,
        deadline: Instant,
        work: impl Fn(&Connection) -> Outcome<T> + Send + 'static,
    ) -> Result<T> {
        let ticket = Ticket::new(deadline);
        let receipt = self.submit(ticket.clone(), Urgency::Visible, work);
        ticket.wait(receipt).await
    }

    /// Queues a write now, to be committed with others within a second. A failure is reported.
    pub fn write_later<T: Send + 'static>(
        &self,
        work: impl Fn(&Connection) -> Outcome<T> + Send + 'static,
    ) -> Receipt<T> {
        let now = Instant::now();
        let ticket = Ticket::new(now + UNHURRIED_DEADLINE);
        self.submit(ticket, Urgency::Due(now + UNHURRIED), work)
    }

    /// Queues an unsynced write now, to be committed with others within a tenth of a second.
    pub(super) fn write_soon<T: Send + 'static>(
        &self,
        timeout: Duration,
        work: impl Fn(&Connection) -> Outcome<T> + Send + 'static,
    ) -> Receipt<T> {
        let now = Instant::now();
        let due = now + timeout.min(UNHURRIED) / 10;
        self.submit(Ticket::new(now + timeout), Urgency::VisibleBy(due), work)
    }

    /// Queues an unsynced write now, which goes on whether or not its receipt is awaited.
    pub(super) fn write_along<T: Send + 'static>(
        &self,
        deadline: Instant,
        work: impl Fn(&Connection) -> Outcome<T> + Send + 'static,
    ) -> Receipt<T> {
        self.submit(Ticket::new(deadline), Urgency::Visible, work)
    }

    /// Spares one who polls the thread that a read would start.
    pub fn may_exist(&self) -> bool {
        let is_absent = |shared: &Shared| shared.location.path.try_exists().is_ok_and(|it| !it);
        !self.shared.as_deref().is_none_or(is_absent)
    }

    pub fn is_failing(&self) -> bool {
        (self.shared.as_ref()).is_some_and(|shared| shared.is_failing.load(Ordering::Relaxed))
    }

    /// Logs, once until a write succeeds, that work goes on without its record.
    pub fn report(&self, error: &Error) {
        if let Some(shared) = &self.shared {
            shared.report(error);
        }
    }

    pub(super) async fn close(&self) {
        if let Some(shared) = &self.shared {
            shared.readers.close();
        }
        let writer = self.writer.lock().take();
        if let Some((queue, ended)) = writer {
            drop(queue);
            let _may_be_locked_out = tokio::time::timeout(CLOSING, ended).await;
        }
    }

    fn submit<T: Send + 'static>(
        &self,
        ticket: Arc<Ticket>,
        urgency: Urgency,
        work: impl Fn(&Connection) -> Outcome<T> + Send + 'static,
    ) -> Receipt<T> {
        let (pending, receipt) = Pending::new(ticket, urgency, work);
        self.enqueue(pending);
        receipt
    }

    fn enqueue(&self, mut pending: Pending) {
        let mut writer = self.writer.lock();
        if let Some((queue, _)) = &*writer {
            match queue.send(pending) {
                Ok(()) => return,
                Err(SendError(returned)) => pending = returned,
            }
        }
        match self.start_writer() {
            Ok(started) => drop(writer.insert(started).0.send(pending)),
            Err(error) => pending.work.answer(Err(error)),
        }
    }

    fn start_writer(&self) -> Result<(Sender<Pending>, Receipt<()>)> {
        let shared = self.shared()?;
        let ((queue, arrivals), (end, ended)) = (mpsc::channel(), Receipt::new());
        let writer = Writer::new(shared.clone(), arrivals);
        let thread = std::thread::Builder::new().name("database".to_owned());
        let started = thread.spawn(move || {
            writer.serve();
            let _nobody_may_wait = end.send(Ok(()));
        });
        started.map_err(|why| shared.location.failure(&why))?;
        Ok((queue, ended))
    }

    pub(super) fn shared(&self) -> Result<&Arc<Shared>> {
        self.shared.as_ref().ok_or_else(|| {
            ErrorKind::Unavailable
                .because("a plan's job has no data folder")
                .with_hint("give --data to the process that runs it")
        })
    }
}
