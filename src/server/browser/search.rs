//! The index's search of the notes' text.

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use super::html::{self, Text};
use super::{marks, outcome};
use crate::rights::Rights;
use crate::server::Server;
use crate::value::{Map, Value};

/// A word of the search box that starts so is a tag.
const TAG: &str = "tag:";

/// The key of a page's query that holds the words to mark.
pub(super) const FIND: &str = "_find";

/// What the search box holds for this query.
pub(super) fn typed(query: &Map) -> String {
    let text = |key: &str| query.get(key).and_then(Value::as_str);
    let words = text("q").map(str::to_owned).into_iter();
    Vec::from_iter(words.chain(text("tag").map(|tag| format!("{TAG}{tag}")))).join(" ")
}

impl Server {
    /// The nodes that have all the words and tags.
    pub(super) async fn search(
        &self,
        typed: &str,
        limit: Option<&Value>,
        rights: &Rights,
    ) -> String {
        let mut fields: Vec<(String, Value)> = Vec::new();
        let mut marked = Vec::new();
        for word in typed.split_whitespace() {
            let tag = word.strip_prefix(TAG).map(|it| it.trim_start_matches('#'));
            fields.push(tag.map_or(("q".into(), word.into()), |it| ("tag".into(), it.into())));
            marked.push(tag.map_or(word.to_owned(), |it| format!("#{it}")));
        }
        fields.extend(limit.map(|limit| ("limit".into(), limit.clone())));
        let content = match self.runtime.catalogue().find_reply(fields, rights).await {
            Ok(reply) => results(&reply, typed, &marked.join(" ")),
            Err(error) => outcome::problem(&error),
        };
        format!(r#"<section id="found"><h2 class="working">In their text</h2>{content}</section>"#)
    }
}

fn results(reply: &Value, typed: &str, marked: &str) -> String {
    let matches = reply.items("matches");
    let total = reply.get("total").and_then(Value::as_int).unwrap_or(0);
    let (shown, is_cut) = (matches.len(), total > matches.len() as i64);
    let count = match total {
        0 => "No note has all of these words.".to_owned(),
        1 => "1 note matches.".to_owned(),
        _ if is_cut => format!("The first {shown} of {total} matches."),
        _ => format!("{total} notes match."),
    };
    let (words, query) = (marks::words_of(marked), encoded(marked));
    let item = |(index, hit): (usize, &Value)| {
        let field = |name| hit.get(name).map(Value::to_text).unwrap_or_default();
        format!(
            r#"<li id="f-{index}"><a href="{path}?{FIND}={query}#hit">{slug}</a> <small class="quiet">line {line}</small><br>{text}</li>"#,
            path = html::view_path(&field("slug")),
            slug = Text(&field("slug")),
            line = field("line"),
            text = marks::to_html(&field("text"), &words),
        )
    };
    let items: String = matches.iter().enumerate().map(item).collect();
    let rest = is_cut.then(|| {
        format!(
            r#"<p><a id="rest" href="?q={}&amp;limit={total}#f-{shown}">Show all {total}</a></p>"#,
            encoded(typed)
        )
    });
    format!(
        r#"<p class="quiet">{count}</p><ul>{items}</ul>{}"#,
        rest.unwrap_or_default()
    )
}

fn encoded(text: &str) -> String {
    utf8_percent_encode(text, NON_ALPHANUMERIC).to_string()
}
