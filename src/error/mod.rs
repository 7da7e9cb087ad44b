//! The one error type. It keeps its parts separate until a command or a reply shows it.

mod kind;
mod request_url;

use std::fmt;

pub use kind::ErrorKind;
use url::Url;

use self::request_url::RequestUrl;
use crate::value::{Map, Value};

/// The result of anything that can fail in moonfence.
pub type Result<T, E = Error> = std::result::Result<T, E>;

impl ErrorKind {
    /// An error of this kind.
    #[cold]
    pub fn because(self, message: impl Into<String>) -> Error {
        Error(Box::new(Details {
            kind: self,
            message: message.into(),
            slug: None,
            line: None,
            hint: None,
            missing: None,
            urls: Vec::new(),
            callers: Vec::new(),
            logs: Vec::new(),
            trace: None,
            awaited: None,
            http_status: None,
            retry_after: None,
        }))
    }
}

/// A failure: its kind, its message, and where known its place and a hint.
#[derive(Debug, Clone, PartialEq)]
pub struct Error(Box<Details>);

#[derive(Debug, Clone, PartialEq)]
struct Details {
    kind: ErrorKind,
    message: String,
    slug: Option<String>,
    line: Option<usize>,
    hint: Option<String>,
    missing: Option<String>,
    /// Those of the request that failed. They aren't part of the error as data.
    urls: Vec<RequestUrl>,
    callers: Vec<(String, usize)>,
    logs: Vec<String>,
    trace: Option<Value>,
    awaited: Option<Awaited>,
    http_status: Option<u16>,
    retry_after: Option<u32>,
}

/// What a fence needs before it can run in a view. A page then shows the fence as waiting for that,
/// instead of showing the error.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Awaited {
    Call,
    Message,
    Schedule,
    /// The fence failed by itself, after it had looked for a request and found none.
    Request,
    /// The fence tried to write a reply, and has no request to answer.
    Reply,
}

impl Error {
    /// The error for a passed deadline, without a place.
    pub(crate) fn timed_out() -> Error {
        ErrorKind::Timeout
            .because("the call ran past its deadline and was stopped")
            .with_hint("allow more time with --timeout, or with `timeout=` on the fence")
    }

    /// What went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The cause, for a person.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// The node in which it happened.
    pub fn slug(&self) -> Option<&str> {
        self.0.slug.as_deref()
    }

    /// The line of that node's markdown file, from 1.
    pub fn line(&self) -> Option<usize> {
        self.0.line
    }

    /// What might mend it.
    pub fn hint(&self) -> Option<&str> {
        self.0.hint.as_deref()
    }

    /// The slug and line of each call that led here, innermost first.
    pub fn callers(&self) -> impl Iterator<Item = (&str, usize)> {
        self.0
            .callers
            .iter()
            .map(|(slug, line)| (slug.as_str(), *line))
    }

    /// What the fences printed before the failure.
    pub fn logs(&self) -> &[String] {
        &self.0.logs
    }

    /// Adds what might mend it.
    #[must_use]
    pub fn with_hint(mut self, hint: impl Into<String>) -> Self {
        self.0.hint = Some(hint.into());
        self
    }

    /// Hints at the candidate nearest to a misspelt name, if one is near.
    pub(crate) fn suggest<S: AsRef<str>>(
        self,
        name: &str,
        candidates: impl IntoIterator<Item = S>,
    ) -> Self {
        let name = name.to_lowercase();
        let tolerance = (name.chars().count() / 3).clamp(1, 4);
        let distance = |other: &str| strsim::osa_distance(&name, &other.to_lowercase());
        // The distance is quadratic in the lengths, so only plausible pairs are measured.
        let is_plausible =
            |other: &str| name.len() <= 200 && other.len().abs_diff(name.len()) <= 16;
        let nearest = candidates
            .into_iter()
            .filter(|other| is_plausible(other.as_ref()))
            .map(|other| (distance(other.as_ref()), other))
            .filter(|(distance, _)| *distance <= tolerance)
            .min_by_key(|(distance, _)| *distance);
        match nearest {
            Some((_, other)) => self.with_hint(format!("did you mean `{}`?", other.as_ref())),
            None => self,
        }
    }

    pub(crate) fn without_hint(mut self) -> Self {
        self.0.hint = None;
        self
    }

    /// The slug that names no node, if that is the fault.
    pub(crate) fn missing(&self) -> Option<&str> {
        self.0.missing.as_deref()
    }

    pub(crate) fn with_missing(mut self, slug: &str) -> Self {
        self.0.missing = Some(slug.to_owned());
        self
    }

    /// Records a URL that the message names.
    pub(crate) fn with_url(mut self, url: &Url) -> Self {
        self.0.urls.push(RequestUrl(url.clone()));
        self
    }

    /// Leaves only the hosts of its URLs, since a path or a query may hold a secret.
    pub(crate) fn without_url_paths(mut self) -> Self {
        let urls = std::mem::take(&mut self.0.urls);
        let shorten = |word: &str| {
            let Some(end) = urls
                .iter()
                .filter_map(|url| url.start_of_path_in(word))
                .min()
            else {
                return word.to_owned();
            };
            let ending = if word.ends_with(':') { ":" } else { "" };
            format!("{}/…{ending}", &word[..end])
        };
        self.map_text(|text| Vec::from_iter(text.split(' ').map(shorten)).join(" "))
    }

    /// Names the node, unless one is named already.
    pub(crate) fn in_node(mut self, slug: &str) -> Self {
        self.0.slug.get_or_insert_with(|| slug.to_owned());
        self
    }

    /// Sets the line, unless one is set already.
    pub(crate) fn on_line(mut self, line: usize) -> Self {
        self.0.line.get_or_insert(line);
        self
    }

    /// Records that the error arose at, or passed through, this line of a node: the first such
    /// place is the error's own, and later ones are its callers.
    pub(crate) fn at(mut self, slug: &str, line: usize) -> Self {
        if self.0.line.is_none() && self.slug().is_none_or(|own| own == slug) {
            return self.in_node(slug).on_line(line);
        }
        self.0.callers.push((slug.to_owned(), line));
        self
    }

    pub(crate) fn with_kind(mut self, kind: ErrorKind) -> Self {
        self.0.kind = kind;
        self
    }

    pub(crate) fn awaiting(mut self, awaited: Awaited) -> Self {
        self.0.awaited = Some(awaited);
        self
    }

    pub(crate) fn awaited(&self) -> Option<Awaited> {
        self.0.awaited
    }

    /// Whether a view is stopping its fences with this error, which none of them may catch.
    pub(crate) fn stops_view(&self) -> bool {
        self.awaited().is_some_and(|it| it != Awaited::Request)
    }

    pub(crate) fn with_logs(mut self, logs: Vec<String>) -> Self {
        self.0.logs = logs;
        self
    }

    /// The trace of the call that failed, if one was asked for.
    pub(crate) fn trace(&self) -> Option<&Value> {
        self.0.trace.as_ref()
    }

    pub(crate) fn with_trace(mut self, trace: Option<Value>) -> Self {
        self.0.trace = trace;
        self
    }

    /// Puts what was being done in front of the message.
    pub(crate) fn context(mut self, doing: impl fmt::Display) -> Self {
        self.0.message = format!("{doing}: {}", self.0.message);
        self
    }

    /// The same kind and hint under a new message, with no place.
    pub(crate) fn restated(&self, message: String) -> Self {
        let mut error = self.kind().because(message);
        error.0.hint.clone_from(&self.0.hint);
        error.0.missing.clone_from(&self.0.missing);
        error
    }

    /// The status of the reply that made a request fail, if a reply did.
    pub(crate) fn http_status(&self) -> Option<u16> {
        self.0.http_status
    }

    pub(crate) fn with_http_status(mut self, status: u16) -> Self {
        self.0.http_status = Some(status);
        self
    }

    /// The seconds after which the request may be made again, if that is known.
    pub(crate) fn retry_after(&self) -> Option<u32> {
        self.0.retry_after
    }

    pub(crate) fn with_retry_after(mut self, seconds: u32) -> Self {
        self.0.retry_after = Some(seconds);
        self
    }

    /// Rewrites every text that a fence could have put a secret into.
    pub(crate) fn map_text(mut self, rewrite: impl Fn(&str) -> String) -> Self {
        let details = &mut *self.0;
        let message = std::iter::once(&mut details.message);
        let others = details.hint.iter_mut().chain(&mut details.missing);
        for text in message.chain(others).chain(&mut details.logs) {
            *text = rewrite(text);
        }
        self
    }

    /// The map that stands under `"error"` in a reply, and that fences catch.
    pub(crate) fn to_map(&self) -> Map {
        let mut map = map! {"kind" => self.kind().name(), "message" => self.message()};
        map.extend(self.slug().map(|slug| ("slug", slug)));
        map.extend(self.line().map(|line| ("line", line)));
        map.extend(self.hint().map(|hint| ("hint", hint)));
        map.extend(self.missing().map(|slug| ("missing", slug)));
        if !self.0.callers.is_empty() {
            let place =
                |(slug, line): (&str, usize)| Value::from(map! {"slug" => slug, "line" => line});
            map.insert("callers", self.callers().map(place).collect::<Value>());
        }
        map
    }

    /// The body of the HTTP API's reply.
    pub(crate) fn to_reply(&self) -> Value {
        let mut body = map! {"error" => self.to_map()};
        if !self.logs().is_empty() {
            body.insert("logs", self.logs().to_vec());
        }
        body.extend(self.trace().map(|trace| ("trace", trace.clone())));
        body.into()
    }

    /// The inverse of [`Self::to_map`]; `None` if the map is not an error.
    pub(crate) fn from_map(map: &Map) -> Option<Self> {
        let text = |key| map.get(key).and_then(Value::as_str);
        let line_of = |value: &Value| usize::try_from(value.as_int()?).ok();
        let place = |caller: &Value| {
            let slug = caller.get("slug")?.as_str()?.to_owned();
            Some((slug, line_of(caller.get("line")?)?))
        };
        let mut error = ErrorKind::from_name(text("kind")?)?.because(text("message")?);
        error.0.slug = text("slug").map(str::to_owned);
        error.0.line = map.get("line").and_then(line_of);
        error.0.hint = text("hint").map(str::to_owned);
        error.0.missing = text("missing").map(str::to_owned);
        if let Some(callers) = map.get("callers").and_then(Value::as_list) {
            error.0.callers = callers.iter().filter_map(place).collect();
        }
        Some(error)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.slug(), self.line()) {
            (Some(slug), Some(line)) => write!(out, "{slug}.md:{line}: ")?,
            (Some(slug), None) => write!(out, "{slug}.md: ")?,
            (None, Some(line)) => write!(out, "line {line}: ")?,
            (None, None) => {}
        }
        out.write_str(self.message())
    }
}

impl std::error::Error for Error {}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_error_keeps_its_first_place_and_survives_being_data() {
        let error = ErrorKind::FenceError
            .because("boom")
            .at("inner", 3)
            .at("outer", 9);
        assert_eq!((error.slug(), error.line()), (Some("inner"), Some(3)));
        assert_eq!(error.callers().collect::<Vec<_>>(), [("outer", 9)]);
        assert_eq!(Error::from_map(&error.to_map()), Some(error));
    }

    #[test]
    fn only_a_near_name_is_suggested() {
        let hint = |name| {
            ErrorKind::NotFound
                .because("")
                .suggest(name, ["host", "port"])
        };
        assert_eq!(hint("prot").hint(), Some("did you mean `port`?"));
        assert_eq!(hint("banana").hint(), None);
    }
}
