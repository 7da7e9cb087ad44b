//! The other origins whose pages may use the server.

use hyper::header::{self, HeaderValue};
use hyper::http::request::Parts;
use hyper::{Method, StatusCode, Uri};

use super::response::{self, Response};

const ANY: &str = "*";

/// The origins of `--cors`, spelt as in a browser's `Origin` header.
#[derive(Default)]
pub(crate) struct Cors(pub Vec<String>);

impl Cors {
    /// Reads one value of `--cors`.
    pub fn read_origin(text: &str) -> Result<String, &'static str> {
        let spell = || {
            let uri: Uri = text.to_ascii_lowercase().parse().ok()?;
            let (scheme, authority) = (uri.scheme_str()?, uri.authority()?);
            let is_bare = uri.path() == "/" && !text.contains(['?', '#', '@', '*']);
            is_bare.then(|| match (scheme, authority.port_u16()) {
                ("http", Some(80)) | ("https", Some(443)) => {
                    format!("{scheme}://{}", authority.host())
                }
                _ => format!("{scheme}://{authority}"),
            })
        };
        let origin = if text == ANY {
            Some(ANY.to_owned())
        } else {
            spell()
        };
        origin.ok_or("write an origin such as https://app.example, with no path, or `*`")
    }

    pub fn is_for_anyone(&self) -> bool {
        self.0.iter().any(|origin| origin == ANY)
    }

    #[inline]
    pub(super) fn is_on(&self) -> bool {
        !self.0.is_empty()
    }

    pub(super) fn allows(&self, origin: &HeaderValue) -> bool {
        self.is_for_anyone() || self.0.iter().any(|allowed| origin == allowed)
    }

    /// A browser asks first, and without a token, whether it may send a request.
    pub(super) fn preflight(&self, head: &Parts) -> Option<Response> {
        let asked = |name| head.headers.get(name).cloned();
        let method = asked(header::ACCESS_CONTROL_REQUEST_METHOD)?;
        if head.method != Method::OPTIONS || !self.allows(&asked(header::ORIGIN)?) {
            return None;
        }
        let mut response = response::empty(StatusCode::NO_CONTENT);
        let headers = response.headers_mut();
        headers.insert(header::ACCESS_CONTROL_ALLOW_METHODS, method);
        headers.insert(header::ACCESS_CONTROL_MAX_AGE, 600.into());
        if let Some(names) = asked(header::ACCESS_CONTROL_REQUEST_HEADERS) {
            headers.insert(header::ACCESS_CONTROL_ALLOW_HEADERS, names);
        }
        Some(response)
    }

    /// Adds the headers that let an allowed origin's page read the response.
    pub(super) fn add_headers(&self, origin: Option<&HeaderValue>, response: &mut Response) {
        let (headers, any) = (response.headers_mut(), HeaderValue::from_static(ANY));
        // A header map has a maximum size, which a node's own headers may have reached.
        let _full = headers.try_append(header::VARY, HeaderValue::from_static("Origin"));
        if let Some(origin) = origin.filter(|it| self.allows(it)) {
            let allowed = if self.is_for_anyone() { &any } else { origin };
            headers.remove(header::ACCESS_CONTROL_ALLOW_CREDENTIALS);
            let _full = headers.try_insert(header::ACCESS_CONTROL_ALLOW_ORIGIN, allowed.clone());
            let _full = headers.try_insert(header::ACCESS_CONTROL_EXPOSE_HEADERS, any);
        }
    }
}
