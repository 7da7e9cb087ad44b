//! A fenced block, and what its info string makes of it.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::OnceLock;
use std::time::Duration;

use super::data::Parsed;
use super::{Body, Dialect};
use crate::error::Result;
use crate::formats::jsonc;
use crate::value::Map;

#[derive(Debug, Clone)]
pub(crate) struct Fence {
    /// A keyed hash of the slug, the opening line, its number and the body: equal ids can share
    /// compiled code.
    pub id: u64,
    pub kind: FenceKind,
    /// There is one if a built-in engine runs this type.
    pub dialect: Option<&'static Dialect>,
    /// The type in its one spelling: `python`, `http:get`, `graphnode:fortune:fetch`.
    pub type_name: String,
    /// The info string as written.
    pub info: String,
    pub label: Option<String>,
    pub runnable: bool,
    /// The words on the button of a call that waits for one.
    pub button: Option<Box<str>>,
    /// Without the indentation or quote marks of whatever holds the fence.
    pub body: String,
    /// The line of the opening marks. The body starts on the next.
    pub line: usize,
    /// From the opening marks to the end of the closing ones.
    pub span: Range<usize>,
    pub options: Result<FenceOptions>,
    /// What `execute=` says, if it is there.
    pub(super) marked: Option<bool>,
    pub(super) parsed: OnceLock<Result<Parsed>>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum FenceKind {
    Code,
    /// `target` is `slug[:section]`.
    Call {
        target: String,
    },
    Request,
    Data,
    Template,
    /// Runs only if marked, and then only if some engine takes its type.
    Other,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct FenceOptions {
    pub timeout: Option<Duration>,
    pub cache: Option<Duration>,
    pub persist: bool,
    pub safe: bool,
    pub substitute: bool,
    pub confirm: bool,
}

impl FenceKind {
    /// Whether this is a call or a request, whose body is YAML and which runs unless told not to.
    pub(crate) fn is_request(&self) -> bool {
        matches!(self, Self::Call { .. } | Self::Request)
    }
}

impl Fence {
    /// The type without what follows its first colon: `http` for `http:get`.
    pub(crate) fn family(&self) -> &str {
        self.type_name.split(':').next().unwrap_or_default()
    }

    pub(crate) fn attributes(&self) -> Map {
        super::info::written_options(&self.info)
    }

    /// The key of a request's body that holds its URL.
    pub(crate) fn url_key(&self) -> Option<&'static str> {
        match &self.dialect?.body {
            Body::Request(request) => request.url_key,
            _ => None,
        }
    }

    /// Whether the body is data, in whose strings substitution works.
    pub(super) fn substitutes_values(&self) -> bool {
        self.kind == FenceKind::Data || self.kind.is_request() && self.runnable
    }

    /// Whether the body is shown with substitutions made in its text.
    pub(crate) fn substitutes_text(&self) -> bool {
        !self.runnable && self.readable_options().substitute
    }

    /// The defaults stand in for options that are wrong, whose error comes when the fence runs.
    pub(crate) fn readable_options(&self) -> FenceOptions {
        self.options.as_ref().copied().unwrap_or_default()
    }

    /// The body as whole lines. Only an unclosed fence at the end of a file lacks the last break.
    pub(super) fn body_lines(&self) -> Cow<'_, str> {
        if self.body.is_empty() || self.body.ends_with('\n') {
            Cow::from(&self.body)
        } else {
            format!("{}\n", self.body).into()
        }
    }

    /// The body's lines for a parser of data, with a `jsonc` fence's comments blanked out.
    pub(super) fn data_lines(&self) -> Cow<'_, str> {
        match self.is_jsonc() {
            true => jsonc::blanked(&self.body_lines()).into(),
            false => self.body_lines(),
        }
    }

    pub(crate) fn is_jsonc(&self) -> bool {
        self.type_name == "jsonc"
    }

    pub(super) fn is_json(&self) -> bool {
        self.type_name == "json" || self.is_jsonc()
    }
}
