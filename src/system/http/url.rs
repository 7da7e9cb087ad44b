//! The URLs that requests go to, and percent-encoding for the values in them.

use std::borrow::Cow;
use std::fmt;

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use hyper::Uri;
use percent_encoding::{
    AsciiSet, CONTROLS, NON_ALPHANUMERIC, percent_decode_str, percent_encode, utf8_percent_encode,
};
use url::{ParseError, Position};

use crate::error::{Error, ErrorKind, Result};
use crate::formats::one_or_many;
use crate::limits::describe_size;
use crate::value::{Map, Value};

/// A key is repeated for each item of its list, so a small value could make a vast query.
const LONGEST_QUERY: usize = 8 * 1024 * 1024;

/// All but RFC 3986's unreserved characters.
pub(crate) const COMPONENT: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'.')
    .remove(b'_')
    .remove(b'~');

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

/// Percent-encodes text so that it stays one value in any part of a URL.
pub(crate) fn encode(text: impl AsRef<[u8]>) -> String {
    percent_encode(text.as_ref(), COMPONENT).to_string()
}

/// Refuses a value, put in at one of these ascending offsets, that makes `.` or `..` of a segment
/// of the path. No encoding would help: servers read `%2E` as a dot before they resolve the path.
pub(crate) fn refuse_dot_segments(url: &str, values_at: &[usize]) -> Result<()> {
    let mut start = 0;
    for segment in before(before(url.trim_end(), '#'), '?').split('/') {
        let end = start + segment.len();
        let next_value = values_at.get(values_at.partition_point(|at| *at < start));
        if matches!(segment, "." | "..") && next_value.is_some_and(|at| *at <= end) {
            return Err(ErrorKind::BadRequest.because(format!(
                "a value makes `{segment}` in the URL's path, which would lead to another path"
            )));
        }
        start = end + 1;
    }
    Ok(())
}

/// `a=1&b=2`. A list repeats its key, and a null is left out.
pub(crate) fn encode_query(parameters: &Map) -> Result<String> {
    let mut query = String::new();
    for (key, value) in parameters.iter() {
        for item in one_or_many(value)
            .iter()
            .filter(|item| **item != Value::Null)
        {
            let text = item.to_text();
            if query.len() + key.len() + text.len() > LONGEST_QUERY {
                let limit = describe_size(LONGEST_QUERY);
                return Err(ErrorKind::Limit.because(format!("the query is over {limit}")));
            }
            query.extend([&encode(key), "=", &encode(&*text), "&"]);
        }
    }
    query.pop();
    Ok(query)
}

/// An `http` or `https` URL. It prints without its password and query, which may hold secrets.
pub(crate) struct Url {
    parsed: url::Url,
    /// The URL without its user, password and fragment, which are not sent.
    target: Uri,
}

impl Url {
    pub fn parse(text: &str) -> Result<Self> {
        // The parser skips extra slashes, and so would take the path's first word for the host.
        if (text.split_once(':')).is_some_and(|(_, rest)| rest.starts_with("///")) {
            return Err(invalid(
                text,
                &"it must begin with http:// or https:// and a host",
            ));
        }
        Self::resolve(None, text)
    }

    /// Where a `Location` header leads from here.
    pub fn join(&self, location: &str) -> Result<Self> {
        Self::resolve(Some(&self.parsed), location)
    }

    fn resolve(base: Option<&url::Url>, text: &str) -> Result<Self> {
        let encoded = Cow::from(utf8_percent_encode(text.trim(), UNSENDABLE));
        let parsed = match url::Url::options().base_url(base).parse(&encoded) {
            Ok(parsed) if matches!(parsed.scheme(), "http" | "https") => parsed,
            Ok(_) | Err(ParseError::RelativeUrlWithoutBase) => {
                return Err(invalid(text, &"it must begin with http:// or https://"));
            }
            Err(why) => return Err(invalid(text, &why)),
        };
        let rest = &parsed[Position::BeforeHost..Position::AfterQuery];
        let target = Uri::try_from([parsed.scheme(), "://", rest].concat());
        let target = target.map_err(|why| invalid(text, &why))?;
        Ok(Self { parsed, target })
    }

    pub fn request_target(&self) -> Uri {
        self.target.clone()
    }

    pub fn host(&self) -> &str {
        self.parsed.host_str().unwrap_or_default()
    }

    pub fn port(&self) -> u16 {
        self.parsed.port_or_known_default().unwrap_or_default()
    }

    pub fn has_origin_of(&self, other: &Self) -> bool {
        self.parsed.origin() == other.parsed.origin()
    }

    /// The `Authorization` header for a `user:password@` before the host.
    pub fn authorization(&self) -> Option<String> {
        let (user, password) = (self.parsed.username(), self.parsed.password());
        if user.is_empty() && password.is_none() {
            return None;
        }
        let login = [user, ":", password.unwrap_or_default()].concat();
        let login: Vec<u8> = percent_decode_str(&login).collect();
        Some(format!("Basic {}", STANDARD.encode(login)))
    }
}

impl fmt::Display for Url {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let rest = &self.parsed[Position::BeforeHost..Position::AfterPath];
        write!(out, "{}://{rest}", self.parsed.scheme())
    }
}

fn before(text: &str, mark: char) -> &str {
    text.split_once(mark).map_or(text, |(start, _)| start)
}

/// Shows only the host, since the rest may hold secrets.
fn invalid(url: &str, why: &dyn fmt::Display) -> Error {
    let url = before(before(url.trim(), '#'), '?');
    let start = url.rsplit_once('@').or(url.split_once("://"));
    let shown = before(start.map_or(url, |(_, rest)| rest), '/');
    ErrorKind::BadRequest.because(format!("`{shown:.200}` is not a usable URL: {why}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_redirect_is_resolved_against_the_url_that_gave_it() {
        let base = Url::parse("http://a.test/b/c/d?q").unwrap();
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
            assert_eq!(base.join(location).unwrap().target.to_string(), expected);
        }
        assert!(base.join("file:///notes").is_err());
    }

    #[test]
    fn a_password_becomes_a_header_and_is_never_printed() {
        let url = Url::parse("http://ada:p%40ss@a.test/x?key=k").unwrap();
        assert_eq!(url.authorization().as_deref(), Some("Basic YWRhOnBAc3M="));
        assert_eq!(url.to_string(), "http://a.test/x");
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
            assert!(Url::parse(text).is_err(), "{text}");
        }
    }
}
