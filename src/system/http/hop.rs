//! One request on the way along its redirects.

use std::error::Error as StdError;
use std::sync::Arc;

use bytes::Bytes;
use http_body_util::Full;
use hyper::Method;
use hyper::header::{self, HeaderMap, HeaderName, HeaderValue};
use hyper_util::client::proxy::matcher::Intercept;

use super::connection::HyperRequest;
use super::target::{RequestName, Target, authorization, parse_url, shown};
use super::{Identity, ReplyBody, Request, gzip};
use crate::error::{Error, ErrorKind, Result};

const USER_AGENT: HeaderValue =
    HeaderValue::from_static(concat!("moonfence/", env!("CARGO_PKG_VERSION")));
const ANY_TYPE: HeaderValue = HeaderValue::from_static("*/*");
const GZIP: HeaderValue = HeaderValue::from_static("gzip");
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

/// A request as it stands after the redirects so far.
pub(super) struct Hop {
    pub method: Method,
    pub target: Arc<Target>,
    /// Without those that every request gets unless it has its own.
    pub headers: HeaderMap,
    pub body: Bytes,
    pub identity: Identity,
    pub ignores_redirects: bool,
    pub is_nested: bool,
    /// Whether a reply's body is left in `unread`.
    pub is_streamed: bool,
    pub unread: Option<ReplyBody>,
}

impl Hop {
    pub fn first(request: Request) -> Result<Self> {
        let refuse = |message: String| ErrorKind::BadRequest.because(message);
        let method = Method::from_bytes(request.method.as_bytes())
            .map_err(|_| refuse(format!("`{}` is not an HTTP method", request.method)))?;
        let target = Target::of(&request.url)?;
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
        if let Some(login) = authorization(&target.url)
            && !headers.contains_key(header::AUTHORIZATION)
        {
            add_header(&mut headers, "authorization", &login)?;
        }
        if request.body.is_empty() && matches!(method, Method::POST | Method::PUT | Method::PATCH) {
            add_header(&mut headers, "content-length", "0")?;
        }
        Ok(Self {
            method,
            target,
            headers,
            body: request.body.into(),
            identity: request.identity,
            ignores_redirects: request.ignores_redirects,
            is_nested: request.is_nested,
            is_streamed: false,
            unread: None,
        })
    }

    pub fn to_request(&self) -> HyperRequest {
        let mut request = HyperRequest::new(Full::new(self.body.clone()));
        *request.method_mut() = self.method.clone();
        *request.uri_mut() = self.target.resource.clone();
        let headers = request.headers_mut();
        if !self.headers.is_empty() {
            headers.clone_from(&self.headers);
        }
        let mut set_default = |name: HeaderName, value: HeaderValue| {
            if !self.headers.contains_key(&name) {
                let _full = headers.try_insert(name, value);
            }
        };
        set_default(header::HOST, self.target.host_header.clone());
        set_default(header::USER_AGENT, USER_AGENT);
        set_default(header::ACCEPT, ANY_TYPE);
        if gzip::is_offered(&self.method, &self.headers) {
            set_default(header::ACCEPT_ENCODING, GZIP);
        }
        // Inside a tunnel, the header would go to the host.
        if let Some(login) = (self.target.proxy_that_reads()).and_then(Intercept::basic_auth) {
            let _full = headers.try_insert(header::PROXY_AUTHORIZATION, login.clone());
        }
        request
    }

    pub fn name(&self) -> RequestName {
        RequestName {
            method: self.method.to_string(),
            target: self.target.clone(),
        }
    }

    pub fn redirect(&mut self, status: u16, location: &str) -> Result<()> {
        let (next, uri) = parse_url(location, Some(&self.target.url)).map_err(|why| {
            let why = format!("its redirect can't be followed: {}", why.message());
            self.error(ErrorKind::FenceError, &why)
        })?;
        // By custom this POST would become a GET, which loses its body and yet succeeds.
        if status == 301 && self.method == Method::POST {
            let place = shown(&next);
            let why = format!("it has moved to {place} (301), and the POST was not sent there");
            let error = self.error(ErrorKind::FenceError, &why);
            return Err(error
                .with_url(&next)
                .with_http_status(status)
                .with_hint("send the request to the new URL"));
        }
        if next.origin() != self.target.url.origin() {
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
        (self.target, self.unread) = (Target::new((next, uri))?, None);
        Ok(())
    }

    pub fn error(&self, kind: ErrorKind, why: &str) -> Error {
        self.name().explain(kind.because(why))
    }

    pub fn failure(&self, error: &dyn StdError) -> Error {
        let causes = std::iter::successors(Some(error), |&cause| cause.source());
        let causes: Vec<String> = causes.map(ToString::to_string).collect();
        let failure = self.error(ErrorKind::FenceError, &causes.join(": "));
        let says = |words| failure.message().contains(words);
        if says("UnknownIssuer") || says("CaUsedAsEndEntity") {
            return failure.with_hint(
                "to trust its certificate or its authority, name that as `ca` or in SSL_CERT_FILE",
            );
        }
        if says("tunnel error: unsuccessful") || says("proxy authorization required") {
            return failure.with_hint(
                "the proxy refused: check the user and the password in HTTPS_PROXY, and that it allows this host and port",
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
