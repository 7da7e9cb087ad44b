//! One connection to a server.
//!
//! It has no task of its own: whoever waits for the reply also moves its bytes. That spares each
//! request two handovers between tasks, and often between threads.

use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::task::{Context, Waker};
use std::time::Duration;

use bytes::Bytes;
use http_body_util::Full;
use hyper::Uri;
use hyper::body::Incoming;
use hyper::client::conn::{TrySendError, http1};
use hyper_rustls::{HttpsConnector, MaybeHttpsStream};
use tower_service::Service;

use super::connector::{BoxError, Connector, Socket};

/// How long a request's body may go on being sent after the reply has ended.
const LINGER: Duration = Duration::from_secs(20);

pub(super) type HyperRequest = hyper::Request<Full<Bytes>>;

/// For plain and encrypted connections alike.
pub(super) type AnyConnector = HttpsConnector<Connector>;

pub(super) struct Connection {
    sender: http1::SendRequest<Full<Bytes>>,
    /// The future that reads and writes the socket. `None` once the connection has ended.
    driver: Option<Box<http1::Connection<MaybeHttpsStream<Socket>, Full<Bytes>>>>,
}

impl Connection {
    pub async fn open(mut connector: AnyConnector, target: Uri) -> Result<Self, BoxError> {
        let stream = connector.call(target).await?;
        let mut builder = http1::Builder::new();
        // Devices send both forms, and curl and browsers read them.
        builder
            .allow_obsolete_multiline_headers_in_responses(true)
            .allow_spaces_after_header_name_in_responses(true);
        let (sender, driver) = builder.handshake(stream).await?;
        let driver = Some(Box::new(driver));
        Ok(Self { sender, driver })
    }

    /// Waits for the reply's head. If none of the request was sent, the error holds it.
    pub async fn send(
        &mut self,
        request: HyperRequest,
    ) -> Result<hyper::Response<Incoming>, TrySendError<HyperRequest>> {
        let mut reply = pin!(self.sender.try_send_request(request));
        poll_fn(|task| {
            self.drive(task);
            reply.as_mut().poll(task)
        })
        .await
    }

    /// Reads and writes what it can. hyper reports a failure through the reply or its body.
    pub fn drive(&mut self, task: &mut Context<'_>) {
        (self.driver).take_if(|driver| Pin::new(&mut **driver).poll(task).is_ready());
    }

    /// For a connection whose reply has ended. Gives it back if it can take another request.
    pub fn into_reusable(mut self) -> Option<Self> {
        // Otherwise the next request would wake the task that made this one.
        self.drive(&mut Context::from_waker(Waker::noop()));
        if self.sender.is_ready() {
            return Some(self);
        }
        // A server may answer before it has read all of the request.
        tokio::spawn(tokio::time::timeout(LINGER, self.driver?));
        None
    }
}
