//! Sends a request and follows its redirects, within the limits and the operator's permissions.

use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use futures_util::future::join;
use http_body_util::BodyExt;
use hyper::StatusCode;
use hyper::body::Body;
use hyper::client::conn::http1;
use hyper_util::rt::TokioIo;
use tokio::io::DuplexStream;

use super::gzip;
use super::hop::Hop;
use super::transport::Transport;
use super::{BodyReader, ReplyBody, Request, Response};
use crate::budget::Intake;
use crate::error::{Error, ErrorKind, Result};
use crate::limits::{Limits, describe_size};
use crate::system::Permissions;

const MAX_REDIRECTS: usize = 10;

/// A request through a proxy times out this long before its call does, so that the error can name
/// the proxy.
const DEADLINE_MARGIN: Duration = Duration::from_millis(100);

/// Sees each request before it is sent, and may answer or fail it in the network's place.
pub(crate) trait Interceptor: Send + Sync {
    fn intercept(&self, method: &str, url: &str, body: &[u8]) -> Result<Option<Response>>;
}

/// An HTTP client that keeps its connections alive. Making one sets nothing up, and clones share
/// their connections.
#[derive(Clone)]
pub(crate) struct Client {
    transport: Arc<Transport>,
    permissions: Arc<Permissions>,
    pub limits: Arc<Limits>,
    pub interceptor: Option<Arc<dyn Interceptor>>,
}

impl Client {
    pub fn new(limits: &Limits, permissions: Permissions) -> Self {
        Self {
            transport: Arc::default(),
            permissions: Arc::new(permissions),
            limits: Arc::new(limits.clone()),
            interceptor: None,
        }
    }

    /// Gives the reply whatever its status. A failure of the network is `fence_error`; the deadline
    /// and the request's own timeout are both `timeout`.
    pub async fn send(&self, request: Request, deadline: Instant) -> Result<Response> {
        let sending =
            tokio::time::timeout_at(deadline.into(), self.send_untimed(request, deadline));
        sending.await.unwrap_or_else(|_| Err(Error::timed_out()))
    }

    /// Sends a request for a caller that enforces the deadline itself.
    pub async fn send_untimed(&self, request: Request, deadline: Instant) -> Result<Response> {
        let timeout = request.timeout;
        self.follow_within(timeout, deadline, &mut self.first_hop(request)?)
            .await
    }

    /// The same, but it returns once the reply's head has come. The reader has the body.
    pub async fn send_streamed(
        &self,
        mut request: Request,
        deadline: Instant,
    ) -> Result<(Response, BodyReader)> {
        // A server that compresses holds its output back until it has a block of it.
        if !(request.headers.iter()).any(|(name, _)| name.eq_ignore_ascii_case("accept-encoding")) {
            (request.headers).push(("accept-encoding".into(), "identity".into()));
        }
        let timeout = request.timeout;
        let own_deadline = timeout.map(|timeout| tokio::time::Instant::now() + timeout);
        let mut hop = self.first_hop(request)?;
        hop.is_streamed = true;
        let mut reply = self.follow_within(timeout, deadline, &mut hop).await?;
        let (asked, limit) = (hop.name(), self.limits.output_size);
        let body = BodyReader::new(&mut reply, hop.unread, asked, limit, own_deadline);
        Ok((reply, body))
    }

    fn first_hop(&self, mut request: Request) -> Result<Hop> {
        if let Some(ca) = request.ca.take() {
            request.identity.trust(ca, &self.permissions)?;
        }
        Hop::first(request)
    }

    async fn follow_within(
        &self,
        own_timeout: Option<Duration>,
        deadline: Instant,
        hop: &mut Hop,
    ) -> Result<Response> {
        let before_deadline = hop.target.proxy.as_ref().map(|_| {
            let left = deadline.saturating_duration_since(Instant::now());
            Duration::from_millis(
                left.saturating_sub(DEADLINE_MARGIN)
                    .max(left / 2)
                    .as_millis() as u64,
            )
        });
        // Boxed, so that the futures of calls that send nothing stay small.
        let exchange = Box::pin(self.follow(hop));
        let Some(timeout) = own_timeout.into_iter().chain(before_deadline).min() else {
            return exchange.await;
        };
        let outcome = tokio::time::timeout(timeout, exchange).await;
        outcome.unwrap_or_else(|_| {
            let why = format!("no reply within its timeout of {timeout:?}");
            Err(hop.error(ErrorKind::Timeout, &why))
        })
    }

    /// For a stream of events: the unread body of a 200, or else the whole reply.
    pub async fn open(&self, request: Request) -> Result<Result<ReplyBody, Response>> {
        let hop = Hop::first(request)?;
        let response = self.exchange(&hop).await?;
        Ok(match response.status().as_u16() {
            200 => Ok(response.into_body()),
            _ => Err(self.read(response, &hop).await?),
        })
    }

    /// Sends a request through a pipe, whatever host it names, and follows no redirect.
    pub async fn send_over(&self, pipe: DuplexStream, request: Request) -> Result<Response> {
        let hop = Hop::first(request)?;
        let (hop, handshake) = (&hop, http1::handshake(TokioIo::new(pipe)).await);
        let (mut sender, connection) = handshake.map_err(|why| hop.failure(&why))?;
        let exchange = async move {
            let response = sender.send_request(hop.to_request()).await;
            let response = response.map_err(|why| hop.failure(&why))?;
            self.read(response, hop).await
        };
        join(exchange, connection).await.0
    }

    fn intercept(&self, hop: &Hop) -> Result<Option<Response>> {
        let Some(interceptor) = &self.interceptor else {
            return Ok(None);
        };
        let (method, url) = (hop.method.as_str(), hop.target.uri.to_string());
        let reply = interceptor.intercept(method, &url, &hop.body);
        reply.map_err(|error| hop.name().explain(error))
    }

    async fn follow(&self, hop: &mut Hop) -> Result<Response> {
        for _ in 0..=MAX_REDIRECTS {
            let mocked = self.intercept(hop)?;
            if mocked.is_none() {
                let port = hop.target.url.port_or_known_default().unwrap_or_default();
                self.permissions.check_host(hop.target.host(), port)?;
            }
            let reply = match mocked {
                Some(reply) => reply,
                None if hop.is_streamed => {
                    let (head, body) = self.exchange(hop).await?.into_parts();
                    hop.unread = Some(body);
                    Response {
                        status: head.status.as_u16(),
                        headers: head.headers,
                        body: Bytes::new(),
                    }
                }
                None => self.read(self.exchange(hop).await?, hop).await?,
            };
            let redirects = !hop.ignores_redirects && matches!(reply.status, 301..=303 | 307 | 308);
            match redirects.then(|| reply.header("location")).flatten() {
                Some(location) => hop.redirect(reply.status, &location)?,
                None if gzip::is_compressed(&reply) => {
                    return Box::pin(self.unpack(reply, hop)).await;
                }
                None => return Ok(reply),
            }
        }
        let why = format!("more than {MAX_REDIRECTS} redirects");
        Err(hop.error(ErrorKind::FenceError, &why))
    }

    async fn exchange(&self, hop: &Hop) -> Result<hyper::Response<ReplyBody>> {
        let is_write = !hop.method.is_safe();
        if is_write {
            // A write can't be retried, so let the runtime first notice connections that have closed.
            tokio::task::yield_now().await;
        }
        let pool = self.transport.pool_for(&hop.target, &hop.identity)?;
        let sent = pool.send(&hop.target, || hop.to_request(), is_write).await;
        let response = sent.map_err(|why| hop.failure(&*why))?;
        if response.status() == StatusCode::PROXY_AUTHENTICATION_REQUIRED
            && hop.target.proxy_that_reads().is_some()
        {
            let error = hop.error(
                ErrorKind::FenceError,
                "the proxy asks for a user and a password",
            );
            return Err(
                error.with_hint("put them in HTTP_PROXY, as http://user:password@host:3128")
            );
        }
        Ok(response)
    }

    async fn read(
        &self,
        response: hyper::Response<impl Body<Data = Bytes, Error = hyper::Error> + Unpin>,
        hop: &Hop,
    ) -> Result<Response> {
        let (head, mut incoming) = response.into_parts();
        let mut body = Vec::new();
        let mut intake = Intake::new(&self.limits, hop.is_nested);
        loop {
            let announced = usize::try_from(incoming.size_hint().lower()).unwrap_or(usize::MAX);
            if body.len().saturating_add(announced) > self.limits.output_size {
                return Err(self.too_large(hop));
            }
            intake.expect(body.len() + announced).await?;
            if incoming.is_end_stream() {
                break;
            }
            let Some(frame) = incoming.frame().await else {
                break;
            };
            if let Some(bytes) = frame.map_err(|why| hop.failure(&why))?.data_ref() {
                body.extend_from_slice(bytes);
            }
        }
        Ok(Response {
            status: head.status.as_u16(),
            headers: head.headers,
            body: intake.keep_with(body),
        })
    }

    async fn unpack(&self, reply: Response, hop: &Hop) -> Result<Response> {
        let intake = Intake::new(&self.limits, hop.is_nested);
        let unpacked = gzip::unpack(reply, self.limits.output_size, intake).await;
        let unpacked = unpacked.map_err(|why| {
            why.downcast().unwrap_or_else(|why| {
                let why = format!("its gzip can't be unpacked: {why}");
                hop.error(ErrorKind::FenceError, &why)
            })
        })?;
        unpacked.ok_or_else(|| self.too_large(hop))
    }

    fn too_large(&self, hop: &Hop) -> Error {
        let why = format!(
            "the reply is over {}",
            describe_size(self.limits.output_size)
        );
        hop.error(ErrorKind::Limit, &why)
    }
}
