//! Work that another thread does for a caller who may stop waiting.

use std::cell::RefCell;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicU8, Ordering};
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use rusqlite::Connection;
use tokio::sync::oneshot;

use super::fault::Outcome;
use crate::error::{Error, ErrorKind, Result};

/// The time that is left for a commit's answer to reach its caller.
const MIN_MARGIN: Duration = Duration::from_millis(10);

const WAITING: u8 = 0;
const WITHDRAWN: u8 = 1;
const COMMITTING: u8 = 2;

thread_local! {
    /// The cancellation of the work that this thread is doing.
    static CURRENT: RefCell<Option<Arc<Cancellation>>> = const { RefCell::new(None) };
}

/// Whether the work that this thread is doing should stop. Every connection asks as it runs.
pub(super) fn is_cancelled() -> bool {
    CURRENT.with_borrow(|it| {
        it.as_ref()
            .is_some_and(|it| it.is_cancelled_at(Instant::now()))
    })
}

/// Settles the race between a caller that gives up and a commit that begins: only one of them does.
pub(super) struct Cancellation {
    deadline: Instant,
    /// The time from its start to its deadline.
    allowance: Duration,
    state: AtomicU8,
}

impl Cancellation {
    pub fn new(deadline: Instant) -> Arc<Self> {
        Arc::new(Self {
            deadline,
            allowance: deadline.saturating_duration_since(Instant::now()),
            state: AtomicU8::new(WAITING),
        })
    }

    pub fn is_cancelled_at(&self, time: Instant) -> bool {
        self.state.load(Ordering::SeqCst) == WITHDRAWN || time >= self.deadline
    }

    /// Whether a commit that takes this long would end too late for a fence to hear of it. A write
    /// that hasn't waited is always tried, or one slow commit would turn every later one away.
    pub fn is_too_late_for(&self, commit: Duration) -> bool {
        let margin = (2 * commit + MIN_MARGIN).min(self.allowance * 3 / 4);
        self.is_cancelled_at(Instant::now() + margin)
    }

    /// Whether the work may be committed. If so, its caller now waits for the outcome.
    pub fn claim(&self, commit: Duration) -> bool {
        !self.is_too_late_for(commit) && self.settle(COMMITTING)
    }

    fn settle(&self, state: u8) -> bool {
        let order = Ordering::SeqCst;
        let before = self.state.compare_exchange(WAITING, state, order, order);
        before.is_ok() || before == Err(state)
    }

    /// Does the work, whose statements are interrupted once it is cancelled.
    pub fn supervise<T>(self: &Arc<Self>, work: impl FnOnce() -> T) -> T {
        CURRENT.set(Some(self.clone()));
        let result = work();
        CURRENT.set(None);
        result
    }

    /// Waits until the deadline, or past it for a commit that has begun. Dropping this withdraws
    /// the work.
    pub async fn wait<T>(&self, mut receipt: Receipt<T>) -> Result<T> {
        let _withdrawal = Withdrawal(self);
        match tokio::time::timeout_at(self.deadline.into(), &mut receipt).await {
            Ok(outcome) => outcome,
            Err(_) if self.settle(WITHDRAWN) => Err(Error::timed_out()),
            Err(_) => receipt.await,
        }
    }
}

struct Withdrawal<'a>(&'a Cancellation);

impl Drop for Withdrawal<'_> {
    fn drop(&mut self) {
        self.0.settle(WITHDRAWN);
    }
}

/// The outcome of work that goes on whether or not this is awaited.
pub(crate) struct Receipt<T>(oneshot::Receiver<Result<T>>);

impl<T> Receipt<T> {
    pub(super) fn new() -> (oneshot::Sender<Result<T>>, Self) {
        let (reply, outcome) = oneshot::channel();
        (reply, Self(outcome))
    }
}

impl<T> Future for Receipt<T> {
    type Output = Result<T>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Result<T>> {
        let abandoned = |_| Err(ErrorKind::Io.because("the database abandoned the work"));
        let outcome = Pin::new(&mut self.0).poll(context);
        outcome.map(|outcome| outcome.unwrap_or_else(abandoned))
    }
}

/// How soon, and how safely, a write is committed.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Urgency {
    /// On disk, at once.
    Durable,
    /// There for other processes at once, and on disk with the next sync.
    Visible,
    /// On disk by this time.
    Due(Instant),
}

/// A write in the queue.
pub(super) struct QueuedWrite {
    pub cancellation: Arc<Cancellation>,
    pub urgency: Urgency,
    pub work: Box<dyn Work>,
}

/// A write's function and its reply, with the type of its result hidden.
pub(super) trait Work: Send {
    /// May be called again, if its transaction was lost.
    fn apply(&mut self, connection: &Connection) -> Outcome<()>;

    /// Gives whether the caller was still waiting.
    fn answer(self: Box<Self>, outcome: Result<()>) -> bool;
}

impl QueuedWrite {
    pub fn new<T: Send + 'static>(
        cancellation: Arc<Cancellation>,
        urgency: Urgency,
        function: impl Fn(&Connection) -> Outcome<T> + Send + 'static,
    ) -> (Self, Receipt<T>) {
        let (reply, receipt) = Receipt::new();
        let work = Box::new(Typed {
            function,
            result: None,
            reply,
        });
        let write = Self {
            cancellation,
            urgency,
            work,
        };
        (write, receipt)
    }
}

struct Typed<T, F> {
    function: F,
    result: Option<T>,
    reply: oneshot::Sender<Result<T>>,
}

impl<T: Send, F: Fn(&Connection) -> Outcome<T> + Send> Work for Typed<T, F> {
    fn apply(&mut self, connection: &Connection) -> Outcome<()> {
        self.result = Some((self.function)(connection)?);
        Ok(())
    }

    fn answer(self: Box<Self>, outcome: Result<()>) -> bool {
        let Self { result, reply, .. } = *self;
        let outcome = outcome.map(|()| result).transpose();
        outcome.is_some_and(|outcome| reply.send(outcome).is_ok())
    }
}
