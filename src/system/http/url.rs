//! URLs as people write them, and as servers send them in redirects.

use std::fmt;

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use hyper::Uri;
use percent_encoding::{AsciiSet, CONTROLS, NON_ALPHANUMERIC, percent_decode_str, percent_encode};

use crate::error::{Error, ErrorKind, Result};
use crate::formats::one_or_many;
use crate::limits::describe_size;
use crate::value::{Map, Value};

/// A long key over a long list would otherwise multiply without bound.
const LONGEST_QUERY: usize = 8 * 1024 * 1024;

/// All but RFC 3986's unreserved characters.
pub(crate) const COMPONENT: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'.')
    .remove(b'_')
    .remove(b'~');

/// What a request line can't carry. `%` stays, so that nothing is encoded twice.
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

/// An `http` or `https` URL. It prints without its password and query, where secrets travel.
pub(crate) struct Url {
    pub uri: Uri,
    /// The `Authorization` header for a `user:password@` before the host.
    pub authorization: Option<String>,
}

impl Url {
    pub fn parse(text: &str) -> Result<Self> {
        let text = before(text.trim(), '#');
        let (scheme, rest) = text.split_once("://").unwrap_or(("", text));
        let scheme = scheme.to_ascii_lowercase();
        let (authority, target) = rest.split_at(rest.find(['/', '?']).unwrap_or(rest.len()));
        let (user, host) = authority.rsplit_once('@').unwrap_or(("", authority));
        let refuse = |why: &str| invalid(&format!("{host}{}", before(target, '?')), why);
        if scheme != "http" && scheme != "https" {
            return Err(refuse("it must begin with http:// or https://"));
        }
        if !host.is_ascii() {
            return Err(refuse("write the host in its ASCII (xn--) form"));
        }
        let port = host.rsplit_once(':').map_or("", |(_, port)| port);
        if !port.is_empty() && !host.ends_with(']') && port.parse::<u16>().is_err() {
            return Err(refuse("the port must be a number up to 65535"));
        }
        let slash = if target.starts_with('/') { "" } else { "/" };
        let sendable = percent_encode(target.as_bytes(), UNSENDABLE);
        let uri: Uri = format!("{scheme}://{host}{slash}{sendable}")
            .parse()
            .map_err(|why| refuse(&format!("{why}")))?;
        if uri.host().is_none_or(str::is_empty) {
            return Err(refuse("it has no host"));
        }
        let authorization = (!user.is_empty()).then(|| basic_authorization(user));
        Ok(Self { uri, authorization })
    }

    pub fn is_secure(&self) -> bool {
        self.uri.scheme_str() == Some("https")
    }

    pub fn host(&self) -> &str {
        self.uri.host().unwrap_or_default()
    }

    pub fn port(&self) -> u16 {
        let usual = if self.is_secure() { 443 } else { 80 };
        self.uri.port_u16().unwrap_or(usual)
    }

    pub fn has_origin_of(&self, other: &Self) -> bool {
        self.is_secure() == other.is_secure()
            && self.port() == other.port()
            && self.host().eq_ignore_ascii_case(other.host())
    }

    /// Where a `Location` header leads from here (RFC 3986, section 5.2).
    pub fn join(&self, location: &str) -> Result<Self> {
        let location = before(location.trim(), '#');
        let (path, query) = location.split_at(before(location, '?').len());
        if before(path, '/').contains(':') {
            return Self::parse(location);
        }
        if path.starts_with("//") {
            return Self::parse(&format!("{}:{location}", self.scheme()));
        }
        let here = self.uri.path();
        let path = match path.chars().next() {
            None if query.is_empty() => return Self::parse(&self.uri.to_string()),
            None => here.to_owned(),
            Some('/') => remove_dots(path),
            Some(_) => {
                let folder = here.rsplit_once('/').map_or("", |(folder, _)| folder);
                remove_dots(&format!("{folder}/{path}"))
            }
        };
        Self::parse(&format!("{}{path}{query}", self.origin()))
    }

    fn scheme(&self) -> &str {
        self.uri.scheme_str().unwrap_or_default()
    }

    fn origin(&self) -> String {
        let authority = self.uri.authority().map_or("", |found| found.as_str());
        format!("{}://{authority}", self.scheme())
    }
}

impl fmt::Display for Url {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}{}", self.origin(), self.uri.path())
    }
}

fn before(text: &str, mark: char) -> &str {
    text.split_once(mark).map_or(text, |(start, _)| start)
}

fn invalid(url: &str, why: &str) -> Error {
    let shown: String = url.chars().take(200).collect();
    ErrorKind::BadRequest.because(format!("`{shown}` is not a usable URL: {why}"))
}

fn basic_authorization(user: &str) -> String {
    let mut credentials: Vec<u8> = percent_decode_str(user).collect();
    if !user.contains(':') {
        credentials.push(b':');
    }
    format!("Basic {}", STANDARD.encode(credentials))
}

fn remove_dots(path: &str) -> String {
    let mut kept = Vec::new();
    for segment in path.split('/').skip(1) {
        match segment {
            "." => {}
            ".." => drop(kept.pop()),
            name => kept.push(name),
        }
    }
    if path.ends_with("/.") || path.ends_with("/..") {
        kept.push("");
    }
    format!("/{}", kept.join("/"))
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
            ("//b.test:81", "http://b.test:81/"),
            ("HTTPS://b.test/é x", "https://b.test/%C3%A9%20x"),
        ] {
            assert_eq!(base.join(location).unwrap().uri.to_string(), expected);
        }
        assert!(base.join("file:///notes").is_err());
    }

    #[test]
    fn a_password_becomes_a_header_and_is_never_printed() {
        let url = Url::parse("http://ada:p%40ss@a.test/x?key=k").unwrap();
        assert_eq!(url.authorization.as_deref(), Some("Basic YWRhOnBAc3M="));
        assert_eq!(url.to_string(), "http://a.test/x");
    }

    #[test]
    fn what_is_not_a_url_is_refused() {
        for text in [
            "",
            "a.test/x",
            "http://",
            "http://a.test:99999",
            "http://a b",
        ] {
            assert!(Url::parse(text).is_err(), "{text}");
        }
    }
}
