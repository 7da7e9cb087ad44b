//! `moonfence init`

use std::path::PathBuf;

use crate::cli::{Settings, output};
use crate::error::{ErrorKind, Result};
use crate::tools::starters;

#[derive(clap::Args)]
pub(in crate::cli) struct Arguments {
    /// Where to write them [default: the nodes folder]
    #[arg(value_name = "DIR")]
    folder: Option<PathBuf>,
}

impl Arguments {
    pub fn run(self, settings: &Settings) -> Result<()> {
        if settings.read_only {
            return Err(ErrorKind::Forbidden.because("nothing is written under --read-only"));
        }
        let folder = self.folder.as_ref().unwrap_or(&settings.nodes);
        let starters::Written { created, kept } = starters::write_into(folder)?;
        if settings.format.is_data() {
            settings
                .format
                .print(&map! {"created" => created, "kept" => kept}.into());
            return Ok(());
        }
        output::print(&format!(
            "wrote {} files to {}",
            created.len(),
            folder.display()
        ));
        if !kept.is_empty() {
            output::print(&format!("kept {} that were there already", kept.len()));
        }
        Ok(())
    }
}
