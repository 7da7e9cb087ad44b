//! `/api/watch`: changes and runs as server-sent events.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use bytes::Bytes;
use futures_util::{StreamExt, stream};
use hyper::header::{CACHE_CONTROL, HeaderName, HeaderValue};
use tokio::time::{Instant, sleep_until};

use super::Server;
use super::connection_state::ConnectionState;
use super::keys::Keys;
use super::openapi::schema::string;
use super::query::query;
use super::request::Request;
use super::response::{self, Response, with_header};
use crate::error::Result;
use crate::folder::{Event, Events};
use crate::node::check_slug;
use crate::rights::{Right, Rights};

/// How often a comment is sent on a quiet stream. Proxies close idle connections, and only a failed
/// write tells the server that the client has gone.
const HEARTBEAT: Duration = Duration::from_secs(5);

/// Once it has an id, a browser sends `Last-Event-ID` when it reconnects.
const OPENING: &str = "retry: 1000\nid: 0\n\n";
const RESET: &str = "event: reset\ndata: {}\n\n";

query! {
    pub(super) struct WatchQuery {
        nodes: Option<String> = string().about("Slugs, with commas; by default all"),
    }
}

struct EventStream {
    events: Events,
    /// Empty for all.
    slugs: HashSet<String>,
    rights: Rights,
    keys: Arc<Keys>,
    state: Arc<ConnectionState>,
    sent: u64,
}

impl Server {
    pub(super) async fn watch(&self, request: &Request<'_>, query: WatchQuery) -> Result<Response> {
        let nodes = query.nodes;
        let named = nodes.iter().flat_map(|list| list.split(','));
        let mut slugs = HashSet::new();
        for slug in named.filter(|slug| !slug.is_empty()) {
            check_slug(slug)?;
            slugs.insert(slug.to_owned());
        }
        // A slug may itself hold commas.
        slugs.extend(nodes);
        let events = EventStream {
            events: self.runtime.store().listen().await?,
            slugs,
            rights: request.rights.clone(),
            keys: self.keys.clone(),
            state: request.connection.clone(),
            sent: 0,
        };
        // Nothing is kept for a reader that is away, so one that comes back may have missed some.
        let opening = match request.head.headers.contains_key("last-event-id") {
            true => [OPENING, RESET].concat(),
            false => OPENING.to_owned(),
        };
        let pieces =
            stream::iter([opening.into()]).chain(stream::unfold(events, EventStream::next));
        request.connection.is_watching.store(true, Relaxed);
        let response = response::streamed(
            HeaderValue::from_static("text/event-stream"),
            pieces.boxed(),
        );
        let response = with_header(response, CACHE_CONTROL, "no-store");
        Ok(with_header(
            response,
            HeaderName::from_static("x-accel-buffering"),
            "no",
        ))
    }
}

impl EventStream {
    /// `None` once the server stops, the reader has fallen behind, or its key has changed.
    async fn next(mut self) -> Option<(Bytes, Self)> {
        let (mut text, heartbeat) = (String::new(), Instant::now() + HEARTBEAT);
        while text.is_empty() {
            tokio::select! {
                biased;
                () = self.state.stop.wait() => return None,
                events = self.events.recv() => self.write(&mut text, &events.ok()?),
                () = sleep_until(heartbeat) => text.push_str(":\n\n"),
            }
        }
        (!self.keys.has_revoked(&self.rights)).then(|| (text.into(), self))
    }

    fn write(&mut self, text: &mut String, events: &[Event]) {
        for Event { name, slug, data } in events {
            if (self.slugs.is_empty() || self.slugs.contains(slug))
                && self.rights.may(Right::Peek, slug)
            {
                self.sent += 1;
                *text += &format!("event: {name}\ndata: {data}\nid: {}\n\n", self.sent);
            }
        }
    }
}
