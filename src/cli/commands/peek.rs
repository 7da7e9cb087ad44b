//! `moonfence peek`

use crate::cli::Settings;
use crate::cli::client::Client;
use crate::cli::output::{self, Format};
use crate::error::Result;
use crate::node::Path;
use crate::runtime::{Level, PeekFormat};
use crate::value::Value;

#[derive(clap::Args)]
pub(in crate::cli) struct Arguments {
    /// The address; without a path, the whole document
    #[arg(value_name = "SLUG[:PATH]")]
    address: String,
    /// The path, given apart from the slug
    path: Option<String>,
    /// raw, substituted, interpolated, data or rendered [default: rendered, and raw for `.content`]
    #[arg(long)]
    pub(super) level: Option<Level>,
}

impl Arguments {
    pub async fn run(self, settings: &mut Settings) -> Result<()> {
        let (address, format) = self.target(settings)?;
        let client = Client::new(settings)?;
        let reply = client.peek(&address, self.level, format).await?;
        let (_, path) = address.rsplit_once(':').unwrap_or_default();
        let is_file =
            Path::parse(path).is_ok_and(|it| it.is_content()) && settings.format == Format::Text;
        match reply.get("value").and_then(Value::as_str) {
            // A file that has no last line end must not gain one on its way back through `poke`.
            Some(text) if is_file && self.level.is_none_or(|level| level == Level::Raw) => {
                output::print_exactly(text);
            }
            _ => settings.format.print_reply(&reply, "value"),
        }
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
