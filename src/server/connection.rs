//! Serves one connection, and closes it when it is slow or idle.

use std::convert::Infallible;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::task::{Poll, ready};
use std::time::Duration;

use bytes::Bytes;
use futures_util::StreamExt;
use futures_util::stream::{FuturesUnordered, poll_fn};
use http_body_util::{Either, Full, StreamBody};
use hyper::body::Frame;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio::sync::watch;

use super::Server;
use super::response::{self, Body};
use crate::system::batches::{is_only_thread, let_others_go_first};

/// How often, within the idle timeout, a connection is looked at.
const CHECKS_PER_TIMEOUT: u32 = 4;

/// A reply earns its reader extra time at this many bytes a second.
const SLOWEST_READER: usize = 16 * 1024;

/// After a stop, how long a client gets to finish sending a request or reading a reply.
const TIME_TO_LEAVE: Duration = Duration::from_secs(2);

/// The most that a request's line and headers may take.
const LARGEST_HEAD: usize = 256 * 1024;

type BoxError = Box<dyn std::error::Error + Send + Sync>;

/// What a connection is doing. A timer per request would cost more than these few stores.
#[derive(Default)]
pub(super) struct Activity {
    /// Whether the client is waiting for the server, and not the other way round.
    working: AtomicBool,
    replies: AtomicUsize,
    last_reply_size: AtomicUsize,
}

impl Activity {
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
    fn send(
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
            sent += piece.as_ref().map_or(0, Bytes::len);
            activity.replied(sent);
            Poll::Ready(piece.map(|bytes| Ok::<_, Infallible>(Frame::data(bytes))))
        })))
    }

    /// Returns once the server has waited for the client for `patience`, with no reply sent.
    async fn stalled(&self, patience: Duration, for_slow_readers: bool) {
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

/// Plain or encrypted. One type for both keeps one copy of hyper's code, which is then inlined.
pub(super) trait Stream: AsyncRead + AsyncWrite + Unpin + Send {}

impl<T: AsyncRead + AsyncWrite + Unpin + Send> Stream for T {}

pub(super) async fn serve(server: &Server, socket: TcpStream, mut stopping: watch::Receiver<()>) {
    let _best_effort = socket.set_nodelay(true);
    let stream = tokio::select! {
        biased;
        stream = Box::pin(open(server, socket)) => stream,
        _ = stopping.changed() => None,
    };
    if let Some(stream) = stream {
        serve_http(server, stream, stopping).await;
    }
}

/// Makes the TLS handshake, if there is one.
async fn open(server: &Server, socket: TcpStream) -> Option<Box<dyn Stream>> {
    let Some(tls) = &server.tls else {
        return Some(Box::new(socket));
    };
    match tokio::time::timeout(server.runtime.limits().idle_timeout, tls.accept(socket)).await {
        Ok(Ok(stream)) => return Some(stream),
        Ok(Err(why)) => tracing::debug!("a TLS handshake failed: {why}"),
        Err(_) => tracing::debug!("a TLS handshake timed out"),
    }
    None
}

async fn serve_http(server: &Server, stream: Box<dyn Stream>, mut stopping: watch::Receiver<()>) {
    let activity = &Arc::new(Activity::default());
    let is_only_thread = is_only_thread();
    let service = service_fn(move |request| async move {
        let_others_go_first(is_only_thread).await;
        let response = server.respond(request, activity).await;
        let response = response::in_pieces(response).map(|body| activity.send(body));
        let_others_go_first(is_only_thread).await;
        Ok::<_, Infallible>(response)
    });
    let mut connection = pin!(
        http1::Builder::new()
            // A call goes on to its end even if its caller hangs up, as a webhook's sender may.
            .half_close(true)
            // A small reply leaves in one plain `send`, which is quicker than a vectored write.
            .writev(false)
            .max_buf_size(LARGEST_HEAD)
            .header_read_timeout(None)
            .serve_connection(TokioIo::new(stream), service)
    );
    let is_stopping = async {
        tokio::select! {
            () = activity.stalled(server.runtime.limits().idle_timeout, true) => false,
            _ = stopping.changed() => true,
        }
    };
    // The set polls its one member only when that is woken, and not for every request.
    let mut interruption = FuturesUnordered::from_iter([is_stopping]);
    tokio::select! {
        biased;
        _ = connection.as_mut() => return,
        is_stopping = interruption.next() => match is_stopping {
            Some(true) => connection.as_mut().graceful_shutdown(),
            _ => return,
        },
    }
    tokio::select! {
        _ = connection => {}
        () = activity.stalled(TIME_TO_LEAVE, false) => {}
    }
}
