//! Reads what a user gives on the command line: files, standard input and `key=value` words.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use crate::error::{Error, ErrorKind, Result};
use crate::formats::{decode_text, json, jsonc, yaml};
use crate::limits::{Limits, describe_size};
use crate::node::Parameter;
use crate::plan::parse_document;
use crate::runtime::Parameters;
use crate::value::{Key, Value};

/// Whether the path stands for standard input, or output.
pub(super) fn is_standard(path: &Path) -> bool {
    path == Path::new("-")
}

fn name_of(path: &Path) -> String {
    match is_standard(path) {
        true => "standard input".to_owned(),
        false => path.display().to_string(),
    }
}

/// A file, or standard input for `-`, in any encoding that a node may have.
pub(super) fn read_text(path: &Path, limit: usize) -> Result<String> {
    let most = (limit as u64).saturating_add(1);
    let mut bytes = Vec::new();
    let outcome = match is_standard(path) {
        true => std::io::stdin().take(most).read_to_end(&mut bytes),
        false => File::open(path).and_then(|file| file.take(most).read_to_end(&mut bytes)),
    };
    outcome.map_err(|why| {
        ErrorKind::BadRequest.because(format!("can't read {}: {why}", name_of(path)))
    })?;
    if bytes.len() > limit {
        return Err(ErrorKind::TooLarge.because(format!(
            "{} is over {}",
            name_of(path),
            describe_size(limit)
        )));
    }
    decode_text(&bytes).map_err(|error| in_file(&error, path))
}

/// A YAML or JSON file. One that is empty is null.
pub(super) fn read_data(path: &Path, limits: &Limits) -> Result<Value> {
    let text = read_text(path, limits.body_size)?;
    parse_data(&text, path, limits).map_err(|error| in_file(&error, path))
}

/// YAML takes most of what is nearly JSON, but would read `NaN` or `None` as a string.
fn parse_data(text: &str, path: &Path, limits: &Limits) -> Result<Value> {
    let is_named_json = path
        .extension()
        .is_some_and(|it| it.eq_ignore_ascii_case("json"));
    let is_piped_json = is_standard(path)
        && text.trim_start().starts_with('{')
        && (text.contains("NaN") || text.contains("Infinity"));
    if !is_named_json && !is_piped_json {
        return yaml::parse(text, limits);
    }
    let is_about_value = |error: &Error| {
        text.trim_start().starts_with(['{', '[']) && error.message().contains("is not a value")
    };
    match yaml::read(&jsonc::blanked(text), true, limits.into(), 1) {
        Err(error) if is_about_value(&error) => Err(error
            .with_hint("JSON has no NaN, Infinity or bare words: write null, or quote a string")),
        Err(_) => yaml::parse(text, limits),
        strict => strict,
    }
}

/// A draft or a plan, of at most `limit` bytes.
pub(super) fn read_document(path: &Path, limit: usize, limits: &Limits) -> Result<Value> {
    parse_document(&read_text(path, limit)?, limits).map_err(|error| in_file(&error, path))
}

/// A YAML or JSON file of secrets. The parser's own message may quote one, so it is left out.
pub(super) fn read_secret_data(path: &Path, limits: &Limits) -> Result<Value> {
    yaml::parse(&read_text(path, limits.body_size)?, limits).map_err(|error| {
        let vague = error.kind().because("this is not valid YAML");
        let vague = vague.with_hint("look for a repeated key, or a secret that needs quotes");
        in_file(&error.line().into_iter().fold(vague, Error::on_line), path)
    })
}

/// Where the relative paths in a file start.
pub(super) fn folder_of(path: &Path) -> PathBuf {
    std::path::absolute(path)
        .unwrap_or_default()
        .with_file_name("")
}

/// The parameters in the file that `--params` names, if it names one.
pub(super) fn read_parameters(path: Option<&Path>, limits: &Limits) -> Result<Parameters> {
    let Some(path) = path else {
        return Ok(Parameters::new());
    };
    match read_data(path, limits)? {
        Value::Map(map) => Ok(Parameter::all_of(map)),
        Value::Null => Ok(Parameters::new()),
        other => {
            let (name, found) = (name_of(path), other.describe());
            Err(ErrorKind::BadRequest
                .because(format!("{name} must hold a map, not {found}"))
                .with_hint(yaml::hint_for_map(&other)))
        }
    }
}

/// The file is no node, so its name and line go into the message.
fn in_file(error: &Error, path: &Path) -> Error {
    let kind = match error.kind() {
        ErrorKind::BadNode => ErrorKind::BadRequest,
        other => other,
    };
    let line = error
        .line()
        .map(|line| format!(", line {line}"))
        .unwrap_or_default();
    let message = format!("{}{line}: {}", name_of(path), error.message());
    error.restated(message).with_kind(kind)
}

/// One `key=text` or `key:=JSON`.
#[derive(Clone)]
pub(super) struct Assignment {
    key: String,
    text: String,
}

impl std::str::FromStr for Assignment {
    type Err = &'static str;

    fn from_str(word: &str) -> Result<Self, Self::Err> {
        let (key, text) = word.split_once('=').unwrap_or_default();
        if matches!(key, "" | ":") {
            return Err("a parameter is key=text or key:=JSON");
        }
        let (key, text) = (key.to_owned(), text.to_owned());
        Ok(Self { key, text })
    }
}

impl Assignment {
    pub fn into_parameter(self, limits: &Limits) -> Result<(Key, Parameter)> {
        let Some(key) = self.key.strip_suffix(':') else {
            return Ok((self.key.into(), Parameter::Text(self.text)));
        };
        match json::parse(self.text.as_bytes(), limits.nesting) {
            Ok(value) => Ok((key.into(), Parameter::Value(value))),
            Err(error) => Err(error.context(format_args!("`{key}:=`"))),
        }
    }
}

/// Sorts words into slugs and parameters, which are those with an `=`.
pub(super) fn split_parameters(
    words: Vec<String>,
    limits: &Limits,
) -> Result<(Vec<String>, Parameters)> {
    let (mut slugs, mut params) = (Vec::new(), Vec::new());
    for word in words {
        match word.parse::<Assignment>() {
            Ok(assignment) => params.push(assignment.into_parameter(limits)?),
            Err(_) => slugs.push(word),
        }
    }
    Ok((slugs, params))
}
