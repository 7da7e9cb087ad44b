//! A running server, for `--server`.

use std::time::{Duration, Instant};

use crate::error::{Error, ErrorKind, Result};
use crate::formats::json;
use crate::limits::Limits;
use crate::node::Parameter;
use crate::runtime::Given;
use crate::system::http::url::encode;
use crate::system::{Permissions, http};
use crate::value::{Map, Value};

/// The server keeps its own deadlines; this one is only for a server that never answers.
const PATIENCE: Duration = Duration::from_secs(600);

pub(super) const NO_QUERY: &[(&str, &str)] = &[];

pub(super) struct Remote {
    base: String,
    token: Option<String>,
    client: http::Client,
    patience: Duration,
}

impl Remote {
    pub fn new(
        url: &str,
        token: Option<String>,
        mut limits: Limits,
        timeout: Option<Duration>,
    ) -> Self {
        let scheme = if url.contains("://") { "" } else { "http://" };
        // The largest result, and its envelope.
        limits.output_size = limits.output_size.saturating_mul(2);
        Self {
            base: format!("{scheme}{}", url.trim_end_matches('/')),
            token,
            client: http::Client::new(&limits, Permissions::default()),
            patience: timeout.unwrap_or(PATIENCE),
        }
    }

    /// Text parameters go in the query, where the server types them as it would here.
    pub async fn call(&self, target: &str, params: Given) -> Result<http::Reply> {
        let (mut query, mut body) = (Vec::new(), Map::new());
        for (key, parameter) in params {
            match parameter {
                Parameter::Text(text) => query.push((key, text)),
                Parameter::Value(value) => {
                    query.retain(|(earlier, _)| *earlier != key);
                    body.insert(key, value);
                }
            }
        }
        self.send("call", target, &query, Some(body)).await
    }

    /// A GET of `/api/ROUTE/NAME`, or with a body a POST. An error in the reply is an `Err`.
    pub async fn send(
        &self,
        route: &str,
        name: &str,
        query: &[(impl AsRef<str>, impl AsRef<str>)],
        body: Option<Map>,
    ) -> Result<http::Reply> {
        let mut url = format!("{}/api/{route}", self.base);
        if !name.is_empty() {
            url = format!("{url}/{}", encode(name).replace("%2F", "/"));
        }
        for (number, (key, value)) in query.iter().enumerate() {
            url.push(if number == 0 { '?' } else { '&' });
            url += &format!("{}={}", encode(key.as_ref()), encode(value.as_ref()));
        }
        let mut headers = vec![("content-type".to_owned(), "application/json".to_owned())];
        headers.extend(
            self.token
                .iter()
                .map(|token| ("authorization".to_owned(), format!("Bearer {token}"))),
        );
        let request = http::Request {
            method: if body.is_some() { "POST" } else { "GET" }.to_owned(),
            url,
            headers,
            body: body
                .map(|body| Value::from(body).to_string().into_bytes())
                .unwrap_or_default(),
            ..http::Request::default()
        };
        let reply = self
            .client
            .send(request, Instant::now() + self.patience)
            .await;
        let reply = reply.map_err(|error| match error.kind() {
            ErrorKind::FenceError => error.with_kind(ErrorKind::Unavailable),
            _ => error,
        })?;
        if reply.status < 400 {
            Ok(reply)
        } else {
            Err(self.error_in(&reply))
        }
    }

    fn error_in(&self, reply: &http::Reply) -> Error {
        let body = json_of(reply).unwrap_or_default();
        let logs = body
            .get("logs")
            .and_then(Value::as_list)
            .unwrap_or_default();
        match body
            .get("error")
            .and_then(Value::as_map)
            .and_then(Error::from_map)
        {
            Some(error) => error.with_logs(
                logs.iter()
                    .map(|line| line.to_text().into_owned())
                    .collect(),
            ),
            None => ErrorKind::Unavailable
                .because(format!(
                    "{} answered with status {}",
                    self.base, reply.status
                ))
                .with_hint("is that a moonfence server?"),
        }
    }
}

pub(super) fn json_of(reply: &http::Reply) -> Result<Value> {
    let failure = |error: Error| {
        error
            .with_kind(ErrorKind::Unavailable)
            .context("the server's reply")
    };
    json::parse(&reply.body, usize::MAX).map_err(failure)
}
