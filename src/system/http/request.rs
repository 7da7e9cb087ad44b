//! A request, and how a fence's options describe one.

use std::time::Duration;

use super::Identity;
use super::url::encode_query;
use crate::error::{Error, ErrorKind, Result};
use crate::formats::{duration_from_seconds, json, one_or_many, parse_duration};
use crate::limits::describe_size;
use crate::value::{Map, Value};

const OPTIONS: [&str; 7] = [
    "query",
    "headers",
    "json",
    "body",
    "timeout",
    "redirects",
    "ca",
];
/// A long name over a long list would otherwise multiply without bound.
const LARGEST_HEADERS: usize = 1024 * 1024;

/// One request, before any redirect.
#[derive(Debug, Clone, Default)]
pub(crate) struct Request {
    pub method: String,
    pub url: String,
    pub headers: Vec<(String, String)>,
    pub body: Vec<u8>,
    /// For the whole exchange, redirects included. It can't put off the call's deadline.
    pub timeout: Option<Duration>,
    pub identity: Identity,
    /// Whether a redirect is the reply, and is not followed.
    pub stays: bool,
    /// The certificates to trust, in place of the identity's: PEM text, or a path.
    pub ca: Option<String>,
    /// Its fence is nested, and so doesn't wait for memory for the reply.
    pub is_nested: bool,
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

    /// Shows the certificate of the credential, and trusts the authority that it names.
    pub fn on_behalf_of(mut self, credentials: &Map, target: &Map) -> Self {
        self.identity = Identity::of(credentials, target);
        self
    }

    /// A null option is absent, and an unknown one is `bad_request`.
    pub fn with_options<'a>(
        mut self,
        options: impl IntoIterator<Item = (&'a str, &'a Value)>,
    ) -> Result<Self> {
        let mut content = None;
        for (name, value) in options {
            match (name, value) {
                (_, Value::Null) if OPTIONS.contains(&name) => {}
                ("query", Value::String(query)) => self.add_query(query),
                ("query", _) => self.add_query(&encode_query(as_map(name, value)?)?),
                ("headers", _) => self.add_headers(as_map(name, value)?)?,
                ("timeout", _) => self.timeout = Some(as_duration(value)?),
                ("redirects", Value::Bool(follows)) => self.stays = !follows,
                ("redirects", _) => return Err(refuse("a request's `redirects` is true or false")),
                ("ca", Value::String(ca)) => self.ca = Some(ca.clone()),
                ("ca", _) => return Err(refuse("a request's `ca` is PEM text, or a file's path")),
                ("json" | "body", _) if content.is_some() => {
                    return Err(refuse("a request takes `json` or `body`, not both"));
                }
                ("json" | "body", _) => content = Some((name, value)),
                _ => {
                    let error = refuse(format!("a request has no option `{name}`"));
                    let known = format!("the options are {}", OPTIONS.join(", "));
                    return Err(error.with_hint(known).suggest(name, OPTIONS));
                }
            }
        }
        match content {
            Some(("body", Value::String(text))) => self.body = text.clone().into_bytes(),
            Some((_, value)) => self.set_json(value),
            None => {}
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
                if size > LARGEST_HEADERS {
                    let limit = describe_size(LARGEST_HEADERS);
                    return Err(ErrorKind::Limit.because(format!("the headers are over {limit}")));
                }
                self.headers.push((name.into(), text.into()));
            }
        }
        Ok(())
    }
}

fn refuse(message: impl Into<String>) -> Error {
    ErrorKind::BadRequest.because(message)
}

fn as_map<'a>(name: &str, value: &'a Value) -> Result<&'a Map> {
    static EMPTY: Map = Map::new();
    match value {
        Value::Map(map) => Ok(map),
        // An empty Lua table arrives as a list.
        Value::List(items) if items.is_empty() => Ok(&EMPTY),
        other => Err(refuse(format!(
            "a request's `{name}` must be a map, not {}",
            other.describe()
        ))),
    }
}

fn as_duration(value: &Value) -> Result<Duration> {
    let seconds = value.as_float().and_then(duration_from_seconds);
    seconds
        .map_or_else(|| parse_duration(&value.to_text()), Ok)
        .map_err(|why| refuse(format!("a request's `timeout`: {why}")))
}
