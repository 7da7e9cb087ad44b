//! Sorts what a caller gave into parameters, options and middleware blocks.

use crate::error::{Error, ErrorKind, Result};
use crate::formats::{Tape, json, read_boolean};
use crate::limits::Limits;
use crate::middleware::Pipeline;
use crate::node::Parameter;
use crate::runtime::Shape;
use crate::value::{Key, Map, Value};

pub(super) const TRACE_OPTION: &str = "_trace";
const OPTIONS: [&str; 4] = ["_background", "_format", "_persist", TRACE_OPTION];

/// A call's parameters, in the order that they were given.
pub(crate) type Parameters = Vec<(Key, Parameter)>;

/// The reserved keys of a call, none of which reaches `config`.
#[derive(Default)]
pub(in crate::runtime) struct Reserved {
    pub persist: Option<bool>,
    pub shape: Option<Shape>,
    pub blocks: Map,
}

impl Parameter {
    /// The entries of a map, each already typed.
    pub(crate) fn all_of(map: Map) -> Parameters {
        let typed = |(key, value)| (key, Self::Value(value));
        map.into_pairs().into_iter().map(typed).collect()
    }
}

/// Puts a body's entries before the other parameters. If there are no others, and no key is
/// reserved or dotted, lists and maps are left empty for the engine to build, and this gives true.
pub(super) fn add_body(given: &mut Parameters, body: &Tape) -> bool {
    let is_plain =
        |key: &str| !key.starts_with('_') && !key.ends_with("Config") && !key.contains('.');
    let is_deferred = given.is_empty()
        && body.entries().any(|(_, part)| part.has_parts())
        && body.entries().all(|(key, _)| is_plain(key));
    let entries = match is_deferred {
        true => body.entries().into_outline(),
        false => body.entries().into_map(),
    };
    let others = std::mem::replace(given, Parameter::all_of(entries));
    given.extend(others);
    is_deferred
}

impl Reserved {
    /// Takes the reserved keys out of `given`.
    pub fn take(given: &mut Parameters, pipeline: &Pipeline, limits: &Limits) -> Result<Self> {
        let mut reserved = Self::default();
        for (key, parameter) in given.extract_if(.., |entry| Parameter::is_reserved(&entry.0)) {
            if key.starts_with('_') {
                reserved.set_option(&key, &text_of(parameter))?;
            } else {
                reserved.add_block(&key, parameter, pipeline, limits)?;
            }
        }
        Ok(reserved)
    }

    /// As text, a block is JSON, and `TableConfig.format=csv` sets one of its keys.
    fn add_block(
        &mut self,
        key: &str,
        parameter: Parameter,
        pipeline: &Pipeline,
        limits: &Limits,
    ) -> Result<()> {
        let (name, option) = key
            .split_once('.')
            .map_or((key, None), |(name, option)| (name, Some(option)));
        pipeline.check_block(name)?;
        let parse = |text: &str| json::parse(text.as_bytes(), limits.nesting);
        let value = match parameter {
            Parameter::Value(value) => value,
            Parameter::Text(text) if option.is_some() => parse(&text).unwrap_or(text.into()),
            Parameter::Text(text) => parse(&text).map_err(|error| error.context(name))?,
        };
        match (option, self.blocks.get_mut(name)) {
            (Some(option), Some(Value::Map(block))) => block.insert(option, value),
            (Some(option), _) => self.blocks.insert(name, map! {option => value}),
            (None, _) => self.blocks.insert(name, value),
        };
        Ok(())
    }

    fn set_option(&mut self, key: &str, text: &str) -> Result<()> {
        match (key, text.to_ascii_lowercase().as_str()) {
            ("_persist", _) => self.persist = Some(is_on(key, text)?),
            (TRACE_OPTION, _) => {
                let message = "`_trace` is only for the call that a request or a command makes";
                return Err(ErrorKind::BadRequest.because(message));
            }
            ("_background", _) => {
                let refusal = ErrorKind::BadRequest.because("`_background` is only for a call");
                return Err(refusal);
            }
            ("_format", "markdown") => self.shape = Some(Shape::Markdown),
            ("_format", "json") => self.shape = None,
            ("_format", _) => return Err(wrong_option(key, text, "json or markdown")),
            _ => {
                let message =
                    format!("there is no option `{key}`: keys that begin with `_` are reserved");
                return Err(ErrorKind::BadRequest.because(message).suggest(key, OPTIONS));
            }
        }
        Ok(())
    }
}

pub(super) fn is_on(key: &str, text: &str) -> Result<bool> {
    let refusal = || wrong_option(key, text, "true or false");
    read_boolean(text).ok_or_else(refusal)
}

pub(super) fn text_of(parameter: Parameter) -> String {
    match parameter {
        Parameter::Text(text) => text,
        Parameter::Value(value) => value.to_text().into_owned(),
    }
}

fn wrong_option(key: &str, text: &str, allowed: &str) -> Error {
    ErrorKind::BadRequest.because(format!("`{key}` is {allowed}, not `{text}`"))
}
