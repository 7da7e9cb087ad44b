//! `moonfence peek`

use crate::cli::Settings;
use crate::cli::client::Client;
use crate::cli::output::Format;
use crate::error::Result;
use crate::runtime::{Level, PeekFormat};

#[derive(clap::Args)]
pub(in crate::cli) struct Arguments {
    /// The address; without a path, the whole document
    #[arg(value_name = "SLUG[:PATH]")]
    address: String,
    /// The path, given apart from the slug
    path: Option<String>,
    /// raw, substituted, interpolated, data or rendered
    #[arg(long, default_value = "rendered")]
    pub(super) level: Level,
}

impl Arguments {
    pub async fn run(self, settings: &mut Settings) -> Result<()> {
        let (address, format) = self.target(settings)?;
        let client = Client::new(settings)?;
        let reply = client.peek(&address, self.level, format).await?;
        settings.format.print_reply(&reply, "value");
        Ok(())
    }

    /// The address, and the form in which its value is asked for.
    pub(super) fn target(&self, settings: &mut Settings) -> Result<(String, PeekFormat)> {
        let mut address = settings.locate(&self.address)?;
        if let Some(path) = &self.path {
            address = format!("{address}:{path}");
        }
        let format = match settings.format {
            Format::Markdown => PeekFormat::Markdown,
            _ => PeekFormat::Json,
        };
        Ok((address, format))
    }
}
