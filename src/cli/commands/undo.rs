//! `moonfence undo`

use crate::cli::client::Client;
use crate::cli::{Settings, output};
use crate::error::Result;
use crate::value::Value;

#[derive(clap::Args)]
pub(in crate::cli) struct Arguments {
    /// The node, or the path of its file
    slug: String,
    /// The poke; by default the newest that isn't undone yet
    id: Option<String>,
}

impl Arguments {
    pub async fn run(self, settings: &mut Settings) -> Result<()> {
        let (slug, fields) = (settings.locate(&self.slug)?, map! {"id" => self.id});
        let reply = Client::new(settings)?.undo(&slug, fields).await?;
        if settings.format.is_data() {
            settings.format.print(&reply);
        } else {
            let field = |name| reply.get(name).map(Value::to_text).unwrap_or_default();
            let [id, operation, path] = ["id", "operation", "path"].map(field);
            output::print(&format!("undid poke {id}: {operation} {path}"));
        }
        Ok(())
    }
}
