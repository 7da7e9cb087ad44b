//! One SQLite file, as async code uses it.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::sync::mpsc::Receiver;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rusqlite::Connection;
use tokio::sync::oneshot;

use super::connection::{has_moved, open_empty};
use super::fault::Outcome;
use super::inline::{self, Backoff, QueryId, QuickQueries};
use super::location::Location;
use super::shared::Shared;
use super::wal::CHECKPOINT_PAGES;
use super::work::{Cancellation, QueuedWrite, Receipt, Urgency};
use super::worker::Worker;
use super::writer::{LOCK_PAUSE, Writer};
use crate::error::{Error, ErrorKind, Result};

/// How long a delayed write waits for others to share its commit, and at most for a lock.
const DELAY: Duration = Duration::from_secs(1);
const DELAYED_TIMEOUT: Duration = Duration::from_secs(60);

/// A disk that hasn't confirmed a sync after this long has failed.
const SYNC_TIMEOUT: Duration = Duration::from_secs(30);

/// After this many commits with no sync, more are expected, and the connection keeps its snapshot.
const LONG_RUN: u64 = 4;

/// A fence may compute for long before its sync, and its snapshot would block all checkpoints.
const MAX_SNAPSHOT_TIME: Duration = Duration::from_millis(100);

/// The number of a commit, and who wants to hear that it is on disk.
type SyncRequest = (u64, oneshot::Sender<Result<()>>);

/// The closures that it is given run on other threads, and perhaps more than once, so they must
/// change nothing but the database.
#[derive(Default)]
pub(crate) struct SqliteFile {
    shared: Option<Arc<Shared>>,
    writer: Worker<QueuedWrite>,
    /// A thread of its own, so that a sync waits for no long write, nor a write for a sync.
    syncer: Worker<SyncRequest>,
    inline_writes: Backoff,
    pub(super) quick_queries: QuickQueries,
    /// When a small write last found the file still at its path.
    found_in_place: Mutex<Option<Instant>>,
}

impl SqliteFile {
    pub(super) fn new(location: Option<Location>) -> Self {
        Self {
            shared: location.map(Shared::new).map(Arc::new),
            ..Self::default()
        }
    }

    /// Reads from one snapshot. `None` if nothing was ever written.
    pub async fn read<T: Send + 'static>(
        &self,
        deadline: Instant,
        work: impl Fn(&Connection) -> Outcome<T> + Send + 'static,
    ) -> Result<Option<T>> {
        self.on_reader(deadline, move |shared, cancellation| {
            shared.readers.read(&shared.location, cancellation, &work)
        })
        .await
    }

    /// The same, with empty tables standing in for a file that isn't there.
    pub(super) async fn read_even_if_absent<T: Send + 'static>(
        &self,
        deadline: Instant,
        work: impl Fn(&Connection) -> Outcome<T> + Send + 'static,
    ) -> Result<T> {
        self.on_reader(deadline, move |shared, cancellation| {
            match shared.readers.read(&shared.location, cancellation, &work)? {
                Some(result) => Ok(result),
                None => cancellation.supervise(|| work(&open_empty(shared.location.formats)?)),
            }
        })
        .await
    }

    async fn on_reader<T: Send + 'static>(
        &self,
        deadline: Instant,
        attempt: impl Fn(&Shared, &Arc<Cancellation>) -> Outcome<T> + Send + 'static,
    ) -> Result<T> {
        let shared = self.shared()?.clone();
        let permit = shared.readers.permit().await;
        let (cancellation, (reply, receipt)) = (Cancellation::new(deadline), Receipt::new());
        let own = cancellation.clone();
        let _answers_by_receipt = tokio::task::spawn_blocking(move || {
            let outcome = loop {
                match attempt(&shared, &own) {
                    Err(fault) if fault.is_locked() => std::thread::sleep(LOCK_PAUSE),
                    outcome => break outcome.map_err(|it| it.in_file(&shared.location.path)),
                }
                if own.is_cancelled_at(Instant::now()) {
                    break Err(Error::timed_out());
                }
            };
            drop(permit);
            let _caller_may_be_gone = reply.send(outcome);
        });
        cancellation.wait(receipt).await
    }

    /// Looks up one small row on this thread, which costs less than waking another. `None` if that
    /// can't be done without waiting, or fails: then [`Self::read`] it.
    pub fn try_read<T>(&self, work: impl FnOnce(&Connection) -> Outcome<T>) -> Option<T> {
        self.shared.as_ref()?.readers.try_read(work)
    }

    /// The same for a query that was quick last time, which is stopped if it no longer is. One
    /// statement reads from one snapshot by itself, and several need a transaction for that.
    pub(super) fn try_query<T>(
        &self,
        id: QueryId,
        has_several_statements: bool,
        work: impl FnOnce(&Connection) -> Outcome<T>,
    ) -> Option<T> {
        let readers = &self.shared.as_ref()?.readers;
        self.quick_queries.attempt(id, |started| {
            readers.on_idle_connection(started, |connection| match has_several_statements {
                true => inline::transact(connection, "BEGIN", started, work),
                false => inline::limited(connection, started, work),
            })
        })
    }

    /// [`Self::read`], on this thread while the query that has this id is quick.
    pub(super) async fn query<T: Send + 'static>(
        &self,
        id: QueryId,
        deadline: Instant,
        work: impl Fn(&Connection) -> Outcome<T> + Send + 'static,
    ) -> Result<Option<T>> {
        if let Some(result) = self.try_query(id, true, &work) {
            return Ok(Some(result));
        }
        let reading = self.read(deadline, move |it| inline::timed(|| work(it)));
        Ok(Box::pin(reading).await?.map(|(result, took)| {
            self.quick_queries.note(id, took);
            result
        }))
    }

    /// Commits a small write on this thread, without a sync. `None` if that can't be done without
    /// waiting, or fails: then nothing has changed.
    pub(super) fn try_write<T>(
        &self,
        deadline: Instant,
        work: impl FnOnce(&Connection) -> Outcome<T>,
    ) -> Option<T> {
        let shared = self.shared.as_ref()?;
        let mut slot = shared.connection.try_lock()?;
        // A long log needs a checkpoint, and the first commit of a fresh one syncs its header.
        if !(1..CHECKPOINT_PAGES).contains(&shared.wal.pages()) {
            return None;
        }
        let was_held = shared.snapshot.is_held();
        let result = self.inline_writes.attempt(|started| {
            let connection = slot
                .as_ref()
                .filter(|it| started < deadline && self.is_in_place(shared, it, started))?;
            let write = |connection: &Connection| {
                if shared.wal.unsynced_commits() >= LONG_RUN {
                    shared.snapshot.hold(connection)?;
                }
                work(connection)
            };
            inline::transact(connection, "BEGIN IMMEDIATE", started, write).ok()
        });
        // Otherwise a sync is still to come, and that releases it.
        if result.is_none() || shared.wal.unsynced_commits() == 0 {
            shared.snapshot.release(slot.as_ref());
        } else if !was_held && shared.snapshot.is_held() {
            // This needs no sync. It only wakes the thread that limits the time of the snapshot.
            drop(self.start_sync(0));
        }
        slot.take_if(|connection| !connection.is_autocommit());
        result
    }

    /// Asking the system would be a tenth of a small write. So in a run of writes that no sync has
    /// yet covered, and of which nobody has therefore been told, it is asked once a millisecond.
    fn is_in_place(&self, shared: &Shared, connection: &Connection, now: Instant) -> bool {
        let mut found = self.found_in_place.lock();
        let is_in_a_run = shared.wal.unsynced_commits() > 0;
        if !(is_in_a_run && found.is_some_and(|time| now < time + inline::TIME_LIMIT)) {
            *found = (!has_moved(connection)).then_some(now);
        }
        found.is_some()
    }

    /// Returns once the commit of this number is on disk.
    pub(super) async fn sync(&self, commit: u64) -> Result<()> {
        match tokio::time::timeout(SYNC_TIMEOUT, self.start_sync(commit)).await {
            Ok(outcome) => outcome,
            Err(_) => Err(self.shared()?.location.failure(&"the disk doesn't answer")),
        }
    }

    pub(super) fn start_sync(&self, commit: u64) -> Receipt<()> {
        let (reply, receipt) = Receipt::new();
        if let Some(shared) = &self.shared
            && let Err(((_, reply), error)) = self.syncer.send((commit, reply), shared, serve_syncs)
        {
            let _caller_may_be_gone = reply.send(Err(error));
        }
        receipt
    }

    /// Returns once the write is on disk. One that fails changed nothing, unless its sync failed.
    pub async fn write<T: Send + 'static>(
        &self,
        deadline: Instant,
        work: impl Fn(&Connection) -> Outcome<T> + Send + 'static,
    ) -> Result<T> {
        let cancellation = Cancellation::new(deadline);
        let receipt = self.submit(cancellation.clone(), Urgency::Durable, work);
        cancellation.wait(receipt).await
    }

    /// Returns once other processes see the write. It outlasts a kill, but perhaps not a power cut.
    pub async fn write_unsynced<T: Send + 'static>(
        &self,
        deadline: Instant,
        work: impl Fn(&Connection) -> Outcome<T> + Send + 'static,
    ) -> Result<T> {
        let cancellation = Cancellation::new(deadline);
        let receipt = self.submit(cancellation.clone(), Urgency::Visible, work);
        cancellation.wait(receipt).await
    }

    /// Queues a write now, to be committed with others within a second. A failure is reported.
    pub fn write_later<T: Send + 'static>(
        &self,
        work: impl Fn(&Connection) -> Outcome<T> + Send + 'static,
    ) -> Receipt<T> {
        let now = Instant::now();
        let cancellation = Cancellation::new(now + DELAYED_TIMEOUT);
        self.submit(cancellation, Urgency::Due(now + DELAY), work)
    }

    /// Queues an unsynced write now, which goes on whether or not its receipt is awaited.
    pub(super) fn write_along<T: Send + 'static>(
        &self,
        deadline: Instant,
        work: impl Fn(&Connection) -> Outcome<T> + Send + 'static,
    ) -> Receipt<T> {
        self.submit(Cancellation::new(deadline), Urgency::Visible, work)
    }

    /// False if the file surely isn't there. Unlike a read, this starts no thread.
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
        self.syncer.stop().await;
        self.writer.stop().await;
    }

    fn submit<T: Send + 'static>(
        &self,
        cancellation: Arc<Cancellation>,
        urgency: Urgency,
        work: impl Fn(&Connection) -> Outcome<T> + Send + 'static,
    ) -> Receipt<T> {
        let (write, receipt) = QueuedWrite::new(cancellation, urgency, work);
        let sent = match self.shared() {
            Ok(shared) => (self.writer).send(write, shared, |it, queue| Writer::serve(it, queue)),
            Err(error) => Err((write, error)),
        };
        if let Err((write, error)) = sent {
            write.work.answer(Err(error));
        }
        receipt
    }

    pub(super) fn shared(&self) -> Result<&Arc<Shared>> {
        self.shared.as_ref().ok_or_else(|| {
            ErrorKind::Unavailable
                .because("a plan's job has no data folder")
                .with_hint("give --data to the process that runs it")
        })
    }
}

/// Releases a held snapshot if the request is long in coming.
fn next_request(shared: &Shared, requests: &Receiver<SyncRequest>) -> Option<SyncRequest> {
    if shared.snapshot.is_held() {
        match requests.recv_timeout(MAX_SNAPSHOT_TIME) {
            Ok(request) => return Some(request),
            Err(_) => shared.release_snapshot(),
        }
    }
    requests.recv().ok()
}

/// Answers requests for syncs. One sync covers all that are waiting when it starts.
fn serve_syncs(shared: &Shared, requests: Receiver<SyncRequest>) {
    while let Some(first) = next_request(shared, &requests) {
        let waiting = std::iter::once(first).chain(requests.try_iter());
        let (covered, uncovered): (Vec<_>, Vec<_>) =
            waiting.partition(|(commit, _)| shared.wal.has_synced(*commit));
        for (_, reply) in covered {
            let _caller_may_be_gone = reply.send(Ok(()));
        }
        if !uncovered.is_empty() {
            let synced = shared.sync();
            for (_, reply) in uncovered {
                let _caller_may_be_gone = reply.send(synced.clone());
            }
        }
    }
}
