//! `moonfence rm`

use crate::cli::client::Client;
use crate::cli::{Settings, output};
use crate::error::Result;

#[derive(clap::Args)]
pub(in crate::cli) struct Arguments {
    /// The node, or the path of its file
    slug: String,
    /// Change nothing, and show what leads to it
    #[arg(long)]
    dry_run: bool,
}

impl Arguments {
    pub async fn run(self, settings: &Settings) -> Result<()> {
        let slug = super::mv::slug_of(&self.slug, settings);
        let reply = (Client::new(settings)?.remove_node(&slug, self.dry_run)).await?;
        if settings.format.is_data() {
            settings.format.print(&reply);
            return Ok(());
        }
        output::print(&match self.dry_run {
            true => format!("would remove {slug}"),
            false => format!("removed {slug}: `moonfence undo` brings it back"),
        });
        for other in reply.items("backlinks") {
            output::print(&format!("{} leads to it", other.to_text()));
        }
        Ok(())
    }
}
