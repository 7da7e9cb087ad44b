//! A running server, for `--server`.

use std::time::{Duration, Instant};

use crate::cli::Settings;
use crate::error::{Error, ErrorKind, Result};
use crate::formats::json;
use crate::formats::percent::encode;
use crate::node::Parameter;
use crate::runtime::Parameters;
use crate::system::{Permissions, http};
use crate::value::{Map, Value};

/// The server keeps its own deadlines; this one is only for a server that never answers.
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(600);

pub(in crate::cli) struct Remote {
    pub(super) persist: bool,
    pub(super) read_only: bool,
    base: String,
    token: Option<String>,
    client: http::Client,
    timeout: Duration,
}

impl Remote {
    pub fn new(url: &str, settings: &Settings) -> Result<Self> {
        let mut limits = settings.limits();
        let scheme = if url.contains("://") { "" } else { "http://" };
        // The largest result, and its envelope.
        limits.output_size = limits.output_size.saturating_mul(2);
        Ok(Self {
            persist: settings.persist,
            read_only: settings.read_only,
            base: format!("{scheme}{}", url.trim_end_matches('/')),
            token: settings.token()?,
            client: http::Client::new(&limits, Permissions::default()),
            timeout: settings.limit_flags.timeout.unwrap_or(DEFAULT_TIMEOUT),
        })
    }

    /// Text parameters go in the query, where the server types them as it would here.
    pub async fn call(&self, target: &str, params: Parameters) -> Result<http::Response> {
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
        let query: Vec<_> = query.iter().map(|(key, text)| (&**key, &**text)).collect();
        self.send("call", target, &query, Some(body)).await
    }

    /// A POST that changes a node, unless it is a dry run.
    pub async fn write(&self, route: &str, slug: &str, fields: Map) -> Result<Value> {
        self.check_is_writable(fields.get("dry_run") == Some(&true.into()))?;
        json_of(&self.send(route, slug, &[], Some(fields)).await?)
    }

    pub async fn remove(&self, slug: &str, is_dry_run: bool) -> Result<Value> {
        self.check_is_writable(is_dry_run)?;
        let url = self.url("node", slug, &[("dry_run", &is_dry_run.to_string())]);
        json_of(&self.exchange(http::Request::new("DELETE", url)).await?)
    }

    fn check_is_writable(&self, is_dry_run: bool) -> Result<()> {
        match self.read_only && !is_dry_run {
            true => Err(ErrorKind::Forbidden.because("nothing is written under --read-only")),
            false => Ok(()),
        }
    }

    /// The rows of a query of the graph.
    pub async fn query(&self, sql: String, params: Map) -> Result<Value> {
        let values = [Some(sql), Some(Value::from(params).to_string())];
        let reply = self.list("query", ["sql", "params"], &values).await?;
        Ok(reply.items("rows").to_vec().into())
    }

    /// A POST with an empty body.
    pub async fn post(&self, route: &str, name: &str) -> Result<Value> {
        json_of(&self.send(route, name, &[], Some(Map::new())).await?)
    }

    /// A GET whose query has each of the keys that has a value.
    pub async fn list<const N: usize>(
        &self,
        route: &str,
        keys: [&str; N],
        values: &[Option<String>; N],
    ) -> Result<Value> {
        let pairs = keys.into_iter().zip(values);
        let given = pairs.filter_map(|(key, value)| Some((key, value.as_deref()?)));
        json_of(&self.send(route, "", &Vec::from_iter(given), None).await?)
    }

    pub async fn listing(&self) -> Result<Value> {
        json_of(&self.send("nodes", "", &[], None).await?)
    }

    /// Keeps `bench` from timing a node with side effects. The server wouldn't refuse, since each
    /// timed call is a POST.
    pub async fn refuse_side_effects(&self, target: &str) -> Result<()> {
        let (listing, slug) = (self.listing().await?, target.split(':').next());
        let is_target = |node: &&Value| node.get("slug").and_then(Value::as_str) == slug;
        let node = listing.items("nodes").iter().find(is_target);
        if node.and_then(|node| node.get("side_effects")?.as_bool()) == Some(true) {
            let message = format!("`{target}` has side effects, so it is not timed");
            return Err(ErrorKind::Forbidden.because(message));
        }
        Ok(())
    }

    /// A GET of `/api/ROUTE/NAME`, or with a body a POST. An error in the reply is an `Err`.
    pub async fn send(
        &self,
        route: &str,
        name: &str,
        query: &[(&str, &str)],
        body: Option<Map>,
    ) -> Result<http::Response> {
        let method = if body.is_some() { "POST" } else { "GET" };
        let mut request = http::Request::new(method, self.url(route, name, query));
        if let Some(body) = body {
            request.set_json(&body.into());
        }
        self.exchange(request).await
    }

    fn url(&self, route: &str, name: &str, query: &[(&str, &str)]) -> String {
        let mut url = format!("{}/api/{route}", self.base);
        if !name.is_empty() {
            url = format!("{url}/{}", encode(name).replace("%2F", "/"));
        }
        for (number, (key, value)) in query.iter().enumerate() {
            url.push(if number == 0 { '?' } else { '&' });
            url += &format!("{}={}", encode(key), encode(value));
        }
        url
    }

    async fn exchange(&self, request: http::Request) -> Result<http::Response> {
        let deadline = Instant::now() + self.timeout;
        let reply = self.client.send(self.authorized(request), deadline).await;
        match reply.map_err(unreachable)? {
            reply if reply.status < 400 => Ok(reply),
            reply => Err(self.refusal(&reply)),
        }
    }

    /// The stream at `/api/ROUTE`.
    pub async fn open(&self, route: &str) -> Result<http::ReplyBody> {
        let mut request = http::Request::new("GET", format!("{}/api/{route}", self.base));
        (request.headers).push(("accept-encoding".to_owned(), "identity".to_owned()));
        let opening =
            tokio::time::timeout(self.timeout, self.client.open(self.authorized(request)));
        let opened = opening.await.map_err(|_| Error::timed_out())?;
        opened
            .map_err(unreachable)?
            .map_err(|reply| self.refusal(&reply))
    }

    fn authorized(&self, mut request: http::Request) -> http::Request {
        let header = |token| ("authorization".to_owned(), format!("Bearer {token}"));
        request.headers.extend(self.token.as_ref().map(header));
        request
    }

    fn refusal(&self, reply: &http::Response) -> Error {
        let body = json_of(reply).unwrap_or_default();
        let told = body.get("error").and_then(Value::as_map);
        let Some(error) = told.and_then(Error::from_map) else {
            let message = format!("{} answered with status {}", self.base, reply.status);
            let error = ErrorKind::Unavailable.because(message);
            return error.with_hint("is that a moonfence server?");
        };
        let logs = body.items("logs").iter().map(|line| line.to_text().into());
        (error.with_logs(logs.collect())).with_trace(body.get("trace").cloned())
    }
}

fn unreachable(error: Error) -> Error {
    match error.kind() {
        ErrorKind::FenceError => error.with_kind(ErrorKind::Unavailable),
        _ => error,
    }
}

pub(super) fn text_of(reply: &http::Response) -> String {
    String::from_utf8_lossy(&reply.body).into_owned()
}

pub(super) fn json_of(reply: &http::Response) -> Result<Value> {
    let failure = |error: Error| {
        error
            .with_kind(ErrorKind::Unavailable)
            .context("the server's reply")
    };
    json::parse(&reply.body, usize::MAX).map_err(failure)
}
