//! What a suite has put in place of the outside world, and what its fences have sent there.
//!
//! Only the runtime of `moonfence test` has these. It runs one suite at a time, so they hold for
//! every call, however it is reached.

use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use regex::Regex;

use super::{Parameters, Runtime};
use crate::error::{ErrorKind, Result};
use crate::limits::{Limits, describe_size};
use crate::node::Parameter;
use crate::system::clock;
use crate::system::http::{Interceptor, Request, Response};
use crate::value::{Map, Value, with_bytes};

/// Answers a request as a server of this runtime would. The server lies above the runtime, so the
/// command hands it in.
pub(crate) type Serve = fn(Runtime, Request) -> BoxFuture<'static, Result<Response>>;

pub(crate) struct Mocks {
    pub(super) serve: Serve,
    max_bytes: usize,
    suite: Mutex<Suite>,
}

#[derive(Default)]
struct Suite {
    replies: Vec<MockedReply>,
    nodes: Vec<MockedNode>,
    sent: Vec<Value>,
    /// The memory that all three hold.
    bytes: usize,
}

pub(super) struct MockedReply {
    /// `None` matches any.
    pub method: Option<String>,
    pub url: Regex,
    pub reply: Result<Response>,
}

pub(super) struct MockedNode {
    pub slug: String,
    /// `None` stands for every fence of the node.
    pub fence_id: Option<u64>,
    pub data: Value,
}

impl Mocks {
    pub fn new(serve: Serve, limits: &Limits) -> Self {
        Self {
            serve,
            max_bytes: limits.lua_memory,
            suite: Mutex::default(),
        }
    }

    /// Adds to what `mock.sent` gives.
    pub(super) fn record(&self, sent: Map) -> Result<()> {
        let sent = Value::from(sent);
        self.keep(sent.footprint(), |suite| suite.sent.push(sent))
    }

    pub(super) fn sent(&self) -> Value {
        self.suite.lock().sent.clone().into()
    }

    pub(super) fn add_reply(&self, mocked: MockedReply) -> Result<()> {
        /// About what a compiled pattern holds.
        const PATTERN_SIZE: usize = 16 * 1024;
        let size = PATTERN_SIZE + mocked.reply.as_ref().map_or(0, |it| it.body.len());
        self.keep(size, |suite| suite.replies.push(mocked))
    }

    pub(super) fn add_node(&self, mocked: MockedNode) -> Result<()> {
        self.keep(mocked.data.footprint(), |suite| suite.nodes.push(mocked))
    }

    /// What a fence gives in place of running, if it is mocked.
    pub(super) fn data_of(&self, slug: &str, fence_id: u64) -> Option<Value> {
        let suite = self.suite.lock();
        let covers =
            |it: &&MockedNode| it.slug == slug && it.fence_id.is_none_or(|id| id == fence_id);
        suite.nodes.iter().rfind(covers).map(|it| it.data.clone())
    }

    /// Records a call, if it goes to a mocked fence.
    pub(super) fn record_call(&self, slug: &str, fence_id: u64, given: &Parameters) -> Result<()> {
        if self.data_of(slug, fence_id).is_none() {
            return Ok(());
        }
        let params = given.iter().map(|(key, parameter)| match parameter {
            Parameter::Text(text) => (key, Value::from(text.as_str())),
            Parameter::Value(value) => (key, value.clone()),
        });
        self.record(map! {"kind" => "call", "slug" => slug, "params" => params.collect::<Map>()})
    }

    fn keep(&self, bytes: usize, add: impl FnOnce(&mut Suite)) -> Result<()> {
        let mut suite = self.suite.lock();
        if suite.bytes + bytes > self.max_bytes {
            let limit = describe_size(self.max_bytes);
            let message = format!("this suite's mocks and what it has sent are over {limit}");
            return Err(ErrorKind::Limit
                .because(message)
                .with_hint("raise --memory"));
        }
        suite.bytes += bytes;
        add(&mut suite);
        Ok(())
    }
}

impl Interceptor for Mocks {
    fn intercept(&self, method: &str, url: &str, body: &[u8]) -> Result<Option<Response>> {
        let sent = map! {"kind" => "http", "method" => method, "url" => url};
        self.record(with_bytes(sent, "body", body))?;
        let suite = self.suite.lock();
        if suite.replies.is_empty() {
            return Ok(None);
        }
        let matches = |it: &&MockedReply| {
            it.method.as_ref().is_none_or(|own| own == method) && it.url.is_match(url)
        };
        let Some(mocked) = suite.replies.iter().rfind(matches) else {
            return Err(ErrorKind::FenceError
                .because("no `mock.http` of this suite matches the request")
                .with_hint("once a suite has mocked one request, it sends none"));
        };
        mocked.reply.clone().map(Some)
    }
}

impl Runtime {
    /// `None` outside `moonfence test`.
    #[inline]
    pub(super) fn mocks(&self) -> Option<&Mocks> {
        self.policy().mocks.as_deref()
    }

    /// Forgets a suite's mocks, and the cached results that may rest on them.
    pub(crate) fn reset_mocks(&self) {
        if let Some(mocks) = self.mocks() {
            *mocks.suite.lock() = Suite::default();
            clock::set(None);
            self.0.cache.clear();
        }
    }
}
