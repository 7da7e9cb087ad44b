//! `moonfence render`

use crate::cli::client::Client;
use crate::cli::report::Reporter;
use crate::cli::{Settings, output};
use crate::error::Result;
use crate::runtime::Level;

#[derive(clap::Args)]
pub(in crate::cli) struct Arguments {
    /// The node, or the path of its file
    slug: String,
    /// raw, substituted, interpolated, data or rendered
    #[arg(long, default_value = "rendered")]
    level: Level,
}

impl Arguments {
    pub async fn run(self, settings: &mut Settings) -> Result<bool> {
        let slug = settings.locate(&self.slug)?;
        let page = Client::new(settings)?.page(&slug, self.level).await?;
        output::eprint_all(&page.logs);
        output::print(&page.text);
        let mut reporter = Reporter::new(settings);
        let mut errors: Vec<_> = page.errors.iter().map(|it| reporter.error(it)).collect();
        let summary =
            |count| format!("error: {count} of the page's parts failed; it shows each in place");
        errors.extend(page.remote_error_count.map(summary));
        output::eprint_all(&errors);
        Ok(errors.is_empty())
    }
}
