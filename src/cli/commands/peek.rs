//! `moonfence peek`

use std::process::ExitCode;

use crate::cli::output::Format;
use crate::cli::{Settings, remote};
use crate::error::Result;
use crate::node::Address;
use crate::runtime::{Level, Peek, PeekFormat};

#[derive(clap::Args)]
pub(in crate::cli) struct Arguments {
    /// The address; without a path, the whole document
    #[arg(value_name = "SLUG[:PATH]")]
    address: String,
    /// The path, given apart from the slug
    path: Option<String>,
    /// raw, substituted, interpolated, data or rendered
    #[arg(long, default_value = "rendered")]
    level: Level,
}

impl Arguments {
    pub async fn run(self, settings: &mut Settings) -> Result<ExitCode> {
        let mut address = settings.locate(&self.address)?;
        if let Some(path) = &self.path {
            address = format!("{address}:{path}");
        }
        let (slug, path) = address.split_once(':').unwrap_or((&address, "content"));
        let level = self.level;
        let format = match settings.format {
            Format::Markdown => PeekFormat::Markdown,
            _ => PeekFormat::Json,
        };
        let reply = match settings.remote()? {
            Some(server) => {
                let query = [
                    ("path", path),
                    ("level", level.name()),
                    ("format", format.name()),
                ];
                remote::json_of(&server.send("peek", slug, &query, None).await?)?
            }
            None => {
                let peek = Peek {
                    address: Address::parse(&address)?,
                    level,
                    format,
                };
                settings
                    .runtime()?
                    .peek_value(&peek)
                    .await?
                    .into_reply(path, format)
            }
        };
        settings.format.print_reply(&reply, "value");
        Ok(ExitCode::SUCCESS)
    }
}
