//! Parses the process's arguments.

use std::ffi::OsString;

use clap::{CommandFactory, FromArgMatches, Parser};

use super::Settings;
use super::commands::Command;

/// The options of every command that `-h` shows. `--help` shows them all.
const COMMON_OPTIONS: [&str; 5] = ["nodes", "config", "format", "server", "timeout"];

/// Markdown files that are functions.
#[derive(Parser)]
#[command(name = "moonfence", version)]
pub(super) struct Arguments {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub settings: Settings,
}

impl Arguments {
    /// Exits with status 2 on wrong usage.
    pub fn from_environment() -> Self {
        let words = command_first(std::env::args_os().collect());
        let is_data_flag =
            |word: &OsString| *word == "--data" || word.as_encoded_bytes().starts_with(b"--data=");
        let has_data_flag = words.iter().any(is_data_flag);
        let shorten_help = |option: clap::Arg| {
            let is_rare = !COMMON_OPTIONS.contains(&option.get_id().as_str());
            option.hide_short_help(is_rare)
        };
        let program = Self::command().mut_args(shorten_help);
        let given = program.get_matches_from(with_settings(words));
        let mut arguments = Self::from_arg_matches(&given).unwrap_or_else(|fault| fault.exit());
        let name = given.subcommand_name().unwrap_or_default();
        arguments.command.check_usage(name, &arguments.settings);
        // A variable or a settings file names the live data, which suites must not get by accident.
        if matches!(arguments.command, Command::Test(_)) && !has_data_flag {
            arguments.settings.data = None;
        }
        arguments
    }
}

pub(super) fn wrong_usage(message: &str) -> ! {
    Arguments::command()
        .error(clap::error::ErrorKind::InvalidValue, message)
        .exit()
}

/// Adds the flags of the settings file, if one is named. Only then is there a second parse.
fn with_settings(mut words: Vec<OsString>) -> Vec<OsString> {
    let names_file = |word: &OsString| word.as_encoded_bytes().starts_with(b"--config");
    if !words.iter().any(names_file) && std::env::var_os("MOONFENCE_CONFIG").is_none() {
        return words;
    }
    let flags: crate::Result<Vec<OsString>> =
        super::settings_file::flags_for(Arguments::command(), &words);
    let flags = flags.unwrap_or_else(|error| {
        let parts: Vec<_> = std::iter::once(error.message())
            .chain(error.hint())
            .collect();
        wrong_usage(&parts.join(": "))
    });
    let after_command = words.len().min(2);
    words.splice(after_command..after_command, flags);
    words
}

/// Moves the command in front of the options, so that any of them may stand before it.
fn command_first(mut words: Vec<OsString>) -> Vec<OsString> {
    let is_option = |word: &OsString| word.as_encoded_bytes().starts_with(b"-");
    if !words.get(1).is_some_and(is_option) {
        return words;
    }
    let program = Arguments::command();
    let commands = || std::iter::once(&program).chain(program.get_subcommands());
    let takes_value = |word: &OsString| {
        let mut options = commands().flat_map(clap::Command::get_arguments);
        options.any(|option| option.get_action().takes_values() && is_named(option, word))
    };
    let mut at = 1;
    while let Some(word) = words.get(at).filter(|word| is_option(word)) {
        at += if takes_value(word) { 2 } else { 1 };
    }
    if words
        .get(at)
        .is_some_and(|word| program.find_subcommand(word).is_some())
    {
        words[1..=at].rotate_right(1);
    }
    words
}

fn is_named(option: &clap::Arg, word: &OsString) -> bool {
    option
        .get_long()
        .is_some_and(|long| *word == *format!("--{long}"))
        || option
            .get_short()
            .is_some_and(|short| *word == *format!("-{short}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_definition_is_consistent() {
        Arguments::command().debug_assert();
    }

    #[test]
    fn an_options_value_is_not_taken_for_the_command() {
        let words = |text: &str| text.split(' ').map(OsString::from).collect::<Vec<_>>();
        assert_eq!(
            command_first(words("moonfence --nodes list --level raw -v peek n:x")),
            words("moonfence peek --nodes list --level raw -v n:x")
        );
    }
}
