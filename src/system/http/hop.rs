//! One request on the way along its redirects.

use std::borrow::Cow;
use std::error::Error as StdError;
use std::fmt;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use bytes::Bytes;
use http_body_util::Full;
use hyper::body::Incoming;
use hyper::header::{self, HeaderMap, HeaderName, HeaderValue};
use hyper::{Method, Uri};
use hyper_util::client::proxy::matcher::Intercept;
use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, utf8_percent_encode};
use url::{ParseError, Position, Url};

use super::proxy::proxy_for;
use super::transport::HyperRequest;
use super::{Identity, Request, gzip};
use crate::error::{Error, ErrorKind, Result};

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

/// Encoded before a URL is parsed: the parser would drop a line break, read a backslash as a slash,
/// and leave others that strict servers refuse. `%` stays, so that nothing is encoded twice.
const UNSENDABLE: &AsciiSet = &CONTROLS
    .add(b' ')
    .add(b'"')
    .add(b'<')
    .add(b'>')
    .add(b'\\')
    .add(b'^')
    .add(b'`')
    .add(b'{')
    .add(b'|')
    .add(b'}');

/// A request as it stands after the redirects so far.
pub(super) struct Hop {
    pub method: Method,
    pub url: Url,
    pub target: Uri,
    pub proxy: Option<Intercept>,
    pub headers: HeaderMap,
    pub body: Bytes,
    pub identity: Identity,
    pub ignores_redirects: bool,
    pub is_nested: bool,
    /// Whether a reply's body is left in `unread`.
    pub is_streamed: bool,
    pub unread: Option<Incoming>,
}

impl Hop {
    pub fn first(request: Request) -> Result<Self> {
        let refuse = |message: String| ErrorKind::BadRequest.because(message);
        let method = Method::from_bytes(request.method.to_ascii_uppercase().as_bytes())
            .map_err(|_| refuse(format!("`{}` is not an HTTP method", request.method)))?;
        let (url, target) = parse_url(&request.url, None)?;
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
        if let Some(login) = authorization(&url)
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
            proxy: proxy_for(&target)?,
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
        *request.uri_mut() = self.target.clone();
        *request.headers_mut() = self.headers.clone();
        // Inside a tunnel, the header would go to the host.
        if let Some(login) = self.proxy_that_reads().and_then(Intercept::basic_auth) {
            (request.headers_mut()).insert(header::PROXY_AUTHORIZATION, login.clone());
        }
        request
    }

    /// The proxy, unless it only carries the bytes of an encrypted connection.
    pub fn proxy_that_reads(&self) -> Option<&Intercept> {
        self.proxy.as_ref().filter(|_| self.url.scheme() == "http")
    }

    pub fn host(&self) -> &str {
        self.url.host_str().unwrap_or_default()
    }

    pub fn describe(&self) -> String {
        describe(self.method.as_str(), &self.url, self.proxy.as_ref())
    }

    pub fn redirect(&mut self, status: u16, location: &str) -> Result<()> {
        let (next, target) = parse_url(location, Some(&self.url)).map_err(|why| {
            let why = format!("its redirect can't be followed: {}", why.message());
            self.error(ErrorKind::FenceError, &why)
        })?;
        // By custom this POST would become a GET, which loses its body and yet succeeds.
        if status == 301 && self.method == Method::POST {
            let next = shown(&next);
            let why = format!("it has moved to {next} (301), and the POST was not sent there");
            let error = self.error(ErrorKind::FenceError, &why);
            return Err(error
                .with_http_status(status)
                .with_hint("send the request to the new URL"));
        }
        if next.origin() != self.url.origin() {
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
        self.proxy = proxy_for(&target)?;
        (self.url, self.target, self.unread) = (next, target, None);
        Ok(())
    }

    pub fn error(&self, kind: ErrorKind, why: &str) -> Error {
        kind.because(format!("{}: {why}", self.describe()))
    }

    /// The outermost error only says "client error"; the causes under it say what happened.
    pub fn failure(&self, error: &dyn StdError) -> Error {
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

/// An `http` or `https` URL, which with a base may be relative. The `Uri` is what is sent of it: all
/// but the user, the password and the fragment.
pub(super) fn parse_url(text: &str, base: Option<&Url>) -> Result<(Url, Uri)> {
    let no_scheme = || invalid(text, &"it must begin with http:// or https:// and a host");
    // The parser skips extra slashes, and so would take the path's first word for the host.
    if (text.split_once(':')).is_some_and(|(_, rest)| rest.starts_with("///")) {
        return Err(no_scheme());
    }
    let encoded = Cow::from(utf8_percent_encode(text.trim(), UNSENDABLE));
    let url = match Url::options().base_url(base).parse(&encoded) {
        Ok(url) if matches!(url.scheme(), "http" | "https") => url,
        Ok(_) | Err(ParseError::RelativeUrlWithoutBase) => return Err(no_scheme()),
        Err(why) => return Err(invalid(text, &why)),
    };
    let rest = &url[Position::BeforeHost..Position::AfterQuery];
    let target = Uri::try_from([url.scheme(), "://", rest].concat());
    Ok((url, target.map_err(|why| invalid(text, &why))?))
}

/// Shows only the host, since the rest may hold secrets.
fn invalid(url: &str, why: &dyn fmt::Display) -> Error {
    let url = url.trim().split(['#', '?']).next().unwrap_or_default();
    let start = url.rsplit_once('@').or(url.split_once("://"));
    let host = start
        .map_or(url, |(_, rest)| rest)
        .split('/')
        .next()
        .unwrap_or_default();
    ErrorKind::BadRequest.because(format!("`{host:.200}` is not a usable URL: {why}"))
}

/// The `Authorization` header for a `user:password@` before the host.
fn authorization(url: &Url) -> Option<String> {
    if url.username().is_empty() && url.password().is_none() {
        return None;
    }
    let login = [url.username(), ":", url.password().unwrap_or_default()].concat();
    let login: Vec<u8> = percent_decode_str(&login).collect();
    Some(format!("Basic {}", BASE64_STANDARD.encode(login)))
}

/// A URL without its password and query, which may hold secrets.
fn shown(url: &Url) -> String {
    format!(
        "{}://{}",
        url.scheme(),
        &url[Position::BeforeHost..Position::AfterPath]
    )
}

/// Names a request in an error.
pub(super) fn describe(method: &str, url: &Url, proxy: Option<&Intercept>) -> String {
    match proxy.and_then(|proxy| proxy.uri().authority()) {
        Some(proxy) => format!("{method} {} through the proxy {proxy}", shown(url)),
        None => format!("{method} {}", shown(url)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_redirect_is_resolved_against_the_url_that_gave_it() {
        let (base, _) = parse_url("http://a.test/b/c/d?q", None).unwrap();
        for (location, expected) in [
            ("g", "http://a.test/b/c/g"),
            ("../g?x=/../y", "http://a.test/b/g?x=/../y"),
            ("../../../g", "http://a.test/g"),
            ("..", "http://a.test/b/"),
            ("/g#part", "http://a.test/g"),
            ("?y", "http://a.test/b/c/d?y"),
            ("/a\\b\nc", "http://a.test/a%5Cb%0Ac"),
            ("//bücher.test", "http://xn--bcher-kva.test/"),
            ("//b.test:81", "http://b.test:81/"),
            ("HTTPS://b.test/é x", "https://b.test/%C3%A9%20x"),
        ] {
            assert_eq!(
                parse_url(location, Some(&base)).unwrap().1.to_string(),
                expected
            );
        }
        assert!(parse_url("file:///notes", Some(&base)).is_err());
    }

    #[test]
    fn a_password_becomes_a_header_and_is_never_printed() {
        let (url, _) = parse_url("http://ada:p%40ss@a.test/x?key=k", None).unwrap();
        assert_eq!(authorization(&url).as_deref(), Some("Basic YWRhOnBAc3M="));
        assert_eq!(shown(&url), "http://a.test/x");
    }

    #[test]
    fn what_is_not_a_url_is_refused() {
        for text in [
            "",
            "a.test/x",
            "http://",
            "http:///path",
            "http://a.test:99999",
            "http://a b",
        ] {
            assert!(parse_url(text, None).is_err(), "{text}");
        }
    }
}
