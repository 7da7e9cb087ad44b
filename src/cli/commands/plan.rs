//! `moonfence plan`

use std::path::PathBuf;

use crate::cli::{Settings, input, output};
use crate::error::{ErrorKind, Result};
use crate::plan::planner::Planner;
use crate::runtime::Runtime;

#[derive(clap::Args)]
pub(in crate::cli) struct Arguments {
    /// The steps, in YAML or JSON; `-` is standard input
    draft: PathBuf,
    /// Write the plan to this file
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Refuse a tool whose connection would have to be inferred
    #[arg(long)]
    strict: bool,
    /// Check the targets against these hosts and groups
    #[arg(long, value_name = "FILE")]
    inventory: Option<PathBuf>,
}

impl Arguments {
    pub async fn run(self, settings: &Settings) -> Result<()> {
        crate::features::require_plans()?;
        let limits = settings.limits();
        let draft = input::read_document(&self.draft, limits.body_size, &limits)?;
        let inventory = settings.inventory(self.inventory.as_deref())?;
        let planner = Planner {
            runtime: &Runtime::new(settings.options()),
            inventory: inventory.as_ref(),
            strict: self.strict,
        };
        let plan = planner.plan(&draft).await?;
        let Some(path) = self.output.filter(|path| !input::is_standard(path)) else {
            settings.format.print(&plan);
            return Ok(());
        };
        if path.is_file() && path.canonicalize().ok() == self.draft.canonicalize().ok() {
            let name = path.display();
            let message = format!("{name} is the draft, which the plan would replace");
            return Err(ErrorKind::BadRequest.because(message));
        }
        output::save(&path, &plan)
    }
}
