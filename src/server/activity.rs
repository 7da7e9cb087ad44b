//! What a connection is doing, and whether its client keeps the server waiting.

use std::convert::Infallible;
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
use tokio::sync::{Notify, SetOnce};

use super::response::Body;
use crate::budget;

/// How often, within the idle timeout, a connection is looked at.
const CHECKS_PER_TIMEOUT: u32 = 4;

/// A reply earns its reader extra time at this many bytes a second.
const SLOWEST_READER: usize = 16 * 1024;

/// How long a client may hold memory that others want, and be slower than that.
const TIME_IN_THE_WAY: Duration = Duration::from_secs(2);

type BoxError = Box<dyn std::error::Error + Send + Sync>;

/// A timer per request would cost more than these few stores.
pub(super) struct Activity {
    pub peer: IpAddr,
    /// Whether the client is waiting for the server, and not the other way round.
    working: AtomicBool,
    replies: AtomicUsize,
    last_reply_size: AtomicUsize,
    /// The bytes of large bodies that have come or gone.
    moved: AtomicUsize,
    holdings: AtomicUsize,
    begins_to_hold: Notify,
    /// The last request's body may not have been read to its end.
    pub has_unread: AtomicBool,
    /// The reply is a stream with no end of its own.
    pub is_watching: AtomicBool,
    /// Set when the server stops.
    pub stop: SetOnce<()>,
    /// The connection is past the limit, and is served only `/healthz`.
    pub is_surplus: bool,
}

/// While this lasts, a share of the budget waits for the client.
pub(super) struct Holding(Arc<Activity>);

impl Activity {
    pub fn new(peer: IpAddr, is_surplus: bool) -> Arc<Self> {
        Arc::new(Self {
            is_surplus,
            peer,
            working: Default::default(),
            replies: Default::default(),
            last_reply_size: Default::default(),
            moved: Default::default(),
            holdings: Default::default(),
            begins_to_hold: Default::default(),
            has_unread: Default::default(),
            is_watching: Default::default(),
            stop: Default::default(),
        })
    }

    pub fn hold(self: &Arc<Self>) -> Holding {
        self.holdings.fetch_add(1, Relaxed);
        self.begins_to_hold.notify_one();
        Holding(self.clone())
    }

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

    /// While a stream has no next piece, it is the client that waits.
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
        let (activity, mut sent) = (self.clone(), 0);
        activity.replied(sent);
        Either::Right(StreamBody::new(poll_fn(move |task| {
            activity.set_working(true);
            let piece = ready!(pieces.poll_next_unpin(task));
            let length = piece.as_ref().map_or(0, Bytes::len);
            sent += length;
            activity.moved(length);
            activity.replied(sent);
            Poll::Ready(piece.map(|bytes| Ok::<_, Infallible>(Frame::data(bytes))))
        })))
    }

    /// Returns once a client that has all but stopped holds memory that others want.
    pub async fn is_in_the_way(&self) {
        let least = SLOWEST_READER * TIME_IN_THE_WAY.as_secs() as usize;
        let holds = || self.holdings.load(Relaxed) > 0;
        loop {
            while !holds() {
                self.begins_to_hold.notified().await;
            }
            let (moved, shortages) = (self.moved.load(Relaxed), budget::shortages());
            tokio::time::sleep(TIME_IN_THE_WAY).await;
            let is_slow = self.moved.load(Relaxed).wrapping_sub(moved) < least;
            if holds() && is_slow && budget::shortages() != shortages {
                return;
            }
        }
    }

    /// Returns once the server has waited for the client for `patience`, with no reply sent.
    pub async fn stalled(&self, patience: Duration, for_slow_readers: bool) {
        let interval = patience / CHECKS_PER_TIMEOUT;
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
                self.last_reply_size.load(Relaxed) / SLOWEST_READER
            } else {
                0
            };
            if is_waiting && waited >= patience + Duration::from_secs(earned as u64) {
                return;
            }
        }
    }
}

impl Drop for Holding {
    fn drop(&mut self) {
        self.0.holdings.fetch_sub(1, Relaxed);
    }
}
