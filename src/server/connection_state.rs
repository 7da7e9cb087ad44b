//! What a connection is doing, and whether its client keeps the server waiting.

use std::net::IpAddr;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::task::{Poll, ready};
use std::time::Duration;

use bytes::Bytes;
use futures_util::StreamExt;
use futures_util::stream::poll_fn;
use http_body_util::{Either, Full, StreamBody};
use hyper::body::Frame;
use parking_lot::Mutex;
use tokio::sync::{Notify, SetOnce};
use tokio::task::JoinHandle;

use super::response::Body;
use crate::budget;

/// How often, within the idle timeout, a connection is looked at.
const CHECKS_PER_TIMEOUT: u32 = 4;

/// The slowest rate at which a client is expected to send or read a large body.
const MIN_BYTES_PER_SECOND: usize = 16 * 1024;

/// How long a slower client may keep a part of the memory budget while other requests wait for it.
const MEMORY_HOLD_TIMEOUT: Duration = Duration::from_secs(2);

type BoxError = Box<dyn std::error::Error + Send + Sync>;

/// Requests record their progress here, and one task for each connection looks at it now and then.
/// That is cheaper than a timer for each request.
pub(super) struct ConnectionState {
    pub peer: IpAddr,
    /// Whether the client is waiting for the server, and not the other way round.
    working: AtomicBool,
    replies: AtomicUsize,
    last_reply_size: AtomicUsize,
    /// The bytes of large bodies that have come or gone.
    moved: AtomicUsize,
    memory_holds: AtomicUsize,
    hold_started: Notify,
    /// The last request's body may not have been read to its end.
    pub has_unread_body: AtomicBool,
    /// The reply is a stream with no end of its own.
    pub is_watching: AtomicBool,
    /// A fence is writing the reply, or was when the connection ended.
    pub is_streaming: AtomicBool,
    /// That reply is in HTTP/1.0.
    pub is_http_10: AtomicBool,
    /// The calls that have outlived their request's task, since their fences write their replies.
    streaming_calls: Mutex<Vec<JoinHandle<()>>>,
    /// Set when the server stops.
    pub stop: SetOnce<()>,
    /// The connection is past `--max-connections`, so all but the health check is `busy`.
    pub is_over_limit: bool,
}

/// Lives as long as a large body, on its way from or to the client, takes up budgeted memory.
pub(super) struct MemoryHold(Arc<ConnectionState>);

impl ConnectionState {
    pub fn new(peer: IpAddr, is_over_limit: bool) -> Arc<Self> {
        Arc::new(Self {
            is_over_limit,
            peer,
            working: Default::default(),
            replies: Default::default(),
            last_reply_size: Default::default(),
            moved: Default::default(),
            memory_holds: Default::default(),
            hold_started: Default::default(),
            has_unread_body: Default::default(),
            is_watching: Default::default(),
            is_streaming: Default::default(),
            is_http_10: Default::default(),
            streaming_calls: Default::default(),
            stop: Default::default(),
        })
    }

    /// Lets a call go on in a task of its own, while the connection sends what it writes.
    pub fn adopt(&self, call: impl Future<Output = ()> + Send + 'static) {
        let mut calls = self.streaming_calls.lock();
        calls.retain(|earlier| !earlier.is_finished());
        calls.push(tokio::spawn(call));
    }

    pub async fn await_adopted_calls(&self) {
        let calls = std::mem::take(&mut *self.streaming_calls.lock());
        futures_util::future::join_all(calls).await;
    }

    pub fn hold_memory(self: &Arc<Self>) -> MemoryHold {
        self.memory_holds.fetch_add(1, Relaxed);
        self.hold_started.notify_one();
        MemoryHold(self.clone())
    }

    /// Records that this many bytes of a body have come or gone.
    pub fn moved(&self, bytes: usize) {
        self.moved.fetch_add(bytes, Relaxed);
    }

    pub fn set_working(&self, working: bool) {
        self.working.store(working, Relaxed);
    }

    fn replied(&self, size: usize) {
        self.set_working(false);
        self.replies
            .store(self.replies.load(Relaxed).wrapping_add(1), Relaxed);
        self.last_reply_size.store(size, Relaxed);
    }

    /// Wraps a response's body so that sending it records progress. While a stream has no next
    /// piece the server counts as working, so the idle timeout doesn't end it.
    pub fn send(
        self: &Arc<Self>,
        body: Body,
    ) -> impl hyper::body::Body<Data = Bytes, Error = BoxError> + use<> {
        let mut pieces = match body {
            Body::Whole(bytes) => {
                self.replied(bytes.len());
                return Either::Left(Full::new(bytes));
            }
            Body::Streamed(pieces) => pieces,
        };
        let (state, mut sent) = (self.clone(), 0);
        state.replied(sent);
        Either::Right(StreamBody::new(poll_fn(move |task| {
            state.set_working(true);
            let piece = ready!(pieces.poll_next_unpin(task));
            let length = piece.iter().flatten().map(Bytes::len).sum::<usize>();
            sent += length;
            state.moved(length);
            state.replied(sent);
            Poll::Ready(piece.map(|piece| piece.map(Frame::data)))
        })))
    }

    /// Returns once a very slow client holds budgeted memory that other requests are waiting for.
    pub async fn stalled_with_memory(&self) {
        let least = MIN_BYTES_PER_SECOND * MEMORY_HOLD_TIMEOUT.as_secs() as usize;
        let holds = || self.memory_holds.load(Relaxed) > 0;
        loop {
            while !holds() {
                self.hold_started.notified().await;
            }
            let (moved, shortages) = (self.moved.load(Relaxed), budget::shortages());
            tokio::time::sleep(MEMORY_HOLD_TIMEOUT).await;
            let is_slow = self.moved.load(Relaxed).wrapping_sub(moved) < least;
            if holds() && is_slow && budget::shortages() != shortages {
                return;
            }
        }
    }

    /// Returns once the server has waited for the client for `timeout`, with no reply sent. With
    /// `for_slow_readers`, the client also gets the time that reading the last reply may take.
    pub async fn stalled(&self, timeout: Duration, for_slow_readers: bool) {
        let interval = timeout / CHECKS_PER_TIMEOUT;
        let mut waited = Duration::ZERO;
        loop {
            let replies = self.replies.load(Relaxed);
            tokio::time::sleep(interval).await;
            let is_waiting = !self.working.load(Relaxed) && self.replies.load(Relaxed) == replies;
            waited = if is_waiting {
                waited + interval
            } else {
                Duration::ZERO
            };
            let earned = if for_slow_readers {
                self.last_reply_size.load(Relaxed) / MIN_BYTES_PER_SECOND
            } else {
                0
            };
            if is_waiting && waited >= timeout + Duration::from_secs(earned as u64) {
                return;
            }
        }
    }
}

impl Drop for MemoryHold {
    fn drop(&mut self) {
        self.0.memory_holds.fetch_sub(1, Relaxed);
    }
}
