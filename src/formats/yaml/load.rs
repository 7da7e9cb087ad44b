//! The parser's events to a value, with anchors, merge keys and limits.

use std::collections::HashMap;

use granit_parser::{Event, Parser, ScalarStyle, StrInput, Tag};

use super::scalar;
use crate::error::{Error, ErrorKind, Result};
use crate::limits::Bounds;
use crate::value::{Map, Value};

pub(super) fn load(text: &str, bounds: Bounds, first_line: usize) -> Result<Value> {
    let mut loader = Loader {
        events: super::events(text, false),
        bounds,
        line: 1,
        may_have_aliases: text.contains('*'),
        anchors: HashMap::new(),
        copied: 0,
    };
    let loaded = loader.stream();
    loaded.map_err(|error| {
        let last_line = text.lines().count().max(1);
        let line = loader.line.clamp(1, last_line);
        // The parser notices a line later that what seemed to be a key was none.
        let numbered = text.lines().zip(1..);
        let mut near = numbered.take(line).skip(line.saturating_sub(2));
        match near.find_map(|(text, line)| Some((likely_slip(text)?, line))) {
            Some((slip, line)) if error.kind() == ErrorKind::BadNode => {
                slip.on_line(first_line + line - 1)
            }
            _ => error.on_line(first_line + line - 1),
        }
    })
}

struct Loader<'a> {
    events: Parser<'a, StrInput<'a>>,
    bounds: Bounds,
    /// The line of the latest event, where any error is placed.
    line: usize,
    may_have_aliases: bool,
    anchors: HashMap<usize, Value>,
    /// Bytes copied for anchors and aliases so far.
    copied: usize,
}

impl<'a> Loader<'a> {
    fn next(&mut self) -> Result<Event<'a>> {
        match self.events.next() {
            Some(Ok((event, span))) => {
                self.line = span.start.line();
                Ok(event)
            }
            Some(Err(why)) => {
                self.line = why.marker().line();
                Err(match why.kind() {
                    granit_parser::ErrorKind::RecursionLimitExceeded => self.too_deep(),
                    _ => fault(format!("not valid YAML: {}", why.info())),
                })
            }
            None => Err(fault("not valid YAML: it ends too soon")),
        }
    }

    fn stream(&mut self) -> Result<Value> {
        let mut document = Value::Null;
        loop {
            match self.next()? {
                Event::StreamEnd { .. } => return Ok(document),
                event if event.is_node() => {
                    let line = self.line;
                    match (self.node(event, 0)?, &document) {
                        (Value::Null, _) => {}
                        (value, Value::Null) => document = value,
                        _ => {
                            self.line = line;
                            return Err(fault("there is more than one YAML document"));
                        }
                    }
                }
                _ => {}
            }
        }
    }

    /// `depth` is how many lists and maps hold the node.
    fn node(&mut self, event: Event<'a>, depth: usize) -> Result<Value> {
        if let Some(tag) = event.tag().filter(|tag| !is_known(tag)) {
            let name = tag.original();
            let error = fault(format!("the YAML tag `{name}` is not supported"));
            return Err(error.with_hint("put the value in quotes if it is text"));
        }
        let anchor = event.anchor_id();
        let value = match event {
            Event::Alias { anchor_id, .. } => return self.alias(anchor_id, depth),
            Event::Scalar {
                value, style, tag, ..
            } => {
                let is_plain = matches!(style, ScalarStyle::Plain { .. });
                let is_omitted = matches!(style, ScalarStyle::Plain { implicit: true, .. });
                let text = if is_omitted { "" } else { &value };
                read_scalar(text, is_plain, tag.as_deref())?
            }
            _ if depth >= self.bounds.nesting => return Err(self.too_deep()),
            Event::SequenceStart { .. } => self.list(depth + 1)?,
            _ => self.map(depth + 1)?,
        };
        self.remember(anchor, &value)?;
        Ok(value)
    }

    fn list(&mut self, depth: usize) -> Result<Value> {
        let mut items = Vec::new();
        loop {
            match self.next()? {
                Event::SequenceEnd { .. } => return Ok(Value::List(items)),
                event => items.push(self.node(event, depth)?),
            }
        }
    }

    fn map(&mut self, depth: usize) -> Result<Value> {
        let mut own = Map::new();
        let mut merged = None;
        loop {
            let event = self.next()?;
            let is_merge = matches!(event.scalar(), Some(("<<", ScalarStyle::Plain { .. })));
            let key = match event {
                Event::MappingEnd { .. } => break,
                event => self.key(event, depth)?,
            };
            if (is_merge && merged.is_some()) || (!is_merge && own.contains_key(&key)) {
                return Err(fault(format!("duplicate key `{key}`")));
            }
            let event = self.next()?;
            let value = self.node(event, depth)?;
            if is_merge {
                merged = Some(merge(value)?);
            } else {
                own.push_new(&key, value);
            }
        }
        Ok(Value::Map(match merged {
            Some(mut merged) => {
                merged.extend(own.into_entries());
                merged
            }
            None => own,
        }))
    }

    /// A key is the text that is written, whatever it would mean as a value.
    fn key(&mut self, event: Event<'a>, depth: usize) -> Result<String> {
        let anchor = event.anchor_id();
        if let Event::Scalar { value, style, .. } = event {
            if matches!(style, ScalarStyle::Plain { .. }) && value.starts_with('\u{a0}') {
                return Err(no_break_space("indents a key"));
            }
            if anchor.is_some() {
                self.remember(anchor, &Value::from(&*value))?;
            }
            return Ok(value.into_owned());
        }
        match self.node(event, depth)? {
            Value::List(_) | Value::Map(_) => Err(fault("a key can't be a list or a map")
                .with_hint("put text that starts with `{` or `[` in quotes")),
            scalar => Ok(scalar.to_text().into_owned()),
        }
    }

    fn remember(&mut self, anchor: Option<usize>, value: &Value) -> Result<()> {
        if let Some(anchor) = anchor.filter(|_| self.may_have_aliases) {
            self.spend(value.footprint())?;
            self.anchors.insert(anchor, value.clone());
        }
        Ok(())
    }

    fn alias(&mut self, anchor: usize, depth: usize) -> Result<Value> {
        let value = self.anchors.get(&anchor).cloned();
        let value = value.ok_or_else(|| fault("an alias can't stand inside its own anchor"))?;
        if depth + value.height() > self.bounds.nesting {
            return Err(self.too_deep());
        }
        self.spend(value.footprint())?;
        Ok(value)
    }

    fn spend(&mut self, bytes: usize) -> Result<()> {
        self.copied += bytes;
        if self.copied > self.bounds.expansion {
            let limit = crate::limits::describe_size(self.bounds.expansion);
            let message = format!("the YAML's aliases expand to more than {limit}");
            return Err(ErrorKind::Limit.because(message));
        }
        Ok(())
    }

    fn too_deep(&self) -> Error {
        let nesting = self.bounds.nesting;
        ErrorKind::Limit.because(format!(
            "the YAML is nested more than {nesting} levels deep"
        ))
    }
}

fn fault(message: impl Into<String>) -> Error {
    ErrorKind::BadNode.because(message)
}

/// A common mistake in a line at which the parser stopped, which it doesn't name itself.
fn likely_slip(line: &str) -> Option<Error> {
    if line.trim_start().starts_with("//") {
        let error = fault("`//` starts a comment in neither JSON nor YAML");
        return Some(error.with_hint("start it with `#`, or take it out"));
    }
    let value = line.split_once(": ").map(|(_, value)| value.trim_start());
    let value = value.or(line.trim_start().strip_prefix("- "));
    let is_reserved = |it: &str| {
        ["*/", "* ", "*.", "@"]
            .iter()
            .any(|start| it.starts_with(start))
    };
    if value.is_some_and(is_reserved) {
        let error = fault("not valid YAML: plain text can't start with `*` or `@`");
        return Some(error.with_hint("put the value in quotes"));
    }
    line.contains(":\u{a0}")
        .then(|| no_break_space("follows a colon"))
}

/// The error for a no-break space. Pasted text often has them, and they look like plain spaces.
fn no_break_space(fault_of_it: &str) -> Error {
    let message = format!("not valid YAML: a no-break space (U+00A0) {fault_of_it}");
    fault(message).with_hint("replace it with a plain space")
}

/// The keys that `<<` brings in. Of several maps, the earlier wins.
fn merge(value: Value) -> Result<Map> {
    let sources = match value {
        Value::List(sources) => sources,
        source => vec![source],
    };
    let mut merged = Map::new();
    for source in sources {
        let Value::Map(source) = source else {
            let found = source.describe();
            return Err(fault(format!("`<<` merges maps, not {found}")));
        };
        for (key, value) in source.into_entries() {
            if !merged.contains_key(key.as_ref()) {
                merged.push_new(key.as_ref(), value);
            }
        }
    }
    Ok(merged)
}

fn is_known(tag: &Tag) -> bool {
    tag.core_suffix().is_some() || matches!(&*tag.original(), "!" | "!!timestamp" | "!!binary")
}

fn read_scalar(text: &str, is_plain: bool, tag: Option<&Tag>) -> Result<Value> {
    let wanted = match tag.map(Tag::core_suffix) {
        None if is_plain => return Ok(scalar::resolve(text)?.unwrap_or_else(|| text.into())),
        None | Some(None | Some("str")) => return Ok(text.into()),
        Some(Some(wanted)) => wanted,
    };
    let padded_integer = || text.parse().ok().map(Value::Int);
    match (wanted, scalar::resolve(text)?.or_else(padded_integer)) {
        ("float", Some(Value::Int(number))) => Ok(Value::Float(number as f64)),
        ("float", Some(value @ Value::Float(_)))
        | ("int", Some(value @ Value::Int(_)))
        | ("bool", Some(value @ Value::Bool(_)))
        | ("null", Some(value @ Value::Null)) => Ok(value),
        _ => Err(fault(format!("`{text}` doesn't fit its tag `!!{wanted}`"))),
    }
}
