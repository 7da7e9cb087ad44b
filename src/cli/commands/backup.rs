//! `moonfence backup`

use std::path::PathBuf;

use crate::cli::Settings;
use crate::error::Result;

#[derive(clap::Args)]
pub(in crate::cli) struct Arguments {
    /// Where the copy goes; `--data DIR` opens it
    #[arg(value_name = "DIR")]
    folder: PathBuf,
}

impl Arguments {
    pub fn run(self, settings: &Settings) -> Result<()> {
        settings.database()?.back_up(&self.folder)?;
        if settings.format.is_data() {
            let folder = self.folder.display().to_string();
            settings.format.print(&map! {"backup" => folder}.into());
        }
        Ok(())
    }
}
