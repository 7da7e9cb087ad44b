//! `--config`: a file of options, for those that no flag and no variable sets.

use std::any::TypeId;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use clap::error::ErrorKind::{InvalidValue, ValueValidation};
use clap::parser::ValueSource;
use clap::{Arg, ArgAction, Command};

use super::commands::CLIENTS;
use super::input;
use super::settings::token_from;
use crate::error::{Error, ErrorKind, Result};
use crate::formats::{one_or_many, read_boolean};
use crate::limits::Limits;
use crate::value::Value;

/// The flags that the file adds to a command line, whose command comes first. One file serves all
/// commands, so another command's keys are passed over.
pub(super) fn flags_for(mut program: Command, words: &[OsString]) -> Result<Vec<OsString>> {
    // The file may bring what is required. The real parse reports every fault.
    let given = program
        .clone()
        .ignore_errors(true)
        .try_get_matches_from(words);
    let Some((name, given)) = given.as_ref().ok().and_then(|it| it.subcommand()) else {
        return Ok(Vec::new());
    };
    let Ok(Some(path)) = given.try_get_one::<PathBuf>("config") else {
        return Ok(Vec::new());
    };
    let in_file = |error: Error| error.context(path.display());
    let entries = match input::read_data(path, &Limits::default())? {
        Value::Map(entries) => entries,
        Value::Null => return Ok(Vec::new()),
        other => {
            return Err(in_file(refuse(format!(
                "settings are a map, not {}",
                other.describe()
            ))));
        }
    };
    program.build();
    let options = program.get_subcommands().flat_map(Command::get_arguments);
    let mut known: Vec<_> = options.filter_map(Arg::get_long).collect();
    known.retain(|name| !matches!(*name, "config" | "help"));
    let command = program.find_subcommand(name).unwrap_or(&program);
    let is_client = CLIENTS.contains(&name);
    let is_remote = is_client && (entries.contains_key("server") || given.contains_id("server"));
    let is_open = |option: &&Arg| {
        let id = option.get_id().as_str();
        let applies = match id {
            "token_file" => token_from("MOONFENCE_TOKEN").is_none(),
            "server" => is_client,
            "credentials" => !is_remote,
            // Flags add to this list, and come after it, so that they win.
            "overrides" => return !is_remote,
            _ => true,
        };
        applies
            && matches!(
                given.value_source(id),
                None | Some(ValueSource::DefaultValue)
            )
    };
    let (folder, mut flags) = (input::folder_of(path), Vec::new());
    for (key, value) in entries.iter() {
        if !known.contains(&key) {
            return Err(in_file(
                refuse(format!("there is no setting `{key}`")).suggest(key, known),
            ));
        }
        let option = command
            .get_arguments()
            .find(|it| it.get_long() == Some(key));
        if let Some(option) = option.filter(is_open) {
            let own = flags_of(option, key, value, &folder).map_err(in_file)?;
            check(command, key, &own).map_err(in_file)?;
            flags.extend(own);
        }
    }
    Ok(flags)
}

fn flags_of(option: &Arg, key: &str, value: &Value, folder: &Path) -> Result<Vec<OsString>> {
    if let (ArgAction::Count, Value::Int(count @ 0..=9)) = (option.get_action(), value) {
        return Ok(vec![format!("--{key}").into(); *count as usize]);
    }
    let mut flags = Vec::new();
    for item in one_or_many(value).iter().filter(|it| **it != Value::Null) {
        flags.extend(flag(option, key, item, folder)?);
    }
    if key == "allow-net" && flags.is_empty() {
        let message =
            "`allow-net` is empty, which would allow every host: name one, or leave it out";
        return Err(refuse(message.into()));
    }
    if flags.len() > 1 && !matches!(option.get_action(), ArgAction::Append) {
        return Err(refuse(format!("`{key}` is one value, not a list")));
    }
    Ok(flags)
}

/// The real parse would blame a wrong value on a flag that nobody typed.
fn check(command: &Command, key: &str, flags: &[OsString]) -> Result<()> {
    let alone = command.clone().no_binary_name(true);
    let Err(fault) = alone.try_get_matches_from(flags) else {
        return Ok(());
    };
    let text = fault.to_string();
    let summary = text.split("\n\n").next().unwrap_or_default();
    let is_about_a_value = matches!(fault.kind(), InvalidValue | ValueValidation);
    match is_about_a_value && summary.contains(&format!("'--{key} ")) {
        true => Err(refuse(summary.trim_start_matches("error: ").into())),
        false => Ok(()),
    }
}

fn flag(option: &Arg, key: &str, value: &Value, folder: &Path) -> Result<Option<OsString>> {
    let text = value.to_text();
    let wrong = |form| refuse(format!("`{key}` is {form}, not {}", value.describe()));
    if matches!(value, Value::Map(_) | Value::List(_)) {
        return Err(wrong("a value or a list of values"));
    }
    if matches!(option.get_action(), ArgAction::SetTrue | ArgAction::Count) {
        let is_on = read_boolean(&text).ok_or_else(|| wrong("true or false"))?;
        return Ok(is_on.then(|| format!("--{key}").into()));
    }
    // An interpreter's bare name is looked for on the PATH.
    let is_path = option.get_value_parser().type_id() == TypeId::of::<PathBuf>()
        && (key != "python" || text.contains('/'))
        && !matches!(&*text, "" | "-");
    let mut flag = OsString::from(format!("--{key}="));
    match (is_path, text.strip_prefix("~/").zip(std::env::home_dir())) {
        (true, Some((rest, home))) => flag.push(home.join(rest)),
        (true, None) => flag.push(folder.join(&*text)),
        (false, _) => flag.push(&*text),
    }
    Ok(Some(flag))
}

fn refuse(message: String) -> Error {
    ErrorKind::BadRequest.because(message)
}
