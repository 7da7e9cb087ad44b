//! `moonfence poke`

use std::path::Path;

use crate::cli::arguments::wrong_usage;
use crate::cli::client::Client;
use crate::cli::{Settings, input};
use crate::error::Result;
use crate::formats::json;
use crate::node::{Operation, Parameter};
use crate::runtime::{Level, Poke};

#[derive(clap::Args)]
pub(in crate::cli) struct Arguments {
    #[arg(value_name = "SLUG:PATH")]
    address: String,
    /// Text, typed by the value that it replaces; `-` is standard input
    #[arg(allow_hyphen_values = true)]
    value: Option<String>,
    /// set, append, prepend, delete or increment
    #[arg(long, default_value = "set", value_parser = Operation::from_name)]
    op: Operation,
    /// Make the section, or the node, if it is missing
    #[arg(long)]
    create: bool,
    /// Read VALUE as JSON
    #[arg(long)]
    json: bool,
    /// Poke only if this is the value that is there
    #[arg(long, value_name = "JSON", allow_negative_numbers = true)]
    if_value: Option<String>,
    /// With `raw`, substitutions and includes in VALUE are stored live
    #[arg(long, default_value = "rendered")]
    level: Level,
}

impl Arguments {
    pub async fn run(self, settings: &mut Settings) -> Result<()> {
        let address = settings.locate(&self.address)?;
        let mut poke = Poke::new(self.op, Default::default());
        (poke.create, poke.raw) = (self.create, self.level == Level::Raw);
        if let Some(text) = &self.if_value {
            let expected = json::parse(text.as_bytes(), settings.limits().nesting);
            poke = poke.if_value(expected.map_err(|error| error.context("--if-value"))?);
        }
        let (_, path) = address.split_once(':').unwrap_or_default();
        let poke = poke.with_value(self.value(path, settings)?);
        let poke = poke.unwrap_or_else(|missing| wrong_usage(missing.message()));
        let reply = Client::new(settings)?.poke(&address, poke).await?;
        settings.format.print_reply(&reply, "value");
        Ok(())
    }

    fn value(&self, path: &str, settings: &Settings) -> Result<Option<Parameter>> {
        let limits = settings.limits();
        let text = match self.value.as_deref() {
            None => return Ok(None),
            Some("-") => {
                let mut text = input::read_text(Path::new("-"), limits.body_size)?;
                // The line break that `echo` adds is no part of a value, but a document keeps its own.
                if text.ends_with('\n') && !matches!(path, "content" | ".content") {
                    text.pop();
                }
                text
            }
            Some(text) if is_option(text) => wrong_usage(&format!(
                "there is no option '{text}': to poke it as a value, put '--' before it"
            )),
            Some(text) => text.to_owned(),
        };
        Ok(Some(match self.json {
            true => Parameter::Value(json::parse(text.as_bytes(), limits.nesting)?),
            false => Parameter::Text(text),
        }))
    }
}

/// A value may start with a hyphen, as `- item` does, but a misspelt option must not be stored.
fn is_option(word: &str) -> bool {
    let name = word.split('=').next().unwrap_or_default();
    name.starts_with('-')
        && name
            .trim_start_matches('-')
            .starts_with(char::is_alphabetic)
        && !name.contains(char::is_whitespace)
        && !std::env::args_os().any(|word| word == "--")
}
