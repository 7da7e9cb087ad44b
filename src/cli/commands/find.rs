//! `moonfence find`

use crate::cli::client::Client;
use crate::cli::{Settings, output};
use crate::error::Result;
use crate::value::Value;

#[derive(clap::Args)]
pub(in crate::cli) struct Arguments {
    /// Words that a node must all have, in any letter case
    #[arg(value_name = "WORD")]
    words: Vec<String>,
    /// Only nodes with this tag
    #[arg(long)]
    tag: Vec<String>,
    /// Only nodes with this metadata, or with KEY!=VALUE those without it. <, <=, > and >= compare
    /// numbers and dates
    #[arg(long = "where", value_name = "KEY=VALUE")]
    conditions: Vec<String>,
    /// The most matches to show [default: all]
    #[arg(long, value_name = "N")]
    limit: Option<std::num::NonZeroUsize>,
}

impl Arguments {
    pub async fn run(self, settings: &Settings) -> Result<()> {
        settings.require_folder()?;
        // The route has a limit of its own unless it is given one.
        let limit = self
            .limit
            .map_or(u32::MAX as usize, usize::from)
            .to_string();
        let mut query = vec![("limit", limit.as_str())];
        for (key, values) in [
            ("q", &self.words),
            ("tag", &self.tag),
            ("where", &self.conditions),
        ] {
            query.extend(values.iter().map(|value| (key, value.as_str())));
        }
        let reply = Client::new(settings)?.find(&query).await?;
        let rows: Vec<_> = reply.items("matches").iter().map(row).collect();
        if settings.format.is_data() {
            settings.format.print(&reply);
        } else if rows.is_empty() {
            output::eprint("no node matches");
        } else {
            output::print_table(settings.format, ["address", "line", "text"], &rows);
            let total = reply
                .get("total")
                .and_then(Value::as_int)
                .unwrap_or_default();
            if total > rows.len() as i64 {
                output::eprint(&format!("{} of {total} matches", rows.len()));
            }
        }
        Ok(())
    }
}

fn row(found: &Value) -> [String; 3] {
    let field = |key| String::from(found.get(key).map(Value::to_text).unwrap_or_default());
    let address = format!("{}:{}", field("slug"), field("path"));
    [address, field("line"), field("text")]
}
