//! Idle workers: keeping them warm, starting more, and letting the surplus go.

use std::collections::VecDeque;
use std::path::PathBuf;
use std::pin::pin;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::sync::{Notify, Semaphore, oneshot};
use tokio::task::JoinHandle;

use super::process::Worker;
use crate::error::{ErrorKind, Result};
use crate::limits::Limits;

/// A start costs as much as a thousand small calls, so a burst mostly reuses the first workers.
const STARTS_AT_ONCE: usize = 2;

/// How long a worker may idle while there are more than `python_workers`.
const SURPLUS_IDLE: Duration = Duration::from_secs(1);
/// How long any worker may idle, except the last one, which stays.
const MAX_IDLE_TIME: Duration = Duration::from_secs(60);

pub(super) struct Pool {
    interpreter: PathBuf,
    limits: Limits,
    /// The first line that each worker is sent.
    setup: Vec<u8>,
    idle: Mutex<Idle>,
    returned: Notify,
    starts: Arc<Semaphore>,
}

#[derive(Default)]
struct Idle {
    /// Each with the time of its return. The newest, whose memory is warm, is at the back.
    workers: VecDeque<(Box<Worker>, Instant)>,
    trimmer: Option<JoinHandle<()>>,
    closed: bool,
}

impl Pool {
    pub fn new(interpreter: PathBuf, limits: Limits, setup: Vec<u8>) -> Self {
        Self {
            interpreter,
            limits,
            setup,
            idle: Mutex::default(),
            returned: Notify::new(),
            starts: Arc::new(Semaphore::new(STARTS_AT_ONCE)),
        }
    }

    /// An idle worker, or a new one. This never waits for a running fence.
    pub async fn take(self: &Arc<Self>) -> Result<Box<Worker>> {
        match self.newest() {
            Some(worker) => Ok(worker),
            None => Box::pin(self.start_or_reuse()).await,
        }
    }

    /// Whichever comes first: a worker that another call gives back, or one started for this call.
    async fn start_or_reuse(self: &Arc<Self>) -> Result<Box<Worker>> {
        let mut started = pin!(self.start());
        loop {
            tokio::select! {
                biased;
                worker = &mut started => return worker,
                () = self.returned.notified() => {}
            }
            if let Some(worker) = self.newest() {
                return Ok(worker);
            }
        }
    }

    /// A start runs to its end even if the call gives up, and the worker then serves the next one.
    /// Otherwise calls whose deadline is shorter than a start would never find a warm worker.
    async fn start(self: &Arc<Self>) -> Result<Box<Worker>> {
        let permit = self.starts.clone().acquire_owned().await;
        if let Some(worker) = self.newest() {
            return Ok(worker);
        }
        let (sender, receiver) = oneshot::channel();
        let pool = self.clone();
        tokio::spawn(async move {
            let worker = Worker::start(&pool.interpreter, &pool.limits, &pool.setup).await;
            if let Err(Ok(unwanted)) = sender.send(worker.map(Box::new)) {
                pool.give_back(unwanted);
            }
            drop(permit);
        });
        let stopping = |_| ErrorKind::Unavailable.because("the runtime is shutting down");
        receiver.await.map_err(stopping)?
    }

    fn newest(&self) -> Option<Box<Worker>> {
        let (worker, _) = self.idle.lock().workers.pop_back()?;
        Some(worker)
    }

    pub fn give_back(self: &Arc<Self>, mut worker: Box<Worker>) {
        worker.mark_idle();
        let mut idle = self.idle.lock();
        if idle.closed || worker.is_tainted {
            return;
        }
        idle.workers.push_back((worker, Instant::now()));
        // A trimmer that ends by itself clears this field, so a finished one has lost its runtime.
        if idle.workers.len() > 1 && idle.trimmer.as_ref().is_none_or(JoinHandle::is_finished) {
            idle.trimmer = Some(tokio::spawn(trim(Arc::downgrade(self))));
        }
        drop(idle);
        self.returned.notify_one();
    }

    pub async fn close(&self) {
        let workers = {
            let mut idle = self.idle.lock();
            idle.closed = true;
            std::mem::take(&mut idle.workers)
        };
        futures_util::future::join_all(workers.into_iter().map(|(worker, _)| worker.end())).await;
    }

    fn take_stale(&self) -> Option<Box<Worker>> {
        let mut idle = self.idle.lock();
        let allowed = match idle.workers.len() {
            0 | 1 => return None,
            count if count > self.limits.python_workers => SURPLUS_IDLE,
            _ => MAX_IDLE_TIME,
        };
        if idle.workers.front()?.1.elapsed() < allowed {
            return None;
        }
        idle.workers.pop_front().map(|(worker, _)| worker)
    }
}

/// Ends stale workers, until there is at most one.
async fn trim(pool: Weak<Pool>) {
    loop {
        tokio::time::sleep(SURPLUS_IDLE).await;
        let Some(pool) = pool.upgrade() else { return };
        while let Some(worker) = pool.take_stale() {
            worker.end().await;
        }
        let mut idle = pool.idle.lock();
        if idle.workers.len() <= 1 {
            idle.trimmer = None;
            return;
        }
    }
}
