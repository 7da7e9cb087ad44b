//! JSON-RPC 2.0: what a line holds, and the form of a reply.

use std::fmt;

use serde::Deserializer;
use serde::de::{IgnoredAny, MapAccess, Visitor};

use crate::formats::{json, without_bom};
use crate::limits::{Limits, describe_size};
use crate::value::{Map, Value};

const PARSE_ERROR: i32 = -32700;
pub(super) const INVALID_REQUEST: i32 = -32600;
pub(super) const METHOD_NOT_FOUND: i32 = -32601;
const INVALID_PARAMS: i32 = -32602;

/// The levels of a message that stand above a tool's arguments.
const ENVELOPE_DEPTH: usize = 2;

pub(super) enum Message {
    Request {
        id: Value,
        method: String,
        params: Map,
    },
    Cancellation {
        id: Value,
    },
    /// Any other notification, or a reply.
    Ignored,
    Invalid {
        id: Value,
        error: RpcError,
    },
}

/// An error of the protocol, as opposed to a tool's.
pub(super) struct RpcError(Map);

impl RpcError {
    pub fn new(code: i32, message: impl Into<String>) -> Self {
        Self(map! {"code" => code, "message" => message.into()})
    }

    pub fn invalid_params(message: impl Into<String>) -> Self {
        Self::new(INVALID_PARAMS, message)
    }

    pub fn has_code(&self, code: i32) -> bool {
        self.0.get("code") == Some(&code.into())
    }

    pub fn with_data(mut self, data: Map) -> Self {
        self.0.insert("data", data);
        self
    }
}

/// What a method gives.
pub(super) struct Answer {
    pub fields: Map,
    /// One field more, beside at least one other. It may be large, and is JSON already.
    pub structured_content: Option<Vec<u8>>,
}

impl From<Map> for Answer {
    fn from(fields: Map) -> Self {
        Self {
            fields,
            structured_content: None,
        }
    }
}

/// The reply, as JSON on one line.
pub(super) fn reply(id: Value, outcome: Result<Answer, RpcError>) -> Vec<u8> {
    let (key, answer) = match outcome {
        Ok(answer) => ("result", answer),
        Err(RpcError(error)) => ("error", error.into()),
    };
    let size = answer.structured_content.as_ref().map_or(0, Vec::len);
    // The text repeats the structured content, with escapes.
    let mut out = Vec::with_capacity(256 + size * 5 / 2);
    let message = map! {"jsonrpc" => "2.0", "id" => id, key => answer.fields};
    json::write(&mut out, &Value::from(message));
    if let Some(content) = answer.structured_content {
        out.truncate(out.len() - "}}".len());
        out.extend_from_slice(br#","structuredContent":"#);
        out.extend_from_slice(&content);
        out.extend_from_slice(b"}}");
    }
    out
}

/// All the replies to one line, if it gets any.
pub(super) fn joined(mut replies: Vec<Vec<u8>>, is_batch: bool) -> Option<Vec<u8>> {
    match is_batch && !replies.is_empty() {
        true => Some([&b"["[..], &replies.join(&b','), b"]"].concat()),
        false => replies.pop(),
    }
}

/// The messages of one line, and whether they are a batch, as the revision of March 2025 allows.
pub(super) fn read_line(line: &[u8], limits: &Limits) -> (Vec<Message>, bool) {
    let is_too_long = line.len() > limits.body_size;
    let line = without_bom(line);
    let refuse = |code, message: String| {
        let (id, error) = (salvage_id(line), RpcError::new(code, message));
        (vec![Message::Invalid { id, error }], false)
    };
    if is_too_long {
        let limit = describe_size(limits.body_size);
        let message = format!("the message is over {limit}: raise --max-body");
        return refuse(INVALID_REQUEST, message);
    }
    if line.trim_ascii().is_empty() {
        return (Vec::new(), false);
    }
    match json::parse(line, limits.nesting.saturating_add(ENVELOPE_DEPTH)) {
        Ok(Value::List(batch)) if (1..=limits.calls).contains(&batch.len()) => {
            (batch.into_iter().map(Message::from).collect(), true)
        }
        Ok(Value::List(_)) => refuse(
            INVALID_REQUEST,
            format!("a batch holds 1 to {} messages", limits.calls),
        ),
        Ok(message) => (vec![message.into()], false),
        Err(error) => refuse(PARSE_ERROR, error.to_string()),
    }
}

impl From<Value> for Message {
    fn from(message: Value) -> Self {
        let invalid = |id: Option<Value>, code, message| Self::Invalid {
            id: id.filter(is_id).unwrap_or_default(),
            error: RpcError::new(code, message),
        };
        let Value::Map(mut fields) = message else {
            return invalid(None, INVALID_REQUEST, "a message is a JSON map");
        };
        let id = fields.remove("id");
        let is_versioned = fields.get("jsonrpc").and_then(Value::as_str) == Some("2.0");
        let method = match fields.remove("method") {
            Some(Value::String(method)) if is_versioned => method,
            None if fields.contains_key("result") || fields.contains_key("error") => {
                return Self::Ignored;
            }
            _ => {
                return invalid(
                    id,
                    INVALID_REQUEST,
                    "a request has `jsonrpc: \"2.0\"` and a `method`",
                );
            }
        };
        let params = match fields.remove("params").unwrap_or_default() {
            Value::Map(params) => params,
            Value::Null => Map::new(),
            _ if id.is_none() => return Self::Ignored,
            _ => return invalid(id, INVALID_PARAMS, "`params` must be a map"),
        };
        match (id, params.get("requestId")) {
            (Some(id), _) if is_id(&id) => Self::Request { id, method, params },
            (Some(_), _) => invalid(None, INVALID_REQUEST, "an `id` is a string or an integer"),
            (None, Some(id)) if method == "notifications/cancelled" => {
                Self::Cancellation { id: id.clone() }
            }
            (None, _) => Self::Ignored,
        }
    }
}

fn is_id(id: &Value) -> bool {
    matches!(id, Value::String(_) | Value::Int(_))
}

/// The id of a message that can't be read whole. Without it, the client would wait for ever.
fn salvage_id(line: &[u8]) -> Value {
    struct Finder<'a>(&'a mut Value);

    impl<'de> Visitor<'de> for Finder<'_> {
        type Value = ();

        fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
            out.write_str("a message")
        }

        fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> Result<(), A::Error> {
            while let Some(key) = fields.next_key::<String>()? {
                if key == "id" {
                    *self.0 = fields.next_value()?;
                    break;
                }
                fields.next_value::<IgnoredAny>()?;
            }
            Ok(())
        }
    }

    let mut id = Value::Null;
    let _unfinished = serde_json::Deserializer::from_slice(line).deserialize_map(Finder(&mut id));
    Some(id).filter(is_id).unwrap_or_default()
}
