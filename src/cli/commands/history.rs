//! `moonfence history`

use crate::cli::client::Client;
use crate::cli::output::Format;
use crate::cli::{Settings, output};
use crate::error::Result;
use crate::value::Value;

#[derive(clap::Args)]
pub(in crate::cli) struct Arguments {
    /// The node; by default all
    slug: Option<String>,
    /// command, http or agent
    #[arg(long, value_name = "WHO")]
    by: Option<String>,
    /// A time, or a duration back from now such as 1h
    #[arg(long, value_name = "TIME")]
    since: Option<String>,
    /// The most to show [default: 100]
    #[arg(long, value_name = "N")]
    limit: Option<String>,
}

impl Arguments {
    pub async fn run(self, settings: &mut Settings) -> Result<()> {
        let slug = self.slug.map(|it| settings.locate(&it)).transpose()?;
        settings.require_folder()?;
        let query = [slug, self.by, self.since, self.limit];
        let reply = Client::new(settings)?.history(query).await?;
        if settings.format.is_data() {
            settings.format.print(&reply);
            return Ok(());
        }
        for poke in reply.items("history") {
            output::print(&describe(poke, settings.format));
        }
        Ok(())
    }
}

fn describe(poke: &Value, format: Format) -> String {
    let field = |name| poke.get(name).map(Value::to_text).unwrap_or_default();
    let [id, time, by, operation, slug, path] =
        ["id", "time", "by", "operation", "slug", "path"].map(field);
    let time = time.get(..19).unwrap_or(&time);
    let by = match poke.get("caller").and_then(Value::as_str) {
        Some(caller) => format!("{by} ({caller})"),
        None => by.into_owned(),
    };
    let mut heading = format!("{id}  {time}Z  {by}  {operation} {slug}:{path}");
    if poke.get("undone") == Some(&true.into()) {
        heading += "  (undone)";
    }
    if let Some(note) = poke.get("context").and_then(Value::as_str) {
        heading = format!("{heading}  # {note}");
    }
    // A poke's text is anyone's, and must neither steer the terminal nor pass for another entry.
    let heading = heading.replace(char::is_control, " ");
    let is_unsafe = |c: char| c.is_control() && !matches!(c, '\n' | '\t');
    let margin = if format == Format::Markdown {
        "    "
    } else {
        ""
    };
    let diff = field("diff").replace(is_unsafe, "\u{fffd}");
    // The heading names the file already.
    let lines: String = diff
        .lines()
        .skip(2)
        .flat_map(|it| [margin, it, "\n"])
        .collect();
    let gap = if margin.is_empty() { "" } else { "\n" };
    format!("{heading}\n{gap}{lines}\n")
}
