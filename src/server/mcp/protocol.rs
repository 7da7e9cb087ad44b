//! The protocol's methods, in both of its forms: the current one, where each request names its
//! revision, and the earlier one, which opens with a handshake. Neither needs any state here.

use super::ToolServer;
use super::message::{Answer, METHOD_NOT_FOUND, RpcError};
use crate::value::{Map, Value};

pub(super) const CURRENT_REVISION: &str = "2026-07-28";
/// Newest first.
const HANDSHAKE_REVISIONS: [&str; 4] = ["2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"];

pub(super) const REVISION_KEY: &str = "io.modelcontextprotocol/protocolVersion";
const CAPABILITIES_KEY: &str = "io.modelcontextprotocol/clientCapabilities";
const IDENTITY_KEY: &str = "io.modelcontextprotocol/serverInfo";

const UNSUPPORTED_REVISION: i32 = -32022;

const INSTRUCTIONS: &str = "Each tool but those named moonfence_* is a markdown file that runs as a \
    function. An argument that is left out takes its default. An error gives its kind, its cause, and where known a hint.";

impl ToolServer {
    pub(super) async fn answer(&self, method: &str, params: Map) -> Result<Answer, RpcError> {
        if method == "initialize" {
            return Ok(handshake(&params).into());
        }
        let is_current = names_current_revision(&params)?;
        if method == "server/discover" && !is_current {
            return Err(RpcError::invalid_params(format!(
                "`_meta` needs `{REVISION_KEY}`"
            )));
        }
        let (mut answer, is_cacheable): (Answer, _) = match method {
            "server/discover" => (discovery().into(), true),
            "tools/list" => (self.list_tools(&params).await?.into(), true),
            "tools/call" => (self.call_tool(params).await?, false),
            "ping" => (Map::new().into(), false),
            _ => {
                let message = format!("there is no method `{method}`: this server has only tools");
                return Err(RpcError::new(METHOD_NOT_FOUND, message));
            }
        };
        let result = &mut answer.fields;
        if is_current {
            result.insert("resultType", "complete");
            result.insert("_meta", map! {IDENTITY_KEY => identity()});
        }
        if is_current && is_cacheable {
            // A node may be edited at any moment.
            result.insert("ttlMs", 0);
            result.insert("cacheScope", "private");
        }
        Ok(answer)
    }
}

/// False for a request that names none, as those after a handshake don't.
pub(super) fn names_current_revision(params: &Map) -> Result<bool, RpcError> {
    let meta = |key| params.get("_meta")?.get(key);
    let lacks = |what| Err(RpcError::invalid_params(format!("`_meta` needs {what}")));
    match (meta(REVISION_KEY), meta(CAPABILITIES_KEY)) {
        (None, _) => Ok(false),
        (Some(Value::String(asked)), _) if asked != CURRENT_REVISION => Err(unsupported(asked)),
        (Some(Value::String(_)), Some(Value::Map(_))) => Ok(true),
        (Some(Value::String(_)), _) => lacks(format!("a map under `{CAPABILITIES_KEY}`")),
        (Some(_), _) => lacks(format!("a string under `{REVISION_KEY}`")),
    }
}

pub(super) fn check_revision(asked: &str) -> Result<(), RpcError> {
    match asked == CURRENT_REVISION || HANDSHAKE_REVISIONS.contains(&asked) {
        true => Ok(()),
        false => Err(unsupported(asked)),
    }
}

fn unsupported(asked: &str) -> RpcError {
    let data = map! {"supported" => revisions(), "requested" => asked};
    let message = format!("a request can't name the revision `{asked}`");
    RpcError::new(UNSUPPORTED_REVISION, message).with_data(data)
}

/// Agrees to the client's revision if it is known, and else offers the newest with a handshake.
fn handshake(params: &Map) -> Map {
    let asked = params.get("protocolVersion").and_then(Value::as_str);
    let known = asked.filter(|asked| HANDSHAKE_REVISIONS.contains(asked));
    map! {
        "protocolVersion" => known.unwrap_or(HANDSHAKE_REVISIONS[0]),
        "capabilities" => capabilities(),
        "serverInfo" => identity(),
        "instructions" => INSTRUCTIONS,
    }
}

fn discovery() -> Map {
    map! {
        "supportedVersions" => revisions(),
        "capabilities" => capabilities(),
        "instructions" => INSTRUCTIONS,
    }
}

fn revisions() -> Value {
    std::iter::once(CURRENT_REVISION)
        .chain(HANDSHAKE_REVISIONS)
        .collect()
}

fn capabilities() -> Map {
    map! {"tools" => map! {"listChanged" => false}}
}

fn identity() -> Map {
    map! {"name" => env!("CARGO_PKG_NAME"), "version" => env!("CARGO_PKG_VERSION")}
}
