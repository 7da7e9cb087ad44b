//! Who a request is from, and whether a browser was tricked into sending it.

use std::net::IpAddr;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use base64::Engine;
use hyper::HeaderMap;
use hyper::header::HeaderValue;
use ring::digest::{Digest, SHA256, digest};

use super::cors::Cors;
use crate::error::{Error, ErrorKind, Result};

/// What a request may do. Each allows all that those before it do.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Rights {
    None,
    ListAndCall,
    Full,
}

/// The tokens' hashes. Comparing hashes tells a stopwatch nothing about a token.
pub(crate) struct Tokens {
    full: Option<Hash>,
    call: Option<Hash>,
}

/// It can be replaced while requests read it, and they take no lock. Meanwhile it fits no token.
#[derive(Default)]
struct Hash([AtomicU64; 4]);

impl Hash {
    fn words(digest: &Digest) -> impl Iterator<Item = u64> {
        let (words, _) = digest.as_ref().as_chunks();
        words.iter().copied().map(u64::from_le_bytes)
    }

    fn set(&self, token: &str) {
        let digest = digest(&SHA256, token.as_bytes());
        for (own, word) in self.0.iter().zip(Self::words(&digest)) {
            own.store(word, Relaxed);
        }
    }

    fn is(&self, digest: &Digest) -> bool {
        let own = self.0.iter().map(|word| word.load(Relaxed));
        own.eq(Self::words(digest))
    }
}

impl Tokens {
    pub fn new(full: Option<&str>, call: Option<&str>) -> Self {
        let hash = |token| {
            let hash = Hash::default();
            hash.set(token);
            hash
        };
        Self {
            full: full.map(hash),
            call: call.map(hash),
        }
    }

    /// Replaces the full token, if there is one.
    pub fn replace(&self, token: &str) {
        if let Some(full) = &self.full {
            full.set(token);
        }
    }

    pub(super) fn are_set(&self) -> bool {
        self.full.is_some() || self.call.is_some()
    }

    pub(super) fn rights_of(&self, claims: &Claims) -> Rights {
        if !self.are_set() {
            return Rights::Full;
        }
        let Some(shown) = claims.authorization.and_then(token_in) else {
            return Rights::None;
        };
        let fits = |token: &Option<Hash>| token.as_ref().is_some_and(|token| token.is(&shown));
        if fits(&self.full) {
            Rights::Full
        } else if fits(&self.call) {
            Rights::ListAndCall
        } else {
            Rights::None
        }
    }
}

impl Rights {
    /// The error for a request with these rights that needs more.
    pub fn refusal(self) -> Error {
        let hint = "send `Authorization: Bearer TOKEN`; the command line reads MOONFENCE_TOKEN";
        match self {
            Self::None => ErrorKind::Unauthorized
                .because("the token is missing or wrong")
                .with_hint(hint),
            _ => ErrorKind::Forbidden.because("the call token may only list and call nodes"),
        }
    }
}

/// The headers that say who a request is from.
#[derive(Default)]
pub(super) struct Claims<'a> {
    host: Option<&'a HeaderValue>,
    origin: Option<&'a HeaderValue>,
    site: Option<&'a HeaderValue>,
    authorization: Option<&'a HeaderValue>,
}

impl<'a> Claims<'a> {
    /// A request has few headers, so one look at each is quicker than hashing four names.
    pub fn of(headers: &'a HeaderMap) -> Self {
        let mut claims = Self::default();
        for (name, value) in headers {
            let claim = match name.as_str() {
                "host" => &mut claims.host,
                "origin" => &mut claims.origin,
                "sec-fetch-site" => &mut claims.site,
                "authorization" => &mut claims.authorization,
                _ => continue,
            };
            claim.get_or_insert(value);
        }
        claims
    }

    /// Lets a page of an allowed origin in. A browser sends Basic credentials by itself, so from
    /// there they don't count.
    pub fn admit(&mut self, cors: &Cors, own_port: u16) {
        if self.origin.is_some_and(|it| cors.allows(it)) && self.check_origin(own_port).is_err() {
            let is_bearer = |it: &&HeaderValue| {
                (it.as_bytes().get(..7)).is_some_and(|it| it.eq_ignore_ascii_case(b"bearer "))
            };
            self.authorization = self.authorization.filter(is_bearer);
            (self.origin, self.site) = (None, None);
        }
    }

    /// Refuses a request that another site's page made.
    pub fn check_origin(&self, own_port: u16) -> Result<()> {
        let is_own = |origin: &HeaderValue| self.is_own(origin, own_port) == Some(true);
        let is_foreign = self.origin.is_some_and(|origin| !is_own(origin))
            || self.site.is_some_and(|site| site == "cross-site");
        match is_foreign {
            true => {
                Err(ErrorKind::Forbidden.because("a page of another site may not use this API"))
            }
            false => Ok(()),
        }
    }

    fn is_own(&self, origin: &HeaderValue, own_port: u16) -> Option<bool> {
        let (origin, host) = (origin.to_str().ok()?, self.host?.to_str().ok()?);
        let authority = (origin.strip_prefix("http://")).or(origin.strip_prefix("https://"))?;
        // A browser leaves out only a default port, so here a proxy has taken it off, as nginx's
        // `$host` does. The names are then all there is to compare, unless the browser says more.
        let has_lost_port = !matches!(own_port, 80 | 443)
            && self.site.is_none_or(|site| site == "same-origin")
            && without_port(authority).eq_ignore_ascii_case(host);
        Some(has_lost_port || authority.eq_ignore_ascii_case(host))
    }

    /// Refuses a name that isn't this machine's: a site can point its own name at 127.0.0.1.
    pub fn check_host(&self) -> Result<()> {
        match self.host {
            Some(host) if !host.to_str().is_ok_and(is_loopback) => Err(ErrorKind::Forbidden
                .because(
                    "without a token, the server answers only to localhost and loopback addresses",
                )
                .with_hint("set MOONFENCE_TOKEN to serve under another name")),
            _ => Ok(()),
        }
    }
}

/// The hash of the bearer token, or of the Basic password.
fn token_in(authorization: &HeaderValue) -> Option<Digest> {
    let header = std::str::from_utf8(authorization.as_bytes()).ok()?;
    let (scheme, rest) = header.split_once(' ')?;
    if scheme.eq_ignore_ascii_case("bearer") {
        return Some(digest(&SHA256, rest.trim().as_bytes()));
    }
    let encoded = scheme
        .eq_ignore_ascii_case("basic")
        .then_some(rest.trim())?;
    let pair = base64::engine::general_purpose::STANDARD
        .decode(encoded)
        .ok()?;
    let colon = pair.iter().position(|byte| *byte == b':')?;
    Some(digest(&SHA256, &pair[colon + 1..]))
}

fn without_port(host: &str) -> &str {
    match host.rsplit_once(':') {
        Some((name, port)) if port.bytes().all(|byte| byte.is_ascii_digit()) => name,
        _ => host,
    }
}

fn is_loopback(host: &str) -> bool {
    let name = without_port(host);
    name == "127.0.0.1"
        || name
            .strip_suffix('.')
            .unwrap_or(name)
            .eq_ignore_ascii_case("localhost")
        || name
            .trim_matches(['[', ']'])
            .parse::<IpAddr>()
            .is_ok_and(|address| address.to_canonical().is_loopback())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_loopback_names_are_loopback() {
        for host in [
            "localhost",
            "LOCALHOST:80",
            "127.0.0.1:7778",
            "127.8.9.1",
            "[::1]",
            "[::1]:7778",
        ] {
            assert!(is_loopback(host), "{host}");
        }
        for host in [
            "",
            "localhost.example",
            "127.0.0.1.example:80",
            "localhost:80@example",
            "[::2]:80",
        ] {
            assert!(!is_loopback(host), "{host}");
        }
    }
}
