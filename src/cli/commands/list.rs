//! `moonfence list`

use crate::cli::client::Client;
use crate::cli::{Settings, output};
use crate::error::Result;
use crate::value::Value;

/// A default is cut to this many characters, so that a node takes one line.
const MAX_DEFAULT_LENGTH: usize = 24;

pub(super) async fn run(settings: &Settings) -> Result<()> {
    settings.require_folder()?;
    let listing = Client::new(settings)?.listing().await?;
    if settings.format.is_data() {
        settings.format.print(&listing);
    } else {
        let rows: Vec<_> = listing.items("nodes").iter().map(row).collect();
        output::print_table(settings.format, ["node", "runs", "parameters"], &rows);
    }
    Ok(())
}

fn row(node: &Value) -> [String; 3] {
    let slug = String::from(node.get("slug").map(Value::to_text).unwrap_or_default());
    if let Some(message) = node.get("error").and_then(|error| error.get("message")) {
        return [slug, "broken".to_owned(), message.to_text().into_owned()];
    }
    let languages: Vec<_> = node.items("languages").iter().map(Value::to_text).collect();
    let properties = node
        .get("input_schema")
        .and_then(|schema| schema.get("properties")?.as_map());
    let parameters: Vec<_> = properties
        .into_iter()
        .flat_map(|all| all.iter())
        .map(parameter)
        .collect();
    [slug, languages.join(", "), parameters.join(" ")]
}

fn parameter((name, schema): (&str, &Value)) -> String {
    let Some(default) = schema.get("default").map(Value::to_string) else {
        return name.to_owned();
    };
    match default.char_indices().nth(MAX_DEFAULT_LENGTH) {
        Some((cut, _)) => format!("{name}={}…", &default[..cut]),
        None => format!("{name}={default}"),
    }
}
