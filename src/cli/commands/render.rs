//! `moonfence render`

use std::process::ExitCode;

use super::exit_code;
use crate::cli::report::Reporter;
use crate::cli::{Settings, output};
use crate::error::Result;
use crate::runtime::{Level, Page};

#[derive(clap::Args)]
pub(in crate::cli) struct Arguments {
    /// The node, or the path of its file
    slug: String,
    /// raw, substituted, interpolated, data or rendered
    #[arg(long, default_value = "rendered")]
    level: Level,
}

impl Arguments {
    pub async fn run(self, settings: &mut Settings) -> Result<ExitCode> {
        let slug = settings.locate(&self.slug)?;
        if let Some(server) = settings.remote()? {
            let reply = server
                .send("node", &slug, &[("level", self.level.name())], None)
                .await?;
            output::print(&String::from_utf8_lossy(&reply.body));
            let failures = reply.header(Page::FAILURES_HEADER);
            if let Some(count) = &failures {
                output::note(&format!(
                    "error: {count} of the page's parts failed; it shows each in place"
                ));
            }
            return Ok(exit_code(failures.is_none()));
        }
        let page = settings.runtime()?.render(&slug, self.level).await?;
        page.logs().iter().for_each(|line| output::note(line));
        output::print(page.text());
        let mut reporter = Reporter::new(settings);
        for error in page.errors() {
            output::note(&reporter.error(error));
        }
        Ok(exit_code(page.errors().is_empty()))
    }
}
