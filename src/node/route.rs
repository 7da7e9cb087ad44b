//! The value of `route:`, such as `GET /items/{id}`.

use std::borrow::Cow;
use std::fmt;

use percent_encoding::percent_decode_str;

use crate::error::{Error, ErrorKind, Result};
use crate::formats::one_or_many;
use crate::value::Value;

const METHODS: [&str; 7] = ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"];

/// The router, matchit, has a limit that is only a little higher.
const MAX_PARAMETERS: usize = 20;

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Pattern {
    /// `None` matches any method.
    pub method: Option<&'static str>,
    pub segments: Vec<Segment>,
    written: String,
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Segment {
    /// In the form that [`canonical_path`] gives.
    Literal(String),
    Parameter(String),
    /// `{name...}`, which takes the rest of the path and so comes last.
    Rest(String),
}

impl Pattern {
    pub(super) fn read_all(key: &str, value: &Value) -> Result<Vec<Self>> {
        let read = |item: &Value| {
            let text = item.to_text();
            Self::read(text.trim()).map_err(|error| error.context(format_args!("`{key}: {text}`")))
        };
        one_or_many(value).iter().map(read).collect()
    }

    fn read(text: &str) -> Result<Self> {
        let (method, path) = match text.split_once(' ').filter(|_| !text.starts_with('/')) {
            Some((method, path)) => (Some(read_method(method)?), path.trim_start()),
            None => (None, text),
        };
        let Some(below_root) = path.strip_prefix('/') else {
            return Err(
                wrong("a route's path starts with `/`").with_hint("write it as `GET /items/{id}`")
            );
        };
        let segments = below_root.split('/').map(read_segment);
        let pattern = Self {
            method,
            segments: segments.collect::<Result<_>>()?,
            written: text.to_owned(),
        };
        pattern.check().map(|()| pattern)
    }

    fn check(&self) -> Result<()> {
        let mut before_last = self.segments.iter().rev().skip(1);
        if before_last.any(|segment| matches!(segment, Segment::Rest(_))) {
            return Err(wrong("nothing can follow the rest of the path"));
        }
        let names: Vec<_> = self.names().collect();
        if names.len() > MAX_PARAMETERS {
            return Err(wrong(format!(
                "a path has at most {MAX_PARAMETERS} parameters"
            )));
        }
        match (0..names.len()).find(|&at| names[..at].contains(&names[at])) {
            Some(at) => Err(wrong(format!("`{}` is there twice", names[at]))),
            None => Ok(()),
        }
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.segments.iter().filter_map(|segment| match segment {
            Segment::Literal(_) => None,
            Segment::Parameter(name) | Segment::Rest(name) => Some(name.as_str()),
        })
    }

    /// The parameters in a path that fits, still percent-encoded.
    pub fn values_in<'p>(&self, path: &'p str) -> impl Iterator<Item = (&str, &'p str)> {
        let parts = path.splitn(self.segments.len() + 1, '/').skip(1);
        (self.segments.iter().zip(parts)).filter_map(|(segment, part)| match segment {
            Segment::Literal(_) => None,
            Segment::Parameter(name) | Segment::Rest(name) => Some((name.as_str(), part)),
        })
    }

    /// Of two patterns that fit a path, the one with the lesser ranks answers.
    pub fn ranks(&self) -> impl Iterator<Item = u8> {
        self.segments.iter().map(|segment| match segment {
            Segment::Literal(_) => 0,
            Segment::Parameter(_) => 1,
            Segment::Rest(_) => 2,
        })
    }

    /// The path, with each segment written as the function says.
    pub fn path(&self, write: impl Fn(usize, &Segment) -> String) -> String {
        let segments = self.segments.iter().enumerate();
        segments
            .map(|(at, it)| format!("/{}", write(at, it)))
            .collect()
    }

    /// Equal for patterns that fit the same paths.
    pub fn shape(&self) -> String {
        self.path(|at, segment| match segment {
            Segment::Literal(text) => text.replace('{', "{{").replace('}', "}}"),
            Segment::Parameter(_) => format!("{{p{at}}}"),
            Segment::Rest(_) => "{...}".to_owned(),
        })
    }

    pub fn shares_a_method_with(&self, other: &Self) -> bool {
        self.method
            .zip(other.method)
            .is_none_or(|(one, other)| one == other)
    }
}

impl fmt::Display for Pattern {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.written)
    }
}

/// Percent-decodes a path so that equal paths compare equal. `%`, and a `/` inside a segment, stay
/// encoded.
pub(crate) fn canonical_path(path: &str) -> Cow<'_, str> {
    if !path.contains('%') {
        return path.into();
    }
    let respell = |segment| {
        let decoded = percent_decode_str(segment).decode_utf8_lossy();
        decoded.replace('%', "%25").replace('/', "%2F")
    };
    let segments: Vec<_> = path.split('/').map(respell).collect();
    segments.join("/").into()
}

/// Whether a call would take the key for an option or a middleware block.
pub(crate) fn is_option_or_block(key: &str) -> bool {
    let is_block = |name: &str| name.starts_with(char::is_uppercase) && name.ends_with("Config");
    key.starts_with('_') || is_block(key) || key.split('.').next().is_some_and(is_block)
}

fn read_method(word: &str) -> Result<&'static str> {
    let found = METHODS.into_iter().find(|it| it.eq_ignore_ascii_case(word));
    found.ok_or_else(|| wrong(format!("`{word}` is not a method")).suggest(word, METHODS))
}

fn read_segment(text: &str) -> Result<Segment> {
    let inside = text.strip_prefix('{').and_then(|it| it.strip_suffix('}'));
    if inside.unwrap_or(text).contains(['{', '}']) || text.starts_with(':') {
        return Err(wrong(
            "a parameter is a whole segment in braces, such as `{id}`",
        ));
    }
    if text.contains(['?', '#']) || text.contains(char::is_whitespace) {
        return Err(wrong("a route is one path, with no query and no space")
            .with_hint("give several as a list"));
    }
    let Some(inside) = inside else {
        return Ok(Segment::Literal(canonical_path(text).into_owned()));
    };
    let name = inside.strip_suffix("...").unwrap_or(inside);
    let is_legal = |letter: char| letter.is_alphanumeric() || matches!(letter, '_' | '-');
    if name.is_empty() || !name.chars().all(is_legal) {
        return Err(wrong(format!("`{name}` can't name a parameter")).with_hint(
            "use letters, digits, `_` and `-`; `{rest...}` takes the rest of the path",
        ));
    }
    if is_option_or_block(name) {
        return Err(wrong(format!(
            "`{name}` is named like an option or a middleware block"
        )));
    }
    Ok(match name == inside {
        true => Segment::Parameter(name.to_owned()),
        false => Segment::Rest(name.to_owned()),
    })
}

fn wrong(message: impl Into<String>) -> Error {
    ErrorKind::BadNode.because(message)
}
