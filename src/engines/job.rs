//! What an engine is given, what it may ask for, and what it gives back.

use std::sync::Arc;
use std::time::Instant;

use futures_util::future::BoxFuture;

use super::{Answer, Argument, Logs};
use crate::database::CallContext;
use crate::error::Result;
use crate::folder::NodeRef;
use crate::formats::{Tape, json};
use crate::node::{Fence, Module, Node};
use crate::trace::Trace;
use crate::value::{Flat, Map, Value};

/// The source of one fence.
#[derive(Clone, Copy)]
pub(crate) struct Code<'a> {
    /// Equal for equal slug, text and first line: the key under which compiled code is kept.
    pub id: u64,
    pub slug: &'a str,
    /// In its one spelling, such as `http:get`.
    pub fence_type: &'a str,
    /// With LF line ends, and without a list item's indentation.
    pub text: &'a str,
    /// The line of the markdown file on which the text starts, from 1.
    pub first_line: usize,
}

impl<'a> Code<'a> {
    pub fn of(node: &'a Node, fence: &'a Fence) -> Self {
        Self {
            id: fence.id,
            slug: node.slug(),
            fence_type: &fence.type_name,
            text: &fence.body,
            first_line: fence.line + 1,
        }
    }

    /// What follows the first colon of its type.
    pub fn operation(self) -> &'a str {
        self.fence_type.split_once(':').map_or("", |(_, rest)| rest)
    }
}

/// The parts of a fence's `context` that its caller supplies. Each is empty unless it applies.
#[derive(Clone, Default)]
pub(crate) struct Context {
    pub credentials: Map,
    pub target: Map,
    pub request: Option<Arc<dyn Describe>>,
    pub message: Map,
}

/// An HTTP request. Many fences never look at theirs, so its map is built when one does.
pub(crate) trait Describe: Send + Sync {
    fn describe(&self) -> Map;

    fn reply(&self) -> Option<&dyn ReplyWriter> {
        None
    }
}

/// The reply to an HTTP request, for a fence that sends it in parts.
pub(crate) trait ReplyWriter: Send + Sync {
    fn start(&self, options: Map) -> BoxFuture<'_, Result<()>>;

    fn write(&self, bytes: Vec<u8>) -> BoxFuture<'_, Result<()>>;

    fn has_started(&self) -> bool;
}

impl Context {
    /// That of a call that no plan or webhook made.
    pub const NONE: &'static Self = &Self {
        credentials: Map::new(),
        target: Map::new(),
        request: None,
        message: Map::new(),
    };

    pub fn is_empty(&self) -> bool {
        self.credentials.is_empty()
            && self.target.is_empty()
            && self.request.is_none()
            && self.message.is_empty()
    }

    pub fn reply(&self) -> Option<&dyn ReplyWriter> {
        self.request.as_ref()?.reply()
    }

    pub fn request(&self) -> Map {
        (self.request.as_ref()).map_or_else(Map::new, |request| request.describe())
    }
}

/// One run of one fence.
///
/// The engine keeps the deadline itself, and its errors carry their place ([`Error::at`]). Its
/// future may be dropped at any await; the fence must then stop.
pub(crate) struct Job<'a> {
    pub code: Code<'a>,
    /// A request's YAML, substituted into. Null for any other fence.
    pub body: &'a Value,
    /// The call's registers.
    pub config: &'a Map,
    /// The JSON map that holds the caller's lists and maps, if those are still empty in `config`.
    /// Only an engine that builds its own values from it is given one.
    pub unbuilt: Option<&'a Tape<'a>>,
    pub context: &'a Context,
    /// The name of the rendering level: `context.mode`.
    pub mode: &'static str,
    /// The name of the key that made the request: `context.caller`.
    pub key_name: Option<&'a str>,
    pub deadline: Instant,
    /// Whether a code fence is waiting for this one, which then may neither queue nor be `busy`.
    pub nested: bool,
    pub form: Form,
    pub logs: &'a Logs,
    pub host: &'a dyn Host,
    /// For a `sql` fence, and for an engine that must sync a write before its fence goes on.
    pub caller: CallContext<'a>,
}

/// The form in which the caller would like the result. An engine may give a tree or JSON instead.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Form {
    Tree,
    /// The result goes straight out, so a tree would be built only to be written and dropped.
    Json,
    /// Only a template will read it.
    Flat,
}

/// What a fence came to.
#[derive(Clone)]
pub(crate) struct Product {
    pub output: Output,
    /// For middleware, if the data came with one.
    pub content_type: Option<String>,
}

impl From<Output> for Product {
    fn from(output: Output) -> Self {
        Self {
            output,
            content_type: None,
        }
    }
}

/// A fence's result.
#[derive(Debug, Clone)]
pub(crate) enum Output {
    Tree(Value),
    /// Compact JSON that keeps the contract's rules, datetimes being ISO 8601 strings already.
    Json(Vec<u8>),
    Flat(Arc<Flat>),
}

impl Output {
    pub fn into_value(self) -> Result<Value> {
        match self {
            Self::Tree(value) => Ok(value),
            // The engine has checked the nesting.
            Self::Json(bytes) => json::parse(&bytes, usize::MAX),
            Self::Flat(flat) => Ok(flat.root().into()),
        }
    }

    pub fn write_json(&self, out: &mut Vec<u8>) {
        match self {
            Self::Tree(value) => json::write(out, value),
            Self::Json(bytes) => out.extend_from_slice(bytes),
            Self::Flat(flat) => json::write(out, &Value::from(flat.root())),
        }
    }

    /// About how many bytes of memory it holds.
    pub fn footprint(&self) -> usize {
        match self {
            Self::Tree(value) => value.footprint(),
            Self::Json(bytes) => bytes.len(),
            Self::Flat(flat) => flat.footprint(),
        }
    }
}

/// The way from an engine back up to the runtime. A function's number is its position in
/// [`Settings::functions`](super::Settings::functions).
pub(crate) trait Host: Sync {
    /// Calls a function, unless that needs a wait. It then leaves the arguments for [`Self::call`].
    fn call_at_once(&self, number: usize, arguments: &mut Vec<Argument>) -> Option<Result<Answer>>;

    fn call(&self, number: usize, arguments: Vec<Argument>) -> BoxFuture<'_, Result<Answer>>;

    /// The node and the number of the fence that `call(target)` would run, if the runtime has no part
    /// in that call. The engine may then make it by itself, and adds it to the trace.
    fn direct_callee(&self, _target: &str) -> Option<(NodeRef, usize)> {
        None
    }

    /// A Lua module, named as `require` names it.
    fn module(&self, name: &str) -> Result<Arc<Module>>;

    /// Takes the fence's requests and SQL, if the call is traced.
    fn trace(&self) -> Option<&Trace> {
        None
    }

    /// Tells the status of the reply to the fence's latest request, or 0 if there was no reply. It
    /// decides whether an alert is retried.
    fn record_http_status(&self, _status: u16) {}

    /// The same, for a request that ended in an error.
    fn record_http_failure(&self, error: &crate::Error) {
        self.record_http_status(error.http_status().unwrap_or(0));
    }
}
