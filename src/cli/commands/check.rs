//! `moonfence check`

use crate::cli::report::Reporter;
use crate::cli::{Settings, output};
use crate::error::{Error, Result};
use crate::tools::check::{Findings, check};
use crate::value::Value;

#[derive(clap::Args)]
pub(in crate::cli) struct Arguments {
    /// The nodes, or the paths of their files [default: all]
    #[arg(value_name = "SLUG")]
    slugs: Vec<String>,
}

impl Arguments {
    pub async fn run(self, settings: &mut Settings) -> Result<bool> {
        let named = settings.locate_all(&self.slugs)?;
        let runtime = settings.runtime_of_existing_folder()?;
        let is_whole_folder = named.is_empty();
        let slugs = if is_whole_folder {
            runtime.slugs()
        } else {
            named
        };
        let Findings { errors, warnings } = check(
            &runtime,
            &slugs,
            is_whole_folder,
            crate::server::check_node_path,
        )
        .await?;

        if settings.format.is_data() {
            let without_kind = |warning: &Error| {
                let mut fields = warning.to_map();
                fields.remove("kind");
                fields
            };
            settings.format.print(&Value::from(map! {
                "nodes" => slugs.len(),
                "errors" => errors.iter().map(Error::to_map).collect::<Value>(),
                "warnings" => warnings.iter().map(without_kind).collect::<Value>(),
            }));
        } else {
            let mut reporter = Reporter::new(settings);
            for warning in &warnings {
                output::print(&(reporter.describe("warning", warning) + "\n\n"));
            }
            for error in &errors {
                output::print(&(reporter.error(error) + "\n\n"));
            }
            let counts = [
                (slugs.len(), "node"),
                (errors.len(), "error"),
                (warnings.len(), "warning"),
            ];
            let [nodes, errors, warnings] =
                counts.map(|(count, noun)| output::counted(count, noun));
            output::print(&format!("checked {nodes}: {errors}, {warnings}"));
        }
        Ok(errors.is_empty())
    }
}
