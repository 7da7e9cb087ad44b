//! Presents the sayings of the `fortune` node as block quotes.

use super::Invocation;
use crate::error::Result;
use crate::formats::one_or_many;
use crate::value::Value;

pub(super) fn present(data: &Value, call: &Invocation<'_>) -> Result<Option<String>> {
    if !call.matches("graphnode:fortune:*") {
        return Ok(None);
    }
    let fortunes = one_or_many(data.get("fortunes").unwrap_or(data));
    let quotes: Option<Vec<String>> = fortunes.iter().map(quote).collect();
    Ok(quotes.map(|quotes| quotes.join("\n\n")))
}

/// `None` for what is neither a string nor `{text, author}`.
fn quote(fortune: &Value) -> Option<String> {
    let text = fortune.get("text").unwrap_or(fortune).as_str()?.trim();
    let author = fortune.get("author").and_then(Value::as_str);
    let whole = match author.filter(|author| !author.is_empty()) {
        Some(author) => format!("{text}\n\n— {author}"),
        None => text.to_owned(),
    };
    let mut quote = String::new();
    for line in whole.replace("\r\n", "\n").split(['\n', '\r']) {
        quote.push_str(if line.is_empty() { ">" } else { "> " });
        quote.push_str(line);
        quote.push('\n');
    }
    quote.pop();
    Some(quote)
}
