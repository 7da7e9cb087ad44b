//! A fence's info string, `type[label,key=value]`, in all the ways that people write it.

use super::fence::{FenceKind, FenceOptions};
use super::{Body, Dialect, Dialects};
use crate::error::{Error, ErrorKind, Result};
use crate::formats::{json, parse_duration, read_boolean};
use crate::value::{Map, Value};

/// Enough for any tool's options.
const JSON_NESTING: usize = 8;

pub(super) struct Info {
    pub kind: FenceKind,
    pub dialect: Option<&'static Dialect>,
    pub type_name: String,
    pub label: Option<String>,
    pub button: Option<Box<str>>,
    pub execute: Option<bool>,
    pub options: Result<FenceOptions>,
}

impl Info {
    pub(super) fn parse(info: &str, dialects: Dialects) -> Self {
        let (written_type, rest) = split_type(info.trim());
        let mut info = read_type(written_type, dialects);
        let (rest, as_json) = split_json(rest);
        for (key, value) in attributes(rest) {
            info.add(key, value);
        }
        // Runme gives each fence a random `id`, and leaves the `name` to people.
        for key in ["name", "id"] {
            if let Some(label) = as_json.get(key) {
                info.add(&label.to_text(), None);
            }
        }
        for (key, value) in as_json.iter().filter(|(key, _)| *key != "id") {
            info.add(key, Some(&value.to_text()));
        }
        info
    }

    /// A bare word is the label, if it is the first.
    fn add(&mut self, key: &str, value: Option<&str>) {
        let Some(value) = value else {
            self.label.get_or_insert_with(|| key.to_owned());
            return;
        };
        if let (Err(error), Ok(_)) = (self.set(&key.to_ascii_lowercase(), value), &self.options) {
            self.options = Err(error);
        }
    }

    fn set(&mut self, key: &str, value: &str) -> Result<()> {
        let flag = || {
            read_boolean(value)
                .ok_or_else(|| fault(format!("`{key}` is true or false, not `{value}`")))
        };
        let duration = || parse_duration(value).map_err(|why| fault(format!("`{key}`: {why}")));
        let is_call = matches!(self.kind, FenceKind::Call { .. });
        let mut ignored = FenceOptions::default();
        let options = self.options.as_mut().unwrap_or(&mut ignored);
        match key {
            "execute" => {
                // An unreadable value counts as a mark, so that a call reaches the error.
                self.execute = Some(flag().unwrap_or(true));
                flag()?;
            }
            "label" | "id" => self.label = Some(value.to_owned()),
            "timeout" => options.timeout = Some(duration()?),
            "cache" => options.cache = Some(duration()?),
            "persist" => options.persist = flag()?,
            "safe" => options.safe = flag()?,
            "substitute" => options.substitute = flag()?,
            "button" if is_call => self.button = Some(value.into()),
            "confirm" if is_call => options.confirm = flag()?,
            // Other tools have options of their own, so only a near miss of ours is a fault.
            _ => {
                let known = ["execute", "timeout", "cache", "persist", "substitute"];
                let error = fault(format!("`{key}` is not an option of a fence"));
                let of_calls = ["button", "confirm"].into_iter().filter(|_| is_call);
                let error = error.suggest(key, known.into_iter().chain(of_calls));
                if error.hint().is_some() {
                    return Err(error);
                }
            }
        }
        Ok(())
    }
}

fn fault(message: String) -> Error {
    ErrorKind::BadNode.because(message)
}

/// Every `key=value` of an info string, those of other tools included.
pub(super) fn written_options(info: &str) -> Map {
    let (rest, as_json) = split_json(split_type(info.trim()).1);
    let pairs = attributes(rest).into_iter();
    let mut options: Map = pairs
        .filter_map(|(key, value)| Some((key, value?)))
        .collect();
    options.extend(as_json.into_entries());
    options
}

/// A type ends at a space, except in a call, whose slug may hold spaces.
fn split_type(info: &str) -> (&str, &str) {
    let head = &info[..info.find(['[', '{', ',']).unwrap_or(info.len())];
    let is_call = head
        .get(.."graphnode:".len())
        .is_some_and(|start| start.eq_ignore_ascii_case("graphnode:"));
    let end = match head.split_once('=') {
        _ if !is_call => head.find(char::is_whitespace),
        Some((before, _)) => before.trim_end().rfind(char::is_whitespace),
        None => None,
    };
    let (written_type, rest) = info.split_at(end.unwrap_or(head.len()));
    (written_type.trim(), rest)
}

/// The one spelling of a type that has several.
pub(super) fn canonical_type(written: &str, dialects: Dialects) -> String {
    let lowered = written.to_lowercase();
    match lowered.as_str() {
        "yml" => "yaml".to_owned(),
        "jinja" => "jinja2".to_owned(),
        name => dialects(name)
            .map_or(name, |dialect| dialect.name())
            .to_owned(),
    }
}

fn read_type(written: &str, dialects: Dialects) -> Info {
    let (family, rest) = match written.split_once(':') {
        Some((family, rest)) => (family.to_lowercase(), Some(rest.trim())),
        None => (canonical_type(written, dialects), None),
    };
    let mut dialect = dialects(&family);
    let mut missed_form = None;
    let mut rest = rest.map(str::to_owned);
    let kind = match (family.as_str(), dialect.map(|it| &it.body), &mut rest) {
        ("yaml" | "json" | "jsonc", _, None) => FenceKind::Data,
        ("jinja2" | "handlebars", _, None) => FenceKind::Template,
        ("graphnode", _, Some(rest)) => {
            let target = match rest.split_once(':') {
                Some((slug, "")) => slug.to_owned(),
                _ => rest.clone(),
            };
            missed_form = target.is_empty().then_some("graphnode:slug");
            if !target.contains(':') {
                *rest = format!("{target}:fetch");
            }
            FenceKind::Call { target }
        }
        (_, Some(Body::Code), None) => FenceKind::Code,
        (_, Some(Body::Request(request)), Some(rest)) => {
            let (spelt, fits) = (request.spell)(rest);
            (*rest, missed_form) = (spelt, (!fits).then_some(request.form));
            FenceKind::Request
        }
        (_, Some(Body::Text), _) => FenceKind::Other,
        _ => {
            dialect = None;
            FenceKind::Other
        }
    };
    Info {
        kind,
        dialect,
        type_name: rest.map_or_else(|| family.clone(), |rest| format!("{family}:{rest}")),
        label: None,
        button: None,
        execute: None,
        options: match missed_form {
            Some(form) => Err(fault(format!("this fence's type must be `{form}`"))),
            None => Ok(FenceOptions::default()),
        },
    }
}

/// Splits off a JSON map that ends an info string.
fn split_json(text: &str) -> (&str, Map) {
    let (before, braced) = text.split_at(text.find('{').unwrap_or(text.len()));
    match json::parse(braced.as_bytes(), JSON_NESTING) {
        Ok(Value::Map(map)) => (before, map),
        _ => (text, Map::new()),
    }
}

/// Bare words and `key=value` pairs, whatever brackets, commas and spaces stand between them.
/// Lines to highlight, as in `{2,5-7}` or `hl_lines=[2, 3]`, are left out.
fn attributes(mut rest: &str) -> Vec<(&str, Option<&str>)> {
    let mut found = Vec::new();
    let mut may_be_lines = false;
    loop {
        let from_word = rest.trim_start_matches(|c| is_separator(c) || c == '=');
        let gap = &rest[..rest.len() - from_word.len()];
        if let Some(at) = gap.rfind(['[', ']', '{', '}']) {
            let opens_value = at == 0 && matches!(found.last(), Some((_, Some(""))));
            may_be_lines = gap[at..].starts_with('{') || opens_value;
        }
        rest = from_word;
        if rest.is_empty() {
            return found;
        }
        let (key, after_key) = word(rest);
        let Some(from_value) = after_key.trim_start().strip_prefix('=') else {
            if !(may_be_lines && key.bytes().all(|b| b.is_ascii_digit() || b == b'-')) {
                found.push((key, None));
            }
            rest = after_key;
            continue;
        };
        let from_value = from_value.trim_start();
        let (mut value, mut after_value) = word(from_value);
        // The space in `timeout=2 min` doesn't end the value.
        let (_, after_unit) = word(after_value.trim_start());
        let with_unit = &from_value[..from_value.len() - after_unit.len()];
        if value.parse::<f64>().is_ok() && parse_duration(with_unit).is_ok() {
            (value, after_value) = (with_unit.trim_end(), after_unit);
        }
        found.push((key, Some(value)));
        rest = after_value;
    }
}

fn is_separator(c: char) -> bool {
    c.is_whitespace() || matches!(c, '[' | ']' | '{' | '}' | ',')
}

/// Splits off a word, which may be in quotes.
fn word(text: &str) -> (&str, &str) {
    let quoted = |quote| text.strip_prefix(quote)?.split_once(quote);
    quoted('"').or_else(|| quoted('\'')).unwrap_or_else(|| {
        let end = text.find(|c| is_separator(c) || c == '=');
        text.split_at(end.unwrap_or(text.len()))
    })
}
