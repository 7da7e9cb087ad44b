//! `moonfence completions`

use clap::CommandFactory;

use crate::error::Result;

#[derive(clap::Args)]
pub(in crate::cli) struct Arguments {
    #[cfg(feature = "terminal")]
    #[arg(ignore_case = true)]
    shell: clap_complete::Shell,
    #[cfg(not(feature = "terminal"))]
    shell: String,
}

impl Arguments {
    pub fn run(self) -> Result<()> {
        let (mut program, mut script) = (crate::cli::Arguments::command(), Vec::new());
        let written: Result<()> = with_feature!("terminal", {
            clap_complete::generate(self.shell, &mut program, "moonfence", &mut script);
            Ok(())
        });
        written.map_err(|error| error.context(format_args!("completions for {}", self.shell)))?;
        crate::cli::output::print(&String::from_utf8_lossy(&script));
        Ok(())
    }
}
