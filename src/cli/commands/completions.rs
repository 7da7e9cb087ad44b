//! `moonfence completions`

use clap::CommandFactory;

use crate::error::Result;

#[derive(clap::Args)]
pub(in crate::cli) struct Arguments {
    #[arg(ignore_case = true)]
    shell: clap_complete::Shell,
}

impl Arguments {
    pub fn run(self) -> Result<()> {
        let (mut program, mut script) = (crate::cli::Arguments::command(), Vec::new());
        clap_complete::generate(self.shell, &mut program, "moonfence", &mut script);
        crate::cli::output::print(&String::from_utf8_lossy(&script));
        Ok(())
    }
}
