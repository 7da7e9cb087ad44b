//! The outgoing proxies that `HTTP_PROXY`, `HTTPS_PROXY` and `NO_PROXY` name.

use std::net::IpAddr;
use std::sync::LazyLock;

use hyper::Uri;
use hyper::http::uri::Authority;
use hyper_util::client::proxy::matcher::{Intercept, Matcher};

use crate::error::{ErrorKind, Result};

/// `None` if no request goes through a proxy.
static PROXIES: LazyLock<Option<Proxies>> = LazyLock::new(Proxies::from_environment);

/// Takes the place of a proxy that can't be used, so that `NO_PROXY` still says what is refused.
const UNUSABLE: &str = "unusable.invalid";

struct Proxies {
    matcher: Matcher,
    /// The matcher knows no ports. So each entry of `NO_PROXY` that has one gets its own.
    by_port: Vec<(u16, Matcher)>,
}

/// The proxy for a URL, if it has one. Its address holds no password.
pub(super) fn proxy_for(target: &Uri) -> Result<Option<Intercept>> {
    let Some(proxies) = PROXIES.as_ref().filter(|_| !is_loopback(target)) else {
        return Ok(None);
    };
    match proxies.intercept(target) {
        // Going around it would send what the operator meant for the proxy.
        Some(proxy) if proxy.uri().host() == Some(UNUSABLE) => {
            let name = target.scheme_str().unwrap_or_default().to_uppercase();
            Err(ErrorKind::Unavailable
                .because(format!("{name}_PROXY is not the URL of an HTTP proxy"))
                .with_hint(
                    "write it as http://user:password@host:3128, with the password percent-encoded",
                ))
        }
        proxy => Ok(proxy),
    }
}

impl Proxies {
    fn from_environment() -> Option<Self> {
        let [http, https] = ["http_proxy", "https_proxy"].map(|it| variable(it).map(proxy_url));
        let exempt = variable("no_proxy").unwrap_or_default();
        let exempt: Vec<_> = exempt.split(',').map(str::trim).collect();
        if (http.is_none() && https.is_none()) || exempt.contains(&"*") {
            return None;
        }
        // `*.example.com` is often written for `.example.com`.
        let exempt: Vec<_> = exempt.iter().map(|it| it.trim_start_matches('*')).collect();
        let matcher_without = |hosts: &str| {
            let builder = Matcher::builder().http(http.clone().unwrap_or_default());
            (builder.https(https.clone().unwrap_or_default()).no(hosts)).build()
        };
        let with_port = |entry: &&str| {
            let entry: Authority = entry.parse().ok()?;
            let host = entry.host().trim_matches(['[', ']']);
            Some((entry.port_u16()?, matcher_without(host)))
        };
        Some(Self {
            matcher: matcher_without(&exempt.join(",")),
            by_port: exempt.iter().filter_map(with_port).collect(),
        })
    }

    fn intercept(&self, target: &Uri) -> Option<Intercept> {
        let usual_port = if target.scheme_str() == Some("https") {
            443
        } else {
            80
        };
        let port = target.port_u16().unwrap_or(usual_port);
        let mut at_port = self.by_port.iter().filter(|(own, _)| *own == port);
        let is_exempt = at_port.any(|(_, matcher)| matcher.intercept(target).is_none());
        self.matcher.intercept(target).filter(|_| !is_exempt)
    }
}

/// The lower-case name wins, as it does for curl and Python. An empty variable counts as unset.
fn variable(name: &str) -> Option<String> {
    let read = |name: &str| std::env::var(name).ok().filter(|it| !it.trim().is_empty());
    read(name).or_else(|| read(&name.to_uppercase()))
}

/// The matcher passes over a URL that it can't read, and takes a password's `@` for its end. So it
/// is given only what the `url` crate has written.
fn proxy_url(written: String) -> String {
    let scheme = if written.contains("://") {
        ""
    } else {
        "http://"
    };
    let is_usable = |url: &url::Url| {
        url.scheme() == "http"
            && &url[url::Position::BeforePath..] == "/"
            && url.as_str().parse::<Uri>().is_ok()
    };
    let url = url::Url::parse(&format!("{scheme}{}", written.trim())).ok();
    url.filter(is_usable)
        .map_or_else(|| UNUSABLE.to_owned(), String::from)
}

fn is_loopback(target: &Uri) -> bool {
    let host = target.host().unwrap_or_default();
    match host.trim_matches(['[', ']']).parse::<IpAddr>() {
        Ok(address) => address.to_canonical().is_loopback() || address.is_unspecified(),
        Err(_) => host.trim_end_matches('.').rsplit('.').next() == Some("localhost"),
    }
}
