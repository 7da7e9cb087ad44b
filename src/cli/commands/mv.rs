//! `moonfence mv`

use std::path::{Path, absolute};

use crate::cli::client::Client;
use crate::cli::{Settings, output};
use crate::error::Result;
use crate::node::stem_of;
use crate::value::Value;

#[derive(clap::Args)]
pub(in crate::cli) struct Arguments {
    /// The node, or the path of its file
    old: String,
    /// Its new slug
    new: String,
    /// Change nothing, and show what would be rewritten
    #[arg(long)]
    dry_run: bool,
}

impl Arguments {
    pub async fn run(self, settings: &Settings) -> Result<()> {
        let [old, mut new] = [&self.old, &self.new].map(|it| slug_of(it, settings));
        // As for the shell's `mv`, a folder takes the node under its own name.
        if self.new.ends_with('/') {
            let name = old.rsplit('/').next().unwrap_or_default();
            new = Path::new(&new).join(name).display().to_string();
        }
        let fields = map! {"to" => new.as_str(), "dry_run" => self.dry_run};
        let reply = Client::new(settings)?.move_node(&old, fields).await?;
        if settings.format.is_data() {
            settings.format.print(&reply);
            return Ok(());
        }
        let (moved, rewrote) = match self.dry_run {
            true => ("would move", "would rewrite"),
            false => ("moved", "rewrote"),
        };
        output::print(&format!("{moved} {old} to {new}"));
        for slug in reply.items("changed") {
            output::print(&format!("{rewrote} {}", slug.to_text()));
        }
        for place in reply.items("unchanged") {
            let field = |key| place.get(key).map(Value::to_text).unwrap_or_default();
            let [slug, line] = ["slug", "line"].map(field);
            output::print(&format!("{slug}, line {line}, still names {old}"));
        }
        for file in reply.items("unreadable") {
            let file = file.to_text();
            output::print(&format!("{file} can't be read, and may still name {old}"));
        }
        Ok(())
    }
}

/// The slug that an argument means: itself, or the path of a file or folder that may not be there.
/// Unlike other commands, this never changes to another nodes folder, whose links it wouldn't mend.
pub(super) fn slug_of(argument: &str, settings: &Settings) -> String {
    let Some(path) = stem_of(argument).or(argument.strip_suffix('/')) else {
        return argument.to_owned();
    };
    let both = absolute(path).ok().zip(absolute(&settings.nodes).ok());
    let inside = (both.as_ref()).and_then(|(path, nodes)| path.strip_prefix(nodes).ok());
    inside.unwrap_or(Path::new(path)).display().to_string()
}
