//! What a middleware is told about the call.

use std::time::Instant;

use serde::Deserialize;

use crate::error::{ErrorKind, Result};
use crate::formats::read_options;
use crate::limits::{Limits, describe_size};
use crate::value::{Map, Value};
use crate::wildcards::Wildcards;

const CALL_PREFIX: &str = "graphnode:";

/// The call whose result a [`Middleware`](super::Middleware) is given.
#[derive(Debug, Clone, Copy)]
pub struct Invocation<'a> {
    pub(crate) fence_type: &'a str,
    pub(crate) is_shell: bool,
    pub(crate) slug: &'a str,
    pub(crate) section: &'a str,
    pub(crate) blocks: &'a Map,
    pub(crate) content_type: Option<&'a str>,
    pub(crate) limits: &'a Limits,
    pub(crate) deadline: Instant,
}

impl<'a> Invocation<'a> {
    /// The type of the fence that ran, such as `lua`, `http:get` or `graphnode:rows:fetch`.
    pub fn fence_type(&self) -> &'a str {
        self.fence_type
    }

    /// The node that was called.
    pub fn slug(&self) -> &'a str {
        self.slug
    }

    /// The section that was called.
    pub fn section(&self) -> &'a str {
        self.section
    }

    /// A middleware block among the call's parameters, such as `TableConfig`.
    pub fn block(&self, name: &str) -> Option<&'a Value> {
        self.blocks.get(name)
    }

    /// The content type of the reply that an `http:` fence got.
    pub fn content_type(&self) -> Option<&'a str> {
        self.content_type
    }

    /// The limits that the call runs under.
    pub fn limits(&self) -> &'a Limits {
        self.limits
    }

    /// When the call must be over. Nothing interrupts a middleware, so a slow one should check this.
    pub fn deadline(&self) -> Instant {
        self.deadline
    }

    /// The options in a block, which may be absent.
    pub(super) fn options<T: Deserialize<'a>>(&self, block: &str) -> Result<T> {
        read_block(block, self.block(block).unwrap_or(&Value::Null))
    }

    pub(super) fn matches(&self, pattern: &str) -> bool {
        // Every call is matched against the built-in patterns, and the first letter rules most out.
        if let Some(first) = pattern.bytes().next().filter(u8::is_ascii_alphabetic)
            && !self.fence_type.as_bytes().starts_with(&[first])
            && !CALL_PREFIX.as_bytes().starts_with(&[first])
        {
            return false;
        }
        let as_call = [CALL_PREFIX, self.slug, ":", self.section];
        let wildcards = Wildcards::StarAndQuestionMark;
        wildcards.fit(pattern, self.fence_type.chars())
            || wildcards.fit(pattern, as_call.into_iter().flat_map(str::chars))
    }

    pub(super) fn check_size(&self, bytes: usize) -> Result<()> {
        if bytes <= self.limits.output_size {
            return Ok(());
        }
        let limit = describe_size(self.limits.output_size);
        Err(ErrorKind::Limit.because(format!("the formatted result is over {limit}")))
    }

    pub(super) fn check_time(&self) -> Result<()> {
        if Instant::now() < self.deadline {
            return Ok(());
        }
        Err(ErrorKind::Timeout.because("the call ran past its deadline while its table was made"))
    }
}

/// `name` is what messages call the block.
pub(super) fn read_block<'a, T: Deserialize<'a>>(name: &str, block: &'a Value) -> Result<T> {
    static EMPTY: Map = Map::new();
    let options = match block {
        Value::Map(options) => options,
        Value::Null => &EMPTY,
        // An empty Lua table arrives as a list.
        Value::List(items) if items.is_empty() => &EMPTY,
        other => {
            let message = format!("{name} must be a map, not {}", other.describe());
            return Err(ErrorKind::BadRequest.because(message));
        }
    };
    read_options(name, options)
}

/// A direct call of a Lua node, for tests to vary.
#[cfg(test)]
pub(super) fn example(blocks: &Map) -> Invocation<'_> {
    static LIMITS: std::sync::LazyLock<Limits> = std::sync::LazyLock::new(Limits::default);
    Invocation {
        fence_type: "lua",
        is_shell: false,
        slug: "n",
        section: "fetch",
        blocks,
        content_type: None,
        limits: &LIMITS,
        deadline: Instant::now() + LIMITS.timeout,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_matches_the_fence_or_the_call() {
        let blocks = Map::new();
        let call = example(&blocks);
        for pattern in ["*", "lua", "l?a", "graphnode:n:*", "*:*:f*h", "*n:fetch"] {
            assert!(call.matches(pattern), "{pattern}");
        }
        for pattern in ["", "lu", "lua?", "http:*", "graphnode:*:test"] {
            assert!(!call.matches(pattern), "{pattern}");
        }
    }
}
