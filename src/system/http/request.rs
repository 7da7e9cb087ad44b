//! A request, and how a fence's options describe one.

use std::time::Duration;

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::Identity;
use super::target::{RequestName, Target, parse_url};
use crate::error::{Error, ErrorKind, Result};
use crate::formats::percent::encode_query;
use crate::formats::{Seconds, json, one_or_many, read_options};
use crate::limits::describe_size;
use crate::value::{Map, Value};

/// A header's name is repeated for each item of its list, so a small value could make a vast request.
const MAX_HEADERS_SIZE: usize = 1024 * 1024;

/// One request, before any redirect.
#[derive(Debug, Clone, Default)]
pub(crate) struct Request {
    /// In upper case.
    pub method: String,
    pub url: String,
    pub headers: Vec<(String, String)>,
    pub body: Vec<u8>,
    /// For the whole exchange, redirects included. It can't put off the call's deadline.
    pub timeout: Option<Duration>,
    pub identity: Identity,
    /// Whether a redirect is the reply, and is not followed.
    pub ignores_redirects: bool,
    /// The certificates to trust, in place of the identity's: PEM text, or a path.
    pub ca: Option<String>,
    /// Whether another fence is waiting for this one, in which case the reply can't wait for memory.
    pub is_nested: bool,
}

#[derive(Deserialize)]
struct Options<'a> {
    query: Option<Value>,
    headers: Option<Map>,
    /// These two may be large, and so are not copied.
    json: Option<IgnoredAny>,
    body: Option<IgnoredAny>,
    timeout: Option<Seconds>,
    redirects: Option<bool>,
    ca: Option<&'a str>,
}

impl Request {
    /// A request with no headers and no body.
    pub fn new(method: &str, url: impl Into<String>) -> Self {
        Self {
            method: method.to_ascii_uppercase(),
            url: url.into(),
            ..Self::default()
        }
    }

    /// The method and the host, for a trace. The rest of a URL often holds a secret.
    pub fn summary(&self) -> String {
        match parse_url(&self.url, None) {
            Ok((url, _)) => format!("{} {}", self.method, url.host_str().unwrap_or_default()),
            Err(_) => self.method.clone(),
        }
    }

    /// Names the request in an error, without the password and the query.
    pub fn name(&self) -> Result<RequestName> {
        Ok(RequestName {
            method: self.method.to_string(),
            target: Target::of(&self.url)?,
        })
    }

    /// Presents the credential's client certificate, and trusts the authority that it names.
    pub fn on_behalf_of(mut self, credentials: &Map, target: &Map) -> Self {
        self.identity = Identity::of(credentials, target);
        self
    }

    /// A null option is absent, and an unknown one is `bad_request`.
    pub fn with_options(mut self, given: &Map) -> Result<Self> {
        if given.is_empty() {
            return Ok(self);
        }
        let options: Options<'_> = read_options("a request", given)?;
        match &options.query {
            Some(Value::String(query)) => self.add_query(query),
            Some(Value::Map(parameters)) => self.add_query(&encode_query(parameters)?),
            // An empty Lua table arrives as a list.
            Some(Value::List(items)) if items.is_empty() => {}
            Some(other) => {
                return Err(refuse(format!(
                    "`query` must be a map, not {}",
                    other.describe()
                )));
            }
            None => {}
        }
        self.add_headers(&options.headers.unwrap_or_default())?;
        self.timeout = options.timeout.map(|seconds| seconds.0);
        self.ignores_redirects = options.redirects == Some(false);
        self.ca = options.ca.map(str::to_owned);
        match (
            options.json.and(given.get("json")),
            options.body.and(given.get("body")),
        ) {
            (Some(_), Some(_)) => return Err(refuse("a request takes `json` or `body`, not both")),
            (None, Some(Value::String(text))) => self.body = text.clone().into_bytes(),
            (Some(value), None) | (None, Some(value)) => self.set_json(value),
            (None, None) => {}
        }
        Ok(self)
    }

    /// Makes a value the body, and says that it is JSON unless a content type is set.
    pub fn set_json(&mut self, value: &Value) {
        self.body.clear();
        json::write(&mut self.body, value);
        let is_type = |(name, _): &(String, String)| name.eq_ignore_ascii_case("content-type");
        if !self.headers.iter().any(is_type) {
            self.headers
                .push(("content-type".into(), "application/json".into()));
        }
    }

    fn add_query(&mut self, query: &str) {
        if query.is_empty() {
            return;
        }
        let end = self.url.find('#').unwrap_or(self.url.trim_end().len());
        self.url.truncate(end);
        if !self.url.contains('?') {
            self.url.push('?');
        } else if !self.url.ends_with(['?', '&']) {
            self.url.push('&');
        }
        self.url.push_str(query);
    }

    /// A list repeats its header, and a null is left out.
    fn add_headers(&mut self, headers: &Map) -> Result<()> {
        let mut size = 0;
        for (name, value) in headers.iter() {
            for item in one_or_many(value)
                .iter()
                .filter(|item| **item != Value::Null)
            {
                let text = item.to_text();
                size += name.len() + text.len();
                if size > MAX_HEADERS_SIZE {
                    let limit = describe_size(MAX_HEADERS_SIZE);
                    return Err(ErrorKind::Limit.because(format!("the headers are over {limit}")));
                }
                self.headers.push((name.into(), text.into()));
            }
        }
        Ok(())
    }
}

/// A URL as it is sent.
pub(crate) fn normalize_url(text: &str) -> Result<String> {
    Ok(parse_url(text, None)?.1.to_string())
}

fn refuse(message: impl Into<String>) -> Error {
    ErrorKind::BadRequest.because(message)
}
