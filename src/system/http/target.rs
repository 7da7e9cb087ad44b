//! Where a request goes: its URL, and all that follows from that alone.

use std::borrow::Cow;
use std::cell::RefCell;
use std::fmt;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use hyper::Uri;
use hyper::header::HeaderValue;
use hyper::http::uri::Authority;
use hyper_util::client::proxy::matcher::Intercept;
use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, utf8_percent_encode};
use url::{ParseError, Position, Url};

use super::proxy::proxy_for;
use crate::error::{Error, ErrorKind, Result};

/// How many URLs each thread keeps parsed, and the longest that it keeps.
const MAX_RECENT: usize = 8;
const MAX_RECENT_LENGTH: usize = 1024;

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

thread_local! {
    /// Most fences ask for the same few URLs each time, and parsing one costs as much as a small call.
    static RECENT: RefCell<Vec<(Box<str>, Arc<Target>)>> = const { RefCell::new(Vec::new()) };
}

pub(super) struct Target {
    pub url: Url,
    /// What is sent of the URL: all but the user, the password and the fragment.
    pub uri: Uri,
    /// What the request's first line names: the path and the query, or for a proxy the whole `uri`.
    pub resource: Uri,
    pub host_header: HeaderValue,
    pub proxy: Option<Intercept>,
}

impl Target {
    pub fn of(text: &str) -> Result<Arc<Self>> {
        RECENT.with_borrow_mut(|recent| {
            if let Some((_, target)) = recent.iter().find(|(known, _)| **known == *text) {
                return Ok(target.clone());
            }
            let target = Self::new(parse_url(text, None)?)?;
            if text.len() <= MAX_RECENT_LENGTH {
                recent.truncate(MAX_RECENT - 1);
                recent.insert(0, (text.into(), target.clone()));
            }
            Ok(target)
        })
    }

    pub fn new((url, uri): (Url, Uri)) -> Result<Arc<Self>> {
        let host = &url[Position::BeforeHost..Position::AfterPort];
        let host_header = HeaderValue::from_str(host).map_err(|why| invalid(host, &why))?;
        let mut target = Self {
            proxy: proxy_for(&uri)?,
            resource: uri.clone(),
            url,
            uri,
            host_header,
        };
        if let (None, Some(path)) = (target.proxy_that_reads(), target.uri.path_and_query()) {
            target.resource = path.clone().into();
        }
        Ok(Arc::new(target))
    }

    pub fn host(&self) -> &str {
        self.url.host_str().unwrap_or_default()
    }

    /// The host, and the port unless it is the scheme's own.
    pub fn authority(&self) -> &str {
        self.uri.authority().map_or("", Authority::as_str)
    }

    /// The proxy, unless it only carries the bytes of an encrypted connection.
    pub fn proxy_that_reads(&self) -> Option<&Intercept> {
        self.proxy.as_ref().filter(|_| self.url.scheme() == "http")
    }
}

/// Names a request in its errors.
pub(crate) struct RequestName {
    pub(super) method: String,
    pub(super) target: Arc<Target>,
}

impl RequestName {
    /// Puts the name before an error's message.
    pub fn explain(&self, error: Error) -> Error {
        error.context(self).with_url(self.url())
    }

    pub fn url(&self) -> &Url {
        &self.target.url
    }
}

impl fmt::Display for RequestName {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{} {}", self.method, shown(self.url()))?;
        match (self.target.proxy.as_ref()).and_then(|it| it.uri().authority()) {
            Some(proxy) => write!(out, " through the proxy {proxy}"),
            None => Ok(()),
        }
    }
}

/// An `http` or `https` URL, which with a base may be relative. The `Uri` is what is sent of it.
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
pub(super) fn authorization(url: &Url) -> Option<String> {
    if url.username().is_empty() && url.password().is_none() {
        return None;
    }
    let login = [url.username(), ":", url.password().unwrap_or_default()].concat();
    let login: Vec<u8> = percent_decode_str(&login).collect();
    Some(format!("Basic {}", BASE64_STANDARD.encode(login)))
}

/// A URL without its password and query, which may hold secrets.
pub(super) fn shown(url: &Url) -> String {
    format!(
        "{}://{}",
        url.scheme(),
        &url[Position::BeforeHost..Position::AfterPath]
    )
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
