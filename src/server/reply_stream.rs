//! The reply that a route's or a webhook's fence sends in parts, with `reply.start` and `reply.write`.

use std::io;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use bytes::Bytes;
use futures_util::future::BoxFuture;
use futures_util::{StreamExt, stream};
use hyper::StatusCode;
use parking_lot::Mutex;
use tokio::sync::{mpsc, oneshot};

use super::connection_state::ConnectionState;
use super::node_reply;
use super::response::{Body, Response};
use crate::engines::ReplyWriter;
use crate::error::{Error, ErrorKind, Result};
use crate::limits::describe_size;
use crate::value::Map;

/// The most that is handed to the connection at once, which copies it into a buffer that it keeps.
/// With its framing it fits the 64 KB that the system sends as one segment, and leaves no small second.
const PIECE: usize = 63 * 1024;

/// How long a stream may go on once the server is stopping. Many have no end of their own.
const GRACE_PERIOD: Duration = Duration::from_secs(5);

/// The fence's end. Dropping it before [`Self::complete`] cuts the connection.
pub(super) struct ReplyStream {
    /// Takes the head to the request's task. It is gone once the reply has started.
    head: Mutex<Option<oneshot::Sender<Response>>>,
    started: OnceLock<Started>,
    connection: Arc<ConnectionState>,
    /// The most bytes of one write.
    limit: usize,
}

struct Started {
    status: StatusCode,
    pieces: mpsc::Sender<Bytes>,
    is_complete: Arc<AtomicBool>,
}

impl ReplyStream {
    /// The receiver gets the response as soon as the fence starts it, if it does.
    pub fn new(
        connection: Arc<ConnectionState>,
        limit: usize,
    ) -> (Self, oneshot::Receiver<Response>) {
        let (head, receiver) = oneshot::channel();
        let stream = Self {
            head: Some(head).into(),
            started: OnceLock::new(),
            connection,
            limit,
        };
        (stream, receiver)
    }

    /// Lets the body end properly, since its fence has succeeded. Gives the status that was sent, or
    /// `None` if the reply never started.
    pub fn complete(&self) -> Option<StatusCode> {
        let started = self.started.get()?;
        started.is_complete.store(true, Ordering::Release);
        Some(started.status)
    }

    /// Whether the reply has started, and its reader has left.
    pub fn is_abandoned(&self) -> bool {
        (self.started.get()).is_some_and(|started| started.pieces.is_closed())
    }

    /// Does nothing if the reply has started.
    fn send_head(&self, options: &Map) -> Result<&Started> {
        if let Some(started) = self.started.get() {
            return Ok(started);
        }
        let response = node_reply::head_of_stream(options)?;
        Ok(self.started.get_or_init(|| {
            let status = response.status();
            let (sender, pieces) = mpsc::channel(1);
            let is_complete = Arc::new(AtomicBool::new(false));
            let body = body_of(pieces, is_complete.clone(), self.connection.clone());
            if let Some(head) = self.head.lock().take() {
                let _request_is_gone = head.send(response.map(|_| body));
            }
            Started {
                status,
                pieces: sender,
                is_complete,
            }
        }))
    }
}

impl Started {
    /// Returns once the connection has taken the piece, and so has written what it can of it. A
    /// fence that then computes for long doesn't hold it back, and a slow reader slows the fence.
    async fn send(&self, piece: Bytes) -> Result<()> {
        self.pieces.send(piece).await.map_err(|_| hung_up())?;
        // A reader may get the piece and leave before this task runs again. The next write tells.
        let _has_left = self.pieces.reserve().await;
        Ok(())
    }
}

impl ReplyWriter for ReplyStream {
    fn start(&self, options: Map) -> BoxFuture<'_, Result<()>> {
        Box::pin(async move {
            if self.has_started() {
                let message = "`reply.start` comes once, and before any `reply.write`";
                return Err(ErrorKind::BadRequest.because(message));
            }
            self.send_head(&options)?.send(Bytes::new()).await
        })
    }

    fn write(&self, bytes: Vec<u8>) -> BoxFuture<'_, Result<()>> {
        Box::pin(async move {
            if bytes.len() > self.limit {
                let limit = describe_size(self.limit);
                return Err(ErrorKind::Limit
                    .because(format!("one `reply.write` is over {limit}"))
                    .with_hint("write it in parts, or raise --max-output"));
            }
            let (started, mut rest) = (self.send_head(&Map::new())?, Bytes::from(bytes));
            loop {
                started.send(rest.split_to(rest.len().min(PIECE))).await?;
                if rest.is_empty() {
                    return Ok(());
                }
            }
        })
    }

    fn has_started(&self) -> bool {
        self.started.get().is_some()
    }
}

/// Gives the pieces as they are written, and then fails unless the reply is complete.
fn body_of(
    mut pieces: mpsc::Receiver<Bytes>,
    is_complete: Arc<AtomicBool>,
    connection: Arc<ConnectionState>,
) -> Body {
    let state = connection.clone();
    // It is first polled with the body, which the reply to a HEAD request never is.
    let stopping = async move {
        state.is_streaming.store(true, Ordering::Relaxed);
        state.stop.wait().await;
        tokio::time::sleep(GRACE_PERIOD).await;
    };
    let ending = stream::once(async move {
        if !is_complete.load(Ordering::Acquire) {
            // hyper flushes when a body is pending, and drops its buffer when one fails.
            tokio::task::yield_now().await;
            return Err(io::Error::other(
                "the fence failed after its reply had started",
            ));
        }
        connection.is_streaming.store(false, Ordering::Relaxed);
        Ok(Bytes::new())
    });
    let written = stream::poll_fn(move |task| pieces.poll_recv(task));
    Body::Streamed(written.take_until(stopping).map(Ok).chain(ending).boxed())
}

fn hung_up() -> Error {
    ErrorKind::Unavailable.because("the reader of this reply has hung up")
}
