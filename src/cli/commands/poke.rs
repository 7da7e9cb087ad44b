//! `moonfence poke`

use std::path::{Path, PathBuf};

use crate::cli::arguments::wrong_usage;
use crate::cli::client::Client;
use crate::cli::{Settings, input, output};
use crate::error::Result;
use crate::formats::json;
use crate::node::{self, Operation, Parameter};
use crate::runtime::{Level, Poke};
use crate::value::{Map, Value};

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
    /// With `raw`, substitutions and includes in VALUE are stored live [default for `.content`]
    #[arg(long)]
    level: Option<Level>,
    /// Save a YAML or JSON list of pokes of SLUG together, or none; `-` is standard input
    #[arg(long, value_name = "FILE", conflicts_with_all = ["value", "op", "create", "json", "if_value", "level"])]
    batch: Option<PathBuf>,
    /// Change nothing, and print the diff
    #[arg(long)]
    dry_run: bool,
    /// A note for the history
    #[arg(long, value_name = "TEXT")]
    context: Option<String>,
}

impl Arguments {
    pub async fn run(self, settings: &mut Settings) -> Result<()> {
        let address = settings.locate(&self.address)?;
        let client = Client::new(settings)?;
        let (slug, path) = (client.split_address(&address, self.batch.is_none())).await?;
        let mut fields = match &self.batch {
            None => self.fields(path, settings)?,
            Some(_) if !path.is_empty() => wrong_usage("with --batch, each poke has its own path"),
            Some(file) => match input::read_data(file, &settings.limits())? {
                Value::Map(body) => body,
                pokes => map! {"pokes" => pokes},
            },
        };
        fields.extend(self.dry_run.then_some(("dry_run", true)));
        fields.extend(self.context.map(|note| ("context", note)));
        let reply = client.poke(slug, fields).await?;
        match reply.get("diff").and_then(Value::as_str) {
            Some("") if !settings.format.is_data() => output::eprint("nothing would change"),
            Some(_) => settings.format.print_reply(&reply, "diff"),
            None => settings.format.print_reply(&reply, "value"),
        }
        Ok(())
    }

    /// One poke, as the HTTP API takes it.
    fn fields(&self, path: &str, settings: &Settings) -> Result<Map> {
        let mut fields = map! {
            "path" => path,
            "operation" => self.op.name(),
            "create" => self.create,
            "level" => self.level.map(Level::name),
        };
        if let Some(text) = &self.if_value {
            let expected = json::parse(text.as_bytes(), settings.limits().nesting);
            fields.insert("if_value", expected.map_err(|it| it.context("--if-value"))?);
        }
        let poke = Poke::new(self.op, Value::Null).with_value(self.value(path, settings)?);
        match poke.unwrap_or_else(|it| wrong_usage(it.message())).value {
            Parameter::Text(text) => fields.insert("text", text),
            Parameter::Value(value) => fields.insert("value", value),
        };
        Ok(fields)
    }

    fn value(&self, path: &str, settings: &Settings) -> Result<Option<Parameter>> {
        let limits = settings.limits();
        let text = match self.value.as_deref() {
            None => return Ok(None),
            Some("-") => {
                let mut text = input::read_text(Path::new("-"), limits.body_size)?;
                // The line break that `echo` adds is no part of a value, but a document keeps its own.
                if text.ends_with('\n') && !is_document(path) {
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

fn is_document(path: &str) -> bool {
    path == "content" || node::Path::parse(path).is_ok_and(|path| path.is_content())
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
