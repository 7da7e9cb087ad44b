//! `moonfence graph`

use crate::cli::Settings;
use crate::cli::output::{self, Format};
use crate::error::Result;
use crate::middleware::code_block;
use crate::tools::graph::Graph;

#[derive(clap::Args)]
pub(in crate::cli) struct Arguments {
    /// Show only this node and its neighbours
    slug: Option<String>,
}

impl Arguments {
    pub fn run(self, settings: &mut Settings) -> Result<()> {
        let centre = self.slug.map(|slug| settings.locate(&slug)).transpose()?;
        let graph = Graph::of(&settings.runtime_of_existing_folder()?, centre.as_deref())?;
        match settings.format {
            Format::Text | Format::Mermaid => output::print(&graph.to_mermaid()),
            Format::Markdown => output::print(&code_block("mermaid", &graph.to_mermaid())),
            Format::Dot => output::print(&graph.to_dot()),
            Format::Json | Format::Yaml => settings.format.print(&graph.to_value()),
        }
        Ok(())
    }
}
