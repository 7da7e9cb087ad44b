//! `--keys`: the file that names a server's callers, and says what each may do.

use std::path::{Path, PathBuf};

use super::input;
use super::settings::token_from;
use crate::error::{Error, ErrorKind, Result};
use crate::formats::read_options;
use crate::limits::Limits;
use crate::rights::Grants;
use crate::server::{KeyDefinition, Rate};
use crate::system::process::withhold_variable;
use crate::value::Value;

#[derive(Default)]
pub(super) struct KeysFile {
    pub keys: Vec<KeyDefinition>,
    /// The file itself, and those that it reads tokens from.
    pub secret_files: Vec<PathBuf>,
}

#[derive(Default, serde::Deserialize)]
#[serde(default)]
struct Entry {
    token: Value,
    admin: bool,
    call: Vec<String>,
    view: Vec<String>,
    peek: Vec<String>,
    poke: Vec<String>,
    rate: Option<Rate>,
}

/// Where a token is, if it isn't written in the file.
#[derive(serde::Deserialize)]
struct TokenSource {
    env: Option<String>,
    file: Option<String>,
}

impl KeysFile {
    pub fn read(path: &Path, limits: &Limits) -> Result<Self> {
        let in_file = |error: Error| error.context(path.display());
        let mut file = Self::default();
        file.secret_files.push(path.to_owned());
        let entries = match input::read_secret_data(path, limits)? {
            Value::Map(entries) => entries,
            Value::Null => return Ok(file),
            _ => return Err(in_file(refuse("keys are a map, by their names"))),
        };
        let folder = input::folder_of(path);
        for (name, entry) in entries.iter() {
            let added = file.add(name, entry, &folder, limits);
            added.map_err(|error| in_file(error.context(format_args!("the key `{name}`"))))?;
        }
        Ok(file)
    }

    fn add(&mut self, name: &str, entry: &Value, folder: &Path, limits: &Limits) -> Result<()> {
        let fields = entry.as_map();
        let fields =
            fields.ok_or_else(|| refuse("a key is a map of its `token` and its rights"))?;
        let entry: Entry = read_options("it", fields)?;
        let token = self.token(&entry.token, folder, limits)?.trim().to_owned();
        if token.is_empty() {
            return Err(refuse("its token is empty"));
        }
        if token.contains(char::is_control) {
            return Err(refuse("its token must be one line"));
        }
        let grants = Grants {
            name: name.to_owned(),
            is_admin: entry.admin,
            call: entry.call.iter().collect(),
            view: entry.view.iter().collect(),
            peek: entry.peek.iter().collect(),
            poke: entry.poke.iter().collect(),
            ..Grants::default()
        };
        self.keys.push(KeyDefinition {
            token,
            grants,
            rate: entry.rate,
        });
        Ok(())
    }

    fn token(&mut self, written: &Value, folder: &Path, limits: &Limits) -> Result<String> {
        let source: TokenSource = match written {
            Value::String(token) => return Ok(token.clone()),
            Value::Map(source) => read_options("`token`", source)?,
            Value::Null => return Err(refuse("it needs a `token`")),
            _ => return Err(refuse("`token` must be text").with_hint("put quotes around it")),
        };
        match (source.env, source.file) {
            (Some(variable), None) => {
                withhold_variable(&variable);
                let unset = || refuse(format!("the variable {variable} is empty or not set"));
                token_from(&variable).ok_or_else(unset)
            }
            (None, Some(file)) => {
                let path = folder.join(file);
                self.secret_files.push(path.clone());
                input::read_text(&path, limits.body_size)
            }
            _ => Err(refuse("`token` needs either `env` or `file`")),
        }
    }
}

fn refuse(message: impl Into<String>) -> Error {
    ErrorKind::BadRequest.because(message)
}
