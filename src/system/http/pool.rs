//! Keeps connections alive between requests.

use std::pin::Pin;
use std::sync::{Arc, Weak};
use std::task::{Context, Poll, ready};
use std::time::{Duration, Instant};

use bytes::Bytes;
use foldhash::HashMap;
use hyper::Response;
use hyper::body::{Body, Frame, Incoming, SizeHint};
use parking_lot::Mutex;
use tokio::task::JoinHandle;

use super::connection::{AnyConnector, Connection, HyperRequest};
use super::connector::BoxError;
use super::target::Target;

const IDLE_TIME: Duration = Duration::from_secs(20);
/// A request that writes is lost if the server closes its connection just then, as it can't be sent
/// again. So it takes only a connection that is too fresh for any server to give up on.
const IDLE_TIME_FOR_WRITES: Duration = Duration::from_millis(500);
const IDLE_CONNECTIONS_PER_HOST: usize = 64;
/// How often the connections that have been idle for too long are closed.
const SWEEP_INTERVAL: Duration = Duration::from_secs(5);

/// The connections that one connector has opened.
pub(super) struct Pool {
    connector: AnyConnector,
    idle: Mutex<Idle>,
}

#[derive(Default)]
struct Idle {
    /// By host and port, each with the time of its last use. The latest is at the end.
    by_host: HashMap<Box<str>, Vec<(Connection, Instant)>>,
    sweeper: Option<JoinHandle<()>>,
}

/// A reply's body. Once it is read to its end, its connection returns to the pool. Dropping it
/// earlier closes the connection.
pub(crate) struct ReplyBody {
    incoming: Incoming,
    connection: Option<Connection>,
    pool: Arc<Pool>,
    target: Arc<Target>,
}

impl Pool {
    pub fn new(connector: AnyConnector) -> Arc<Self> {
        let idle = Mutex::default();
        Arc::new(Self { connector, idle })
    }

    /// Sends a request, and waits for the reply's head. A server may close an idle connection just
    /// as it is used again, so a request that only reads is tried twice.
    pub async fn send(
        self: Arc<Self>,
        target: &Arc<Target>,
        request: impl Fn() -> HyperRequest,
        is_write: bool,
    ) -> Result<Response<ReplyBody>, BoxError> {
        let mut may_repeat = !is_write;
        loop {
            let idle = self.take(target, is_write);
            let is_reused = idle.is_some();
            let mut connection = match idle {
                Some(connection) => connection,
                None => {
                    let opening = Connection::open(self.connector.clone(), target.uri.clone());
                    Box::pin(opening).await?
                }
            };
            match connection.send(request()).await {
                Ok(reply) => return Ok(reply.map(|body| self.body_of(body, connection, target))),
                Err(unsent) if is_reused && unsent.message().is_some() => {}
                Err(_) if may_repeat => may_repeat = false,
                Err(failure) => return Err(failure.into_error().into()),
            }
        }
    }

    fn body_of(self: Arc<Self>, incoming: Incoming, on: Connection, to: &Arc<Target>) -> ReplyBody {
        let mut body = ReplyBody {
            incoming,
            connection: Some(on),
            pool: self,
            target: to.clone(),
        };
        if body.is_end_stream() {
            body.release();
        }
        body
    }

    fn take(&self, target: &Target, is_write: bool) -> Option<Connection> {
        let longest = match is_write {
            true => IDLE_TIME_FOR_WRITES,
            false => IDLE_TIME,
        };
        let mut idle = self.idle.lock();
        let connections = idle.by_host.get_mut(target.authority())?;
        let (connection, _) = connections.pop_if(|(_, since)| since.elapsed() < longest)?;
        Some(connection)
    }

    fn keep(self: &Arc<Self>, target: &Target, connection: Connection) {
        let mut idle = self.idle.lock();
        let entry = (connection, Instant::now());
        match idle.by_host.get_mut(target.authority()) {
            Some(connections) => {
                if connections.len() >= IDLE_CONNECTIONS_PER_HOST {
                    connections.remove(0);
                }
                connections.push(entry);
            }
            None => drop(idle.by_host.insert(target.authority().into(), vec![entry])),
        }
        if idle.sweeper.as_ref().is_none_or(JoinHandle::is_finished) {
            idle.sweeper = Some(tokio::spawn(sweep(Arc::downgrade(self))));
        }
    }
}

/// Closes old connections, until none is left.
async fn sweep(pool: Weak<Pool>) {
    loop {
        tokio::time::sleep(SWEEP_INTERVAL).await;
        let Some(pool) = pool.upgrade() else { return };
        let mut idle = pool.idle.lock();
        idle.by_host.retain(|_, connections| {
            connections.retain(|(_, since)| since.elapsed() < IDLE_TIME);
            !connections.is_empty()
        });
        if idle.by_host.is_empty() {
            idle.sweeper = None;
            return;
        }
    }
}

impl ReplyBody {
    fn release(&mut self) {
        if let Some(connection) = self.connection.take().and_then(Connection::into_reusable) {
            self.pool.keep(&self.target, connection);
        }
    }
}

impl Body for ReplyBody {
    type Data = Bytes;
    type Error = hyper::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        task: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, hyper::Error>>> {
        let mut polled = Pin::new(&mut self.incoming).poll_frame(task);
        if polled.is_pending()
            && let Some(connection) = &mut self.connection
        {
            connection.drive(task);
            polled = Pin::new(&mut self.incoming).poll_frame(task);
        }
        let frame = ready!(polled);
        if frame.is_none() || self.is_end_stream() {
            self.release();
        }
        Poll::Ready(frame)
    }

    fn is_end_stream(&self) -> bool {
        self.incoming.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.incoming.size_hint()
    }
}
