//! Sends a request and follows its redirects, within the limits and the operator's permissions.

use std::error::Error as StdError;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use futures_util::future::join;
use http_body_util::{BodyExt, Full};
use hyper::Method;
use hyper::body::{Body, Incoming};
use hyper::client::conn::http1;
use hyper::header::{self, HeaderMap, HeaderName, HeaderValue};
use hyper_util::rt::TokioIo;
use tokio::io::DuplexStream;

use super::gzip;
use super::transport::{HyperRequest, Transport};
use super::url::Url;
use super::{BodyReader, Identity, Request, Response};
use crate::budget::Intake;
use crate::error::{Error, ErrorKind, Result};
use crate::limits::{Limits, describe_size};
use crate::system::Permissions;

const MAX_REDIRECTS: usize = 10;
const USER_AGENT: HeaderValue =
    HeaderValue::from_static(concat!("moonfence/", env!("CARGO_PKG_VERSION")));
const ANY_TYPE: HeaderValue = HeaderValue::from_static("*/*");
const FRAMING_HEADERS: [&str; 2] = ["content-length", "transfer-encoding"];

/// The only headers that follow a redirect to another origin: any other may be a credential.
const HARMLESS_HEADERS: [HeaderName; 7] = [
    header::ACCEPT,
    header::ACCEPT_ENCODING,
    header::ACCEPT_LANGUAGE,
    header::CONTENT_ENCODING,
    header::CONTENT_TYPE,
    header::RANGE,
    header::USER_AGENT,
];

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
        let sending = tokio::time::timeout_at(deadline.into(), self.send_untimed(request));
        sending.await.unwrap_or_else(|_| Err(Error::timed_out()))
    }

    /// Sends a request with no deadline, for a caller that keeps its own.
    pub async fn send_untimed(&self, request: Request) -> Result<Response> {
        let timeout = request.timeout;
        self.follow_within(timeout, &mut self.first_hop(request)?)
            .await
    }

    /// The same, but it returns once the reply's head has come. The reader has the body.
    pub async fn send_streamed(&self, mut request: Request) -> Result<(Response, BodyReader)> {
        // A server that compresses holds its output back until it has a block of it.
        if !(request.headers.iter()).any(|(name, _)| name.eq_ignore_ascii_case("accept-encoding")) {
            (request.headers).push(("accept-encoding".into(), "identity".into()));
        }
        let timeout = request.timeout;
        let deadline = timeout.map(|timeout| tokio::time::Instant::now() + timeout);
        let mut hop = self.first_hop(request)?;
        hop.is_streamed = true;
        let mut reply = self.follow_within(timeout, &mut hop).await?;
        let (asked, limit) = (
            format!("{} {}", hop.method, hop.url),
            self.limits.output_size,
        );
        let body = BodyReader::new(&mut reply, hop.unread, asked, limit, deadline);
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
        hop: &mut Hop,
    ) -> Result<Response> {
        // Boxed, so that the futures of calls that send nothing stay small.
        let exchange = Box::pin(self.follow(hop));
        let Some(timeout) = own_timeout else {
            return exchange.await;
        };
        let outcome = tokio::time::timeout(timeout, exchange).await;
        outcome.unwrap_or_else(|_| {
            let why = format!("no reply within its timeout of {timeout:?}");
            Err(hop.error(ErrorKind::Timeout, &why))
        })
    }

    /// For a stream of events: the unread body of a 200, or else the whole reply.
    pub async fn open(&self, request: Request) -> Result<Result<Incoming, Response>> {
        let hop = Hop::first(request)?;
        let response = self.exchange(&hop).await?;
        Ok(match response.status().as_u16() {
            200 => Ok(response.into_body()),
            _ => Err(self.read(response, &hop).await?),
        })
    }

    /// Sends a request through a pipe, whatever host it names, and follows no redirect.
    pub async fn send_over(&self, pipe: DuplexStream, request: Request) -> Result<Response> {
        let mut hop = Hop::first(request)?;
        if !hop.headers.contains_key(header::HOST) {
            add_header(&mut hop.headers, "host", hop.url.host())?;
        }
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
        let (method, url) = (hop.method.as_str(), hop.url.request_target().to_string());
        let reply = interceptor.intercept(method, &url, &hop.body);
        reply.map_err(|error| error.context(format_args!("{method} {}", hop.url)))
    }

    async fn follow(&self, hop: &mut Hop) -> Result<Response> {
        for _ in 0..=MAX_REDIRECTS {
            self.permissions
                .check_host(hop.url.host(), hop.url.port())?;
            let reply = match self.intercept(hop)? {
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

    async fn exchange(&self, hop: &Hop) -> Result<hyper::Response<Incoming>> {
        if !hop.method.is_safe() {
            // A write can't be retried, so let the pool first notice connections that have closed.
            tokio::task::yield_now().await;
        }
        let mut outcome = self.transport.start(hop.to_request(), &hop.identity)?.await;
        // A server may close an idle connection just as it is used again.
        if hop.method.is_safe() && outcome.as_ref().is_err_and(|why| !why.is_connect()) {
            outcome = self.transport.start(hop.to_request(), &hop.identity)?.await;
        }
        outcome.map_err(|why| hop.failure(&why))
    }

    async fn read(&self, response: hyper::Response<Incoming>, hop: &Hop) -> Result<Response> {
        let (head, mut incoming) = response.into_parts();
        let mut body = Vec::new();
        let mut intake = Intake::new(&self.limits, hop.is_nested);
        loop {
            let announced = usize::try_from(incoming.size_hint().lower()).unwrap_or(usize::MAX);
            if body.len().saturating_add(announced) > self.limits.output_size {
                return Err(self.too_large(hop));
            }
            intake.expect(body.len() + announced).await?;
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

/// A request as it stands after the redirects so far.
struct Hop {
    method: Method,
    url: Url,
    headers: HeaderMap,
    body: Bytes,
    identity: Identity,
    ignores_redirects: bool,
    is_nested: bool,
    /// Whether a reply's body is left in `unread`.
    is_streamed: bool,
    unread: Option<Incoming>,
}

impl Hop {
    fn first(request: Request) -> Result<Self> {
        let refuse = |message: String| ErrorKind::BadRequest.because(message);
        let method = Method::from_bytes(request.method.to_ascii_uppercase().as_bytes())
            .map_err(|_| refuse(format!("`{}` is not an HTTP method", request.method)))?;
        let url = Url::parse(&request.url)?;
        let mut headers = HeaderMap::new();
        // hyper sets these from the body. With a wrong length, the rest would start the next request.
        let is_framing = |name: &str| {
            FRAMING_HEADERS
                .iter()
                .any(|it| it.eq_ignore_ascii_case(name))
        };
        for (name, value) in request.headers.iter().filter(|(name, _)| !is_framing(name)) {
            add_header(&mut headers, name, value)?;
        }
        if let Some(login) = url.authorization()
            && !headers.contains_key(header::AUTHORIZATION)
        {
            add_header(&mut headers, "authorization", &login)?;
        }
        for (name, value) in [(header::USER_AGENT, USER_AGENT), (header::ACCEPT, ANY_TYPE)] {
            if let Ok(entry) = headers.try_entry(name) {
                let _full = entry.or_try_insert(value);
            }
        }
        gzip::offer(&method, &mut headers);
        if request.body.is_empty() && matches!(method, Method::POST | Method::PUT | Method::PATCH) {
            add_header(&mut headers, "content-length", "0")?;
        }
        Ok(Self {
            method,
            url,
            headers,
            body: request.body.into(),
            identity: request.identity,
            ignores_redirects: request.ignores_redirects,
            is_nested: request.is_nested,
            is_streamed: false,
            unread: None,
        })
    }

    fn to_request(&self) -> HyperRequest {
        let mut request = HyperRequest::new(Full::new(self.body.clone()));
        *request.method_mut() = self.method.clone();
        *request.uri_mut() = self.url.request_target();
        *request.headers_mut() = self.headers.clone();
        request
    }

    fn redirect(&mut self, status: u16, location: &str) -> Result<()> {
        let next = self.url.join(location).map_err(|why| {
            let why = format!("its redirect can't be followed: {}", why.message());
            self.error(ErrorKind::FenceError, &why)
        })?;
        // By custom this POST would become a GET, which loses its body and yet succeeds.
        if status == 301 && self.method == Method::POST {
            let why = format!("it has moved to {next} (301), and the POST was not sent there");
            let error = self.error(ErrorKind::FenceError, &why);
            return Err(error
                .with_http_status(status)
                .with_hint("send the request to the new URL"));
        }
        if !next.has_origin_of(&self.url) {
            let kept = |name: HeaderName| Some((name.clone(), self.headers.get(name)?.clone()));
            self.headers = HARMLESS_HEADERS.into_iter().filter_map(kept).collect();
            self.identity.client = None;
        }
        let becomes_get = match status {
            302 => self.method == Method::POST,
            303 => self.method != Method::HEAD,
            _ => false,
        };
        if becomes_get {
            self.method = Method::GET;
            self.body.clear();
            self.headers.remove(header::CONTENT_TYPE);
            self.headers.remove(header::CONTENT_LENGTH);
        }
        (self.url, self.unread) = (next, None);
        Ok(())
    }

    fn error(&self, kind: ErrorKind, why: &str) -> Error {
        kind.because(format!("{} {}: {why}", self.method, self.url))
    }

    /// The outermost error only says "client error"; the causes under it say what happened.
    fn failure(&self, error: &dyn StdError) -> Error {
        let causes = std::iter::successors(error.source().or(Some(error)), |&cause| cause.source());
        let causes: Vec<String> = causes.map(ToString::to_string).collect();
        let failure = self.error(ErrorKind::FenceError, &causes.join(": "));
        let says = |words| failure.message().contains(words);
        if says("UnknownIssuer") || says("CaUsedAsEndEntity") {
            return failure.with_hint(
                "to trust its certificate or its authority, name that as `ca` or in SSL_CERT_FILE",
            );
        }
        failure
    }
}

pub(crate) fn add_header(headers: &mut HeaderMap, name: &str, value: &str) -> Result<()> {
    let refuse = |why: &str| ErrorKind::BadRequest.because(format!("the header `{name}` {why}"));
    let name = HeaderName::from_bytes(name.as_bytes()).map_err(|_| refuse("has no valid name"))?;
    let value = HeaderValue::from_bytes(value.trim().as_bytes())
        .map_err(|_| refuse("holds a line break or another control character"))?;
    let added = headers.try_append(name, value);
    added.map(drop).map_err(|_| refuse("is one too many"))
}
