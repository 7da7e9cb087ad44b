//! Who a request is from, and whether a browser was tricked into sending it.

use std::net::IpAddr;

use hyper::Version;
use hyper::header::HeaderValue;
use hyper::http::request::Parts;

use super::cors::Cors;
use super::keys::after_scheme;
use crate::error::{ErrorKind, Result};

/// The headers that say who a request is from.
#[derive(Default)]
pub(super) struct AccessHeaders<'a> {
    host: Option<&'a HeaderValue>,
    origin: Option<&'a HeaderValue>,
    site: Option<&'a HeaderValue>,
    pub authorization: Option<&'a HeaderValue>,
    is_proxied: bool,
}

impl<'a> AccessHeaders<'a> {
    /// A request has few headers, so one look at each is quicker than hashing four names.
    pub fn of(head: &'a Parts) -> Self {
        let mut headers = Self::default();
        for (name, value) in &head.headers {
            let field = match name.as_str() {
                "host" => &mut headers.host,
                "origin" => &mut headers.origin,
                "sec-fetch-site" => &mut headers.site,
                "authorization" => &mut headers.authorization,
                // This is how nginx's `proxy_pass` asks by default, and it adds no other sign.
                "connection" if head.version == Version::HTTP_10 => {
                    headers.is_proxied |= value.as_bytes().eq_ignore_ascii_case(b"close");
                    continue;
                }
                other => {
                    headers.is_proxied |= is_added_by_proxies(other);
                    continue;
                }
            };
            field.get_or_insert(value);
        }
        headers
    }

    pub fn bearer_token(&self) -> Option<&'a [u8]> {
        after_scheme("bearer ", self.authorization?.as_bytes())
    }

    /// Whether the request comes from a page whose origin `--cors` names.
    pub fn is_admitted_by(&self, cors: &Cors) -> bool {
        self.origin.is_some_and(|origin| cors.allows(origin))
    }

    /// Whether a page of another origin made the request, even one on another port of this host.
    pub fn is_from_other_origin(&self, own_port: u16) -> bool {
        self.is_from_other_site(own_port) || self.site.is_some_and(|site| site == "same-site")
    }

    fn is_from_other_site(&self, own_port: u16) -> bool {
        let is_own = |origin: &HeaderValue| self.is_own(origin, own_port) == Some(true);
        self.origin.is_some_and(|origin| !is_own(origin))
            || self.site.is_some_and(|site| site == "cross-site")
    }

    /// Refuses a request that another site's page made.
    pub fn check_origin(&self, own_port: u16) -> Result<()> {
        match self.is_from_other_site(own_port) {
            true => {
                Err(ErrorKind::Forbidden.because("a page of another site may not use this API"))
            }
            false => Ok(()),
        }
    }

    fn is_own(&self, origin: &HeaderValue, own_port: u16) -> Option<bool> {
        let (origin, host) = (origin.to_str().ok()?, self.host?.to_str().ok()?);
        let authority = (origin.strip_prefix("http://")).or(origin.strip_prefix("https://"))?;
        // A browser leaves the port out of `Host` only if it is the default one. If this server has
        // another, a proxy took it off, as nginx's `$host` does. Only the names can be compared
        // then, unless `Sec-Fetch-Site` says that the origin differs.
        let has_lost_port = !matches!(own_port, 80 | 443)
            && self.site.is_none_or(|site| site == "same-origin")
            && without_port(authority).eq_ignore_ascii_case(host);
        Some(has_lost_port || authority.eq_ignore_ascii_case(host))
    }

    /// Refuses a request that a proxy passed on: it comes from loopback, but its sender is anyone.
    pub fn check_not_proxied(&self) -> Result<()> {
        match self.is_proxied {
            true => Err(ErrorKind::Forbidden
                .because("without a token, the server doesn't answer through a proxy")
                .with_hint("set MOONFENCE_TOKEN, or give --token-file")),
            false => Ok(()),
        }
    }

    /// Refuses a `Host` that isn't loopback, against DNS rebinding: a site can point its own name
    /// at 127.0.0.1.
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

fn is_added_by_proxies(header: &str) -> bool {
    header.starts_with("x-forwarded-")
        || matches!(
            header,
            "forwarded"
                | "via"
                | "x-real-ip"
                | "x-client-ip"
                | "true-client-ip"
                | "cf-connecting-ip"
        )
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
